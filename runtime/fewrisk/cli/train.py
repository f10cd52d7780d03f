"""`fewrisk train`."""

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from fewrisk.cli.options import study_options
from fewrisk.cli.summary import ancestry, doubts, operating_point_of, printable
from fewrisk.cli.training_options import training_options
from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.files import check_output

if TYPE_CHECKING:
    from fewrisk.tables import Study
    from fewrisk.training.model import Model


@click.command()
@click.argument("table")
@study_options
@click.option("--weight", metavar="COL", help="The column that says how much each row counts.")
@training_options
@click.option("-o", "--output", required=True, metavar="FILE", help="The model file to write.")
def train(
    table: str, study: dict[str, Any], weight: str | None, parameters: dict[str, Any], output: str
) -> None:
    """Fit a risk model on a labelled table."""
    check_output(
        output, filter(None, [table, study.get("dictionary"), *parameters.get("start_from", ())])
    )
    from fewrisk.tables import read_study
    from fewrisk.training import RiskClassifier
    from fewrisk.training.examination import examine

    rows = read_study(table, weight=weight, **study)
    examined = examine(rows)
    if examined.follow_up_times:
        raise FewriskError(" ".join(each["text"] for each in examined.follow_up_times))
    rows = replace(rows, groups=examined.patients.patient)
    estimator = RiskClassifier(**parameters, verbose=True).fit_study(rows, examined.findings)
    estimator.save(output)
    for title, text in _summary(rows, estimator.model_):
        click.echo(f"{title:<10} {printable(text)}")
    click.echo(f"{'Saved':<10} {output}")


def _summary(study: Study, model: Model) -> list[tuple[str, str]]:
    from fewrisk.runtime.names import listing
    from fewrisk.tables.chart_columns import is_dictionary_heading
    from fewrisk.tables.cleaning import column_notes

    record, figures = model.record, model.held_out_figures()
    rows = f"{record.rows:,}" + (f" in {record.groups:,} groups" if record.groups else "")
    if study.unlabelled:
        rows += f"; {study.unlabelled:,} more without a label were left out"
    events = f"{record.events:,} ({record.events / record.rows:.1%})"
    labels = f"{study.label} = {listing(study.positive)}, against {listing(study.negative)}"
    lines = [
        ("Rows", rows),
        ("Events", f"{events}; positive is {labels}"),
        ("Columns", f"{len(model.schema.names)} used: {listing(model.schema.names, 30)}"),
        *ancestry(map(vars, record.sources)),
    ]
    by_reason = defaultdict(list)
    for name, reason in ({**study.dropped_by, **record.left_out}).items():
        if not is_dictionary_heading(name):
            by_reason[reason].append(name)
    lines += [("Left out", f"{listing(names, 30)} ({why})") for why, names in by_reason.items()]
    leading = sorted(zip(model.attention, model.schema.names, strict=True), reverse=True)
    lines += [
        (
            "Held out",
            f"AUROC {figures['auroc']:.3f}, average precision {figures['average_precision']:.3f}, "
            f"Brier score {figures['brier']:.4f}",
        ),
        ("Threshold", operating_point_of(model)),
        ("Leading", ", ".join(f"{name} {share:.0%}" for share, name in leading[:5])),
    ]
    notes = [*study.remarks, *column_notes(model.schema, study.features, study.dictionary)]
    return (
        lines + [("Note", note) for note in notes] + [("Warning", each) for each in doubts(model)]
    )
