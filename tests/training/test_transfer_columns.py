"""A second site whose table differs from the source's, and whose rows lack the sickest patients."""

import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fewrisk.export import to_onnx
from fewrisk.runtime import FewriskError, Scorer
from fewrisk.runtime.schema import Schema
from fewrisk.training import storage
from fewrisk.training.priors.source import _is_spelling, _same_names
from tests.training.hospitals import DEADLY, LABS, auroc, doubts, fit, hospital, risk, saved

STATED = {
    "pulse": {"unit": "bpm", "valid": [0, 350], "critical": [30, 180], "missing": [999]},
    "lab0": {"effect": "rises", "required": True},
}
WELL = dict.fromkeys(LABS, 0.0) | {"pulse": 85, "sex": "Female", "diagnosis": "dx01", "arrest": 0}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    frame, outcome = hospital(3000, 0)
    frame.loc[:1, "diagnosis"] = "kuru"
    model = fit(frame, outcome, dictionary={"columns": STATED})
    return saved(model, tmp_path_factory.mktemp("source") / "city")


@pytest.fixture(scope="module")
def bedside(source):
    """The exported model of a quiet ward."""
    frame, outcome = hospital(200, 1, rare=False)
    frame.loc[0, "diagnosis"] = "scrapie"
    to_onnx(fit(frame, outcome, source, method="full"), source.with_name("ward.onnx"))
    return Scorer(source.with_name("ward.onnx"))


@pytest.mark.parametrize("danger", [{"diagnosis": DEADLY}, {"arrest": 1}, {"pulse": 125}], ids=str)
def test_a_danger_that_only_the_source_has_seen_alerts(bedside, danger):
    well, ill = bedside.score(WELL), bedside.score(WELL | danger)
    assert (well.decision, ill.decision) == ("clear", "alert")
    assert ill.risk > 5 * well.risk


def test_rare_deadly_codes_among_hundreds_are_not_lost(tmp_path):
    codes = np.array([f"code{at:03}" for at in range(200)])
    deadly, common = codes[7::30], codes[3::10]

    def site(rows, levels):
        random = np.random.default_rng(rows)
        frame = pd.DataFrame(
            {"lab": random.normal(size=rows), "diagnosis": random.choice(levels, rows)}
        )
        odds = 1.5 * frame.lab + 6 * frame.diagnosis.isin(deadly) - 3
        return frame, odds + random.logistic(size=rows) > 0

    source = fit(*site(6000, [*codes, *np.setdiff1d(codes, deadly), *common]))
    model = fit(*site(150, common[:3]), saved(source, tmp_path / "source"))
    patients = pd.DataFrame({"lab": 0.0, "diagnosis": codes})
    assert risk(model, patients)[7::30].min() > 0.3
    assert np.median(risk(model, patients)) < 0.1


def test_clear_reaches_as_far_as_either_site_has_seen_patients_do_well(bedside):
    for seen_there in ({"pulse": 60}, {"diagnosis": "dx15"}):
        assert bedside.score(WELL | seen_there).decision == "clear"
    assert "out_of_range" in bedside.score(WELL | {"lab2": -9}).reasons
    for unnamed in ("kuru", "scrapie"):
        assert "unseen_category" in bedside.score(WELL | {"diagnosis": unnamed}).reasons


def test_what_the_source_states_holds_here_too(bedside):
    assert "critical_value" in bedside.score(WELL | {"pulse": 25}).reasons
    assert "invalid_value" in bedside.score(WELL | {"pulse": 400}).reasons
    assert bedside.score(WELL | {"pulse": 999}) == bedside.score(WELL | {"pulse": None})
    assert "missing_input" in bedside.score(WELL | {"lab0": None, "lab1": 2}).reasons
    assert bedside.schema.columns[0].effect == "rises"
    assert bedside.schema.units == {"pulse": "bpm"}


def test_a_value_that_is_critical_to_any_source_alerts(source, tmp_path):
    def other(name, critical):
        stated = {"columns": {"pulse": {"critical": critical}}}
        return saved(fit(*hospital(300, critical[0] + 2), dictionary=stated), tmp_path / name)

    local = hospital(100, 1)
    model = fit(*local, source, other("town", [45, np.inf]))
    assert {column.critical for column in model.schema_.columns} == {None, (45, 180)}
    with pytest.raises(FewriskError, match="every value of 'pulse' is critical"):
        fit(*local, other("slow", [0, 80]), other("fast", [90, np.inf]))


@pytest.mark.parametrize("guessed_by_source", [False, True])
def test_a_guessed_code_does_not_hide_a_critical_value(guessed_by_source, tmp_path):
    def site(rows, guesses, *sources):
        frame, outcome = hospital(rows, rows)
        frame = frame.rename(columns={"pulse": "glucose"})
        if guesses:
            frame.loc[:3, "glucose"] = [999, 999, -9, -9]
        stated = {} if guesses else {"glucose": {"critical": [30, 400]}}
        return fit(frame, outcome, *sources, dictionary={"columns": stated})

    source = saved(site(400, guessed_by_source), tmp_path / "source")
    [glucose] = (c for c in site(150, not guessed_by_source, source).schema_.columns if c.critical)
    assert glucose.missing_codes == (-9,)


def test_a_source_whose_usual_values_differ_does_not_vouch_for_them(source, tmp_path):
    frame, outcome = hospital(200, 1)
    model = fit(frame.assign(pulse=frame.pulse * 0.55), outcome, source)
    assert "are far" not in doubts(model)
    to_onnx(model, tmp_path / "ward.onnx")
    assert "out_of_range" in Scorer(tmp_path / "ward.onnx").score(WELL | {"pulse": 110}).reasons


def test_the_local_dictionary_wins_and_a_lost_check_is_told(source):
    frame, outcome = hospital(100, 1)
    stated = {"columns": {"lab0": {"required": False}}}
    model = fit(frame.drop(columns="pulse"), outcome, source, dictionary=stated)
    assert not model.schema_.columns[0].required
    assert "Its checks of 'pulse' are lost" in doubts(model)


def test_missing_renamed_respelt_and_new_columns(source):
    def site(rows, seed):
        frailty = np.random.default_rng(seed + 100).normal(size=rows)
        frame, outcome = hospital(rows, seed, own=lambda _: 1.2 * frailty)
        frame = frame.assign(sex=frame.sex.str[0], frailty=frailty).drop(columns="lab7")
        return frame.rename(columns={"lab2": "LAB_2"}).iloc[:, ::-1], outcome

    local, new = site(150, 1), site(4000, 2)
    model = fit(*local, source)
    assert auroc(model, *new) > auroc(fit(*local), *new) + 0.02
    assert "no usable value for 'lab7', which" in doubts(model)
    assert "'sex = M as Male'" in doubts(model)
    assert "does not know the levels" not in doubts(model)
    for name, low, high in [("sex", "F", "M"), ("LAB_2", -1, 1), ("frailty", -1, 1)]:
        lower, higher = (risk(model, new[0].assign(**{name: at})).mean() for at in (low, high))
        assert higher > 1.3 * lower


def test_a_column_in_another_unit_is_learned_afresh(source):
    def in_hertz(frame, outcome):
        return frame.assign(pulse=frame.pulse / 60), outcome

    model = fit(*in_hertz(*hospital(150, 1)), source)
    assert "The values of 'pulse' are far" in doubts(model)
    assert not any(column.critical for column in model.schema_.columns)


def test_codes_and_words_for_yes_are_read_as_the_source_has_them(tmp_path):
    def coded(rows, seed, words):
        frame, outcome = hospital(rows, seed)
        codes = frame.diagnosis.str[2:].astype(int)
        return frame.assign(diagnosis=codes, arrest=np.array(words)[frame.arrest]), outcome

    source = fit(*coded(1500, 0, [0, 1]), categorical=["diagnosis"])
    model = fit(*coded(100, 1, ["no", "yes"]), saved(source, tmp_path / "source"))
    well = WELL | {"diagnosis": 10, "arrest": "no"}
    changes = [{}, {"diagnosis": 12}, {"diagnosis": 11}, {"arrest": "yes"}]
    risks = risk(model, pd.DataFrame([well | change for change in changes]))
    assert min(risks[2:]) > 3 * max(risks[:2])


def test_a_source_can_prove_a_model_but_not_one_of_noise(source):
    frame, outcome = hospital(40, 2)
    assert fit(frame, outcome).model_.frozen.safeguards.unproven
    assert not fit(frame, outcome, source).model_.frozen.safeguards.unproven
    noise = np.random.default_rng(1).permutation(outcome)
    assert fit(frame, noise, source).model_.frozen.safeguards.unproven


def test_a_level_that_an_old_source_should_not_have_named_goes_no_further(
    source, tmp_path, monkeypatch
):
    old = storage.load(source)

    def renaming(name):
        at = old.schema.names.index("diagnosis")
        columns = list(old.schema.columns)
        columns[at] = replace(columns[at], categories=(*columns[at].categories[:-1], name))
        return Schema(tuple(columns))

    old = replace(old.with_schema(renaming("kuru")), anonymous_schema=renaming("(withheld 19)"))
    monkeypatch.setattr(storage, "load", lambda _: old)
    fit(*hospital(100, 1, rare=False), source).save(tmp_path / "adapted")
    with zipfile.ZipFile(tmp_path / "adapted") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"dx18" in content
    assert b"kuru" not in content
    assert b"withheld" not in content


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("M", "Male", True),
        ("non-smoker", "Non smoker", True),
        ("I", "II", False),
        ("A", "AB", False),
        ("A+", "A-", False),
        ("<65", ">65", False),
        ("1.5", "15", False),
    ],
)
def test_which_levels_are_spellings_of_one(first, second, same):
    assert _is_spelling(first, second) == same


def test_an_exact_name_wins_and_a_doubtful_one_is_not_matched():
    assert _same_names(["b", "B", "heart rate"], ["B", "Heart_Rate", "b"]) == [
        (0, 2),
        (1, 0),
        (2, 1),
    ]
    assert _same_names(["hr"], ["HR", "Hr"]) == []
