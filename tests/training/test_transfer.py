"""What a site gains from other sites' models, and what the adapted file costs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from sklearn.metrics import log_loss

from fewrisk.cli import main
from fewrisk.export import to_c, to_onnx
from fewrisk.runtime import FewriskError, Scorer
from fewrisk.training import RiskClassifier
from fewrisk.training.calibration import fit_calibration
from tests.devices.targets import HERE, build, run
from tests.training.hospitals import LABS, auroc, doubts, fit, hospital, risk, saved

NEW = hospital(5000, 99)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return saved(fit(*hospital(2500, 0)), tmp_path_factory.mktemp("source") / "city.fewrisk")


def test_a_handful_of_events_recalibrates_and_keeps_the_ranking(source):
    healthier = {"own": lambda frame: -1.7}
    local, new = hospital(80, 1, **healthier), hospital(5000, 2, **healthier)
    assert local[1].sum() < 10
    adapted, unadapted = fit(*local, source), RiskClassifier.load(source)
    assert auroc(adapted, *new) > auroc(unadapted, *new) - 0.01
    losses = [log_loss(new[1], risk(model, new[0])) for model in (adapted, unadapted)]
    assert losses[0] < losses[1] - 0.03


def test_the_rows_teach_as_much_as_they_support(source):
    def own(frame):  # Two labs work the other way here.
        return -1.4 * frame.lab0 + 1.4 * frame.lab1

    new = hospital(5000, 2, own=own)
    few, many = hospital(200, 3, own=own), hospital(2500, 4, own=own)
    rivals = [auroc(model, *new) for model in (RiskClassifier.load(source), fit(*few))]
    assert auroc(fit(*few, source, method="full"), *new) > max(rivals) + 0.01
    assert auroc(fit(*many, source), *new) > auroc(fit(*many), *new) - 0.003


def test_useless_and_inverted_sources_are_set_aside(tmp_path):
    frame, outcome = hospital(600, 0)
    inverted = saved(fit(frame, 1 - outcome), tmp_path / "inverted")
    useless = saved(fit(frame, np.random.default_rng(0).permutation(outcome)), tmp_path / "useless")
    local = hospital(200, 1)
    adapted = fit(*local, inverted, useless)
    assert auroc(adapted, *NEW) > auroc(fit(*local), *NEW) - 0.005
    assert [each.weight for each in adapted.model_.record.sources] == [0, 0]
    assert "do not bear out 'inverted'" in doubts(adapted)


def test_a_source_that_is_barely_better_than_chance_does_not_hold_the_local_rows_back(tmp_path):
    frame, outcome = hospital(500, 0)
    garbled = np.random.default_rng(1).random(500) < 0.6
    outcome = np.where(garbled, np.random.default_rng(2).permutation(outcome), outcome)
    local = hospital(150, 1)
    adapted = fit(*local, saved(fit(frame, outcome), tmp_path / "weak"))
    assert adapted.model_.record.sources[0].weight > 0
    assert auroc(adapted, *NEW) > auroc(fit(*local), *NEW) - 0.005


def test_several_small_sites_beat_each_one_and_the_largest_weighs_most(tmp_path):
    sites = [fit(*hospital(rows, rows)) for rows in (70, 150, 400)]
    paths = [saved(model, tmp_path / str(at)) for at, model in enumerate(sites)]
    pooled = fit(*hospital(150, 1), *paths)
    assert auroc(pooled, *NEW) > max(auroc(model, *NEW) for model in sites) + 0.005
    weights = [each.weight for each in pooled.model_.record.sources]
    assert 0 < weights[0] < weights[2]


def test_pooled_sources_are_surer_than_their_average(tmp_path):
    """Each site learns other labs, so the right weights sum to well over 1."""
    paths = []
    for site in range(3):
        frame, outcome = hospital(800, site)
        paths.append(saved(fit(frame[LABS[site::3]], outcome), tmp_path / str(site)))
    frame, outcome = hospital(60, 7)
    sources = fit(frame[LABS], outcome, *paths).model_.record.sources
    assert sum(each.weight for each in sources) > 1.8


def test_few_rows_do_not_set_a_source_s_slope_a_second_time():
    random = np.random.default_rng(0)
    odds = random.normal(-2, 1.5, (40, 200))
    outcomes = 1 * (random.random(odds.shape) < expit(odds))
    alone, beside_a_source = (
        np.array(
            [fit_calibration(*rows, None, share).slope for rows in zip(odds, outcomes, strict=True)]
        )
        for share in (1.0, 0.1)
    )
    assert np.abs(beside_a_source - 1).mean() < np.abs(alone - 1).mean() / 2


def test_a_chain_of_sites_keeps_an_interaction_and_stays_small(tmp_path):
    def crossed(rows, seed):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(rows, 6))).add_prefix("x")
        odds = 2.5 * frame.x0 * frame.x1 + frame.x2 - 2
        return frame, (random.random(rows) < expit(odds)).astype(int)

    def size(model):
        to_onnx(model, tmp_path / "model.onnx")
        return (tmp_path / "model.onnx").stat().st_size

    new, model = crossed(4000, 9), fit(*crossed(1200, 0), trees="never")
    first, plain_size = auroc(model, *new), size(fit(*crossed(150, 1)))
    for site in range(1, 4):
        model = fit(*crossed(150, site), saved(model, tmp_path / "last"))
        assert size(model) < 2 * plain_size
    assert auroc(model, *new) > first - 0.02
    assert [each.rows for each in model.model_.record.sources] == [1200 + 2 * 150]

    to_c(model, tmp_path / "c")
    scorer = Scorer(tmp_path / "model.onnx")
    (rows := scorer.encode(new[0])).tofile(tmp_path / "rows.bin")
    sources = [HERE / "score_rows.c", tmp_path / "c" / "model.c"]
    run(build(tmp_path, sources, f"-I{tmp_path / 'c'}"), cwd=tmp_path)
    in_c = np.fromfile(tmp_path / "scores.bin", np.float32).reshape(-1, 5)[:, 0]
    np.testing.assert_allclose(in_c, scorer.score_batch(rows).risk, atol=1e-5)
    np.testing.assert_allclose(in_c, risk(model, new[0]), atol=1e-4)


def test_the_summary_and_the_exported_file_say_where_it_came_from(source, tmp_path, monkeypatch):
    def fewrisk(*arguments):
        return CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    frame, outcome = hospital(120, 1)
    frame.assign(died=outcome).to_csv("town.csv", index=False)
    summary = fewrisk("train", "town.csv", "--label", "died", "--from", str(source), "-o", "town")
    assert "From       city.fewrisk, with weight" in summary
    fewrisk("export", "town", "-o", "town.onnx")
    [ancestor] = json.loads(fewrisk("inspect", "town.onnx", "--json"))["training"]["sources"]
    record = RiskClassifier.load(source).model_.record
    assert (ancestor["data_sha256"], ancestor["rows"]) == (record.data_sha256, 2500)
    assert "2,500 rows" in fewrisk("inspect", "town.onnx")
    assert str(source.parent).encode() not in Path("town.onnx").read_bytes()


def test_a_source_that_has_seen_these_rows_is_pointed_out(tmp_path):
    local = hospital(100, 1)
    assert "same patients" in doubts(fit(*local, saved(fit(*local), tmp_path / "own")))


def test_sources_that_cannot_be_used_are_refused(source, tmp_path):
    frame, outcome = hospital(60, 1)
    (tmp_path / "text").write_text("no model")
    for sources, message in [
        ([tmp_path / "text"], "not a model saved by"),
        ([source, source], "would count twice"),
        ([source] * 33, "the limit is 32"),
        ([RiskClassifier()], "paths of saved models"),
    ]:
        with pytest.raises(FewriskError, match=message):
            fit(frame, outcome, *sources)
    with pytest.raises(FewriskError, match="none of the columns of 'city"):
        fit(frame.add_prefix("other "), outcome, source)
    with pytest.raises(FewriskError, match="cannot start from another model"):
        fit(frame, outcome, source, method="idem")
