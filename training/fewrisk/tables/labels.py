"""Which labels are the event, for a table and for `fit` alike, and which say nothing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.names import listing
from fewrisk.runtime.values import category_key, fold, quoted, read_number, truth_letters
from fewrisk.tables.missing_codes import CODES

_UNKNOWN_WORDS = frozenset(
    {"unknown", "unk", "not known", "missing", "not recorded", "pending", "-", "--"}
    | {"lost to follow-up", "lost to follow up", "lost to followup"}
)
# Where the code 1 stands for one of these, taking it for the event would invert every alert.
_GOOD_OUTCOME = re.compile(r"alive|liv|surviv|healthy|normal|control|benign|neg|censor|no[nt]?\b")
_HIGHEST_GRADE = 7
_MOST_SHOWN = 12


def evident_event(labels: Sequence[object]) -> int | None:
    """Which label is the event, if they are 0/1, -1/1, true/false or yes/no in any spelling."""
    keys = list(map(category_key, labels))
    return keys.index("1") if set(keys) in ({"0", "1"}, {"-1", "1"}) else None


@dataclass(frozen=True)
class Labels:
    """A label column: the rows of each label, and the file's word for each code, if it has any."""

    name: str
    rows: Mapping[str, int]
    value_labels: Mapping[str, str]

    def named(self, positive: Sequence[str]) -> list[str]:
        """The labels that `positive` names, as words or as codes."""
        letters = truth_letters(self.name, [category_key(label) or "" for label in self.rows])

        def key(text: str) -> str:
            return letters.get(plain := category_key(text) or "", plain)

        found = set()
        for value in positive:
            matches = [one for one in self.rows if key(value) in map(key, self._spellings(one))]
            if len(matches) > 1:  # The code 1 can be labelled "no".
                matches = [
                    one for one in matches if fold(value) in map(fold, self._spellings(one))
                ] or matches
            if len(matches) != 1:
                problem = "several outcomes have" if matches else "no row has"
                raise FewriskError(
                    f"{problem} the --positive label {quoted(value)}; "
                    f"{quoted(self.name)} has {self._counted()}"
                )
            found.update(matches)
        return [label for label in self.rows if label in found]

    def known(self, positive: Sequence[str], missing: Sequence[float] | None) -> Labels:
        """Without the labels that say the outcome is unknown, such as -1 or 9 beside 0 and 1.

        The dictionary's `missing` replaces the guess.
        """
        if missing is None:
            unknown = self._guessed_unknown(self.named(positive) if len(self.rows) > 1 else [])
        else:
            unknown = [label for label in self.rows if self._number(label) in missing]
        if unknown and len(self.rows) - len(unknown) < 2:
            raise FewriskError(
                f"{listing(unknown)} in {quoted(self.name)} is taken for an unknown outcome, which "
                "leaves fewer than two; if it is an outcome, state missing = [] for that column in "
                "a dictionary"
            )
        return replace(self, rows={one: n for one, n in self.rows.items() if one not in unknown})

    def evident(self) -> list[str]:
        """The event, if the words or else the codes leave no doubt."""
        labels = list(self.rows)
        if (event := evident_event(list(map(self._word, labels)))) is not None:
            return [labels[event]]
        event = evident_event(list(map(self._code, labels)))
        if event is None or _GOOD_OUTCOME.match(fold(self._word(labels[event]))):
            return []
        return [labels[event]]

    def events(self, positive: Sequence[str]) -> list[str]:
        if not self.rows:
            raise FewriskError(f"the label column {quoted(self.name)} is empty")
        name, counted = quoted(self.name), self._counted()
        if len(self.rows) == 1:
            raise FewriskError(f"two outcomes are needed, but {name} has only {counted}")
        events = self.named(positive) or self.evident()
        if not events:
            raise FewriskError(
                f"the labels in {name} and their counts are {counted}; "
                "name the event with --positive"
            )
        if len(events) == len(self.rows):
            raise FewriskError(
                f"two outcomes are needed, but --positive names every label: {counted}"
            )
        return events

    def _guessed_unknown(self, named: list[str]) -> list[str]:
        others = [label for label in self.rows if label not in named]
        worded = [label for label in others if category_key(self._word(label)) in _UNKNOWN_WORDS]
        coded = [label for label in others if self._number(label) in CODES and label not in worded]
        grades = [self._number(one) or 0 for one in self.rows if one not in (*worded, *coded)]
        if any(grade != -1 and not 0 <= grade <= _HIGHEST_GRADE for grade in grades):
            return worded  # On a scale that runs up to 9, or from -2, those are grades as well.
        # Beside a single other label, -1 is the second outcome.
        return worded + [label for label in coded if len(grades) > 1 or self._number(label) != -1]

    def _word(self, label: str) -> str:
        return label if label in self.value_labels.values() else self.value_labels.get(label, label)

    def _code(self, label: str) -> str:
        return next((code for code, word in self.value_labels.items() if word == label), label)

    def _number(self, label: str) -> float | None:
        number = read_number(self._code(label))
        return number if number == number else None

    def _spellings(self, label: str) -> tuple[str, str]:
        return self._word(label), self._code(label)

    def _counted(self) -> str:
        shown = set(sorted(self.rows, key=lambda label: -self.rows[label])[:_MOST_SHOWN])
        text = ", ".join(f"{quoted(one)} ({n})" for one, n in self.rows.items() if one in shown)
        return text + (f" and {more} more" if (more := len(self.rows) - len(shown)) else "")
