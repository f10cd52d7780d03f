"""`fewrisk fhr`: features from fetal heart rate recordings, and replays through a monitor."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fewrisk.cli.options import reader_options
from fewrisk.cli.summary import printable
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import check_output, picture_format, write_atomically
from fewrisk.runtime.names import listing
from fewrisk.tables.options import ReadOptions

if TYPE_CHECKING:
    from fewrisk.recordings.outcome import Outcome
    from fewrisk.recordings.reader import TraceOptions
    from fewrisk.runtime.monitor import Monitor

_PATH = click.Path(path_type=Path)
_outcome_option = click.option(
    "--outcome", metavar="RULE", help='A label from the WFDB headers or --outcomes: "pH<=7.05".'
)
_outcomes_option = click.option(
    "--outcomes", type=_PATH, help="A table of record names, then fields for --outcome."
)
_channel_option = click.option(
    "--channel", metavar="NAME", help="The heart rate to read, such as FHR2 for a second twin."
)
_rate_option = click.option(
    "--rate",
    type=float,
    metavar="HZ",
    help="The sampling rate of a table. By default from its time column, or 4 with none.",
)


@click.group()
def fhr() -> None:
    """Work with raw fetal heart rate traces."""


@fhr.command()
@click.argument("records", nargs=-1, required=True, type=_PATH, metavar="RECORD_OR_DIR...")
@click.option("-o", "--output", required=True, type=_PATH, help="The CSV table to write.")
@_outcome_option
@_outcomes_option
@click.option("--window", default=30, metavar="MINUTES", show_default=True, help="Its length.")
@click.option("--quality", type=_PATH, help="Also write each record's signal loss to this CSV.")
@_channel_option
@_rate_option
@reader_options
def features(
    records: tuple[Path, ...],
    output: Path,
    outcome: str | None,
    outcomes: Path | None,
    window: int,
    quality: Path | None,
    channel: str | None,
    rate: float | None,
    reading: ReadOptions,
) -> None:
    """Write a table for `train`, from the last window of each recording."""
    from fewrisk.fhr.definition import Definition
    from fewrisk.fhr.table import as_csv, tabulate
    from fewrisk.recordings.reader import TraceOptions, files_of

    rule = _read_outcome(outcome, outcomes)
    targets = list(filter(None, (output, quality)))
    for target in targets:
        check_output(target, [*records, *filter(None, [outcomes])])
    if quality and quality.resolve() == output.resolve():
        raise FewriskError(f"--quality and -o must be different files, but both are {output}")
    options = TraceOptions(channel, rate, reading)
    table = tabulate(records, Definition(window), rule, options)
    for target in targets:
        check_output(target, (file for path in table.sources for file in files_of(path)))
    if quality:
        write_atomically(quality, as_csv(table.quality))
    write_atomically(output, as_csv(table.rows))

    count = len(table.rows)
    summary = f"Wrote {output}: the last {window} minutes of {count} record{'s' * (count > 1)}"
    if rule:
        summary += f", {sum(row['outcome'] == '1' for row in table.rows)} with {outcome}"
    click.echo(summary)
    _print_remarks(table.remarks)


@fhr.command()
@click.argument("model", type=_PATH, metavar="MONITOR")
@click.argument("records", nargs=-1, required=True, type=_PATH, metavar="RECORD_OR_DIR...")
@click.option(
    "-o",
    "--output",
    type=_PATH,
    help="For one recording, its picture (RECORD-replay.png). For many, a CSV with a row each.",
)
@click.option("--all", "everything", is_flag=True, help="Print every step, not only changes.")
@_outcome_option
@_outcomes_option
@_channel_option
@_rate_option
@reader_options
def replay(
    model: Path,
    records: tuple[Path, ...],
    output: Path | None,
    everything: bool,
    outcome: str | None,
    outcomes: Path | None,
    channel: str | None,
    rate: float | None,
    reading: ReadOptions,
) -> None:
    """Show what a monitor would have shown: for one recording, or its alarms over many."""
    from fewrisk.recordings.reader import TraceOptions
    from fewrisk.runtime.monitor import Monitor

    monitor, options = Monitor(model), TraceOptions(channel, rate, reading)
    rule = _read_outcome(outcome, outcomes)
    if output:
        check_output(output, [model, *records, *filter(None, [outcomes])])
    if len(records) == 1 and not records[0].is_dir() and not rule:
        _replay_one(monitor, records[0], options, output, everything)
    elif everything:
        raise FewriskError("--all prints the steps of one recording, with no --outcome")
    else:
        _replay_many(monitor, records, options, output, rule)


def _replay_one(
    monitor: Monitor, record: Path, options: TraceOptions, output: Path | None, everything: bool
) -> None:
    from fewrisk.recordings.reader import read_recording
    from fewrisk.replay.labour import describe_steps, draw, replay_labour, summarise

    recording = read_recording(record, options)
    output = output or Path(f"{recording.name}-replay.png")
    check_output(output, [record])
    form, labour = picture_format(output), replay_labour(monitor, recording)
    first, *later = draw(labour, monitor, form)
    pictures = {output: first}
    pictures |= {output.with_stem(f"{output.stem}-{n}"): page for n, page in enumerate(later, 2)}
    for path in pictures:
        check_output(path, [record])
    for path, picture in pictures.items():
        write_atomically(path, picture)
    for remark in recording.remarks:
        click.echo(f"Note: {printable(remark)}", err=True)
    for line in describe_steps(labour.events, everything):
        click.echo(line)
    click.echo(f"{summarise(labour.events)}\nWrote {', '.join(map(str, pictures))}")


def _replay_many(
    monitor: Monitor,
    records: tuple[Path, ...],
    options: TraceOptions,
    output: Path | None,
    rule: Outcome | None,
) -> None:
    from fewrisk.fhr.table import as_csv
    from fewrisk.replay.burden import describe_burden, replay_ward

    if output and output.suffix.lower() != ".csv":
        raise FewriskError(f"for many recordings -o is a table, so {output} must end in .csv")
    ward = replay_ward(monitor, records, rule, options)
    click.echo(describe_burden(ward.labours))
    if output:
        check_output(output, ward.sources)
        write_atomically(output, as_csv([labour.as_row() for labour in ward.labours]))
        click.echo(f"Wrote {output}")
    _print_remarks(ward.remarks)


def _read_outcome(rule: str | None, table: Path | None) -> Outcome | None:
    from fewrisk.recordings.outcome import Outcome

    if rule is None:
        if table:
            raise FewriskError('--outcomes needs a rule, such as --outcome "pH<=7.05"')
        return None
    return Outcome.parse(rule).from_table(table) if table else Outcome.parse(rule)


def _print_remarks(remarks: dict[str, list[str]]) -> None:
    for remark, names in remarks.items():
        click.echo(f"Note: {printable(remark)}: {listing(names, 4)}", err=True)
