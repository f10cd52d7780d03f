"""The values that a monitor accepts, where they differ from those that the table's model does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from fewrisk.charts.dangers import Danger
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.safeguards import Profile
from fewrisk.runtime.vitals_limits import LARGEST_VALUE
from fewrisk.tables.chart_columns import HOURS, column_name


def with_bedside_ranges(
    model: FrozenModel, signals: Sequence[str], dangers: Sequence[Danger]
) -> FrozenModel:
    """The same risks, with a closer check on each latest value and none on the pace of charting."""
    known = {danger.signal: danger for danger in dangers}
    changes: dict[str, Callable[[Profile], Profile]] = {
        column_name(signal, "last"): partial(_narrowed, danger=known.get(signal, Danger(signal)))
        for signal in signals
    }
    # A feed that is denser than the chart is no reason for doubt. A sparser one goes stale.
    changes |= {column_name(s, key): _unchecked for s in signals for key in ("rate", "total")}
    # A trend is the difference of two means of values that are checked.
    changes |= {column_name(signal, "trend"): _unchecked for signal in signals}
    changes[HOURS] = _unchecked  # It has a reason of its own, `untrained_time`.
    profiles = tuple(
        changes[name](profile) if name in changes else profile
        for name, profile in zip(model.schema.names, model.safeguards.profiles, strict=True)
    )
    return replace(model, safeguards=replace(model.safeguards, profiles=profiles))


def _narrowed(profile: Profile, danger: Danger) -> Profile:
    """At most twice as far from the median as the 5% and 95% points, and short of any danger.

    Training widens every range to allow for a table's many columns, until a potassium of 7 passes.
    """
    if not profile.quantiles:
        return profile
    lower, _, median, _, upper = profile.quantiles
    # Below a positive median the distance is a ratio, since a difference would soon pass 0.
    low = lower**2 / median if lower > 0 else 2 * lower - median
    high = 2 * upper - median
    # With no tail on a side, as in a rare finding, the quantiles say nothing of it.
    lows = profile.low, _rounded(low) if lower < median else None, danger.below
    highs = profile.high, _rounded(high) if upper > median else None, danger.above
    return replace(
        profile,
        low=max(end for end in lows if end is not None),
        high=min(end for end in highs if end is not None),
    )


def _unchecked(profile: Profile) -> Profile:
    return replace(profile, low=-LARGEST_VALUE, high=LARGEST_VALUE)


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
