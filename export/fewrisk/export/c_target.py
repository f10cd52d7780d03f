"""A sealed ONNX file as model.c and model.h."""

import hashlib
import os
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from fewrisk.export import c_text
from fewrisk.export.c_graph import CGraph, translate
from fewrisk.export.c_program import FLASH
from fewrisk.export.onnx_file import build_onnx
from fewrisk.runtime.column import Column
from fewrisk.runtime.decisions import DECISIONS, Reason
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath, atomic_writer, check_output, write_atomically
from fewrisk.runtime.model_file import SELF_TEST_TOLERANCE, ModelFile

if TYPE_CHECKING:
    from fewrisk.training import RiskClassifier

PREFIX = "fewrisk"
SOURCE, HEADER = "model.c", "model.h"
TEMPLATES = Path(__file__).with_name("c_templates")


@dataclass(frozen=True)
class CModel:
    source: str
    header: str
    graph: CGraph
    file: ModelFile
    state_bytes: int = 0  # RAM that the caller must keep for the model between calls.


def to_c(model: RiskClassifier, folder: StrPath, *, prefix: str = PREFIX) -> None:
    """Write model.c and model.h into `folder`. Every public name starts with `prefix`."""
    check_folder(folder)
    write_c(build_c(build_onnx(model), prefix), folder)


def build_c(
    content: bytes, prefix: str = PREFIX, *, wrapper: Path | None = None, **context: Any
) -> CModel:
    """The C for a sealed file.

    `wrapper` is the path, less `.c.j2` and `.h.j2`, of two templates that extend base.c.j2 and
    base.h.j2 with the public functions. They also see `context`. The default scores features.
    """
    check_prefix(prefix)
    file = ModelFile(content, kind=None if wrapper else "features")
    graph, wrapper = translate(content), wrapper or TEMPLATES / "features"
    templates = environment(wrapper.parent)
    context |= {
        "prefix": prefix,
        "PREFIX": prefix.upper(),
        "file": file,
        "graph": graph,
        "columns": named_columns(file.metadata.get("columns", [])),
        "decisions": DECISIONS,
        "reasons": list(Reason),
        "tolerance": SELF_TEST_TOLERANCE,
        "pair": hashlib.sha256(content + prefix.encode()).hexdigest()[:8],
    }
    source, header = (
        templates.get_template(f"{wrapper.name}.{ending}.j2").render(context) for ending in "ch"
    )
    return CModel(source, header, graph, file)


def environment(*folders: Path) -> jinja2.Environment:
    """Ours and these folders' templates, with the filters that turn values into C."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, TEMPLATES]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.globals |= {"version": version("fewrisk"), "flash_types": FLASH}
    templates.filters |= {
        "c_string": c_text.string,
        "c_comment": c_text.comment,
        "c_number": c_text.number,
        "c_numbers": c_text.numbers,
    }
    return templates


def check_prefix(prefix: str) -> None:
    if not re.fullmatch("[a-z][a-z0-9_]{0,31}", prefix):
        raise FewriskError(
            "the prefix must be a lower-case letter, then at most 31 more letters, digits or "
            f"underscores, not {prefix!r}"
        )


def check_folder(folder: StrPath, inputs: tuple[StrPath, ...] = ()) -> None:
    """Refuse, before any slow work, a folder that cannot take the two files."""
    path = Path(folder)
    if path.is_dir():
        for name in (SOURCE, HEADER):
            check_output(path / name, inputs)
    elif path.exists():
        raise FewriskError(f"the C target writes a folder, but {path} is a file; name a folder")


def write_c(code: CModel, folder: StrPath) -> None:
    """Replace both files or neither.

    Only a kill between the two renames can part them, and model.c then refuses to compile.
    """
    path = Path(folder)
    path.mkdir(parents=True, exist_ok=True)
    header = path / HEADER
    old_header = header.read_bytes() if header.exists() else None
    replaced = False
    try:
        with atomic_writer(path / SOURCE) as stream:
            stream.write(code.source.encode())
            stream.flush()
            os.fsync(stream.fileno())  # A full disk must show before the header changes.
            write_atomically(header, code.header.encode())
            replaced = True
    except OSError:
        if replaced and old_header is None:
            header.unlink()
        elif replaced and old_header is not None:
            write_atomically(header, old_header)
        raise


def named_columns(columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each column with its `word` in C, what is `accepted`, and a (word, text) for its `codes`."""
    words = c_text.identifiers([column["name"] for column in columns])
    named = []
    for word, column in zip(words, columns, strict=True):
        texts = column.get("categories") or []
        codes = list(zip(c_text.identifiers(texts), texts, strict=True))
        clauses = Column.from_json(column).described(column.get("low"), column.get("high"))
        accepted = "; ".join(["a code below"] * bool(codes) + clauses)
        named.append({**column, "word": word, "codes": codes, "accepted": accepted})
    return named
