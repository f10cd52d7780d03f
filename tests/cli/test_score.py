import csv
import io
import json
import random
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fhir.resources.R4B.riskassessment import RiskAssessment
from fhirclient.models.riskassessment import RiskAssessment as R4RiskAssessment
from numpy.testing import assert_allclose

from fewrisk.cli import main
from fewrisk.export import to_onnx
from fewrisk.runtime import Scorer, stream
from fewrisk.tables import text
from fewrisk.training import RiskClassifier
from tests.processes import TABLES, TRAIN, fewrisk

COLUMNS = ["risk", "low", "high", "decision", "reasons"]
GOOD = {"age": 61, "lactate": 1.5, "ward": "East", "smoker": 1}


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(30, 90, 200),
            "lactate": np.where(rng.random(200) < 0.1, np.nan, rng.lognormal(size=200).round(2)),
            "ward": rng.choice(["East", "None", "Süd"], 200),
            "smoker": rng.integers(0, 2, 200),
        }
    )


@pytest.fixture(scope="module")
def model(patients, tmp_path_factory):
    chance = np.random.default_rng(1).normal(0, 12, len(patients))
    outcome = (patients["age"] + 10 * patients["smoker"] + chance > 85).astype(int)
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    to_onnx(RiskClassifier(random_state=0).fit(patients, outcome), path)
    return path


def score(*arguments, stdin=None):
    return CliRunner().invoke(main, ["score", *map(str, arguments)], stdin, catch_exceptions=False)


def answers(model, lines, *options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    result = score(model, "-", *options, stdin=lines)
    assert result.exit_code == 0, result.output
    return [json.loads(line, parse_constant=refuse) for line in result.stdout.splitlines()]


def test_every_way_in_gives_the_scorers_answer(model, patients, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 500)
    scorer = Scorer(model)
    truth = scorer.score_batch(scorer.encode(patients))
    respelt = patients.iloc[:, ::-1].assign(smoker=patients["smoker"].map({0: "no", 1: "Yes"}))
    table, output = tmp_path / "table.csv", tmp_path / "scores.csv"
    respelt.rename(columns=str.upper).to_csv(
        table, sep=";", decimal=",", na_rep="N/A", encoding="cp1252"
    )
    assert score(model, table, "-o", output).stdout == ""
    assert score(model, table).stdout == output.read_text()
    lines = respelt.to_json(orient="records", lines=True)
    for scores in (pd.read_csv(output), pd.DataFrame(answers(model, lines))):
        assert list(scores) == COLUMNS
        assert_allclose(scores[COLUMNS[:3]], truth.raw[:, :3], atol=1e-6)
        assert list(scores["decision"]) == list(truth.decision)


def test_bad_rows_are_unsure_and_ids_stay_text(model, tmp_path):
    ids = ["007", "=1+2", "@cmd", "-5", 'a,"b"', "", "x;=2"]
    rows = [[name, *GOOD.values()] for name in ids]
    rows[1][2], rows[2][3], rows[3] = "clotted", "West", ["-5", 61]
    table = tmp_path / "table.csv"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([["MRN", *GOOD], *rows])
    scores = list(csv.DictReader(io.StringIO(score(model, table, "--id", "mrn").stdout)))
    assert [row["MRN"] for row in scores] == ["007", "'=1+2", "'@cmd", *ids[3:]]
    assert [(row["risk"], row["decision"]) for row in scores[1:4:2]] == [("", "unsure")] * 2
    assert "lactate: 'clotted'" in scores[1]["reasons"]
    assert "ward: 'West'" in scores[2]["reasons"]
    assert scores[2]["decision"] != "clear"
    assert "row 5 has 2 cells" in scores[3]["reasons"]
    for row in (scores[0], *scores[4:]):
        assert float(row["risk"]) == pytest.approx(Scorer(model).score(GOOD).risk, abs=1e-6)


def test_a_refusal_leaves_every_file_as_it_was(model, patients, tmp_path):
    table, output = tmp_path / "table.csv", tmp_path / "scores.csv"
    patients.rename(columns={"lactate": "lactat"}).to_csv(table)
    output.write_text("old")
    before = [path.read_bytes() for path in (model, table, output)]
    for arguments, message in [
        ([table, "-o", output], "is 'lactate' the column 'lactat'?"),
        ([table, "-o", table], "also an input"),
        ([table, "-o", model], "also an input"),
        ([tmp_path / "absent.csv", "-o", output], "no such file"),
        ([table, "-o", tmp_path / "scores.xlsx"], "use .csv"),
        (["-", "--sheet", "Data"], "JSON lines"),
        (["-", "--id-system", "urn:oid:1"], "--format fhir"),
        (["-", "--id", "id", "--format", "fhir", "--id-system", "our MRNs"], "takes a URI"),
    ]:
        result = score(model, *arguments)
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert message in result.stderr
    assert [path.read_bytes() for path in (model, table, output)] == before
    assert sorted(tmp_path.iterdir()) == [output, table]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"not json", "one JSON object"),
        (b"[1, 2]", "one JSON object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"age": "\xff"}', "UTF-8"),
        (b'{"age": 1, "age": 2}', "'age' is given twice"),
        (b'{"age": 61, "ward": "East", "smoker": 1}', "no column named 'lactate'"),
        (json.dumps(GOOD | {"age": "12 mg"}).encode(), "age: '12 mg'"),
        (json.dumps(GOOD | {"age": [61]}).encode(), "age: '[61]'"),
        (json.dumps(GOOD | {"age": 10**400}).encode(), "age: "),
        (json.dumps(GOOD).encode() + b" " * 400_000, "bytes a line"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_unsure_and_the_stream_goes_on(model, monkeypatch, line, reason):
    monkeypatch.setattr(stream, "MAX_LINE_LENGTH", 200_000)
    good = json.dumps(GOOD).encode()
    first, bad, last = answers(model, b"\xef\xbb\xbf" + good + b"\r\n\n" + line + b"\n" + good)
    assert (bad["risk"], bad["decision"]) == (None, "unsure")
    assert reason in bad["reasons"][-1]
    assert first["risk"] == pytest.approx(last["risk"], abs=1e-6)


def test_ids_come_back_even_from_a_refused_line(model):
    records = [GOOD | {"ID": "007"}, {"id": 8}, GOOD | {"id": float("nan")}, GOOD]
    replies = answers(model, "\n".join(map(json.dumps, records)), "--id", "id")
    assert [reply["id"] for reply in replies] == ["007", 8, "nan", None]
    assert [reply["risk"] is None for reply in replies] == [False, True, False, True]


def fuzzed_lines(rng, count):
    values = ["1e999", "-0", "NaN", "true", "null", '"\\ud800"', '"\\u0000"', "{}", "[[]]", '"²"']
    values += ['"٣"', "9" * 5000, f'"{"9" * 5000}"', '"1,234"', '"-"']
    values += ["[" * depth + "]" * depth for depth in range(900, 1000, 5)]
    for _ in range(count):
        pairs = [
            f'"{rng.choice([name, name, name.upper()])}": '
            + (rng.choice(values) if rng.random() < 0.2 else json.dumps(value))
            for name, value in (GOOD | {"id": 1}).items()
        ]
        line = bytearray(f"{{{', '.join(pairs)}}}".encode())
        for _ in range(rng.choice([0, 0, 1, 3])):
            at = rng.randrange(len(line))
            line[at : at + rng.randint(0, 2)] = rng.randbytes(rng.randint(0, 2))
        yield bytes(line).replace(b"\n", b"").replace(b"\r", b"")


def test_fuzzed_lines_each_get_one_strict_answer(model):
    lines = list(fuzzed_lines(random.Random(0), 2000))
    replies = answers(model, b"\n".join(lines), "--id", "id", "--explain")
    assert len(replies) == len(lines)
    unscored = [reply for reply in replies if reply["risk"] is None]
    assert 0 < len(unscored) < len(replies)
    assert all(reply["decision"] == "unsure" and reply["reasons"] for reply in unscored)


def test_a_line_is_answered_at_once_with_the_base_install(model):
    command = [*fewrisk(without=TABLES + TRAIN), "score", model, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for age in (40, 85):
            child.stdin.write(json.dumps(GOOD | {"age": age}).encode() + b"\n")
            child.stdin.flush()
            risk = Scorer(model).score(GOOD | {"age": age}).risk
            assert json.loads(child.stdout.readline())["risk"] == pytest.approx(risk, abs=1e-6)
    assert child.returncode == 0


@pytest.mark.parametrize("as_lines", [False, True])
def test_a_closed_pipe_ends_quietly(model, patients, tmp_path, as_lines):
    many, table = pd.concat([patients] * 100), tmp_path / "table"
    table.write_text(many.to_json(orient="records", lines=True) if as_lines else many.to_csv())
    command = [*fewrisk(), "score", model, "-" if as_lines else table]
    with (
        table.open() as stdin,
        subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as child,
    ):
        assert b"risk" in child.stdout.readline()
        child.stdout.close()
        assert child.stderr.read() == b""


def test_a_table_is_scored_with_the_tables_extra_alone(model, patients, tmp_path):
    patients.to_csv(table := tmp_path / "table.csv")
    light = subprocess.check_output([*fewrisk(without=TRAIN), "score", model, table], text=True)
    assert light == score(model, table).stdout
    for arguments, extra in (
        (["score", model, table], "tables"),
        (["train", table, "--label", "smoker", "-o", tmp_path / "model"], "train"),
    ):
        run = subprocess.run([*fewrisk(without=TABLES + TRAIN), *arguments], capture_output=True)
        assert run.returncode == 1
        assert run.stderr.decode().strip().endswith(f"pip install '.[{extra}]'")


def assessments(text):
    """Two libraries check each line: one knows R4 itself, the other the forms of its values."""
    resources = [json.loads(line) for line in text.splitlines()]
    for resource in resources:
        assert R4RiskAssessment(resource, strict=True).as_json() == resource
        RiskAssessment.model_validate(resource)
    return resources


def test_fhir_holds_each_rows_score(model, patients, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK", 50)
    rows = patients[:120].assign(mrn=[f"{at:03}" for at in range(120)]).astype({"age": object})
    rows.loc[1, "age"], rows.loc[2, "ward"], rows.loc[119, "mrn"] = "old", "West", None
    rows.to_csv(table := tmp_path / "table.csv", index=False)
    options = ["--id", "mrn", "--format", "fhir", "--id-system", "urn:oid:1.2.3", "--explain"]
    from_table = assessments(score(model, table, *options).stdout)
    from_base_install = subprocess.check_output(
        [*fewrisk(without=TABLES + TRAIN), "score", model, "-", *options],
        input=rows.to_json(orient="records", lines=True),
        text=True,
    )
    scorer = Scorer(model)
    for resources in (from_table, assessments(from_base_install)):
        assert resources[7]["subject"]["identifier"] == {"system": "urn:oid:1.2.3", "value": "007"}
        assert resources[119]["subject"] == {"type": "Patient", "display": "input record 120"}
        assert "age: 'old'" in resources[1]["prediction"][0]["rationale"]
        for resource, row in zip(resources, rows.to_dict("records"), strict=True):
            truth, (verdict, *interval) = scorer.score(row), resource["prediction"]
            assert resource["performer"]["identifier"]["value"] == scorer.file.checksum
            assert verdict["qualitativeRisk"] == {"text": truth.decision}
            assert all(reason in verdict["rationale"] for reason in truth.reasons)
            if np.isnan(truth.risk):
                assert (interval, verdict.get("probabilityDecimal")) == ([], None)
                continue
            ends = [interval[0]["probabilityRange"][end] for end in ("low", "high")]
            assert {end["code"] for end in ends} == {"%"}
            percentages = [verdict["probabilityDecimal"], *(end["value"] for end in ends)]
            assert_allclose(percentages, 100 * np.array(truth[:3]), atol=1e-3)
            assert resource["note"][0]["text"].split()[0] in GOOD


def test_fuzzed_lines_each_get_a_valid_assessment(model):
    lines = list(fuzzed_lines(random.Random(1), 300))
    result = score(model, "-", "--id", "id", "--format", "fhir", stdin=b"\n".join(lines))
    assert len(assessments(result.stdout)) == len(lines)


def test_a_result_beyond_a_critical_limit_alerts(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(30, 90, 200), "glucose": rng.uniform(55, 156, 200)})
    stated = {"columns": {"glucose": {"critical": [60, 150]}}}
    fitted = RiskClassifier(dictionary=stated, random_state=0).fit(table, table["age"] > 80)
    to_onnx(fitted, model := tmp_path / "model.onnx")
    beyond, inside = ["<60", "< 60.0", "≤60", ">150", ">=150"], ["60", "150", ">60", "<150"]
    rows = pd.DataFrame({"age": 40, "glucose": beyond + inside})
    rows.to_csv(path := tmp_path / "table.csv", index=False)
    for decisions in (
        [Scorer(model).score(row).decision for row in rows.to_dict("records")],
        list(pd.read_csv(io.StringIO(score(model, path).stdout))["decision"]),
        [one["decision"] for one in answers(model, rows.to_json(orient="records", lines=True))],
    ):
        assert decisions == ["alert"] * len(beyond) + ["clear"] * len(inside)
    written = score(model, path).stdout
    assert "glucose: <60 is under the critical limit of 60" in written
    assert "glucose: >150 is over the critical limit of 150" in written
