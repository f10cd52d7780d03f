"""What the workbook library does not tell about an xlsx file, read from the file's own XML."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

_FORMULA_CELL = re.compile(
    rb'\br="([A-Z]{1,3})(\d{1,9})"([^<>]{0,99})>\s*<(?:\w+:)?f\b[^<>]{0,999}?'
    rb"(?:/>|>[^<]*</(?:\w+:)?f>)\s*(?:<(?:\w+:)?v>([^<]*)<)?"
)
_LONGEST_CELL = 1 << 16


def uncalculated_cells(archive: zipfile.ZipFile, sheet: str) -> dict[int, list[str]]:
    """By row, the letters of the columns whose formula was written without being calculated.

    Programs store either no result, or a 0 and a request to recalculate the workbook on opening.
    """
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    try:
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        part = _part_of(archive, workbook, sheet)
    except (ElementTree.ParseError, KeyError) as error:
        raise zipfile.BadZipFile(error) from error
    asks = any(each.get("fullCalcOnLoad") in ("1", "true") for each in workbook.iter())
    absent, zeros = defaultdict(list), defaultdict(list)
    calculated = set()
    for piece in _pieces(archive, part):
        if b"f>" not in piece and b"f t=" not in piece:  # No formula, of its own or shared.
            continue
        for letters, row, attributes, result in _FORMULA_CELL.findall(piece):
            if not result and (asks or b't="str"' not in attributes):  # "" is a result too.
                absent[letters].append(int(row))
            elif asks and result in (b"0", b"0.0"):
                zeros[letters].append(int(row))
            else:
                calculated.add(letters)  # Among real results, a 0 is one too.
    cells = defaultdict(list)
    for letters in sorted({*absent, *zeros}):
        for row in absent[letters] + ([] if letters in calculated else zeros[letters]):
            cells[row].append(letters.decode())
    return cells


def column_number(letters: str) -> int:
    """From 0 for A."""
    return sum((ord(letter) - 64) * int(26**at) for at, letter in enumerate(letters[::-1])) - 1


def _part_of(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet: str) -> str:
    entry = {each.get("name"): each for each in workbook.iterfind(".//{*}sheet")}[sheet]
    link = {key.rpartition("}")[2]: value for key, value in entry.items()}["id"]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.attrib["Target"] for each in links}[link]
    return archive.getinfo(str(PurePosixPath("/xl", target)).lstrip("/")).filename


def _pieces(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """A sheet's XML, a few megabytes at a time, cut between cells."""
    rest = b""
    with archive.open(name) as part:
        while chunk := part.read(1 << 22):
            piece = rest + chunk
            cut = max(piece.rfind(b"c>"), len(piece) - _LONGEST_CELL, 0)
            yield piece[:cut]
            rest = piece[cut:]
    yield rest
