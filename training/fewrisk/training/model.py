"""A trained model: its frozen part, the evidence for it, and where it came from."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from fewrisk.charts.charting import Charting
from fewrisk.frozen.arrays import Array
from fewrisk.frozen.model import FrozenModel
from fewrisk.frozen.network import Network
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.schema import Schema
from fewrisk.training.held_out import HeldOut, reachable_threshold
from fewrisk.training.settings import SENSITIVITY_RANGE, Settings

Label = bool | int | float | str


@dataclass(frozen=True)
class Ancestor:
    """A model that another was started from."""

    name: str  # Of its file.
    data_sha256: str
    # Its own and those of its ancestors, so that the record does not grow along a chain of sites.
    rows: int
    events: int
    weight: float  # On its log odds; 0 if the local rows did not bear it out.

    @classmethod
    def of(cls, name: str, record: Record, weight: float) -> Ancestor:
        counts = record.rows_behind, record.events_behind
        return cls(name, record.data_sha256, *counts, round(weight, 3))


@dataclass(frozen=True)
class Record:
    """How a model was trained. It holds counts and hashes, and no row."""

    label: str | None
    positive: tuple[str, ...]  # The labels that count as events; none if that was a guess.
    rows: int
    events: int
    groups: int | None
    left_out: dict[str, str]  # Column name to reason.
    seed: int
    data_sha256: str
    settings_sha256: str
    versions: dict[str, str]
    doubts: tuple[str, ...] = ()  # What training warned of, which export repeats.
    charting: Charting | None = None  # Of a table from `vitals features`.
    event_groups: int | None = None  # How many of the groups had the event.
    sources: tuple[Ancestor, ...] = ()
    prior_doubts: tuple[str, ...] = ()  # Where the rows and the directions or sources disagree.

    @property
    def rows_behind(self) -> int:
        return self.rows + sum(source.rows for source in self.sources if source.weight)

    @property
    def events_behind(self) -> int:
        return self.events + sum(source.events for source in self.sources if source.weight)


@dataclass(frozen=True)
class Fit:
    """What fitting finds."""

    frozen: FrozenModel
    encoder: Network | None  # From the frozen model's ramps to IDEM's embedding.
    variance_ratios: Array  # [branches]: each one's variance over the mean of all.
    attention: Array  # [columns]
    held_out: HeldOut
    sensitivity: float  # What the threshold was set for.
    prevalence: float  # What the risk is calibrated to.


@dataclass(frozen=True)
class Model(Fit):
    settings: Settings
    record: Record
    # What scikit-learn's conventions need: all columns as given, and the labels in sorted order.
    given_names: tuple[str, ...]
    named: bool
    categorical: tuple[str | int, ...] | None
    classes: tuple[Label, ...]
    positive_index: int
    # Of a format-1 model that names rare levels or people: the schema to write in its place.
    anonymous_schema: Schema | None = None

    def __post_init__(self) -> None:
        _check_shares(sensitivity=self.sensitivity, prevalence=self.prevalence)
        if len(self.classes) != 2 or self.positive_index not in (0, 1):
            raise ValueError("a model has two labels, and one of them is the event")

    @property
    def schema(self) -> Schema:
        return self.frozen.schema

    def with_schema(self, schema: Schema) -> Model:
        """The same model, with other names for its categories."""
        return replace(self, frozen=replace(self.frozen, schema=schema))

    def anonymous(self) -> Model:
        """The model as a file may hold it."""
        if self.anonymous_schema is None:
            return self
        return replace(self.with_schema(self.anonymous_schema), anonymous_schema=None)

    def held_out_figures(self) -> dict[str, float]:
        """What the held-out predictions say, for a population with `prevalence`."""
        frozen = self.frozen
        return self.held_out.figures(frozen.calibration, frozen.threshold, self.prevalence)

    def retargeted(
        self,
        *,
        sensitivity: float | None = None,
        prevalence: float | None = None,
        threshold: float | None = None,
        alert_rate: float | None = None,
    ) -> Model:
        """The same ranking of patients, for another threshold or another population."""
        aims = {"sensitivity": sensitivity, "threshold": threshold, "alert_rate": alert_rate}
        _check_shares(prevalence=prevalence, **aims)
        if len(given := [name for name, aim in aims.items() if aim is not None]) > 1:
            raise FewriskError(f"{' and '.join(given)} each set the threshold; give only one")
        prevalence = prevalence or self.prevalence
        shift = float(logit(prevalence) - logit(self.prevalence))
        calibration = self.frozen.calibration
        calibration = replace(calibration, intercept=calibration.intercept + shift)

        def caught(threshold: float) -> float:
            return self.held_out.figures(calibration, threshold, prevalence)["sensitivity"]

        if alert_rate is not None:
            threshold = self.held_out.threshold_for_alert_rate(calibration, alert_rate, prevalence)
        if threshold is not None:
            threshold = reachable_threshold(threshold)
            sensitivity = float(np.clip(caught(threshold), *SENSITIVITY_RANGE))
        else:
            sensitivity = sensitivity or self.sensitivity
            threshold = self.held_out.threshold(calibration, sensitivity)
            if shift < 0 and caught(threshold) < sensitivity - 1 / len(self.held_out.events):
                raise FewriskError(
                    f"at a prevalence of {prevalence:g}, the threshold for a sensitivity of "
                    f"{sensitivity:g} is too small for float32; ask for a higher prevalence"
                )
        safeguards = self.frozen.safeguards
        if sensitivity < self.sensitivity:  # Nobody counted the doubts of rows that used to alert.
            safeguards = replace(safeguards, unsure_rate=None)
        frozen = replace(
            self.frozen, calibration=calibration, threshold=threshold, safeguards=safeguards
        )
        return replace(self, frozen=frozen, sensitivity=sensitivity, prevalence=prevalence)


def _check_shares(**shares: float | None) -> None:
    for name, value in shares.items():
        if value is not None and not 0 < value < 1:
            raise FewriskError(f"{name} must be above 0 and below 1, not {value}")
