"""The options with which `fewrisk train` adapts a model to a table that was evaluated."""

from dataclasses import asdict

from fewrisk.evaluation.cohort import Cohort
from fewrisk.runtime.names import find_columns
from fewrisk.runtime.schema import Schema
from fewrisk.runtime.values import read_number


def train_options(cohort: Cohort, schema: Schema) -> list[str]:
    """To read the table as it was read here, and to learn from the columns of `schema` alone.

    Left to itself, `train` would take every other column too, even one that gives the label away.
    """
    study, names = cohort.study, list(cohort.study.whole_table)
    taken = [names[at] for at in find_columns(schema.names, names)]
    # `vitals features` writes columns that are no inputs, but that `export --vitals` needs.
    others = [
        name for name in names if name not in taken and study.dictionary[name].use is not False
    ]
    coded = [
        name
        for name, column in zip(taken, schema.columns, strict=True)
        if column.categories and any(read_number(level) is not None for level in column.categories)
    ]
    options = {
        "--label": [study.label],
        "--positive": study.positive,
        "--group": [study.group] if study.group else [],
        "--categorical": coded,
        **({"--only": taken} if len(taken) < len(others) else {"--drop": others}),
    }
    words = []
    for name, value in asdict(cohort.reading).items():
        if value:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    for option, values in options.items():
        for value in values:
            words += [option, value]
    return words
