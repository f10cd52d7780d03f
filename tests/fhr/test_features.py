"""Constructed traces with known answers."""

import numpy as np
import pytest

from fewrisk.export.builder import GraphBuilder
from fewrisk.fhr.definition import Definition
from fewrisk.fhr.extractor import FeatureExtractor
from fewrisk.recordings.simulate import simulate_labour
from fewrisk.runtime.engine import open_session
from fewrisk.runtime.errors import FewriskError
from fewrisk.signals.runs import Runs
from fewrisk.signals.series import Series

SECONDS = np.arange(7200) / 4
ONSETS = np.arange(150, 1650, 180)


@pytest.fixture(scope="module")
def extractor():
    return FeatureExtractor()


@pytest.fixture
def features(extractor):
    return lambda rate, toco=0: extractor.measure(window(rate, toco))[0]


def window(rate, toco=0):
    return np.stack(np.broadcast_arrays(rate, toco, SECONDS)[:2]).astype(np.float32)


def box(start, seconds):
    return ((start <= SECONDS) & (start + seconds > SECONDS)).astype(float)


def humps(starts, seconds):
    return sum(box(at, seconds) * np.sin(np.pi * (SECONDS - at) / seconds) for at in starts)


@pytest.mark.parametrize("level", [70, 110, 140, 190])
def test_a_level_trace_is_its_own_baseline_and_has_nothing_else(features, level):
    found = features(level, 12 + 3 * np.sin(SECONDS / 20))
    for name in ("baseline", "baseline_lowest", "baseline_highest"):
        assert found.pop(name) == pytest.approx(level, abs=0.01)
    assert found.pop("bradycardia_area") == pytest.approx(max(110 - level, 0), abs=0.01)
    assert list(found.values()) == pytest.approx([0] * len(found), abs=0.01)


def test_the_baseline_follows_a_drift(features):
    found = features(130 + 20 * SECONDS / 1800)
    assert found["baseline"] == pytest.approx(140, abs=0.5)
    assert found["baseline_lowest"] == pytest.approx(130, abs=2)
    assert found["baseline_highest"] == pytest.approx(150, abs=2)
    assert found["deceleration_count"] == found["acceleration_count"] == 0


def test_decelerations_are_counted_and_measured(features):
    found = features(140 - 30 * box(300, 60) - 24 * box(900, 30) - 40 * humps([1300], 90))
    area = 30 * 60 + 24 * 30 + 40 * 90 * 2 / np.pi
    assert found["baseline"] == pytest.approx(140, abs=0.5)
    assert found["deceleration_count"] == pytest.approx(3)
    assert found["deceleration_depth"] == pytest.approx(40, abs=1.5)
    assert found["deceleration_longest"] == pytest.approx(90, abs=8)
    assert found["deceleration_time"] == pytest.approx(180 / 1800, rel=0.05)
    assert found["deceleration_area"] == pytest.approx(area / 1800, rel=0.05)
    assert found["deceleration_prolonged_time"] == found["acceleration_count"] == 0


@pytest.mark.parametrize(("sign", "kind"), [(-1, "deceleration"), (1, "acceleration")])
@pytest.mark.parametrize(("bpm", "seconds", "count"), [(18, 25, 1), (10, 60, 0), (24, 10, 0)])
def test_an_event_needs_both_size_and_duration(features, sign, kind, bpm, seconds, count):
    assert features(140 + sign * bpm * box(601, seconds))[f"{kind}_count"] == pytest.approx(count)


@pytest.mark.parametrize(
    ("start", "seconds", "bpm"), [(600, 240, 40), (600, 420, 60), (1500, 300, 60)]
)
def test_the_baseline_holds_through_a_prolonged_deceleration(features, start, seconds, bpm):
    found = features(140 - bpm * box(start, seconds))
    assert found["baseline_lowest"] > 135
    assert found["deceleration_count"] == pytest.approx(1)
    assert found["deceleration_prolonged_time"] == pytest.approx(seconds / 1800, rel=0.05)


@pytest.mark.parametrize(
    ("lag", "baseline", "kind"), [(30, 150, "deceleration"), (-45, 120, "acceleration")]
)
def test_of_two_levels_the_one_between_contractions_is_the_baseline(features, lag, baseline, kind):
    onsets = np.arange(60, 1800, 150)
    rate = 150 - 30 * sum(box(at + lag, 75) for at in onsets)
    found = features(rate, 10 + 50 * humps(onsets, 75))
    assert found["baseline"] == pytest.approx(baseline, abs=2)
    assert found["deceleration_count"] + found["acceleration_count"] == found[f"{kind}_count"] > 10


def test_a_shallow_dip_counts_in_a_flat_trace_and_not_in_a_lively_one(features):
    rate, lively = 140 - 16 * box(600, 22.5), np.where(np.arange(7200) // 15 % 2, 5, -5)
    assert features(rate)["deceleration_count"] == 1
    assert features(rate + lively)["deceleration_count"] == 0


def test_the_recent_deficit_halves_every_five_minutes(features):
    late, early = (features(140 - 45 * box(start, 60)) for start in (1500, 900))
    assert [late["deficit_area"], early["deficit_area"]] == pytest.approx([1, 1], rel=0.01)
    share = (0.5 ** (4 / 5) - 0.5) / (1 - 0.5**6)  # Of the weight, from 4 to 5 minutes ago.
    assert late["recent_deficit_area"] == pytest.approx(30 * share, rel=0.01)
    assert early["recent_deficit_area"] == pytest.approx(30 * share / 4, rel=0.01)


def test_variation_is_dawes_redmans_and_leaves_decelerations_out(features):
    rate = np.where(np.arange(7200) // 15 % 2, 143.0, 137.0)
    for trace in (rate, rate - 40 * humps([310, 910], 80)):
        found = features(trace)
        assert found["short_term_variation"] == pytest.approx(6e4 / 137 - 6e4 / 143, rel=0.01)
        assert found["long_term_variation"] == pytest.approx(6, rel=0.01)


def test_capacities_equal_a_literal_phase_rectified_average(features):
    saw = (SECONDS % 40) / 40
    rate = 135 + 10 * np.minimum(saw / 0.8, (1 - saw) / 0.2) + np.sin(SECONDS * 0.9)
    windows = np.lib.stride_tricks.sliding_window_view(rate, 2 * 45)
    step = windows[:, 45:50].mean(axis=1) - windows[:, 40:45].mean(axis=1)
    found = features(rate)
    for name, anchors in (("decelerative", step < 0), ("accelerative", step > 0)):
        curve = windows[anchors].mean(axis=0)
        expected = abs(curve[45:50].mean() - curve[40:45].mean())
        assert found[f"{name}_capacity"] == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("tone", [0, 15])
@pytest.mark.parametrize(("lag", "seconds", "late"), [(0, 80, 0), (40, 90, 1), (40, 35, 0)])
def test_only_a_lagging_slow_deceleration_is_late(features, tone, lag, seconds, late):
    found = features(140 - 30 * humps(ONSETS[:6] + lag, seconds), tone + 50 * humps(ONSETS, 80))
    assert found["contraction_count"] == pytest.approx(9)
    assert found["contractions_with_deceleration"] == pytest.approx(6 / 9)
    assert found["contractions_with_late_deceleration"] == pytest.approx(late * 6 / 9)


@pytest.mark.parametrize("dead", [0, 20, np.nan, 1 + SECONDS // 7 % 2])
def test_a_dead_toco_leaves_no_gap_for_a_model_to_learn_from(features, dead):
    rate = 140 - 30 * humps(ONSETS[:6], 80)
    usual = features(rate, 15 + 50 * humps(ONSETS, 80))
    assert features(rate, dead) == pytest.approx(usual, abs=0.02)


def test_spikes_halving_and_gaps_make_no_events_and_no_variation(extractor):
    rate = np.full(7200, 140.0)
    rate[100::300], rate[250::300], rate[2000:2020], rate[3000:3400] = 205, 75, 70, 280
    rate[5000:5680] = 0
    found, quality = extractor.measure(window(rate))
    assert found["baseline"] == pytest.approx(140, abs=0.01)
    for name in ("deceleration_count", "acceleration_count", "short_term_variation"):
        assert found[name] == pytest.approx(0, abs=0.01)
    assert quality == pytest.approx({"signal_loss": 1100 / 7200, "toco_loss": 1}, abs=0.01)


def test_a_short_gap_does_not_split_a_deceleration(features):
    assert features((140 - 40 * humps([600], 90)) * (1 - box(640, 15)))["deceleration_count"] == 1


def test_lost_signal_does_not_read_as_a_quieter_trace(features):
    rate = 140 - 35 * humps(np.arange(60, 1800, 180), 60)
    whole, half = features(rate), features(rate * box(900, 900))
    assert half == pytest.approx(whole, rel=0.03, abs=0.05)


def test_no_signal_gives_no_feature(features):
    assert np.isnan(list(features(0).values())).all()


@pytest.mark.parametrize("junk", [np.nan, np.inf, -np.inf, 1e30, -140])
def test_any_impossible_sample_is_no_signal(features, junk):
    random = np.random.default_rng(1)
    trace = simulate_labour(random, 30, 0.5)
    spoilt = random.random(trace.shape) < 0.05
    assert features(*np.where(spoilt, junk, trace)) == features(*np.where(spoilt, 0, trace))


def test_nothing_before_the_window_counts(extractor):
    trace = simulate_labour(np.random.default_rng(2), 50, 0.5)
    assert extractor.measure(trace) == extractor.measure(trace[:, -7200:])


@pytest.mark.parametrize("minutes", [10, 17, 60])
def test_annotation_places_events_in_a_long_trace(minutes):
    trace = np.tile(window(140 - 30 * box(600, 60) + 20 * box(1200, 30)), 3)[:, :-7]
    marks = FeatureExtractor(Definition(minutes)).annotate(trace)
    assert marks.decelerations.tolist() == [[at + 2400, at + 2640] for at in (0, 7200, 14400)]
    assert marks.accelerations.tolist() == [[at + 4800, at + 4920] for at in (0, 7200, 14400)]
    assert marks.baseline == pytest.approx(np.full(trace.shape[1], 140), abs=1)


def test_run_sums_equal_a_loop_on_random_masks():
    graph = GraphBuilder()
    values = Series(graph, graph.input("values", ["N", 1, 16]), 16)
    runs = Runs.of(values.over(0.0))
    model = graph.finish({"sums": (runs.spread(runs.sums(values.positive())).name, ["N", 1, 16])})
    rows = np.random.default_rng(3).integers(-3, 6, (300, 16)).astype(np.float32)
    rows[:4] = [[1] * 16, [0] * 16, [1, 0] * 8, [0, 1] * 8]
    sums = open_session(model.SerializeToString()).run(None, {"values": rows[:, None]})[0]
    for row, found in zip(rows, sums[:, 0], strict=True):
        run = np.cumsum(row <= 0)
        expected = [row[(run == run[at]) & (row > 0)].sum() * (row[at] > 0) for at in range(16)]
        assert found.tolist() == expected


def test_stretching_is_linear_interpolation_with_held_ends():
    graph = GraphBuilder()
    stretched = Series(graph, graph.input("values", ["N", 1, 5]), 5).stretched(8)
    session = open_session(graph.finish({"y": (stretched.name, ["N", 1, 40])}).SerializeToString())
    values = np.random.default_rng(4).normal(size=5).astype(np.float32)
    expected = np.interp(np.arange(40), 3.5 + 8 * np.arange(5), values)
    assert session.run(None, {"values": values[None, None]})[0][0, 0] == pytest.approx(
        expected, abs=1e-6
    )


def test_a_window_out_of_range_is_refused():
    with pytest.raises(FewriskError, match="10 to 60 whole minutes, not 5"):
        Definition(5)
