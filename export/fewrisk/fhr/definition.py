"""The parameters of the feature graph, and the column names that tie a table to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fewrisk.recordings.recording import SAMPLE_RATE
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing

# Raise this whenever any feature's value changes: a model must never meet another definition.
VERSION = 1

BEAT_SAMPLES = 5  # The 1.25 s means on which artefacts and PRSA are judged.
EPOCH_SAMPLES = 15  # Dawes and Redman's 3.75 s epoch, the time step of everything else.
EPOCH_SECONDS = EPOCH_SAMPLES / SAMPLE_RATE
EPOCHS_A_MINUTE = 16
BLOCK_EPOCHS = 8  # Long filters run on half minutes, which is 64 times cheaper.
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
    """When a run away from the baseline is an event. `find_excursions` has the formula."""

    peak_bpm: float  # Of 3.75 s means, which fall short of the 15 bpm that the eye reads.
    strength_bpm: float  # The least distance that makes an event of the shortest run.
    unrest_weight: float
    opposite_weight: float
    longest_seconds: float = 86_400.0  # No limit.


@dataclass(frozen=True)
class Definition:
    """The numbers for the baseline and its excursions were fitted to FHRMA's odd recordings."""

    minutes: int = DEFAULT_MINUTES

    # Cleaning.
    lowest_bpm: float = 50.0
    highest_bpm: float = 220.0
    # Limits lie off the monitors' quarter-bpm grid, where rounding would settle a tie.
    jump_bpm: float = 12.01
    spike_bpm: float = 25.003
    bridged_seconds: float = 30.0

    # The baseline.
    steady_bpm: float = 8.4
    steady_seconds: float = 15.0
    sunken_bpm: float = 42.0
    sunken_minutes: int = 4
    resting_share: float = 0.3
    response_lag_seconds: float = 35.0
    anchor_weight: float = 0.028
    passes: tuple[BaselinePass, ...] = (
        BaselinePass(12.0, 9.8, -9.2),
        BaselinePass(8.0, 8.7, -5.6),
        BaselinePass(5.0, 7.6, -1.9),
        BaselinePass(2.5, 6.5, 1.7),
    )

    # Accelerations and decelerations.
    edge_bpm: float = 2.4
    shortest_seconds: float = 15.0
    measured_share: float = 0.55
    surroundings_minutes: float = 4.0
    deceleration: EventRule = EventRule(12.0, 11.0, unrest_weight=0.07, opposite_weight=0.04)
    acceleration: EventRule = EventRule(
        13.5, 6.0, unrest_weight=0.14, opposite_weight=0.17, longest_seconds=600.0
    )
    bradycardia_bpm: float = 110.0
    deficit_bpm: float = 15.0
    recent_half_life_minutes: float = 5.0
    prolonged_seconds: float = 180.0

    # Contractions.
    contraction_rise: float = 9.93
    contraction_edge_share: float = 0.25003
    contraction_seconds: float = 30.0
    toco_stir: float = 2.93
    usual_contractions_in_10_minutes: float = 3.0
    answer_seconds: tuple[float, float] = (15.0, 90.0)  # Before and after the onset.
    late_start_seconds: float = 20.0
    late_nadir_seconds: float = 30.0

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
    def of_columns(cls, names: Sequence[str]) -> Definition:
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
