"""The parameters of the feature graph, and the column names that tie a table to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing

# Raise this whenever any feature's value changes: a model must never meet another definition.
VERSION = 1

SAMPLE_RATE = 4
BEAT_SAMPLES = 5  # The 1.25 s means on which artefacts and PRSA are judged.
EPOCH_SAMPLES = 15  # Dawes and Redman's 3.75 s epoch, the time step of everything else.
EPOCH_SECONDS = EPOCH_SAMPLES / SAMPLE_RATE
EPOCHS_A_MINUTE = 16
DEFAULT_MINUTES = 30
MINUTES = range(10, 61)


def epochs(seconds: float) -> int:
    return round(seconds / EPOCH_SECONDS)


@dataclass(frozen=True)
class BaselinePass:
    """One reweighted mean: epochs count less the further they lie from `offset` over the last."""

    reach_minutes: float
    scale_bpm: float
    offset_bpm: float


@dataclass(frozen=True)
class EventRule:
    """A run beyond `edge_bpm` is an event if it passes `peak_bpm`, `seconds` and the area.

    The area counts only what stands above the surroundings: `unrest_weight` times the local
    change from epoch to epoch, plus `opposite_weight` times the local excursions the other way.
    """

    edge_bpm: float
    peak_bpm: float
    area_bpm_seconds: float
    unrest_weight: float
    opposite_weight: float = 0.0
    seconds: float = 15.0
    longest_seconds: float | None = None


@dataclass(frozen=True)
class Definition:
    minutes: int = DEFAULT_MINUTES
    lowest_bpm: float = 50.0
    highest_bpm: float = 220.0
    # Limits lie off the monitors' quarter-bpm grid, where rounding would settle a tie.
    jump_bpm: float = 12.01
    spike_bpm: float = 25.003
    bridged_seconds: float = 30.0
    steady_bpm: float = 6.3
    steady_seconds: float = 15.0
    usual_bpm: float = 136.0
    usual_spread_bpm: float = 76.0
    sunken_bpm: float = 49.0
    sunken_minutes: int = 3
    anchor_weight: float = 0.05
    passes: tuple[BaselinePass, ...] = (
        BaselinePass(12.5, 12.8, -7.4),
        BaselinePass(10.0, 12.2, -4.2),
        BaselinePass(7.0, 11.6, -0.9),
        BaselinePass(4.0, 11.0, 2.3),
    )
    surroundings_minutes: float = 4.0
    measured_share: float = 0.55
    # The peaks are of 3.75 s means, which fall a little short of the 15 bpm that the eye reads.
    deceleration: EventRule = EventRule(2.4, 13.6, 200.0, unrest_weight=0.88)
    acceleration: EventRule = EventRule(
        2.9, 12.9, 55.0, unrest_weight=0.7, opposite_weight=1.8, longest_seconds=600.0
    )
    bradycardia_bpm: float = 110.0
    prolonged_seconds: float = 180.0
    late_start_seconds: float = 20.0
    late_nadir_seconds: float = 30.0
    contraction_rise: float = 9.93
    contraction_edge_share: float = 0.25003
    usual_contractions_in_10_minutes: float = 3.0
    toco_stir: float = 2.93
    contraction_seconds: float = 30.0

    def __post_init__(self) -> None:
        if self.minutes not in MINUTES:
            raise FewriskError(
                f"the window must be {MINUTES[0]} to {MINUTES[-1]} whole minutes, "
                f"not {self.minutes}"
            )

    @property
    def samples(self) -> int:
        return self.minutes * 60 * SAMPLE_RATE

    def column(self, feature: str) -> str:
        """The name carries the window and the version through `train` to `export --fhr`."""
        return f"{feature}_{self.minutes}min_v{VERSION}"

    @classmethod
    def of_columns(cls, names: Sequence[str]) -> "Definition":
        """The one definition that a model's columns were made with."""
        marks = (re.fullmatch(r".+_(\d{1,3})min_v(\d{1,3})", name) for name in names)
        found = sorted({(int(mark[1]), int(mark[2])) for mark in marks if mark})
        if not found:
            raise FewriskError(
                "--fhr needs a model trained on a table from `fewrisk fhr features`, with its "
                f"column names unchanged, but this one takes {listing(names, 3)}"
            )
        if len(found) > 1:
            mixed = " and ".join(f"{minutes}min_v{version}" for minutes, version in found)
            raise FewriskError(f"a monitor has one window, but this model mixes {mixed}; use one")
        ((minutes, version),) = found
        if version != VERSION:
            raise FewriskError(
                f"this model takes version {version} of the FHR features, and this fewrisk has "
                f"version {VERSION}; run `fewrisk fhr features` and `train` again"
            )
        return cls(minutes)
