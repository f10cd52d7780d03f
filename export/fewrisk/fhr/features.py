"""The feature graph: the one definition that tables, the runtime and the C target all run."""

from dataclasses import dataclass

import numpy as np

from fewrisk.export.builder import GraphBuilder
from fewrisk.fhr.baseline import find_baseline
from fewrisk.fhr.cleaning import Trace, clean_heart_rate, clean_toco
from fewrisk.fhr.definition import EPOCHS_A_MINUTE, Definition, epochs
from fewrisk.fhr.events import Events, Uterus, find_excursions, find_late_starts, read_toco
from fewrisk.signals.series import Series, gathered, layered, ratio

FEATURES = (
    *("baseline", "baseline_lowest", "baseline_highest"),
    *("short_term_variation", "long_term_variation"),
    *("decelerative_capacity", "accelerative_capacity"),
    *("deceleration_depth", "deceleration_longest", "deceleration_count", "deceleration_time"),
    *("deceleration_area", "deceleration_prolonged_time"),
    *("distance_from_baseline", "deficit_area", "recent_deficit_area", "bradycardia_area"),
    *("acceleration_count", "acceleration_area"),
    *("contraction_count", "contractions_with_deceleration", "contractions_with_late_deceleration"),
)


@dataclass(frozen=True)
class Analysis:
    """What the graph knows of a window. Features have length 1, and are NaN with no signal."""

    features: dict[str, Series]
    trace: Trace
    baseline: Series
    above: Series  # The rate less the baseline, and 0 where it is not covered.
    accelerations: Events
    decelerations: Events
    uterus: Uterus


def analyse(graph: GraphBuilder, window: str, definition: Definition) -> Analysis:
    """Append the analysis of `window`, [N, 2, samples], to the graph."""
    trace = clean_heart_rate(graph, window, definition)
    prsa = _prsa(trace)
    uterus = read_toco(clean_toco(graph, window, definition), definition)
    baseline = find_baseline(trace, uterus.squeeze, definition)
    above = (trace.bridged - baseline) * trace.covered
    accelerations, decelerations = find_excursions(trace, above, definition)

    # Totals are scaled to the time with signal, or a lost signal would read as a quiet trace.
    covered = trace.covered.total()
    covered_baseline = baseline * trace.covered
    highest = covered_baseline.highest()
    deficit = (highest - definition.deficit_bpm - trace.bridged).positive() * trace.covered
    averaged = {
        "baseline": covered_baseline,
        "deceleration_count": decelerations.starts,
        "deceleration_time": decelerations.inside,
        "deceleration_area": decelerations.size,
        "deceleration_prolonged_time": decelerations.seconds.over(definition.prolonged_seconds),
        # When decelerations merge, or the signal is in shreds, these see what the events miss.
        "distance_from_baseline": abs(above),
        "deficit_area": deficit,
        "bradycardia_area": (definition.bradycardia_bpm - trace.bridged).positive() * trace.covered,
        "acceleration_count": accelerations.starts,
        "acceleration_area": accelerations.size,
    }
    means = layered(*averaged.values()).total().across_channels() / covered.at_least(1.0)
    spans = [float(baseline.length if name.endswith("count") else 1) for name in averaged]
    lowest = (covered_baseline + trace.covered.under(0.5) * definition.highest_bpm).lowest()
    values = {
        **(means * np.array(spans)).named(averaged),
        "baseline_lowest": lowest,
        "baseline_highest": highest,
        **_variability(trace, decelerations),
        **prsa,
        "deceleration_depth": decelerations.size.highest(),
        "deceleration_longest": decelerations.seconds.highest(),
        "recent_deficit_area": _recent_mean(deficit, trace, definition),
        **_contraction_features(uterus, decelerations, trace, definition),
    }
    row = gathered([values[name] for name in FEATURES])
    features = (covered > 0.5).choose(row, np.nan).named(FEATURES)
    return Analysis(features, trace, baseline, above, accelerations, decelerations, uterus)


def _recent_mean(values: Series, trace: Trace, definition: Definition) -> Series:
    """A mean that fades with age, since a fetus clears the acid of an older deceleration."""
    age_minutes = np.arange(values.length)[::-1] / EPOCHS_A_MINUTE
    weight = trace.covered * 0.5 ** (age_minutes / definition.recent_half_life_minutes)
    return ratio((values * weight).total(), weight.total())


def _variability(trace: Trace, decelerations: Events) -> dict[str, Series]:
    """Dawes and Redman's short-term variation in ms, and the mean range of a minute in bpm."""
    quiet = decelerations.inside.block_max(EPOCHS_A_MINUTE).under(0.5)
    usable = quiet * trace.valid.block_mean(EPOCHS_A_MINUTE).over(0.49)
    paired = trace.valid * trace.valid.delayed()
    pairs = paired.block_mean(EPOCHS_A_MINUTE)
    # When every minute is left out, all count: a gap here would tell a model about signal loss.
    weight = usable.at_least(1e-4) * pairs
    interval_ms = 60_000.0 / trace.measured.at_least(1.0)
    change = (abs(interval_ms.steps()) * paired).block_mean(EPOCHS_A_MINUTE)
    negated = trace.valid.under(0.5) * -1000.0 - trace.measured  # Far the lowest with no signal.
    spread = trace.measured.block_max(EPOCHS_A_MINUTE) + negated.block_max(EPOCHS_A_MINUTE)
    return {
        "short_term_variation": ratio((ratio(change, pairs) * weight).total(), weight.total()),
        "long_term_variation": ratio((spread * weight).total(), weight.total()),
    }


def _prsa(trace: Trace) -> dict[str, Series]:
    """The mean step in bpm across falling and across rising anchors, with T = 5 samples.

    The step across the middle of the averaged windows is the average of the steps across the
    anchors, so the windows themselves are never formed.
    """
    step = trace.beats.steps() * (trace.beats_valid * trace.beats_valid.delayed())
    sizes = layered(-step, step)
    # Monitors report quarter bpm, so real steps are at least 0.01 and rounding noise is not.
    anchors = sizes.over(0.005)
    capacities = ratio((sizes * anchors).total(), anchors.total()).across_channels()
    return capacities.named(["decelerative_capacity", "accelerative_capacity"])


def _contraction_features(
    uterus: Uterus, decelerations: Events, trace: Trace, definition: Definition
) -> dict[str, Series]:
    """Where the toco is dead, contractions are taken to come at the usual rate.

    A gap in their place would show a model that the toco came off, which is a matter of signal
    quality and goes with a difficult delivery.
    """
    contractions, unseen = uterus.contractions, uterus.alive.under(0.5)
    usual_rate = definition.usual_contractions_in_10_minutes / (10 * EPOCHS_A_MINUTE)
    # A contraction's answer can be judged only if the heart rate was there to see.
    before, after = map(epochs, definition.answer_seconds)
    judged = contractions.starts * trace.covered.moving_any(0, after)
    assumed = unseen * usual_rate
    count = (judged + assumed * trace.covered).total()
    answered = judged * decelerations.starts.moving_any(before, after)
    answered = answered + unseen * decelerations.starts
    late = judged * find_late_starts(decelerations, contractions, definition).moving_any(0, after)
    return {
        "contraction_count": (contractions.starts + assumed).total(),
        "contractions_with_deceleration": ratio(answered.total(), count).at_most(1.0),
        "contractions_with_late_deceleration": ratio(late.total(), count),
    }
