"""The `.fewrisk` file: a zip of `model.json` and raw arrays. Reading it never runs code."""

import io
import json
import math
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath, read_limited, write_atomically
from fewrisk.runtime.model_file import MAX_FILE_BYTES
from fewrisk.runtime.schema import Schema
from fewrisk.training.model import Model

FORMAT = 1
_MANIFEST = "model.json"
_DTYPES = {"f": "<f8", "i": "<i8"}
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def save(model: Model, path: StrPath) -> None:
    members: dict[str, bytes] = {}
    manifest = {"format": FORMAT, "model": _to_plain(model, members)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {_MANIFEST: json.dumps(manifest).encode(), **members}.items():
            # A ZipInfo carries a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    write_atomically(path, buffer.getvalue())


def load(path: StrPath) -> Model:
    content = read_limited(path, MAX_FILE_BYTES)
    if not content.startswith(b"PK"):
        raise FewriskError(f"{path} is not a model saved by `fewrisk train`")
    try:
        members = _unzip(content)
        manifest = json.loads(members[_MANIFEST])
        if (version := manifest["format"]) != FORMAT:
            raise ValueError(f"its format version is {version}, not {FORMAT}; upgrade fewrisk")
        model: Model = _from_plain(Model, manifest["model"], members)
        # Weights that do not fit together show here, not in the middle of someone's work.
        model.fitted.predictor(np.zeros((1, len(model.schema.columns)), np.float32))
    except _DAMAGE as error:
        raise FewriskError(f"{path} is not a whole fewrisk model: {error!s:.200}") from error
    return model


def _unzip(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = archive.infolist()
        if sum(entry.file_size for entry in entries) > MAX_FILE_BYTES:
            raise ValueError(f"it unpacks to over the limit of {MAX_FILE_BYTES // 2**20} MB")
        if any(entry.compress_type != zipfile.ZIP_DEFLATED for entry in entries):
            raise ValueError("its members are not deflated")
        # Asking for the stated size bounds memory even when that statement is false.
        return {entry.filename: archive.open(entry).read(entry.file_size + 1) for entry in entries}


def _to_plain(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, Schema):
        return value.to_json()
    if is_dataclass(value):
        return {each.name: _to_plain(getattr(value, each.name), members) for each in fields(value)}
    if isinstance(value, np.ndarray):
        name, dtype = f"arrays/{len(members)}", _DTYPES[value.dtype.kind]
        members[name] = value.astype(dtype).tobytes()
        return {"member": name, "dtype": dtype, "shape": value.shape}
    if isinstance(value, tuple):
        return [_to_plain(item, members) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _from_plain(kind: Any, plain: Any, members: dict[str, bytes]) -> Any:
    """Rebuild a value of the annotated type. The file never chooses which class is made."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Schema:
        return Schema.from_json(plain)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _from_plain(hints[name], plain[name], members) for name in hints})
    if origin in (Union, UnionType):
        for option in arguments:
            try:
                return _from_plain(option, plain, members)
            except (KeyError, TypeError):
                continue
    elif origin is np.ndarray and plain["dtype"] in _DTYPES.values():
        array = np.frombuffer(members[plain["member"]], plain["dtype"]).reshape(plain["shape"])
        if np.isfinite(array).all():
            return array
    elif origin is tuple and isinstance(plain, list):
        return tuple(_from_plain(arguments[0], item, members) for item in plain)
    elif origin is dict:
        return {key: _from_plain(arguments[1], item, members) for key, item in plain.items()}
    elif kind is float:
        if type(plain) in (int, float) and math.isfinite(plain):
            return float(plain)
    elif type(plain) is kind or (origin is Literal and plain in arguments):
        return plain
    raise TypeError(f"it holds an unexpected value, {plain!r:.60}")
