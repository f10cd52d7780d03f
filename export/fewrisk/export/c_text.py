"""Users' text and numbers as C source. Whatever a name holds, it stays text."""

import hashlib
import math
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

_LONGEST_WORD = 40
# Without these, "<5" and ">5", or "A+" and "A-", would differ only by a number.
_SIGNS = {r"\+": " PLUS ", r"^-|-$": " MINUS ", "<": " LT ", ">": " GT ", "%": " PERCENT "}


def string(text: str) -> str:
    """A literal of the text's UTF-8 bytes, in ASCII and free of trigraphs."""
    data = text.encode(errors="replace")
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


def comment(text: str) -> str:
    """Text for the inside of a one-line comment, which it can neither end nor reorder."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text)
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", shown)


def identifiers(names: Sequence[str]) -> list[str]:
    """A distinct upper-case word for each name.

    A word that does not tell its name apart gets the name's hash after two underscores, which no
    other word holds. Unlike a position, that cannot come to mean another name in the next export.
    """
    words = list(map(_word, names))
    counts = Counter(words)
    return [
        word if counts[word] == 1 and _spells(word, name) else f"{word}__{_hashed(name)}"
        for name, word in zip(names, words, strict=True)
    ]


def _spells(word: str, name: str) -> bool:
    """Of a name in another script, at most the digits are left."""
    return bool(word) and any(map(str.isalpha, word)) >= any(map(str.isalpha, name))


def _hashed(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:8].upper()


def _word(name: str) -> str:
    for sign, word in _SIGNS.items():
        name = re.sub(sign, word, name)
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    return "_".join(re.findall("[A-Z0-9]+", letters.upper()))[:_LONGEST_WORD].rstrip("_")


def number(value: float) -> str:
    """The shortest literal that is the same float32."""
    if math.isnan(value):
        return "NAN"
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return f"{np.float32(value)!s}f"


def numbers(values: ArrayLike) -> str:
    """The lines between the braces of an array."""
    flat = np.ravel(values)
    literals = map(number if flat.dtype.kind == "f" else str, flat.tolist())
    lines = textwrap.wrap(", ".join(literals), 96, break_on_hyphens=False)
    return "\n".join(f"    {line}" for line in lines)
