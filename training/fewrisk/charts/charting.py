"""How a ward charts, learned from a feature table: for how long, and each signal how often."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewrisk.charts.dangers import Danger, find_danger
from fewrisk.tables.chart_columns import HOURS, column_name, signals_of

# A value is stale after this many of its long gaps: those that nine gaps in ten do not exceed.
_GAPS_TO_STALE, _LONG_GAP = 3.0, 0.9
_SOONEST_STALE = 1 / 60  # Hours.
# A signal that is overdue more often than this is one that wards stop on purpose.
_MOST_OVERDUE = 0.05
# A stand-in is charted while a signal is overdue, and much less often at other times.
_LEAST_CONTRAST = 0.3
_FEWEST_ROWS = 10

Hours = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Watch:
    """A signal whose silence is a fault, unless its `stand_in` is being charted.

    One that is `expected` is also missed when it has never been charted at all.
    """

    signal: str
    stale_hours: float
    expected: bool
    stand_in: str | None = None
    stand_in_stale_hours: float | None = None


@dataclass(frozen=True)
class Charting:
    """Training had rows from `first_hour` to `last_hour` of a stay."""

    first_hour: float
    last_hour: float
    watches: tuple[Watch, ...]
    dangers: tuple[Danger, ...]


def learn_charting(
    table: pd.DataFrame, event: Mask, required: Container[str] = ()
) -> Charting | None:
    """None for a table that `vitals features` did not write. `required` names its columns."""
    names = [str(name) for name in table.columns]
    if not (signals := signals_of(names)):
        return None
    hours = _numbers(table[HOURS])
    # The longest stay alone vouches for nothing, and its length would be one patient's own.
    ordered = np.sort(hours[np.isfinite(hours)])
    cut = min(_FEWEST_ROWS, (len(ordered) + 1) // 2)
    first, last = float(ordered[cut - 1]), float(ordered[-cut])

    limits, ages = {}, {}
    for signal in signals:
        age, gap = (column_name(signal, statistic) for statistic in ("age", "gap"))
        if age in table and gap in table and table[gap].count() >= _FEWEST_ROWS:
            long_gap = float(np.nanquantile(_numbers(table[gap]), _LONG_GAP))
            limits[signal] = float(f"{max(_GAPS_TO_STALE * long_gap, _SOONEST_STALE):.3g}")
            ages[signal] = _numbers(table[age])
    # Training can tell how often a signal is overdue only if its stays last long enough for that.
    judged = {signal: limit for signal, limit in limits.items() if limit <= last / 2}
    judged = judged or {signal: limit for signal, limit in limits.items() if limit < last}
    watches = _watches(judged, ages, hours) if judged else {}
    needed = (signal for signal in limits if column_name(signal, "last") in required)
    watches |= {signal: Watch(signal, limits[signal], expected=True) for signal in needed}
    # What is fixed at admission, such as an age, has no pace and is no finding.
    latest = {s: name for s in limits if (name := column_name(s, "last")) in table}
    dangers = (find_danger(s, _numbers(table[name]), event) for s, name in latest.items())
    return Charting(first, last, tuple(watches.values()), tuple(filter(None, dangers)))


def _watches(limits: dict[str, float], ages: dict[str, Hours], hours: Hours) -> dict[str, Watch]:
    fresh = {signal: ages[signal] <= limit for signal, limit in limits.items()}
    # A row with nothing fresh lies past the end of its chart, and says nothing of one signal.
    in_stay = np.any(list(fresh.values()), axis=0)
    due = {signal: in_stay & (hours > limit) for signal, limit in limits.items()}
    started = {signal: due[signal] & ~np.isnan(ages[signal]) for signal in limits}
    # The most reliable signal is always watched, so that no monitor is deaf to total silence.
    allowed = max(_MOST_OVERDUE, min(_share(~fresh[s], started[s]) for s in limits))

    watches = {}
    for signal, limit in limits.items():
        overdue, stand_in = ~fresh[signal], None
        if _share(overdue, started[signal]) > allowed:
            stand_in = _stand_in(fresh, started[signal] & overdue, started[signal] & ~overdue)
            overdue = overdue if stand_in is None else overdue & ~fresh[stand_in]
        if _share(overdue, started[signal]) <= allowed:
            expected = _share(overdue, due[signal]) <= allowed
            watches[signal] = Watch(signal, limit, expected, stand_in, limits.get(stand_in or ""))
    return watches


def _stand_in(fresh: dict[str, Mask], while_overdue: Mask, otherwise: Mask) -> str | None:
    """The signal that takes over, as a cuff does when an arterial line comes out."""
    if not otherwise.any():
        return None
    cover = {
        signal: _share(charted, while_overdue)
        for signal, charted in fresh.items()
        if _share(charted, while_overdue) - _share(charted, otherwise) > _LEAST_CONTRAST
    }
    return max(cover, key=cover.__getitem__, default=None)


def _share(holds: Mask, among: Mask) -> float:
    return float(holds[among].sum() / max(1, int(among.sum())))


def _numbers(column: pd.Series) -> Hours:
    return np.asarray(pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan))
