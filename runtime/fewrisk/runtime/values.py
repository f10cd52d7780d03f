"""What one cell means, however it is spelt. Training and scoring share these rules."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Iterable
from datetime import timedelta
from typing import Literal

DecimalMark = Literal[".", ","]
Unit = Literal["%", "days"]

# "None" is absent on purpose: it is a real answer to "which drug?" or "how much pain?".
GAPS = frozenset(
    {"", "?", ".", "na", "n/a", "n.a.", "<na>", "nan", "nat"}
    | {"null", "(null)", "<null>", "[null]", "\\n"}  # As database tools write it.
    | {"#n/a", "#nv", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}  # Spreadsheets.
)
# A dash is a gap among numbers, but a result among categories such as "+" and "-".
DASHES = frozenset({"-", "--", "\N{EN DASH}", "\N{EM DASH}"})
AT_LIMIT = "results written with < or > are read as numbers at the limit"
TRUTH_WORDS = {"false": "0", "no": "0", "true": "1", "yes": "1"}
_TRUTH_LETTERS = ({"f": "0", "t": "1"}, {"n": "0", "y": "1"})

# Stricter than float(), which also takes "1_000".
_PLAIN = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity)")
_SPACER = "[ \xa0\u202f'\u2019]"
# By its decimal mark, a number that may have its thousands marked. Arrow can run these too.
NUMBER_WITH = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}]\d{{3}})+|(?:{_SPACER}\d{{3}})+))"
        rf"(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, other in ((".", ","), (",", "."))
}
# As Python and pandas write it. Only the days can be negative.
_DURATION = re.compile(r"(-?\d+(?:\.\d+)?) days?(?:,? \+?(\d+):(\d\d):(\d\d(?:\.\d+)?))?")
_LIMIT = re.compile(r"^(?:[<>]=?|=[<>]|[\u2264\u2265]) ?")
# In these alone can a zero at either end or a letter's case carry meaning: 042, 250.10, Aa, pT1.
_CODE = re.compile(r"0\d[\d.]*|\d+\.\d+0|[\W\d]*(?:[A-Za-z][\W\d]*){1,3}|(?i:(?:([a-z])\1)+)")
_LONGEST_NUMBER = 400
_SEX = re.compile(r"sex|gender|male", re.IGNORECASE)


def tidy(value: object) -> str:
    """The cell as text, without padding, enclosing quotes or differences of Unicode form."""
    if value is None:
        return ""
    if isinstance(value, int) and value.bit_length() > 1024:
        return "inf"  # str() refuses the longest integers.
    if type(value) is timedelta and not value.days:
        return f"0 days, {value}"  # Or it would pass for a time of day.
    if isinstance(value, list | dict):
        return reprlib.repr(value)  # str() overflows the stack on deep nesting.
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if not text.isascii():
        # NFKC would turn 10 with a raised 3 into 103.
        text = re.sub("[\u00b2\u00b3\u00b9\u2070-\u207b]+", r"^\g<0>", text)
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
        text = text.replace("\N{ZERO WIDTH SPACE}", "").replace("\ufeff", "")
    text = " ".join(text.replace("\0", " ").split())
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1].strip()
    return text


def fold(value: object) -> str:
    """The form in which names and values are compared."""
    return tidy(value).casefold()


def parse_number(folded: str) -> float | None:
    """The number that folded text spells, or None.

    `1.234` has a decimal point and `12,5` a decimal comma, while `1,234` is not read: a wrong guess
    would be out by a factor of a thousand.
    """
    if len(folded) > _LONGEST_NUMBER:
        return None
    if _PLAIN.fullmatch(folded):
        return float(folded)
    marks = [mark for mark, pattern in NUMBER_WITH.items() if pattern.fullmatch(folded)]
    readings = {float(re.sub(rf"[^\de{m}+-]", "", folded).replace(m, ".")) for m in marks}
    return readings.pop() if len(readings) == 1 else None


def read_number(value: object) -> float | None:
    """A cell of a number column: its value, NaN for a gap, or None when it is unreadable."""
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return float(value)
    folded = fold(value)
    return math.nan if folded in GAPS or folded in DASHES else parse_number(folded)


def read_measurement(
    value: object, unit: Unit | None = None, landmarks: Iterable[float] = ()
) -> float | None:
    """As `read_number`, but `<5` and `>1000` are numbers at the limit, and `unit` may follow.

    At one of the `landmarks`, such as a critical limit, they are just beyond it: `<60` is not 60.
    """
    if (number := read_number(value)) is not None:
        return number
    number = read_in_unit(value, unit)
    if number is None or not any(math.isclose(number, mark) for mark in landmarks):
        return number
    text = fold(value)
    side = (">" in text or "\u2265" in text) - ("<" in text or "\u2264" in text)
    return number + side * max(abs(number) * 2**-23, 2**-126)  # A step that float32 keeps.


def is_at_limit(value: object, unit: Unit | None = None) -> bool:
    """Whether the cell is a result beyond an assay's range, such as `<5`."""
    is_marked = isinstance(value, str) and bool(_LIMIT.match(value.strip("'\" ")))
    return is_marked and read_in_unit(value, unit) is not None


def read_in_unit(value: object, unit: Unit | None) -> float | None:
    """The number in a cell such as `45%` or `2 days 06:00:00`; None if it lacks that unit."""
    folded = _LIMIT.sub("", fold(value))
    if unit is None:
        return parse_number(folded)
    if unit == "%":
        number = parse_number(folded[:-1].rstrip()) if folded.endswith("%") else None
        return None if number is None else number / 100  # As a workbook holds the same cell.
    if match := _DURATION.fullmatch(folded):
        days, hours, minutes, seconds = map(float, match.groups("0"))
        return days + (hours + (minutes + seconds / 60) / 60) / 24
    return None


def number_text(number: float) -> str:
    """The shortest text for a number, the same for 1 and 1.0."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e16 else repr(number)


def category_key(value: object) -> str | None:
    """One text for all spellings of a category, or None for a gap."""
    folded = fold(value)
    if folded in GAPS:
        return None
    if folded.endswith(".") and folded[:-1].isalpha():
        folded = folded[:-1]
    if folded.isdecimal():
        return folded.lstrip("0") or "0"  # Long codes have more digits than a float keeps.
    number = parse_number(folded)
    return TRUTH_WORDS.get(folded, folded) if number is None else number_text(number)


def exact_key(value: object) -> str | None:
    """As `category_key`, but a short code keeps its zeros and its letter case."""
    key, text = category_key(value), tidy(value)
    is_code = key is not None and text.casefold() not in TRUTH_WORDS and _CODE.fullmatch(text)
    return text if is_code else key


def truth_letters(name: str, keys: Iterable[str]) -> dict[str, str]:
    """The letters that stand for 0 and 1 in the column that has these category keys.

    A letter alone is no proof: F is also female, and N is also normal.
    """
    present = set(keys)
    letters: dict[str, str] = {}
    for pair in _TRUTH_LETTERS:
        if present >= set(pair) or present <= {"0", "1", *pair}:
            letters |= pair
    if letters and present <= {"0", "1", *letters}:
        letters = _TRUTH_LETTERS[0] | _TRUTH_LETTERS[1]
    if _SEX.search(name) and "t" not in present:
        letters.pop("f", None)
    return letters


def natural_order(key: str) -> tuple[float, list[tuple[int, str]]]:
    """Sorts numbers by value and before text, and `stage 2` before `stage 10`."""
    number = parse_number(key)
    parts = re.split(r"(\d+)", key)
    return (
        math.inf if number is None else number,
        [(len(part) if part.isdecimal() else 0, part) for part in parts],
    )


def quoted(value: object) -> str:
    """A user's value as it stands in a one-line message."""
    text = value if isinstance(value, str) else tidy(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
