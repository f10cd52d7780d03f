"""Reading for scoring, and the property that ties it to reading for training."""

import csv
import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from fewrisk.runtime.errors import FewriskError
from fewrisk.runtime.schema import Column, Schema
from fewrisk.tables import open_batches, read_study, read_table, text
from fewrisk.tables.columns import infer_schema

SCHEMA = Schema((Column("age"), Column("sex", ("F", "M"))))


def scored(path, schema=SCHEMA, **options):
    with open_batches(path, schema, **options) as batches:
        parts = list(batches)
    notes = [part.notes.get(at) for part in parts for at in range(len(part.matrix))]
    return np.concatenate([part.matrix for part in parts]), notes, batches.remarks


def test_a_bad_row_keeps_its_place_and_spoils_no_other(saved):
    rows = ["F,61", "M,clot", "X,70", "M,1,5", '"M,40', "F", 'F,"1,234"', *["m,NA"] * 4]
    matrix, notes, _ = scored(saved("\n".join(["SEX,age", *rows])))
    assert_array_equal(matrix, [[61, 0], [inf, 1], [70, -1], *[[inf, inf]] * 4, *[[nan, 1]] * 4])
    causes = [
        "age: 'clot'",
        "sex: 'X'",
        "row 5 has 3 cells",
        "quote",
        "row 7 has 1",
        "--decimal",
    ]
    assert all(cause in note for cause, note in zip(causes, notes[1:7], strict=True))
    assert notes[0] is notes[7] is None


@pytest.mark.parametrize("extra", ["", ",7"])
def test_a_row_of_empty_cells_keeps_the_scores_in_step_with_pandas(saved, extra):
    empty = "," + extra[:1]
    rows = [f"age,sex{extra and ',bed'}", empty, f"61,F{extra}", empty, "", f"70,M{extra}", empty]
    path = saved("\n".join(rows))
    matrix, _, remarks = scored(path)
    assert_array_equal(matrix[:, 0], pd.read_csv(path)["age"])
    assert (len(matrix), remarks) == (5, [])


def test_an_empty_row_is_left_out_where_it_can_be_no_patient(saved, workbook):
    path = saved("id,age,sex\n1,61,F\n,,\n2,,\n3,70,M\nTotal,131,\n")
    matrix, _, remarks = scored(path, id_column="id")
    assert_array_equal(matrix, [[61, 0], [nan, nan], [70, 1]])
    assert remarks == ["left out the footer, from row 6", "left out 1 empty row"]
    sheet = [["age", "sex", "bed"], [61, "F", 1], [], [70, "M", 2]]
    assert len(scored(workbook(S=sheet))[0]) == 2
    assert len(scored(workbook(S=[row[:2] for row in sheet]))[0]) == 3


@pytest.mark.parametrize("above", ["Age at entry,Sex at birth,Bed", "Report,by,J Doe"])
def test_the_columns_asked_for_tell_which_row_is_the_header(saved, above):
    path = saved(f"{above}\nage,sex,died\n61,F,0\n70,M,1\n")
    assert_array_equal(scored(path)[0], [[61, 0], [70, 1]])
    assert list(read_study(path, label="died").features) == ["age", "sex"]


def test_a_duration_is_in_days_in_every_format(saved):
    frame = pd.DataFrame({"bed": [7, 3, 9, 5], "stay": pd.to_timedelta([6, 36, None, -12], "h")})
    paths = [saved(frame.to_csv(index=False))]
    for unit in ("s", "ns"):
        paths.append(saved(frame.astype({"stay": f"m8[{unit}]"}).to_parquet(), unit))
    schema, days = Schema((Column("stay", unit="days"),)), [[0.25], [1.5], [nan], [-0.5]]
    for path in paths:
        assert infer_schema(read_table(path)[["stay"]])[0] == schema
        assert_array_equal(scored(path, schema)[0], days)


def test_a_json_line_that_lacks_a_column_is_not_taken_for_a_gap(saved):
    lines = '{"age": 61, "sex": "F"}\n{"agee": 61, "sex": "F"}\n{"Sex": "m", "age": null}\n'
    matrix, notes, _ = scored(saved(lines))
    assert_array_equal(matrix, [[61, 0], [inf, inf], [nan, 1]])
    assert "'agee'" in notes[1]


def test_a_single_column_may_have_decimal_commas(saved):
    matrix, _, _ = scored(saved("Age\n61,5\n70\n45,25\n"), Schema((Column("age"),)))
    assert_array_equal(matrix, [[61.5], [70], [45.25]])


@pytest.mark.parametrize("last", ["45", '"4\n5"'])
def test_in_a_single_column_a_blank_line_is_a_gap(saved, last):
    matrix, _, _ = scored(saved(f"age\n61\n\n70\n{last}\n"), Schema((Column("age"),)))
    assert_array_equal(matrix[:3], [[61], [nan], [70]])


@pytest.mark.parametrize("sexes", [["F", "", "M"], ["FM", "", "M"]])
def test_single_letters_keep_their_rows_beside_an_empty_text(saved, sexes):
    matrix, _, _ = scored(saved(pd.DataFrame({"age": 61, "sex": sexes}).to_parquet()))
    assert_array_equal(matrix[1:, 1], [nan, 1])


def test_typed_columns(tmp_path):
    schema = Schema((Column("a"), Column("b", ("1", "2.5")), Column("c", flag=True)))
    table = {"a": pd.array([1, None]), "b": np.float32([2.5, 1]), "c": [True, None]}
    pd.DataFrame(table).to_parquet(tmp_path / "table")
    assert_array_equal(scored(tmp_path / "table", schema)[0], [[1, 1, 1], [nan, 0, nan]])


@pytest.mark.parametrize(
    ("content", "message"),
    [("age,gender\n1,F\n", "no column named 'sex'"), ("age;sex\n1,025;F\n1,030;M\n", "--decimal")],
)
def test_a_fault_of_the_whole_file_stops_it(saved, content, message):
    with pytest.raises(FewriskError, match=message):
        scored(saved(content))


def random_file(rng):
    """A table's true encoding, its schema, and the table as someone might save it."""
    separator = rng.choice(",;\t|")
    mark = rng.choice(".,")
    gap = rng.choice(["", "NA", "N/A", "?", "NULL"])
    flags = rng.choice([("0", "1"), ("0.0", "1.0"), ("False", "True"), ("no", "YES"), ("f", "t")])
    wards = ("East, 2nd floor", "None", 'St "Mary"', "Süd", "two\nlines")
    kinds = ["number", *rng.choices(["number", "count", "flag", "ward"], k=rng.randint(1, 6))]
    columns = [
        Column(f"{kind} é{at}", wards if kind == "ward" else None, kind == "flag")
        for at, kind in enumerate(kinds)
    ]

    def cell(kind, may_lack):
        if may_lack and rng.random() < 0.1:
            return nan, gap
        if kind == "number":
            number = f"{rng.gauss(0, 50):.{rng.choice([1, 2, 4])}f}"
            return float(number), number.replace(".", mark)
        choices = {"count": [str(n) for n in range(200)], "flag": flags, "ward": wards}[kind]
        code = rng.randrange(len(choices))
        return code, choices[code].replace(".", mark)

    cells = [[cell(kind, at) for at, kind in enumerate(kinds)] for _ in range(rng.randint(3, 300))]
    order = rng.sample(range(len(kinds)), len(kinds))
    case, pad = rng.choice([str, str.upper, str.lower]), rng.choice(["{}", " {} "]).format
    rows = [[pad(case(row[at][1])) for at in order] for row in cells]
    for _ in range(rng.choice([0, 0, 3])):
        rows.insert(rng.randrange(len(rows)), [])
    padding = [""] * (len(kinds) - 1) * rng.randint(0, 1)
    above = rng.choice([[], [["Ward study 2024", *padding]], [["Exported by the lab"], []]])
    below = rng.choice([[], [[], ["End of report", *padding]], [[""] * len(kinds)] * 3])
    out = io.StringIO()
    csv.writer(
        out,
        delimiter=separator,
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows([*above, [pad(case(columns[at].name)) for at in order], *rows, *below])
    data = out.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    truth = np.array([[code for code, _ in row] for row in cells], np.float32)
    return truth, Schema(tuple(columns)), rng.choice([bytes, gzip.compress])(data)


@pytest.mark.parametrize("seed", range(100))
def test_any_way_of_saving_gives_the_true_values(saved, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "CHUNK", rng.choice([50, 1000, 1 << 20]))
    truth, schema, data = random_file(rng)
    assert_array_equal(schema.encode(read_table(saved(data))), truth)
    assert_array_equal(scored(saved(data), schema)[0], truth)


@pytest.mark.parametrize("seed", range(100))
def test_a_damaged_file_is_read_or_refused_in_one_line(saved, workbook, seed):
    rng = random.Random(seed)
    _, schema, data = random_file(rng)
    if seed % 4 == 1:
        data = read_table(saved(data)).to_parquet()
    elif seed % 4 == 2:
        data = read_table(saved(data)).to_json(orient="records", lines=True).encode()
    elif seed % 8 == 3:
        data = workbook(S=[schema.names, [1] * len(schema.names)]).read_bytes()
    damaged = bytearray(data)
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(damaged))
        piece = rng.choice([b'"', b"\n", b",", b"\0", rng.randbytes(1)])
        damaged[at : at + rng.choice([0, 1, 1, 1, 9])] = piece
    for read in (read_table, lambda path: scored(path, schema)[0]):
        try:
            result = len(read(saved(damaged))) > 0
        except FewriskError as refusal:
            result = "\n" not in str(refusal)
        assert result


@pytest.mark.parametrize("notes", [['"', "", '"'], ['"tall', "", 'about 70"']])
def test_two_stray_quotes_do_not_swallow_the_patients_between(saved, notes):
    rows = [f"{at},{60 + at},{note},M" for at, note in enumerate(["fine", *notes, "fine"])]
    path = saved("\n".join(["id,age,note,sex", *rows]))
    matrix, causes, _ = scored(path)
    assert len(matrix) == 5
    assert_array_equal(matrix[[0, 1, 2, 4], 0], [60, inf, 62, 64])
    assert "quote" in causes[1]
    with pytest.raises(FewriskError, match="row 3 opens a quote"):
        read_table(path)


def test_a_note_of_two_lines_with_commas_is_one_cell(saved):
    rows = 'id,age,sex,note\n1,61,F,"seen\npale, tired, 2 falls, 38"\n2,70,M,fine\n'
    assert_array_equal(scored(saved(rows))[0], [[61, 0], [70, 1]])


@pytest.mark.parametrize("stray", ["5'11\" tall", '"pale'])
@pytest.mark.parametrize("note", ['{},"seen\nand\nwell"', '{}","seen\nwell"'])
def test_where_a_chunk_ends_makes_no_difference(saved, monkeypatch, stray, note):
    rows = [f"60,F,1,{stray}", "61,M,2,", "62,F," + note.format(3), "63,M,4,", "64,F,5,", ""]
    path = saved("\n".join(["age,sex,bed,note", "59,M,0,", *rows]))
    matrix, causes, _ = scored(path)
    assert_array_equal(matrix[2:, 0], [61, 62, 63, 64])
    for size in range(1, 90):
        monkeypatch.setattr(text, "CHUNK", size)
        assert_array_equal(scored(path)[0], matrix)
        assert scored(path)[1] == causes
