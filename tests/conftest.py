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


@pytest.fixture(scope="session")
def ward_model():
    """The default model on 400 of `tests.cohorts.patients`."""
    from fewrisk.training import RiskClassifier
    from tests.cohorts import patients

    return RiskClassifier().fit(*patients(400)[:2])


@pytest.fixture(scope="session")
def ward_onnx(ward_model, tmp_path_factory):
    from fewrisk.export import to_onnx

    path = tmp_path_factory.mktemp("ward") / "model.onnx"
    to_onnx(ward_model, path)
    return path
