"""A study with what evaluation also needs: its sites, times, ward scores and subgroups."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from fewrisk.evaluation.levels import Levels, categories_of, commonest, subgroups_of, with_the_rest
from fewrisk.evaluation.timeline import Timeline
from fewrisk.evaluation.ward_scores import WardScore
from fewrisk.frozen.arrays import Array
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.values import fold, quoted
from fewrisk.tables import Study, read_study
from fewrisk.tables.bookkeeping import name_words
from fewrisk.tables.options import AUTOMATIC, ReadOptions

_SITE_NAME = re.compile(
    r"(?:\w+ )?(?:site|cent(?:re|er)|hospital|clinic|institution|ward|icu|unit|department"
    r"|cohort|dataset|database|study|source|origin|location|region|country)"
    r"(?: ?(?:id|name|code|type))?"
)
_ROWS_OF_A_SITE = 20  # On average, at least.


@dataclass(frozen=True)
class Sites:
    """`codes` number each row's site. In `levels`, sites with very few patients share one line."""

    column: str
    codes: Array
    levels: Levels

    @classmethod
    def read(cls, cells: pd.Series, patient: Array) -> Self:
        name, (names, codes) = str(cells.name), categories_of(cells)
        if (codes < 0).any():
            raise FewriskError(
                f"--site needs a site in every row, but {quoted(name)} is empty in row "
                f"{cells.index[np.argmin(codes)]}; fill it in, or remove the row"
            )
        if len(names) < 2:
            raise FewriskError(f"--site needs several sites, but {quoted(name)} has only one")
        return cls(name, codes, with_the_rest(commonest(names, codes, patient, len(names)), codes))


@dataclass(frozen=True)
class Cohort:
    """`subgroups` maps a column to its levels, and each level to its rows."""

    study: Study
    subgroups: dict[str, Levels] = field(default_factory=dict)
    sites: Sites | None = None
    timeline: Timeline | None = None
    ward_scores: tuple[WardScore, ...] = ()
    name: str = "a table"
    sha256: str | None = None
    reading: ReadOptions = AUTOMATIC


def read_cohort(
    path: StrPath,
    *,
    subgroups: Sequence[str] = (),
    site: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    baselines: Sequence[str] = (),
    cutoffs: Sequence[float] = (),
    **arguments: Any,
) -> Cohort:
    """Also takes the arguments of `read_study`. `cutoffs` go with the first of the `baselines`.

    The site, the time and the baselines are no features. A subgroup is one, unless it is dropped.
    """
    if len(cutoffs) > len(baselines):
        raise FewriskError("each --cutoff belongs to a --baseline, in the same order; add one")
    if site is not None and fold(site) == fold(arguments.get("group")):
        arguments["group"] = None
    study = read_study(path, **arguments)
    if site is None and _is_grouped_by_site(study):
        site, arguments["group"] = study.group, None
        study = read_study(path, **arguments)
        remark = f"{quoted(site)} names sites, not patients, so --group was taken as --site"
        study = replace(study, remarks=(*study.remarks, remark))
    table = study.whole_table
    patient = np.arange(len(table)) if study.groups is None else study.groups
    roles: dict[str, str] = {}

    def cells(option: str, wanted: str) -> pd.Series:
        if wanted not in table and fold(wanted) in (fold(study.label), fold(study.group)):
            raise FewriskError(f"{option} {quoted(wanted)} cannot also be --label or --group")
        found = column_for(option, wanted, table)
        if option != "--subgroup":
            roles[str(found.name)] = option
        return found

    sites = None if site is None else Sites.read(cells("--site", site), patient)
    timeline = None if time is None else Timeline.read(cells("--time", time), time_format)
    ward_scores = tuple(
        WardScore.read(cells("--baseline", name), study, cutoffs[at] if at < len(cutoffs) else None)
        for at, name in enumerate(baselines)
    )
    levels = {}
    for wanted in subgroups:
        column = cells("--subgroup", wanted)
        coded = column.name in study.categorical
        levels[str(column.name)] = subgroups_of(column, patient, coded=coded)
    return Cohort(
        _without(study, roles),
        levels,
        sites,
        timeline,
        ward_scores,
        name=Path(path).name,
        sha256=sha256_of(path),
        reading=arguments.get("options", AUTOMATIC),
    )


def column_for(option: str, wanted: str, table: pd.DataFrame) -> pd.Series:
    try:
        return table.iloc[:, find_columns([wanted], list(table))[0]]
    except FewriskError as error:
        raise FewriskError(f"{option}: {error}") from None


def sha256_of(path: StrPath) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def has_large_groups(study: Study) -> bool:
    """Whether the groups are large enough to be sites."""
    groups = study.groups
    return groups is not None and len(groups) >= _ROWS_OF_A_SITE * len(np.unique(groups))


def _is_grouped_by_site(study: Study) -> bool:
    return has_large_groups(study) and bool(_SITE_NAME.fullmatch(name_words(study.group or "")))


def _without(study: Study, roles: dict[str, str]) -> Study:
    """With these columns set aside, each for the option that names it."""
    kept = [name for name in study.features if name not in roles]
    dropped_by = {**study.dropped_by, **roles}
    return replace(
        study,
        features=study.features[kept],
        categorical=tuple(name for name in study.categorical if name not in roles),
        dictionary=study.dictionary.restricted(kept),
        set_aside=study.whole_table[list(dropped_by)],
        dropped=tuple(dropped_by),
        dropped_by=dropped_by,
    )
