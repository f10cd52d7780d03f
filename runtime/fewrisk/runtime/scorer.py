"""Scores feature vectors with an exported model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewrisk.runtime.decisions import DECISIONS, FIELDS, Score, reason_names
from fewrisk.runtime.engine import BoundRow, bind_row
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.explain import Explainer, Explanation
from fewrisk.runtime.files import StrPath
from fewrisk.runtime.model_file import ModelFile
from fewrisk.runtime.reason_columns import ReasonColumns
from fewrisk.runtime.schema import Schema

INPUT = "features"
OUTPUT = "score"

# Rows go through the graph in blocks of about this many values, which keeps them in the cache.
_BLOCK_VALUES, _LEAST_BLOCK_ROWS = 32768, 512
# The keys are floats, as the graph's answers are: a dict finds those faster than equal integers.
_DECISION_NAMES = {float(code): name for code, name in enumerate(DECISIONS)}
_new_tuple = tuple.__new__  # Twice as fast as calling Score.


class _ReasonNames(dict[float, tuple[str, ...]]):
    def __missing__(self, bits: float) -> tuple[str, ...]:
        return self.setdefault(bits, reason_names(bits))


_REASON_NAMES = _ReasonNames()


@dataclass(frozen=True)
class Scores:
    """Many scores. `raw` is the graph's own output, float32 [N, 5]."""

    raw: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def risk(self) -> NDArray[np.float32]:
        return self.raw[:, 0]

    @property
    def low(self) -> NDArray[np.float32]:
        return self.raw[:, 1]

    @property
    def high(self) -> NDArray[np.float32]:
        return self.raw[:, 2]

    @property
    def decision(self) -> NDArray[np.str_]:
        return np.asarray(np.array(DECISIONS)[self.raw[:, 3].astype(np.intp)])

    @property
    def reasons(self) -> NDArray[np.object_]:
        """A tuple of names for each row."""
        distinct, positions = np.unique(self.raw[:, 4], return_inverse=True)
        return np.asarray(np.fromiter(map(reason_names, distinct.tolist()), object)[positions])


class Scorer:
    """An exported model, checked at load. One instance may be shared between threads."""

    def __init__(self, path: StrPath, *, threads: int = 1) -> None:
        self.file = ModelFile.open(path, kind="features", threads=threads)
        self.metadata = self.file.metadata
        self.schema = Schema.from_json(self.metadata.get("columns"))
        self._width = len(self.schema.columns)
        # An odd multiple of 16 fills the vector lanes, and keeps units apart in the cache.
        self._block = max(_LEAST_BLOCK_ROWS, _BLOCK_VALUES // self._width) // 32 * 32 + 16
        # Each call borrows buffers, so threads never share them and no lock can outlive a fork.
        self._idle: list[BoundRow] = []

    @property
    def threshold(self) -> float:
        """The risk above which the decision is `alert`."""
        return float(self.metadata["threshold"])

    def encode(self, columns: Any) -> NDArray[np.float32]:
        """A DataFrame, or a mapping from name to values, as float32 [N, d]."""
        return self.schema.encode(columns)

    def score(self, row: Mapping[str, Any] | ArrayLike) -> Score:
        """Score one mapping from name to value, or one encoded vector."""
        try:
            bound = self._idle.pop()
        except IndexError:
            bound = bind_row(self.file.session)
        given, answer, run = bound
        try:
            # A memoryview takes only its own type and shape, and checks those faster than we can.
            given[:] = row if type(row) is np.ndarray else self.encode_row(row)[0]
        except ValueError:
            given[:] = self.encode_row(row)[0]
        run()
        risk, low, high, decision, bits = answer.tolist()
        self._idle.append(bound)
        return _new_tuple(Score, (risk, low, high, _DECISION_NAMES[decision], _REASON_NAMES[bits]))

    def score_batch(self, matrix: Any) -> Scores:
        """Score encoded rows [N, d], or anything that `encode` takes."""
        rows = self.encode(matrix) if hasattr(matrix, "keys") else self._numbers(matrix, "matrix")
        raw = np.empty((len(rows), len(FIELDS)), np.float32)
        for start in range(0, len(rows), self._block):
            block = slice(start, start + self._block)
            raw[block] = self.file.session.run([OUTPUT], {INPUT: rows[block]})[0]
        return Scores(raw)

    def explain(self, row: Mapping[str, Any] | ArrayLike) -> Explanation:
        """The score, the columns behind its reasons, and what each column adds to its risk."""
        vector = self.encode_row(row)[0]
        score = self.score(vector)
        behind = self._reason_columns.of_row(vector, score.reasons) if score.reasons else {}
        return Explanation(score, *self._explainer(vector, score.risk), self.schema.units, behind)

    def notes(
        self, matrix: NDArray[np.float32], raw: NDArray[np.float32], unread: Mapping[int, str]
    ) -> dict[int, str]:
        """By row, what lies behind its reasons, in words. `unread` tells of unreadable cells."""
        notes = self._reason_columns.notes(matrix, raw[:, 4]) if raw[:, 4].any() else {}
        for row, note in unread.items():
            notes[row] = f"{note}; {notes[row]}" if row in notes else note
        return notes

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.schema, self.metadata, lambda rows: self.score_batch(rows).risk)

    @cached_property
    def _reason_columns(self) -> ReasonColumns:
        return ReasonColumns(self.schema, self.metadata)

    def encode_row(self, row: Any) -> NDArray[np.float32]:
        """One mapping or vector as float32 [1, d]."""
        if hasattr(row, "iloc") and row.ndim == 2:
            if len(row) != 1:
                raise FewriskError(f"expected one row, not a table of {len(row)}; use score_batch")
            return self.encode(row)
        if hasattr(row, "keys"):
            return self.schema.encode_row(row)
        return self._numbers(row, "vector")[None]

    def _numbers(self, values: Any, form: str) -> NDArray[np.float32]:
        try:
            with np.errstate(over="ignore"):
                numbers = np.ma.filled(np.asanyarray(values, np.float32), np.nan)
        except (TypeError, ValueError, OverflowError) as error:
            raise FewriskError(
                f"a {form} must hold numbers only ({error}); pass values by name, or encode them"
            ) from error
        if numbers.ndim != (2 if form == "matrix" else 1) or numbers.shape[-1] != self._width:
            raise FewriskError(
                f"expected a {form} with {self._width} columns, but its shape is {numbers.shape}"
            )
        return np.asarray(numbers)
