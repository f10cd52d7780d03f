"""Parsing JSON lines, one patient a line."""

import json
from typing import Any

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.values import quoted

MAX_LINE_LENGTH = 10_000_000


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise FewriskError(f"the key {quoted(key)} is given twice")
            seen.add(key)
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def parse_line(line: str) -> dict[str, Any]:
    """One line's object. Python's `NaN` and `Infinity` are taken, though they are not JSON."""
    try:
        record = _DECODER.decode(line)
    except FewriskError:
        raise
    except json.JSONDecodeError as error:
        raise FewriskError(
            f"each line must be one JSON object ({error.msg}: character {error.pos + 1})"
        ) from None
    except RecursionError, ValueError:
        raise FewriskError("the line is nested too deeply, or has too long a number") from None
    if not isinstance(record, dict):
        raise FewriskError('each line must be one JSON object, such as {"age": 61}')
    return record
