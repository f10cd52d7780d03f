"""`fewrisk vitals`: features from a chart of vital signs, and replays through a monitor."""

import re
from pathlib import Path

import click

from fewrisk.cli.options import reader_options
from fewrisk.cli.summary import printable
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import atomic_writer, check_output, picture_format, temporary_font_cache
from fewrisk.tables.options import ReadOptions

_PATH = click.Path(path_type=Path)
_name_option = click.option("--name", metavar="COL", help="A long chart's column of signal names.")
_value_option = click.option("--value", metavar="COL", help="A long chart's column of values.")
_time_format_option = click.option(
    "--time-format",
    metavar="FORM",
    help="Where times are ambiguous: seconds, minutes, hours or days, or a pattern such as "
    "'%d/%m/%Y %H:%M'.",
)


@click.group()
def vitals() -> None:
    """Work with charts of vital signs over time."""


@vitals.command()
@click.argument("charts", nargs=-1, required=True, type=_PATH, metavar="CHART...")
@click.option("--patient", required=True, metavar="COL", help="The column that names the stay.")
@click.option("--time", required=True, metavar="COL", help="Time since admission, or dates.")
@_name_option
@_value_option
@_time_format_option
@click.option("--outcomes", type=_PATH, metavar="TABLE", help="A table with each stay's label.")
@click.option("--label", metavar="COL", help="The column of --outcomes with the outcome.")
@click.option(
    "--at",
    type=float,
    multiple=True,
    metavar="HOURS",
    help="A row for every stay at this time. Repeatable. By default, several through each stay.",
)
@click.option("--dictionary", type=_PATH, metavar="FILE", help="What is known of the raw signals.")
@click.option("-o", "--output", required=True, type=_PATH, help="The CSV table to write.")
@reader_options
def features(
    charts: tuple[Path, ...],
    outcomes: Path | None,
    label: str | None,
    at: tuple[float, ...],
    dictionary: Path | None,
    output: Path,
    reading: ReadOptions,
    patient: str,
    time: str,
    **long: str | None,
) -> None:
    """Write a table for `train` from long or wide charts."""
    if (outcomes is None) != (label is None):
        raise FewriskError("--outcomes and --label go together")
    check_output(output, [*charts, *filter(None, (outcomes, dictionary))])
    from fewrisk.charts.cells import Layout
    from fewrisk.charts.chart import read_chart
    from fewrisk.charts.outcomes import read_outcomes
    from fewrisk.runtime.names import listing
    from fewrisk.vitals.table import choose_rows, write_table

    layout = Layout(patient, time, **long)
    chart = read_chart(charts, layout, dictionary=dictionary, label=label, options=reading)
    rows, notes, labels = choose_rows(chart, at), list(chart.remarks), None
    if outcomes and label:
        labels = read_outcomes(outcomes, chart.patients, patient, label, reading)
        if unknown := labels.count(""):
            notes.append(f"{unknown:,} stays have no outcome, and `train` will leave them out")
    if at and rows.after_end:
        notes.append(f"{rows.after_end:,} rows lie after the end of their patient's chart")
    with atomic_writer(output) as stream:
        write_table(stream, chart, rows, labels)

    hours = ", ".join(f"{hour:g}" for hour in sorted(set(rows.hours.tolist())))
    click.echo(
        f"Wrote {output}: {len(rows.hours):,} rows of {len(chart.patients):,} stays at {hours} "
        f"hours, from {len(chart.value):,} observations"
    )
    kinds = {
        "Signals": [s.name for s in chart.signals if not s.fixed],
        "Fixed": [s.name for s in chart.signals if s.fixed],
        "Categories": [s.name for s in chart.signals if s.levels is not None],
    }
    for title, names in kinds.items():
        if names:
            click.echo(f"{title:<10} {printable(listing(names, 50))}")
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)


@vitals.command()
@click.argument("model", type=_PATH, metavar="MONITOR")
@click.argument("charts", nargs=-1, required=True, type=_PATH, metavar="CHART...")
@click.option("--id", "stay", required=True, metavar="PATIENT", help="The stay to replay.")
@click.option("--patient", metavar="COL", help="As for `features`, if no column's name says so.")
@click.option("--time", metavar="COL", help="Likewise.")
@_name_option
@_value_option
@_time_format_option
@click.option("-o", "--output", type=_PATH, help="The picture; PATIENT-replay.png by default.")
@click.option("--all", "everything", is_flag=True, help="Print every score, not only changes.")
@reader_options
def replay(
    model: Path,
    charts: tuple[Path, ...],
    stay: str,
    output: Path | None,
    everything: bool,
    reading: ReadOptions,
    **columns: str | None,
) -> None:
    """Run one stay through a monitor, print what it would have shown, and draw it."""
    output = output or Path(re.sub(r"[^\w-]", "_", stay) + "-replay.png")
    check_output(output, [model, *charts])
    form = picture_format(output)
    from fewrisk.replay.stay import describe_stay, find_layout, read_stay, replay_stay
    from fewrisk.runtime.vitals_monitor import VitalsMonitor

    monitor = VitalsMonitor(model)
    layout = find_layout(charts[0], monitor, columns, reading)
    chart = read_stay(charts, layout, stay, monitor, reading)
    events = replay_stay(monitor, chart)
    with temporary_font_cache(), atomic_writer(output) as stream:
        from fewrisk.replay.stay_plot import draw_stay

        draw_stay(chart, monitor, events).savefig(stream, format=form, dpi=110)
    for note in chart.remarks:
        click.echo(f"Note: {printable(note)}", err=True)
    for line in describe_stay(events, everything=everything):
        click.echo(printable(line))
    click.echo(f"Wrote {output}")
