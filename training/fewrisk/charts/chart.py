"""A chart as clean observations, in order, timed from each patient's admission."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fewrisk.charts.cells import Cells, Coded, Layout, read_cells
from fewrisk.charts.values import Indices, Signal, ValueReader
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import GAPS, fold, natural_order, quoted
from fewrisk.runtime.vitals_limits import LONGEST_STAY
from fewrisk.tables.dictionary import Dictionary, DictionarySource, read_dictionary
from fewrisk.tables.options import AUTOMATIC, ReadOptions
from fewrisk.tables.times import read_times

MAX_SIGNALS = 500

_NO_NAME = set(GAPS) - {"na"}  # That one is sodium.


@dataclass(frozen=True)
class Chart:
    """One entry an observation, sorted by patient, signal and time, with no time repeated.

    `dictionary` holds what was stated of the signals, and the missing-value codes that were found.
    """

    patients: tuple[str, ...]
    signals: tuple[Signal, ...]
    dictionary: Dictionary
    patient: Indices
    signal: Indices
    seconds: NDArray[np.float32]
    value: NDArray[np.float32]
    remarks: tuple[str, ...]

    @property
    def track(self) -> NDArray[np.int64]:
        """One number for each pair of a patient and a signal. It never falls."""
        return self.patient.astype(np.int64) * len(self.signals) + self.signal


def read_chart(
    paths: Sequence[StrPath],
    layout: Layout,
    *,
    dictionary: DictionarySource = None,
    label: str | None = None,
    options: ReadOptions = AUTOMATIC,
) -> Chart:
    """A signal named as the `label` is left out, since it would give the outcome away."""
    stated, remarks = read_dictionary(dictionary), list[str]()
    return clean_chart(read_cells(paths, layout, options, remarks), layout, stated, remarks, label)


def clean_chart(
    cells: Cells, layout: Layout, stated: Dictionary, remarks: list[str], label: str | None = None
) -> Chart:
    patient, patients = _distinct(cells.patient, str)
    signal, names = _distinct(cells.name, fold)
    stated = stated.matched(names)
    if leaks := [name for name in names if label is not None and fold(name) == fold(label)]:
        remarks.append(f"{listing(leaks)} is the label, so it is no signal")
    used = [n for n in names if n not in leaks and stated[n].use is not False]
    if nameless := [name for name in used if fold(name) in _NO_NAME]:
        remarks.append(f"left out the rows whose signal is named {listing(nameless)}")
    used = [name for name in used if name not in nameless]
    if len(used) > MAX_SIGNALS:
        raise FewriskError(
            f"the limit is {MAX_SIGNALS} signals, but the chart has {len(used):,}; check --name, "
            "or keep only those that matter"
        )
    places = {name: at for at, name in enumerate(used)}
    signal = np.array([places.get(name, -1) for name in names], np.int32)[signal]
    reader = ValueReader(cells, stated, remarks)
    signals, signal, value = reader.read_all(used, signal, patient)
    seconds = _since_admission(cells, layout, patient, signal, value, signals, remarks)
    del cells

    kept = _in_order(patient, signal, seconds, value, remarks)
    seconds = seconds[kept].clip(min=0)
    if seconds.max() > LONGEST_STAY:
        raise FewriskError(
            f"a stay may last {LONGEST_STAY // 86400} days, but one has an observation after "
            f"{seconds.max() / 86400:,.0f}; check the unit of {quoted(layout.time)}, and that "
            f"{quoted(layout.patient)} tells one admission from the next"
        )
    observations = patient[kept], signal[kept], seconds, value[kept]
    chart = Chart(tuple(patients), signals, reader.dictionary, *observations, tuple(remarks))
    return replace(chart, signals=_with_fixed_marked(chart))


def _distinct(column: Coded, key: Callable[[str], str]) -> tuple[Indices, list[str]]:
    """Codes in sorted order, so that the order of the rows changes nothing, and their names."""
    counts = np.bincount(column.codes, minlength=len(column.texts))
    spellings: dict[str, str] = {}
    for count, text in sorted(zip(counts.tolist(), column.texts, strict=True)):
        if count:
            spellings[key(text)] = text  # The commonest comes last.
    ordered = sorted(spellings, key=lambda text: (natural_order(text), text))
    places = {text: at for at, text in enumerate(ordered)}
    codes = np.array([places.get(key(text), -1) for text in column.texts], np.int32)
    return codes[column.codes], [spellings[text] for text in ordered]


def _since_admission(
    cells: Cells,
    layout: Layout,
    patient: Indices,
    signal: Indices,
    value: NDArray[np.float32],
    signals: Sequence[Signal],
    remarks: list[str],
) -> NDArray[np.float32]:
    """With dates, a stay starts at its first row. An observation that cannot be placed is NaN."""
    times = read_times(cells.time.texts, layout.time, layout.time_format)
    seconds = times.seconds[cells.time.codes]
    if times.dated:
        admission = np.full(patient.max() + 1, np.nan)
        np.fmin.at(admission, patient, seconds)
        seconds -= admission[patient]
    # With no time, an age was known at admission. A stray heart rate may be from the future.
    untimed = np.isnan(seconds) & ~np.isnan(value)
    lost = Counter[str]()
    for code in np.unique(signal[untimed]).tolist():
        own = (signal == code) & ~np.isnan(value)
        if len(np.unique(patient[own & untimed])) > len(np.unique(patient[own])) / 2:
            seconds[own & untimed] = 0
        else:
            lost[signals[code].name] = int((own & untimed).sum())
    if lost:
        remarks.append(f"left out {lost.total():,} values with no time, of {listing(list(lost))}")
    return seconds.astype(np.float32)


def _in_order(
    patient: Indices,
    signal: Indices,
    seconds: NDArray[np.float32],
    value: NDArray[np.float32],
    remarks: list[str],
) -> NDArray[np.intp]:
    """The usable observations, sorted. At one time, the last in the file corrects the others."""
    usable = np.flatnonzero(~np.isnan(value) & ~np.isnan(seconds))
    if not len(usable):
        raise FewriskError("the chart has no usable observation; check the columns that were named")
    order = usable[np.lexsort((seconds[usable], signal[usable], patient[usable]))]
    del usable
    # Of the values from before admission, only the latest is known at admission.
    replaced = np.diff(seconds[order].clip(min=0)) == 0
    replaced &= (np.diff(signal[order]) == 0) & (np.diff(patient[order]) == 0)
    if changed := np.count_nonzero(replaced & (np.diff(value[order]) != 0)):
        remarks.append(f"{changed:,} values were replaced by a later row for the same time")
    return np.compress(np.append(~replaced, True), order)


def _with_fixed_marked(chart: Chart) -> tuple[Signal, ...]:
    """A fixed signal, such as an age, is there from the start of a stay and never changes."""
    width, repeats = len(chart.signals), np.diff(chart.track) == 0
    changes = np.bincount(chart.signal[1:][repeats & (np.diff(chart.value) != 0)], minlength=width)
    first = np.flatnonzero(np.append(True, ~repeats))
    start = np.full(len(chart.patients), np.inf, np.float32)
    np.minimum.at(start, chart.patient[first], chart.seconds[first])
    late = chart.seconds[first] > start[chart.patient[first]]
    late_starts = np.bincount(chart.signal[first[late]], minlength=width)
    return tuple(
        replace(signal, fixed=not changes[at] and not late_starts[at])
        for at, signal in enumerate(chart.signals)
    )
