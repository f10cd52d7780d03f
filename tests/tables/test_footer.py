"""No patient is left out as a footer, and no summary is taken for a patient."""

import numpy as np
import pandas as pd
import pytest

from fewrisk.runtime.schema import Column, Schema
from fewrisk.tables import open_batches, read_table, text

SCHEMA = Schema((Column("age"), Column("chol"), Column("crp")))


def ward(rows=40, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 1000,
            "age": np.sort(rng.integers(30, 90, rows)),
            "chol": rng.integers(140, 320, rows),
            "crp": rng.lognormal(2, 0.7, rows).round(1),
            **{f"flag{n}": (rng.random(rows) < 0.1).astype(int) for n in range(6)},
        }
    )


def line(first, values=(), digits=2):
    cells = [first, *(v if isinstance(v, str) else f"{v:.{digits}f}" for v in values)]
    return ",".join(cells + [""] * (10 - len(cells))) + "\n"


def scored(path, **options):
    with open_batches(path, SCHEMA, **options) as batches:
        parts = list(batches)
    return np.concatenate([part.matrix for part in parts]), parts[-1].notes


def counts(path):
    return {len(read_table(path)), len(scored(path)[0]), len(scored(path, id_column="id")[0])}


VALUES = ward().drop(columns="id")
MEANS = line("", VALUES.mean())
PATIENTS = {
    **{name: line(name, [88, 210, 40.5]) for name in ("Max", "Min", "SD", "Sum", "Jo de Vries")},
    "Min, with no findings": line("Min", ["", "", "", *[0] * 6]),
    "few values": line("TEMP-7", [88]),
    "only an id": line("TEMP 7"),
    "only a name": line("Max"),
    "only gaps": line("NA", ["NA"] * 9),
    "a value in words": line("seen in the ED", ["", "", "", "1"]),
    "a new value in words": line("seen in the ED", ["", "", "77.7"]),
    "filled in with means": line("1040", VALUES.mean()),
    "filled in with medians": line("", VALUES.median()),
}
FOOTERS = {
    "means": MEANS,
    "means of the ids too": line(f"{ward()['id'].mean()}", VALUES.mean()),
    "rounded means": line("Mean", VALUES.mean(), digits=0),
    "another language": line("Durchschnitt", VALUES.mean()),
    "sums": line("", VALUES.sum()),
    "maxima": line("Max", VALUES.max()),
    "means and spreads": MEANS + line("", VALUES.std()),
    "sums and means mixed": line("Total", [*VALUES.mean()[:3], *VALUES.sum()[3:]]),
    "pandas": VALUES.describe().to_csv(header=False),
    "one word": "Confidential\n",
    "between notes": line("Summary of the ward") + MEANS + "Exported 2024-05-01\n",
}


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("last", PATIENTS)
def test_the_last_patient_stays(saved, last, gap):
    path = saved(ward().to_csv(index=False) + gap + PATIENTS[last])
    assert counts(path) == {41}
    assert not np.isinf(scored(path)[0]).any()


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("footer", FOOTERS)
def test_a_footer_is_left_out(saved, footer, gap):
    assert counts(saved(ward().to_csv(index=False) + gap + FOOTERS[footer])) == {40}


def test_max_stays_above_a_row_of_means(saved):
    table = pd.concat([ward(), ward()[7:8].assign(id="Max")])
    assert counts(saved(table.to_csv(index=False) + line("Mean", table.iloc[:, 1:].mean()))) == {41}


def test_a_caption_that_does_not_add_up_is_neither_scored_nor_dropped(saved):
    path = saved(ward().to_csv(index=False) + line("Mean", [88, 210, 40.5]))
    matrix, notes = scored(path, id_column="id")
    assert (len(matrix), len(read_table(path))) == (41, 40)
    assert np.isinf(matrix[40]).all()
    assert "row 42 looks like a summary" in notes[40]


@pytest.mark.parametrize("last", ["TEMP-7,88", "TEMP-7", "Ann,88"])
def test_a_row_cut_short_is_answered(saved, last):
    matrix, notes = scored(saved(ward().to_csv(index=False) + last))
    assert (len(matrix), list(notes)) == (41, [40])


@pytest.mark.parametrize(
    ("caption", "statistic"), [("", "mean"), ("", "sum"), ("Mean", "mean"), ("Min", "min")]
)
def test_a_summary_of_more_rows_than_are_held(saved, monkeypatch, caption, statistic):
    monkeypatch.setattr(text, "CHUNK", 20_000)
    table = ward(5000).iloc[:, :4]
    summary = ",".join([caption, *map("{:.2f}".format, table.iloc[:, 1:].agg(statistic))])
    assert counts(saved(table.to_csv(index=False) + summary)) == {5000}


def test_small_tables_keep_every_row(saved):
    rng = np.random.default_rng(0)
    for _ in range(150):
        table = ward(rng.integers(2, 25), rng.integers(1000)).sample(frac=1, random_state=rng)
        table = table[rng.choice(VALUES.columns, rng.integers(1, 6), replace=False)]
        assert len(read_table(saved(table.to_csv(index=False)))) == len(table)
