"""Options shared by the commands that read a table.

`reader_options` hands a command one argument, `reading`, and `study_options` one, `study`:

    @click.command()
    @click.argument("table")
    @study_options
    def train(table: str, study: StudyOptions) -> None:
        features = study.read(table).features
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from fewrisk.runtime.files import StrPath
from fewrisk.tables.options import AUTOMATIC, ReadOptions

if TYPE_CHECKING:
    from fewrisk.tables import Study

Command = Callable[..., Any]


@dataclass(frozen=True)
class StudyOptions:
    label: str
    positive: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    reading: ReadOptions = AUTOMATIC

    def read(self, table: StrPath) -> "Study":
        from fewrisk.tables import read_study

        return read_study(
            table,
            label=self.label,
            positive=self.positive,
            drop=self.drop,
            categorical=self.categorical,
            group=self.group,
            options=self.reading,
        )


_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
_READER = (
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
    click.option("--encoding", metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252."),
    click.option(
        "--separator",
        metavar="CHAR",
        callback=lambda _context, _option, value: _SPELT_OUT.get(value, value),
        help="What stands between cells, or 'tab' or 'space'.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--header-row", type=int, metavar="N", help="The row of column names, from 1."),
    click.option(
        "--no-header", is_flag=True, help="Name the columns column_1, column_2 and so on."
    ),
)
_STUDY = (
    click.option("--label", required=True, metavar="COL", help="The column with the outcome."),
    click.option(
        "--positive",
        multiple=True,
        metavar="VALUE",
        help="A label that counts as an event. Repeatable. Needed unless the labels are "
        "0/1, -1/1, true/false or yes/no.",
    ),
    click.option("--drop", multiple=True, metavar="COL", help="A column to ignore. Repeatable."),
    click.option(
        "--categorical",
        multiple=True,
        metavar="COL",
        help="A column whose numbers are codes. Repeatable.",
    ),
    click.option("--group", metavar="COL", help="The patient column, if patients have many rows."),
)


def reader_options(command: Command) -> Command:
    return _bundled(command, _READER, ReadOptions, "reading")


def study_options(command: Command) -> Command:
    # Help lists the options applied last first, but `study` must be built after `reading`.
    bundled = reader_options(_bundled(command, (), StudyOptions, "study"))
    for option in reversed(_STUDY):
        bundled = option(bundled)
    return bundled


def _bundled(command: Command, options: tuple[Command, ...], bundle: type, name: str) -> Command:
    """Add options to a command, and pass their values to it as one dataclass."""

    @wraps(command)
    def call(*args: Any, **values: Any) -> Any:
        own = {field.name: values.pop(field.name) for field in fields(bundle)}
        return command(*args, **values, **{name: bundle(**own)})

    for option in reversed(options):
        call = option(call)
    return call
