"""Wording that several commands print."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewrisk.training.model import Model

_FEW_EVENTS = 10
_SUSPICIOUS_AUROC = 0.999
_LEADING_ATTENTION = 0.2


def operating_point(threshold: float, held_out: Mapping[str, float], interval: str = "") -> str:
    return (
        f"risk over {threshold:.3g}: sensitivity {held_out['sensitivity']:.0%}{interval}, "
        f"PPV {held_out['ppv']:.1%}, alert rate {100 * held_out['alert_rate']:.1f} per 100"
    )


def threshold_cost(chosen: Model, as_trained: Model) -> str:
    """The missed events and false alerts of a threshold, beside those of the one from training."""

    def cost(model: Model) -> str:
        figures, prevalence = model.held_out_figures(), model.prevalence
        missed, false_alerts = 1 - figures["sensitivity"], 1 - figures["specificity"]
        return (
            f"misses {1000 * prevalence * missed:.0f} of {1000 * prevalence:.0f} events "
            f"({missed:.0%}) "
            f"and raises {1000 * (1 - prevalence) * false_alerts:.0f} false alerts"
        )

    return (
        f"In 1,000 patients, this {cost(chosen)}; the threshold from training {cost(as_trained)}. "
        f"A missed event can be called clear. These figures rest on {chosen.record.events:,} events"
    )


def operating_point_of(model: Model) -> str:
    """With Wilson's interval for the sensitivity, in which a patient's rows count as one."""
    from fewrisk.training.wilson import wilson_interval

    figures = model.held_out_figures()
    low, high = wilson_interval(figures["sensitivity"], _patients_by_outcome(model)[0])
    interval = f" (95% interval {low:.0%} to {high:.0%})"
    return operating_point(model.frozen.threshold, figures, interval)


def doubts(model: Model) -> list[str]:
    """What the checks of the study found, and what the held-out figures themselves say."""
    found = [*model.record.doubts, *model.record.prior_doubts]
    if (fewest := round(min(_patients_by_outcome(model)))) < _FEW_EVENTS:
        counted = "patients" if model.record.groups else "rows"
        found.append(f"With {fewest} {counted} in one class, these figures say very little.")
    if model.held_out_figures()["auroc"] > _SUSPICIOUS_AUROC:
        found.append("This is almost perfect; check that no leading column gives the label away.")
    if model.frozen.safeguards.unproven:
        found.append(
            "This model does no better than chance on held-out rows, so it will never say clear."
        )
    profiles = model.frozen.safeguards.profiles
    for column, profile, share in zip(model.schema.columns, profiles, model.attention, strict=True):
        is_free = profile.missing and not (profile.gap_cost or column.required)
        if is_free and share >= _LEADING_ATTENTION:
            found.append(
                f"{profile.missing:.0%} of rows lack {column.name!r}, so a patient can be clear "
                "without it. If a sensor can lose it, mark it required in the dictionary."
            )
    return found


def ancestry(sources: Iterable[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """A titled line for each model that this one was started from."""
    line = (
        "{name}, with weight {weight:.2f}: {rows:,} rows, {events:,} events, data {data_sha256:.12}"
    )
    return [("From", line.format_map(source)) for source in sources]


def printable(text: str) -> str:
    """Text from a user's file, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _patients_by_outcome(model: Model) -> tuple[float, float]:
    record = model.record
    rows_each = record.rows / (record.groups or record.rows)
    with_event = record.event_groups or record.events / rows_each
    return with_event, (record.rows - record.events) / rows_each
