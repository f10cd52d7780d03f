import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

from fewrisk.runtime import Scorer

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
# bash expands each command, and this process runs it, so that torch is imported only once.
LIST_ONLY = r"""fewrisk() { printf '%s\0' "$@"; echo; };"""


@pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")
@pytest.mark.usefixtures("small_forest", "no_pictures")
def test_the_tutorial_runs_and_finds_what_it_says(fewrisk, data_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(data_dir / "as-published" / "CTG.xls", tmp_path)
    script = "".join(re.findall(r"```bash\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL))
    quick = script.replace("fewrisk evaluate", "fewrisk evaluate --folds 2 --repeats 1 --jobs 1")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    listed = subprocess.check_output(
        ["bash", "-ec", LIST_ONLY + quick], env=os.environ | {"PATH": path}, text=True
    )
    for line in listed.splitlines():
        result = fewrisk(*line.split("\0")[:-1])
        assert result.exit_code == 0, result.output

    first, report = (
        json.loads((tmp_path / f"{at}.json").read_text()) for at in ("first", "report")
    )
    named = {column for each in first["warnings"] for column in each["columns"]}
    assert {"CLASS", "LD", "FS", "FileName"} <= named
    assert {each["kind"] for each in report["warnings"]} <= {"duplicates"}
    assert [report["data"][name] for name in ("rows", "events", "patients")] == [2126, 176, 352]
    assert 0.95 < report["auroc"] < first["auroc"]
    assert pd.read_csv(tmp_path / "scores.csv").explanation.count() == 2126
    assert (tmp_path / "ward.onnx").exists()
    assert Scorer("second.onnx").metadata["training"]["positive"] == ["3"]
