"""A device's runtime, compiler and budgets, read from TOML."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import StrPath

KIB = 1024

_MOST_BYTES = 64 * KIB


@dataclass(frozen=True)
class Profile:
    name: str
    description: str
    runtime: Literal["onnxruntime", "c"]
    toolchain: str
    cflags: list[str]
    link_flags: list[str]
    flash_kib: float
    ram_kib: float

    @property
    def compiler(self) -> str:
        return f"{self.toolchain}gcc"


def _is_flags(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(flag, str) for flag in value)


_TEXT = ("text", lambda value: isinstance(value, str))
_FLAGS = ('a list such as ["-O2", "-mthumb"]', _is_flags)
_BUDGET = ("a number above 0", lambda value: type(value) in (int, float) and value > 0)
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "description": _TEXT,
    "runtime": ('"onnxruntime" or "c"', lambda value: value in ("onnxruntime", "c")),
    "toolchain": _TEXT,
    "cflags": _FLAGS,
    "link_flags": _FLAGS,
    "flash_kib": _BUDGET,
    "ram_kib": _BUDGET,
}


def profile_files() -> dict[str, Path]:
    """The built-in profiles, by name."""
    return {path.stem: path for path in sorted(Path(__file__).with_name("profiles").glob("*.toml"))}


def profile_path(name: StrPath) -> Path:
    """The file of a built-in profile, or the user's own."""
    built_in = profile_files()
    path = built_in.get(str(name).lower(), Path(name))
    if not path.is_file():
        raise FewriskError(
            f"no profile named {str(name)!r}; give a TOML file, or one of {', '.join(built_in)}"
        )
    return path


def load_profile(name: StrPath) -> Profile:
    path = profile_path(name)
    if path.stat().st_size > _MOST_BYTES:
        raise FewriskError(f"{path} is too large to be a profile; copy one from `fewrisk devices`")
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise FewriskError(f"the profile {path} is not TOML in UTF-8: {error}") from error
    if unknown := sorted(values.keys() - _RULES):
        raise FewriskError(f"{path} has the unknown key {unknown[0]!r}; use {', '.join(_RULES)}")
    for key, (wanted, holds) in _RULES.items():
        if key not in values:
            raise FewriskError(f"{path} has no {key}; set it to {wanted}")
        if not holds(values[key]):
            raise FewriskError(f"in {path}, {key} must be {wanted}, not {values[key]!r}")
    return Profile(path.stem, **values)
