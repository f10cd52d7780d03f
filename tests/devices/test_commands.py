"""`devices`, `bench`, and `export` with a target and a profile."""

import errno
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from fewrisk.cli import main
from fewrisk.devices import load_profile, profile_files
from fewrisk.export.c_budget import c_footprint
from fewrisk.export.c_target import write_c
from fewrisk.runtime.errors import FewriskError
from tests.devices.targets import need_toolchain, run

M4 = load_profile("cortex-m4f")
NO_COMPILER = "no-such-"


def fewrisk(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def refusal(*arguments):
    result = fewrisk(*arguments)
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    return line


def copied_profile(folder, old="", new="", name="cortex-m4f"):
    path = folder / "board.toml"
    path.write_text(fewrisk("devices", name).stdout.replace(old, new))
    return path


def test_devices_lists_profiles_that_can_be_copied(tmp_path):
    listed = [line.split()[0] for line in fewrisk("devices").stdout.splitlines()[1:]]
    assert listed == ["cortex-a53", "cortex-a7", "cortex-m4f", "cortex-m7", "x86-64"]
    path = copied_profile(tmp_path, "ram_kib = 16", "ram_kib = 8")
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert load_profile(path) == replace(M4, name="board", ram_kib=8)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ram_kib = 16", "", "has no ram_kib"),
        ("ram_kib", "ram_kb", "unknown key 'ram_kb'"),
        ("= 128", '= "128 KB"', "flash_kib must be a number above 0, not '128 KB'"),
        ("= 128", "= nan", "flash_kib must be a number above 0"),
        ("= 128", "= 128 KB", "not TOML"),
        ('runtime = "c"', 'runtime = "tflite"', "not 'tflite'"),
        ('["-O2"', "[2", "cflags must be a list"),
    ],
)
def test_a_faulty_profile_is_refused_by_name(tmp_path, old, new, message):
    assert message in refusal("devices", copied_profile(tmp_path, old, new))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--profile", "cortex-m0"], "one of cortex-a53, cortex-a7"),
        (["--profile", "cortex-a7"], "use --target c"),
        (["--prefix", "ctg"], "add --target c"),
        (["--target", "c", "--prefix", "my-model"], "not 'my-model'"),
        (["--target", "c", "--prefix", ""], "not ''"),
    ],
)
def test_export_refuses_bad_options(exported, tmp_path, options, message):
    model = exported.folder / "model.fewrisk"
    assert message in refusal("export", model, *options, "-o", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_export_never_writes_c_over_a_file(exported):
    model = exported.folder / "model.fewrisk"
    assert "is a file" in refusal("export", model, "--target", "c", "-o", model)


def test_export_reports_the_footprint_and_repeats_its_output(exported, tmp_path):
    model, out = exported.folder / "model.fewrisk", tmp_path / "new" / "c"
    result = fewrisk("export", model, "--target", "c", "--profile", "cortex-m4f", "-o", out)
    assert re.search(r"KiB of flash, [\d.]+ KiB of RAM and [\d,]+ operations", result.stdout)
    written = {path.name: path.read_text("utf-8") for path in out.iterdir()}
    assert written == {"model.c": exported.code.source, "model.h": exported.code.header}

    result = fewrisk("export", model, "--profile", "cortex-a53", "-o", tmp_path / "model.onnx")
    assert f"{(tmp_path / 'model.onnx').stat().st_size / 1024:.1f} KiB of flash" in result.stdout


@pytest.mark.parametrize(
    ("target", "name", "old", "new", "message"),
    [
        (
            "c",
            "cortex-m4f",
            "ram_kib = 16",
            "ram_kib = 0.5",
            "RAM, but the profile board allows 0.5",
        ),
        ("onnx", "x86-64", "flash_kib = 16384", "flash_kib = 2", "flash, but the profile board"),
    ],
)
def test_a_model_over_budget_is_not_written(exported, tmp_path, target, name, old, new, message):
    options = ["--target", target, "--profile", copied_profile(tmp_path, old, new, name)]
    line = refusal("export", exported.folder / "model.fewrisk", *options, "-o", tmp_path / "out")
    assert message in line
    assert "--drop" in line
    assert not (tmp_path / "out").exists()


def test_the_advised_options_give_a_model_that_fits(patients, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients[0].assign(died=patients[1]).to_csv("table.csv", index=False)
    export = "export", "model", "--target=c", "-o", "c", "--profile"

    def flash_kib(*options):
        fewrisk("train", "table.csv", "--label=died", *options, "-o", "model")
        return float(re.search(r"([\d.]+) KiB of flash", fewrisk(*export, "cortex-m4f").stdout)[1])

    used = flash_kib("--trees=always")
    for advice in ("with (--trees never --embedding never),", r"with (--centres \d+ .*?),"):
        budget = used - 2
        refused = refusal(*export, copied_profile(tmp_path, "= 128", f"= {budget}"))
        used = flash_kib(*re.search(advice, refused)[1].split())
        assert used <= budget


@pytest.mark.parametrize("name", profile_files())
def test_the_estimate_is_above_the_linked_figure(exported, name):
    profile = load_profile(name)
    need_toolchain(profile)
    linked = c_footprint(exported.code, profile)
    estimate = c_footprint(exported.code, replace(profile, toolchain=NO_COMPILER))
    assert ("linked" in linked.basis, "estimated" in estimate.basis) == (True, True)
    assert exported.code.graph.weight_bytes < linked.flash_bytes <= estimate.flash_bytes
    assert exported.code.graph.stack_bytes < linked.ram_bytes <= estimate.ram_bytes


def test_gcc_10_measures_and_leaves_nothing_behind(exported, tmp_path, monkeypatch):
    """It writes its stack report elsewhere than later releases do."""
    profile = replace(load_profile("x86-64"), toolchain=os.environ.get("FEWRISK_GCC_10", "gcc-10/"))
    need_toolchain(profile)
    monkeypatch.chdir(tmp_path)
    used = c_footprint(exported.code, profile)
    assert "linked" in used.basis
    assert used.ram_bytes > exported.code.graph.stack_bytes
    assert not list(tmp_path.iterdir())


def test_a_flag_that_the_compiler_refuses_is_named(exported):
    need_toolchain(M4)
    with pytest.raises(FewriskError, match="-mno-such-flag"):
        c_footprint(exported.code, replace(M4, cflags=["-mno-such-flag"]))


@pytest.mark.parametrize("old", [{}, {"model.c": "old source", "model.h": "old header"}])
@pytest.mark.parametrize(
    ("owner", "step", "failing"),
    [(os, "fsync", at) for at in (1, 2, 3)] + [(Path, "replace", at) for at in (1, 2)],
)
def test_a_failed_write_leaves_the_old_pair(
    exported, tmp_path, monkeypatch, old, owner, step, failing
):
    for name, text in old.items():
        (tmp_path / name).write_text(text)
    real, calls = getattr(owner, step), []

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(owner, step, fail_once)
    with pytest.raises(OSError, match="No space"):
        write_c(exported.code, tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == old


def test_bench_and_devices_need_only_the_base_install(exported):
    script = (
        "import sys; sys.modules.update(dict.fromkeys("
        "['torch', 'onnx', 'pandas', 'sklearn', 'scipy', 'jinja2']));"
        "from fewrisk.cli import main; main()"
    )
    assert "cortex-m7" in run([sys.executable, "-c", script, "devices"])
    model = exported.folder / "model.onnx"
    arguments = ["bench", model, "--seconds", "0.05", "--json"]
    figures = json.loads(run([sys.executable, "-c", script, *arguments]))
    assert figures["file_bytes"] == model.stat().st_size
    assert 0 < figures["median_us"] <= figures["p99_us"] <= figures["slowest_us"] * 1.001
    assert 10 < figures["peak_memory_mib"] < 200


def test_bench_reports_in_words_and_refuses_a_damaged_file(exported, tmp_path):
    assert "p99" in fewrisk("bench", exported.folder / "model.onnx", "--seconds", "0.01").stdout
    (tmp_path / "cut.onnx").write_bytes(exported.code.file.content[:-1])
    assert "damaged" in refusal("bench", tmp_path / "cut.onnx")
