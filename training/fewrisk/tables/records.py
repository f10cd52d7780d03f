"""JSON lines, and what they share with any format that has one record on each line."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.jsonlines import parse_line
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.values import fold
from fewrisk.tables.block import Block, Record, blocks_of, check_width
from fewrisk.tables.numbers import typed_text


def json_blocks(lines: Iterator[str], required: Sequence[str]) -> Iterator[Block]:
    """A key that a line lacks is a gap, unless it is `required`. Later lines may add columns."""
    names = list(required)
    by_name = {name: at for at, name in enumerate(names)}

    @lru_cache(256)
    def places(keys: tuple[str, ...]) -> list[tuple[int, str]]:
        if required:
            try:
                return list(enumerate(keys[at] for at in find_columns(required, keys)))
            except FewriskError as error:
                raise FewriskError(f"has {error}") from None
        # A key in another case is the same column, unless this line has both.
        alike = {fold(name): name for name in names if name not in keys}
        found = []
        for key in keys:
            name = key if key in by_name else alike.pop(fold(key), key)
            if name not in by_name:
                by_name[name] = len(names)
                names.append(name)
            found.append((by_name[name], key))
        check_width(len(names))
        return found

    def parse(row: int, line: str) -> list[str]:
        try:
            record = parse_line(line)
        except FewriskError as error:
            raise FewriskError(f"is unreadable: {error}") from None
        found = places(tuple(record))
        cells = [""] * len(names)
        for at, key in found:
            cells[at] = typed_text(record[key])
        return cells

    return blocks_of(names, line_records(enumerate(map(str.strip, lines), 1), parse))


def line_records(
    lines: Iterator[tuple[int, str]], parse: Callable[[int, str], list[str]]
) -> Iterator[Record]:
    for row, line in filter(itemgetter(1), lines):
        try:
            yield Record(row, parse(row, line))
        except FewriskError as error:
            yield Record(row, [], str(error))
