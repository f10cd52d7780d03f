"""An outcome such as `pH<=7.05`, read from the comments of a WFDB header or from a table."""

import math
import operator
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fewrisk.recordings.recording import Recording
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import fold, quoted, read_number

_COMPARISONS = {
    "<=": operator.le,
    "\N{LESS-THAN OR EQUAL TO}": operator.le,
    ">=": operator.ge,
    "\N{GREATER-THAN OR EQUAL TO}": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_RULE = re.compile(rf"(.+?)({'|'.join(_COMPARISONS)})(.+)")


@dataclass(frozen=True)
class Outcome:
    field: str
    comparison: str
    limit: float
    listed: Mapping[str, float] | None = None  # By record, when a table gives the field.

    @classmethod
    def parse(cls, text: str) -> Outcome:
        match = _RULE.fullmatch(text)
        limit = read_number(match[3]) if match else None
        if not match or limit is None or not math.isfinite(limit):
            raise FewriskError(
                f"--outcome takes a header field, a comparison and a number, such as "
                f'"pH<=7.05", not {quoted(text)}'
            )
        return cls(match[1].strip(), match[2], limit)

    def from_table(self, path: Path) -> Outcome:
        """The table's first column names the records."""
        from fewrisk.tables import read_table  # Only this needs pandas.

        frame = read_table(path)
        names = [name for name in frame.columns[1:] if fold(name) == fold(self.field)]
        if not names:
            raise FewriskError(
                f"{path} has no column {quoted(self.field)} after the records' names; it has "
                f"{listing(list(frame.columns))}"
            )
        frame = frame[frame.iloc[:, 0].notna()]
        records = [_key(record) for record in frame.iloc[:, 0]]
        if repeated := [record for record, count in Counter(records).items() if count > 1]:
            raise FewriskError(
                f"{path} lists {listing(repeated)} more than once; keep one row each"
            )
        values = map(self._number, frame[names[0]])
        return replace(self, listed=dict(zip(records, values, strict=True)))

    def of_recording(self, recording: Recording) -> bool | None:
        if self.listed is None:
            return self.of(recording.comments)
        return self._holds(self.listed.get(_key(recording.name), math.nan))

    def never_found(self, comments: Iterable[str]) -> FewriskError:
        """For when no recording has the outcome. `comments` are those of any header."""
        if self.listed is not None:
            names = listing(list(self.listed), 3)
            return FewriskError(f"no recording is among those of --outcomes, which are {names}")
        fields = [line.rsplit(None, 1)[0] for line in comments if line[-1:].isdigit()]
        hint = f"the fields are {listing(fields, 40)}" if fields else "give a table as --outcomes"
        return FewriskError(f"no header gives {quoted(self.field)}; {hint}")

    def of(self, comments: Iterable[str]) -> bool | None:
        """None when the header lacks the field or leaves it blank."""
        line = re.compile(rf"{re.escape(fold(self.field))}(?: ?[:=] ?| )(\S+)")
        for comment in comments:
            if match := line.fullmatch(fold(comment)):
                return self._holds(self._number(match[1]))
        return None

    def _number(self, cell: object) -> float:
        value = read_number(cell)
        if value is None:
            raise FewriskError(
                f"{quoted(self.field)} must be a number, not {quoted(cell)}; correct it"
            )
        return value

    def _holds(self, value: float) -> bool | None:
        return None if math.isnan(value) else _COMPARISONS[self.comparison](value, self.limit)


def _key(record: object) -> str:
    """A column of names such as 1001 is read as numbers."""
    return fold(str(record)).removesuffix(".0")
