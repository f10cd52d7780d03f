import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


@pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")
def test_the_tutorial_runs_and_finds_what_it_says(data_dir, tmp_path):
    shutil.copy(data_dir / "as-published" / "CTG.xls", tmp_path)
    script = "".join(re.findall(r"```bash\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL))
    quick = script.replace("fewrisk evaluate", "fewrisk evaluate --folds 2 --repeats 1 --jobs 1")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run(
        ["bash", "-ec", quick], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )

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
