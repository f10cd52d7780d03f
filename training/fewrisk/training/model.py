"""A trained model: its columns, its weights, and where it came from."""

from dataclasses import dataclass

from fewrisk.runtime.schema import Schema
from fewrisk.training.fitted import Fitted
from fewrisk.training.settings import Settings

Label = bool | int | float | str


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


@dataclass(frozen=True)
class Model:
    schema: Schema
    fitted: Fitted
    settings: Settings
    record: Record
    # What scikit-learn's conventions need: all columns as given, and the labels in sorted order.
    given_names: tuple[str, ...]
    named: bool
    categorical: tuple[str | int, ...] | None
    classes: tuple[Label, ...]
    positive_index: int

    def __post_init__(self) -> None:
        if len(self.classes) != 2 or self.positive_index not in (0, 1):
            raise ValueError("a model has two labels, and one of them is the event")
