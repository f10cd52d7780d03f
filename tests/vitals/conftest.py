import pytest

from fewrisk.runtime import VitalsMonitor
from tests.vitals.ward import DICTIONARY, features, fewrisk, ward


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder in which the three commands ran."""
    folder = tmp_path_factory.mktemp("vitals")
    chart, outcomes = ward(150)
    outcomes.to_csv(folder / "outcomes.csv", index=False)
    (folder / "signals.toml").write_text(DICTIONARY)
    known = "--outcomes", folder / "outcomes.csv", "--label", "died"
    features(folder, chart, *known, "--dictionary", folder / "signals.toml")
    model = folder / "ward.fewrisk"
    said = fewrisk(
        "train", folder / "f.csv", "--label", "outcome", "--group", "patient", "-o", model
    )
    (folder / "trained.txt").write_text(said)
    fewrisk("export", model, "--vitals", "-o", folder / "ward.onnx")
    return folder


@pytest.fixture
def monitor(trained):
    return VitalsMonitor(trained / "ward.onnx")
