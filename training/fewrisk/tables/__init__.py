"""The one reader of users' table files.

Its functions load on first use, so that commands can name `ReadOptions` without pyarrow or pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fewrisk.tables.options import ReadOptions

__all__ = ["ReadOptions", "Study", "open_batches", "read_study", "read_table"]

if TYPE_CHECKING:
    from fewrisk.tables.batches import open_batches
    from fewrisk.tables.frame import read_table
    from fewrisk.tables.study import Study, read_study
else:
    _MODULES = {
        "Study": "study",
        "open_batches": "batches",
        "read_study": "study",
        "read_table": "frame",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
