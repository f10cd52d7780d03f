"""The report's first lines, in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from fewrisk.evaluation.audit import Finding

FEWEST_TO_TELL = 20  # Patients with each outcome.
_SPOILING = {"leak", "leak_by_missing", "repeated_patients", "training_rows"}


def verdict(
    models: Mapping[str, Any],
    differences: Mapping[str, Any],
    counts: tuple[int, int],
    warnings: Sequence[Finding],
) -> tuple[str, list[str]]:
    """A word for programs, and the lines for people. Only a paired interval above 0 is better."""
    ours = next(iter(models))
    figures, auroc = models[ours], models[ours]["auroc"]
    if auroc["value"] is None:
        return "unscored", ["Nothing can be told: too few rows got a risk. See the warnings."]
    gaps = {name: each["auroc"] for name, each in differences.items()}
    unbeaten = [name for name, gap in gaps.items() if gap["low"] <= 0]
    if min(counts) < FEWEST_TO_TELL:
        word = "too_few_events"
        first = (
            f"There are too few events to tell how good {ours} is: {counts[0]:,} patients have the "
            f"event and {counts[1]:,} do not, and at least {FEWEST_TO_TELL} of each are needed."
        )
    elif auroc["low"] <= 0.5:
        word, first = "no_better_than_chance", f"On these data {ours} is no better than chance."
    elif ahead := [name for name, gap in gaps.items() if gap["high"] < 0]:
        word = "worse"
        first = f"On these data {ours} is no better: it is worse than {' and '.join(ahead)}."
    elif unbeaten:
        word = "no_better"
        first = f"As far as these data can tell, {ours} is no better than {' or '.join(unbeaten)}."
    else:
        word, first = (
            "better",
            f"On these data {ours} ranks patients better than {' and '.join(gaps)}.",
        )
    if word in ("worse", "no_better") and (beaten := [at for at in gaps if at not in unbeaten]):
        first += f" It does beat {' and '.join(beaten)}."
    lines = [first]
    if any(each["kind"] in _SPOILING for each in warnings):
        lines.append("Do not rely on these figures until the warnings below are settled.")
    lines.append(f"Its AUROC is {auroc['value']:.3f} (95% interval {_span(auroc, '.3f')}).")
    lines += [
        f"Against {name} ({models[name]['auroc']['value']:.3f}) the difference is "
        f"{gap['value']:+.3f} ({_span(gap, '+.3f')})."
        for name, gap in gaps.items()
    ]
    caught, ppv = figures["sensitivity"], figures["ppv"]["value"]
    lines.append(
        f"At its threshold it catches {caught['value']:.0%} of events ({_span(caught, '.0%')}) "
        f"with {figures['alerts_per_100']['value']:.1f} alerts per 100 rows"
        + ("." if ppv is None else f", of which {ppv:.0%} are right.")
    )
    return word, lines


def _span(figure: Mapping[str, float], form: str) -> str:
    return f"{figure['low']:{form}} to {figure['high']:{form}}"
