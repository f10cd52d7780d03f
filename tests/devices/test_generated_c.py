"""The generated C, compiled and run on this machine."""

import ctypes
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from fewrisk.export import to_c
from fewrisk.runtime.decisions import DECISIONS, Reason
from tests.devices.targets import SANITIZERS, STRICT, build, need, run


@pytest.fixture(scope="module")
def library(exported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    return build(folder, [exported.folder / "model.c"], "-O2", "-shared", "-fPIC")[0]


def score(library, row):
    class Score(ctypes.Structure):
        _fields_ = [(name, ctypes.c_float) for name in ("risk", "low", "high")]
        _fields_ += [("decision", ctypes.c_int32), ("reasons", ctypes.c_uint32)]

    out, row = Score(), np.array(row, np.float32)
    library.fewrisk_score(ctypes.c_void_p(row.ctypes.data), ctypes.byref(out))
    return [getattr(out, name) for name, _ in Score._fields_]


@pytest.mark.parametrize(
    "flags",
    [SANITIZERS, ["-Os"], ["-O3", "-march=native", "-ffp-contract=fast"]],
    ids=["sanitizers", "small", "fast"],
)
def test_agrees_with_onnx_on_ordinary_and_wild_rows(exported, tmp_path, flags):
    scores, status, _ = exported.run_c(tmp_path, *flags)
    assert status == 0
    exported.assert_agrees(scores)
    assert set(scores[:, 3]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("columns", "parameters"),
    [
        (["age", "narrow", "ward"], {"method": "idem"}),
        (["age", "narrow", "ward"], {"method": "idem", "distance": "manhattan"}),
        (["age", "tiny", "huge"], {"embedding": "always"}),
        (["narrow"], {"method": "gp-ensemble"}),
        (["ward", "site"], {}),
    ],
    ids=["idem", "manhattan", "embedding", "one column", "all categories"],
)
def test_other_shapes_of_graph_agree(export, patients, tmp_path, columns, parameters):
    table, outcome = patients
    other = export(table[columns][:120], outcome[:120], **parameters)
    scores, status, _ = other.run_c(tmp_path, *SANITIZERS, "-O0")
    assert status == 0
    other.assert_agrees(scores)


def test_a_row_without_grounds_is_never_clear(exported, library):
    loaded = ctypes.CDLL(library)
    calm = exported.scorer.encode_row(
        {
            "age": 45,
            "tiny": -1e-4,
            "huge": 6e5,
            "narrow": 9999.9,
            "ward": "medical",
            "site": "site a",
        }
    )[0]
    assert score(loaded, calm)[3:] == [DECISIONS.index("clear"), 0]
    cases = [(at, v, Reason.INVALID_VALUE) for at in range(6) for v in (np.inf, -np.inf)]
    cases += [(at, v, Reason.OUT_OF_RANGE) for at in range(4) for v in (1e30, -1e30)]
    cases += [(at, v, Reason.UNSEEN_CATEGORY) for at in (4, 5) for v in (-1, 1.5, 1e30)]
    cases += [(4, 3, Reason.UNSEEN_CATEGORY), (5, 20, Reason.UNSEEN_CATEGORY)]
    cases += [(2, 600, Reason.OUT_OF_RANGE), (slice(None), np.nan, Reason.ALL_MISSING)]
    for at, value, reason in cases:
        row = calm.copy()
        row[at] = value
        risk, _, _, decision, reasons = score(loaded, row)
        assert (DECISIONS[decision] != "clear", reasons) == (True, reason), (at, value)
        assert np.isnan(risk) == (reason in (Reason.INVALID_VALUE, Reason.ALL_MISSING))


def test_threads_share_it(exported, library):
    loaded = ctypes.CDLL(library)
    with ThreadPoolExecutor(8) as threads:
        scores = list(threads.map(lambda row: score(loaded, row), exported.rows))
    exported.assert_agrees(np.array(scores))


def test_has_no_writable_state_and_calls_only_libm(exported, tmp_path):
    compiled = tmp_path / "model.o"
    flags = ["-O0", "-fno-pic", "-fno-stack-protector", "-c"]
    run(["gcc", *STRICT, *flags, exported.folder / "model.c", "-o", compiled])
    symbols = [line.split()[:2] for line in run(["nm", "-P", compiled]).splitlines()]
    needed = {name for name, kind in symbols if kind == "U"}
    assert {"sqrtf"} <= needed <= {"sqrtf", "memcpy", "memset"}
    assert [name for name, kind in symbols if kind in "bBdDC"] == []
    assert all(name.startswith("fewrisk_") for name, kind in symbols if kind in "TR")


def test_self_test_finds_a_flipped_bit_in_any_part_of_the_weights(exported, library, tmp_path):
    sound, random = library.read_bytes(), np.random.default_rng(0)
    symbols = run(["nm", "-P", library])
    assert ctypes.CDLL(library).fewrisk_self_test() == 0
    for kind, weights in exported.code.graph.flash.items():
        start = int(re.search(rf"^all_{kind} r (\w+)", symbols, re.MULTILINE)[1], 16)
        assert sound[start : start + weights.nbytes] == weights.tobytes()
        for at in {0, weights.nbytes - 1, *random.integers(weights.nbytes, size=20)}:
            damaged = bytearray(sound)
            damaged[start + at] ^= 1 << random.integers(8)
            (tmp_path / f"{kind}{at}.so").write_bytes(damaged)
            assert ctypes.CDLL(tmp_path / f"{kind}{at}.so").fewrisk_self_test() == 1


def test_self_test_finds_a_wrong_libm(exported, tmp_path):
    source = tmp_path / "model.c"
    source.write_text(exported.code.source.replace("sqrtf(", "cbrtf("))
    assert exported.run_c(tmp_path, source=source)[1] == 2


@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_refuses_flags_that_break_the_input_checks(exported, flag):
    need("gcc")
    command = ["gcc", flag, "-fsyntax-only", exported.folder / "model.c"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode
    assert "without -ffast-math" in done.stderr


def test_gcc_vectorises_more_loops_than_it_would_by_itself(exported, tmp_path):
    need("gcc")

    def vectorised(source):
        command = ["gcc", "-O2", "-fopt-info-vec", "-I", exported.folder, "-xc", "-S", "-"]
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": True}
        return subprocess.run(command, input=source, **options).stderr.count("loop vectorized")

    source = exported.code.source
    assert vectorised(source) > vectorised(source.replace("#pragma GCC optimize", "//"))


NAMES = ['say "hi" */ #error x /*', "Température °C", "a b", "a-b", "why??/", "end\\", "脈拍\u202e"]
CATEGORIES = ["*/", "<5", ">5", "A+", "A-", 'é"%s\\n']
TWO_MODELS = """
#include <stdio.h>
#include "first/model.h"
#include "second/model.h"

int main(void) {
    float row[SECOND_N_FEATURES] = {0};
    const float patient[FEWRISK_N_FEATURES] = {[FEWRISK_FEATURE_AGE] = 70, 0, 1e6, 1e4,
                                               FEWRISK_CODE_WARD_is_SURGICAL};
    const second_feature_t *kind = &second_features[SECOND_FEATURE_KIND];
    fewrisk_score_t first;
    second_score_t second;
    row[SECOND_FEATURE_TEMPERATURE_C] = 1;
    row[SECOND_FEATURE_KIND] = SECOND_CODE_KIND_is_A_MINUS;
    fewrisk_score(patient, &first);
    second_score(row, &second);
    printf("%.7f %.7f\\n", first.risk, second.risk);
    for (int at = 0; at < SECOND_N_FEATURES; ++at) puts(second_features[at].name);
    for (int at = 0; at < kind->n_categories; ++at) puts(kind->categories[at]);
    return fewrisk_self_test() || second_self_test();
}
"""


def test_two_models_link_and_awkward_names_stay_text(exported, export, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(90, len(NAMES))), columns=NAMES)
    table["kind"] = random.choice(CATEGORIES, 90)
    second = export(table, table[NAMES[1]] + random.normal(size=90) > 1)
    (tmp_path / "first").symlink_to(exported.folder)
    to_c(second.model, tmp_path / "second", prefix="second")
    (tmp_path / "main.c").write_text(TWO_MODELS)
    sources = [tmp_path / name for name in ("main.c", "first/model.c", "second/model.c")]

    risks, *names = run(build(tmp_path, sources), encoding="utf-8").splitlines()

    patient = {
        "age": 70,
        "tiny": 0,
        "huge": 1e6,
        "narrow": 1e4,
        "ward": "surgical",
        "site": "site a",
    }
    row = dict.fromkeys(NAMES, 0) | {NAMES[1]: 1, "kind": "A-"}
    expected = [exported.scorer.score(patient).risk, second.scorer.score(row).risk]
    assert list(map(float, risks.split())) == pytest.approx(expected, abs=1e-5)
    assert names[: len(NAMES) + 1] == [*NAMES, "kind"]
    assert sorted(names[len(NAMES) + 1 :]) == sorted(CATEGORIES)
    assert "Température °C" in (tmp_path / "second/model.h").read_text("utf-8")
    run(["g++", "-Wall", "-Werror", "-fsyntax-only", "-xc++", tmp_path / "second/model.h"])

    (tmp_path / "model.c").write_text(exported.code.source)
    (tmp_path / "model.h").write_text(second.code.header, "utf-8")
    mixed = subprocess.run(["gcc", "-E", tmp_path / "model.c"], capture_output=True, text=True)
    assert mixed.returncode
    assert "different exports" in mixed.stderr


def test_header_names_the_decisions_reasons_and_model(exported):
    values = dict(re.findall(r"FEWRISK_(\w+) = (\d+)", exported.code.header))
    assert [values[name] for name in ("UNSURE", "CLEAR", "ALERT")] == ["0", "1", "2"]
    assert all(values[f"REASON_{reason.name}"] == str(reason.value) for reason in Reason)
    assert exported.scorer.file.checksum in exported.code.header
    for text in (exported.code.source, exported.code.header):
        notice = text[: text.index("*/")]
        assert f"fewrisk {version('fewrisk')}" in notice
        assert "Apache License" in notice
