"""What the shell and the system do to a command: redirections, code pages and signals."""

import json
import os
import signal
import subprocess
import sys

import pytest

from fewrisk.runtime import FewriskError, Scorer
from fewrisk.runtime.files import check_output, write_atomically
from tests.processes import fewrisk

NAME = "age ≥ 18"


@pytest.fixture
def line(ward_onnx):
    return json.dumps(dict.fromkeys(Scorer(ward_onnx).schema.names)).encode() + b"\n"


@pytest.mark.parametrize("code_page", ["cp1252", "cp437"])
def test_redirected_output_holds_any_character(ward_onnx, tmp_path, code_page):
    (model := tmp_path / f"{NAME}.onnx").write_bytes(ward_onnx.read_bytes())
    windows = os.environ | {"PYTHONIOENCODING": code_page}
    for path, stream in ((model, "stdout"), (tmp_path / NAME, "stderr")):
        run = subprocess.run([*fewrisk(), "verify", path], env=windows, capture_output=True)
        assert NAME in getattr(run, stream).decode()
        assert run.returncode == (stream == "stderr")


def test_scores_for_standard_output_are_appended_to_a_log(ward_onnx, line, tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("ab") as appended:
        command = [*fewrisk(), "score", ward_onnx, "-", "-o", "/dev/stdout"]
        subprocess.run(command, input=line, stdout=appended, check=True)
    earlier, answer = log.read_text().splitlines()
    assert (earlier, json.loads(answer)["decision"]) == ("earlier", "unsure")


def test_any_name_of_an_open_file_is_written_through(tmp_path):
    log, link = tmp_path / "log", tmp_path / "link"
    with log.open("ab") as appended:
        link.symlink_to(f"/dev/fd/{appended.fileno()}")
        write_atomically(link.readlink(), b"one ")
        write_atomically(link, b"two ")
        appended.write(b"three")
    assert log.read_text() == "one two three"


def test_a_read_only_folder_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # No mode would stop the superuser.
    with pytest.raises(FewriskError, match="cannot be written"):
        check_output(tmp_path / "model")
    check_output(os.devnull)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_stopped_command_leaves_no_scores_behind(ward_onnx, line, tmp_path, stop):
    (output := tmp_path / "scores").write_text("old")
    command = [*fewrisk(), "score", ward_onnx, "-", "-o", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdin.write(line * 10_000)  # More than a pipe holds, so some have been answered.
        child.stdin.flush()
        child.send_signal(stop)
        assert (child.wait(), child.stderr.read()) == (-stop, b"")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("before", "status"), [("SIG_DFL", -signal.SIGHUP), ("SIG_IGN", 0)])
def test_a_signal_removes_temporary_folders_and_respects_nohup(tmp_path, before, status):
    code = f"""
import signal, tempfile
from fewrisk.cli import main

@main.result_callback()
def hang_up(_):
    with tempfile.TemporaryDirectory(dir="."):
        signal.raise_signal(signal.SIGHUP)

signal.signal(signal.SIGHUP, signal.{before})
main(["devices"])
"""
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (run.returncode, list(tmp_path.iterdir())) == (status, [])
