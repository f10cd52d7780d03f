"""The files of SPSS, Stata and SAS, which can name their codes and declare some as missing."""

import math
import os
import re
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from fewrisk.runtime.errors import FewriskError
from fewrisk.tables.block import CELLS_PER_BLOCK, Block, unique_names
from fewrisk.tables.numbers import typed_text
from fewrisk.tables.unpacking import check_unpacking
from fewrisk.tables.value_labels import ValueLabels, code_text

# How each kind of file begins, under the name of the library's function for it.
_SIGNATURES = {
    "sav": rb"\$FL[23]",
    "dta": rb"<stata_dta>|[h-s][\x01\x02]\x01",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_XPORT_RECORD_BYTES = 80
_MOST_CODES_IN_A_RANGE = 10


class StatisticalTable(NamedTuple):
    """The cells hold codes, and not their labels. A declared missing value is already a gap."""

    names: list[str]
    blocks: list[Block]
    value_labels: dict[str, ValueLabels]
    missing_codes: dict[str, list[float]]


def statistical_kind(start: bytes) -> str | None:
    return next((kind for kind, begins in _SIGNATURES.items() if re.match(begins, start)), None)


def read_statistical(
    file: Path, stream: IO[bytes], kind: str, encoding: str | None
) -> StatisticalTable:
    import pyreadstat

    check_unpacking(file, kind)
    # The format states no number of rows, so the library takes any part of a file for the whole.
    if kind == "xport" and stream.seek(0, os.SEEK_END) % _XPORT_RECORD_BYTES:
        raise FewriskError("damaged: it ends within a record; copy it again")
    stream.seek(0)
    read = getattr(pyreadstat, f"read_{kind}")
    options: dict[str, Any] = {"output_format": "dict", "encoding": encoding}
    try:
        data, metadata = read(stream, **options)
        label_sets, missing = metadata.value_labels, {}
        if kind == "sav":
            stream.seek(0)
            _, declared = read(stream, metadataonly=True, user_missing=True, **options)
            missing = declared.missing_ranges
        elif kind in ("sas7bdat", "xport") and (catalog := _sas_catalog(file)):
            label_sets = pyreadstat.read_sas7bcat(catalog, **options)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise FewriskError(f"damaged, or in another --encoding ({error})") from None

    names = dict(zip(data, unique_names([name or "" for name in data]), strict=True))
    cells = pa.table([_column(data.pop(name)) for name in names], names=list(names.values()))
    table, step = Block(cells, np.arange(len(cells)) + 1), CELLS_PER_BLOCK // max(1, len(names))
    formats = metadata.variable_to_label
    return StatisticalTable(
        names=cells.column_names,
        blocks=[table.slice(start, start + step) for start in range(0, len(table), step)],
        value_labels={
            names[name]: {code_text(code): label for code, label in labels.items() if label}
            for name in names
            if (labels := label_sets.get(formats.get(name)))
        },
        missing_codes={
            names[name]: codes
            for name, spans in missing.items()
            if (codes := [code for span in spans for code in _codes_in(**span)])
        },
    )


def _sas_catalog(file: Path) -> Path | None:
    """SAS keeps value labels in a second file."""
    beside = (file.with_suffix(".sas7bcat"), file.with_name("formats.sas7bcat"))
    return next((path for path in beside if path.is_file()), None)


def _codes_in(lo: float | str, hi: float | str) -> list[float]:
    """A model keeps a list of codes, which can stand for a short range such as 97 to 99."""
    if isinstance(lo, str) or isinstance(hi, str) or hi - lo >= _MOST_CODES_IN_A_RANGE:
        return []
    return sorted({lo, hi, *map(float, range(math.ceil(lo), math.floor(hi) + 1))})


def _column(values: list[object]) -> pa.Array:
    try:
        return pa.array(values, pa.float64(), from_pandas=True)
    except pa.ArrowInvalid, pa.ArrowTypeError:  # Texts, dates or times.
        texts = {value: typed_text(value) or None for value in set(values)}
        return pa.array(map(texts.get, values), pa.string(), size=len(values))
