import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
def data_dir():
    """The public tables and recordings, which are not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    path = Path(os.environ.get("FEWRISK_DATA", default))
    if not path.is_dir():
        pytest.skip("no real data; set FEWRISK_DATA to its folder")
    return path
