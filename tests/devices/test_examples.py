import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fewrisk.export import to_onnx
from fewrisk.runtime import Scorer
from fewrisk.runtime.engine import onnxruntime
from tests.devices.targets import EXAMPLES, SANITIZERS, absent, build, run

BAD_LINES = [
    "",
    "1 2 3",
    "60 0 1e6 1e4 0 0 7",
    "60 0 1e6 1e4 0 icu",
    "60 0 1e6 1e4 0-0",
    "1 " * 40000,
]


def assert_scores_lines(command, exported):
    rows = exported.rows[::5]
    lines = [*BAD_LINES, *(" ".join(map(str, row)) for row in rows)]
    answers = [line.split() for line in run(command, input="\n".join(lines)).splitlines()]
    assert [answer[0] for answer in answers[: len(BAD_LINES)]] == ["unsure"] * len(BAD_LINES)
    answers, expected = np.array(answers[len(BAD_LINES) :]), exported.scorer.score_batch(rows)
    np.testing.assert_array_equal(answers[:, 0], expected.decision)
    np.testing.assert_allclose(
        answers[:, 1:].astype(float), expected.raw[:, [0, 1, 2, 4]], atol=1e-5
    )


@pytest.mark.parametrize("profile", [None, "cortex-m4f"])
def test_c_host(exported, tmp_path, profile):
    sources = [EXAMPLES / "host.c", exported.folder / "model.c"]
    flags = [] if profile else [*SANITIZERS, "-O0"]
    command = build(tmp_path, sources, f"-I{exported.folder}", *flags, profile=profile)
    assert_scores_lines(command, exported)


@pytest.fixture
def headers():
    folder = os.environ.get("ONNXRUNTIME_INCLUDE", "")
    if not Path(folder, "onnxruntime_c_api.h").is_file():
        absent("onnxruntime_c_api.h (in $ONNXRUNTIME_INCLUDE)")
    return f"-isystem{folder}"


def test_onnxruntime_host(exported, headers, tmp_path):
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    flags = [headers, library, f"-Wl,-rpath,{tmp_path}"]
    command = build(tmp_path, [EXAMPLES / "onnxruntime_host.c"], *flags)
    assert_scores_lines([*command, exported.folder / "model.onnx"], exported)


def test_onnxruntime_host_turns_telemetry_off_first(headers, tmp_path):
    """Against a stand-in library, so that a regression sends nothing."""
    (tmp_path / "stand_in.c").write_text(
        "#include <stdio.h>\n#include <stdlib.h>\nvoid *OrtGetApiBase(void) {"
        'puts(getenv("ORT_DISABLE_TELEMETRY")); exit(0); }\n'
    )
    command = build(tmp_path, [EXAMPLES / "onnxruntime_host.c", tmp_path / "stand_in.c"], headers)
    assert run(command, env={"ORT_DISABLE_TELEMETRY": "0"}) == "1\n"


def test_python_loop_takes_a_sound_replacement_and_refuses_a_damaged_one(exported, tmp_path):
    path, new = tmp_path / "model.onnx", tmp_path / "new.onnx"
    to_onnx(exported.model.retargeted(sensitivity=None, prevalence=0.01), new)
    newer, content = Scorer(new), exported.code.file.content
    path.write_bytes(content)
    patient = exported.table.dropna().iloc[0].to_dict()

    def answer(scorer):
        score = scorer.score(patient)
        return [score.decision, f"{score.risk:.7f}", scorer.file.checksum[:8]]

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, EXAMPLES / "loop.py", path], text=True, **pipes) as loop:

        def ask(line):
            print(line, file=loop.stdin, flush=True)
            return loop.stdout.readline().split()

        assert ask(json.dumps(patient)) == answer(exported.scorer)
        assert ask("{")[:2] == ["unsure", "nan"]
        (tmp_path / "cut").write_bytes(content[:-100])
        (tmp_path / "cut").replace(path)
        assert ask(json.dumps(patient)) == answer(exported.scorer)
        new.replace(path)
        assert ask(json.dumps(patient)) == answer(newer) != answer(exported.scorer)
        assert "keeping the old model" in loop.communicate()[1]
