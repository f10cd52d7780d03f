import gzip
import json

import pandas as pd
import pytest
import xlsxwriter

from fewrisk.runtime.errors import FewriskError
from fewrisk.tables import ReadOptions, frame, read_table

HEADER = "id,age,glucose,ward,died\n"
BODY = "007,61,5.25,Süd,0\n012,45,,None,1\n013,70,11.5,None,0\n020,38,4.75,East wing,1\n"
CLEAN = HEADER + BODY
TRUTH = {
    "id": ["007", "012", "013", "020"],
    "age": [61, 45, 70, 38],
    "glucose": [5.25, None, 11.5, 4.75],
    "ward": ["Süd", "None", "None", "East wing"],
    "died": [0, 1, 0, 1],
}
GRID = [list(TRUTH), *map(list, zip(*TRUTH.values(), strict=True))]


def read(path, **options):
    table = read_table(path, ReadOptions(**options))
    return table.astype(object).where(table.notna(), None).to_dict("list")


RESAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("5.25", '"5,25"').replace("11.5", '"11,5"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Ward study, spring 2024\n\n" + CLEAN,
    "padded title": "Ward study,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-05-01\nRows,4\n" + CLEAN,
    "group headings": "Patient,,Labs,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units": HEADER + ",years,mmol/L,,\n" + BODY,
    "dashes for units": HEADER + ",-,-,,-\n" + BODY,
    "empty rows": CLEAN.replace("\n013", "\n,,,,\n  \n013") + ",,,,\n" * 3,
    "total": CLEAN + "Total,214,21.5,,2\n",
    "statistics": CLEAN + ",,,,\nMean,53.5,7.2,,\nSD,14,3,,\n",
    "notes": CLEAN + "\n(4 rows)\nSource: the lab, 2024\n",
    "padded note": CLEAN + "End of report,,,,\n",
    "files joined": CLEAN.replace("013,", f"\ufeff{HEADER}013,"),
    "spaces": CLEAN.replace(",", " , "),
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends each row": HEADER + BODY.replace("\n", ",\n"),
    "separator ends the header": HEADER.replace("\n", ",\n") + BODY,
    "empty first column": "".join(f",{line}" for line in CLEAN.splitlines(True)),
    **{gap: CLEAN.replace(",,", f",{gap},") for gap in ("NA", "N/A", "?", "NULL", "nan", "-")},
    **{gap: CLEAN.replace(",,", f",{gap},") for gap in ("(null)", "#NULL!", "#DIV/0!")},
}


@pytest.mark.parametrize("change", RESAVED)
def test_a_resaved_table_reads_the_same(saved, change):
    assert read(saved(RESAVED[change])) == TRUTH


def test_other_formats_read_the_same(saved, workbook, tmp_path):
    pd.DataFrame(TRUTH).to_parquet(tmp_path / "table.parquet")
    records = [dict(zip(TRUTH, row, strict=True)) for row in GRID[1:]]
    del records[1]["glucose"]
    records[2]["AGE"] = records[2].pop("age")
    arff = (
        "% Notes\n@RELATION r\n@attribute id string\n@attribute 'age' integer\n"
        "@attribute glucose real\n@attribute ward{Süd,None,'East wing'}\n@attribute died {0,1}\n"
        "@data\n" + BODY.replace(",,", ",?,").replace("East wing", " 'East wing'") + "%\n"
    )
    for path in (
        tmp_path / "table.parquet",
        saved("\n".join(map(json.dumps, records)), "table.jsonl"),
        saved(arff, "table.arff"),
        workbook(Notes=[["Ask the lab"]], Data=[[], ["Study"], *([None, *row] for row in GRID)]),
    ):
        assert read(path) == TRUTH, path.suffix
    assert read_table(tmp_path / "table.arff")["died"].dtype == "category"


def test_rows_are_numbered_as_in_the_file(saved, workbook):
    assert list(read_table(saved('Title\n\na,b\n1,"x\ny"\n\n2,z\n')).index) == [4, 7]
    assert list(read_table(workbook(S=[[], [], ["a", "b"], [1, 2], [], [3, 4]])).index) == [4, 6]


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("1,2,a\n3,4,a\n5,6,b\n", {}, {"column_1": [1, 3, 5]}),
        ("P1,2,7\nP2,4,8\n", {}, {"column_1": ["P1", "P2"]}),
        ("0,1,label\n5,6,0\n7,8,1\n", {}, {"0": [5, 7]}),
        ("2019,2020\n5,6\n", {"header_row": 1}, {"2019": [5]}),
        ("a,b\n2019,2020\n5,6\n", {"header_row": 2}, {"2019": [5]}),
        ("a:b\n1:2\n", {"separator": ":"}, {"b": [2]}),
        ("yes,NULL,1\nno,5,2\n", {}, {"column_3": [1, 2]}),
        ('a,b\n0.9,1\n"1,234",2\n', {"decimal": "."}, {"a": [0.9, 1234]}),
        ("a,b\nc,d\n", {"no_header": True}, {"column_1": ["a", "c"]}),
        ("No,Na,sex\n1,140,F\n", {}, {"Na": [140]}),
        ("sex,ward\nF,A\nM,B\n", {}, {"sex": ["F", "M"]}),
        ("x\n1\n2\nabc\n", {}, {"x": ["1", "2", "abc"]}),
        ("a,a,a.1,a,A\n1,2,3,4,5\n", {}, {"a": [1], "a.2": [2], "a.1": [3], "a.3": [4], "A": [5]}),
        ('"Heart\nrate",b\n1,2\n', {}, {"Heart rate": [1]}),
        ("a b c\n1  2 3\n4 5  6\n", {}, {"b": [2, 5]}),
        ("a,b\n1,5'11\"\n2,6'\n", {}, {"b": ["5'11\"", "6'"]}),
        ("id,b\n12345678901234567,1\n", {}, {"id": ["12345678901234567"]}),
        ("a,b\n1,ж\n".encode("cp1251"), {"encoding": "cp1251"}, {"b": ["ж"]}),
        ('a,b\n"265,000",1.5\n"1,200",2\n', {}, {"a": [265000, 1200]}),
        (
            "a;b;c\n265.000;1,5;1,025\n1.200;2,5;1,030\n",
            {},
            {"a": [265e3, 1200], "c": [1.025, 1.03]},
        ),
        ("a;b\n1.025;1'200.5\n", {}, {"a": [1.025], "b": [1200.5]}),
        ("a,b\n1.025,1\n1.030,2\n", {}, {"a": [1.025, 1.03]}),
        ("a;b\n1,025;1\n", {"decimal": ","}, {"a": [1.025]}),
        ("a;b\n1,025;1\n", {"decimal": "."}, {"a": [1025]}),
        ("a;b\n1.025;1\n", {"decimal": ","}, {"a": [1025]}),
        ("a;b\n-1.025;1\n", {"decimal": "."}, {"a": [-1.025]}),
        ("id,a,b\nP1,1,2\nP2,3,4\n\nP3,,\n", {}, {"id": ["P1", "P2", "P3"]}),
        ("id,a,b\nP1,-,-\nP2,3,4\nP3,5,6\n", {}, {"id": ["P1", "P2", "P3"]}),
        ("sex,a,b\nM,-,-\nM,3,4\nF,5,6\nM,7,8\n", {}, {"sex": ["M", "M", "F", "M"]}),
        ("ward,a\nICU,1\nCCU,2\nSD,3\n", {}, {"a": [1, 2, 3]}),
        ("ward,a\nICU,1\nCCU,3\nMean,2\nSD,1\nMax,3\n", {}, {"a": [1, 3]}),
        ("a,b,id\n1,2,P1\n3,4,P2\n,,TEMP A\n", {}, {"id": ["P1", "P2", "TEMP A"]}),
        ("name,a,b\nAl,1,2\nBo,3,4\nMax,5,6\n", {}, {"name": ["Al", "Bo", "Max"]}),
    ],
)
def test_awkward_tables(saved, content, options, columns):
    table = read(saved(content), **options)
    assert {name: table.get(name) for name in columns} == columns


@pytest.mark.parametrize(
    ("last", "rows"), [(",645,5", 10), (",645,", 10), (",,5", 11), (",99,5", 11), ("P,,", 11)]
)
def test_totals_need_no_caption(saved, last, rows):
    body = "".join(f"P,{60 + at},{at % 2}\n" for at in range(10))
    assert len(read_table(saved(f"ward,age,died\n{body}{last}"))) == rows


def test_a_number_in_a_workbook_is_never_taken_for_thousands(workbook):
    sheet = [["a", "b"], [1.025, "5,5"], [1.125, "6,5"]]
    assert read(workbook(S=sheet)) == {"a": [1.025, 1.125], "b": [5.5, 6.5]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(saved, encoding):
    table = read_table(saved(("a,b\n" + "1,x\n" * 50_000 + "2,Süd\n").encode(encoding)))
    assert table["b"].iloc[-1] == "Süd"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("5.25", "5,25"), "row 2 has 6 cells where the header has 5"),
        (CLEAN + "021,50\n", "row 6 has 2 cells"),
        ("a,b\n1,5,6\n2,7,8\n", "row 2 has 3 cells"),
        (CLEAN.replace("Süd", '"Süd'), "row 2 opens a quote"),
        ("a;b\n1,025;1\n", r"'a', row 2: '1,025' could be 1025 or 1.025.*--decimal"),
        ("a;b\n265.000;1\n", "--decimal"),
        ('a,b\n0.9,1\n"1,234",2\n1.4,3\n', "row 3.*--decimal"),
        ("1,2,3\n4,5,6\na,b,c\n7,8,9\n", "--header-row"),
        ('{"a": 1}\n{"a": 1, "a": 2}\n', "row 2.*'a' is given twice"),
        ("@relation r\n@attribute a real\n@data\n{0 1}\n", "sparse ARFF"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"a,b\n1,\x81\x8d\n", "--encoding"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"PAR1\x15\x04 cut short", "damaged"),
        (b"%PDF-1.7\n1 0 obj\n", "a PDF"),
        ('[{"a": 1}, {"a": 2}]', "one JSON document"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_file_and_the_cause(saved, content, message):
    with pytest.raises(FewriskError, match=rf"table\.csv: .*{message}"):
        read_table(saved(content))


def test_a_cell_merged_downwards_holds_for_each_row(workbook):
    sheet = [["sex", "Labs"], [None, "glucose"], ["F", 5], [None, 6], [None, 7]]
    path = workbook(merged=["B1:B2", "B3:B4"], S=[[None, *row] for row in sheet])
    assert read(path) == {"sex": ["F", "F", None], "glucose": [5, 6, 7]}


def test_sheets(workbook):
    path = workbook(Old=GRID[:3], New=GRID)
    assert read(path, sheet="new") == TRUTH
    with pytest.raises(FewriskError, match=r"'Old', 'New'.*--sheet"):
        read(path)
    with pytest.raises(FewriskError, match="no sheet is named 'Raw'"):
        read(path, sheet="Raw")


def test_a_formula_with_no_result_is_not_taken_for_a_gap(workbook):
    assert read(workbook(S=[*GRID, ["Total", "=SUM(B2:B5)"]])) == TRUTH
    with pytest.raises(FewriskError, match="formulas in column B have no results"):
        read(workbook(S=[["age", "months"], *([age, "=A2*12"] for age in range(60, 65))]))


def test_a_hidden_sheet_is_read_only_by_name(workbook):
    path = workbook(hidden=["Lists"], Lists=[["code", "n"], [1, 2], [3, 4]], Data=GRID)
    assert read(path) == TRUTH
    assert read(path, sheet="Lists")["n"] == [2, 4]


def test_limits(saved, workbook, monkeypatch):
    with pytest.raises(FewriskError, match="10,000,000 characters a line"):
        read_table(saved(gzip.compress(b"x" * 30_000_000, 1)))
    with pytest.raises(FewriskError, match="100,000 columns"):
        read_table(saved("a," * 100_001))
    for far in ("XFD1048576", "AZ1000000"):
        path = workbook(hidden=["Damaged"], Damaged={"!": 1}, S={"A1": "a", far: 1})
        with pytest.raises(FewriskError, match=r"too large.*stray cells"):
            read_table(path)
    for empty in (b"\n", b",\n"):
        with pytest.raises(FewriskError, match="millions of empty rows"):
            read_table(saved(gzip.compress(b"a,b\n1,2\n" + empty * 9_000_000, 1)))
    monkeypatch.setattr(frame, "MAX_ROWS", 3)
    with pytest.raises(FewriskError, match="3 rows"):
        read_table(saved(CLEAN))


@pytest.mark.parametrize(
    "options",
    [{"separator": ";;"}, {"encoding": "klingon"}, {"encoding": "hex"}, {"header_row": 0}],
)
def test_bad_options(options):
    with pytest.raises(FewriskError):
        ReadOptions(**options)


@pytest.mark.parametrize(
    ("heading", "name", "separator"),
    [('"{}"', '"P{}"', ","), ('"{}"', "{}", " "), ("{}", "P{}", "\t"), ("{}", "{}", ",")],
)
def test_rs_header_is_one_cell_short(saved, heading, name, separator):
    rows = [[name.format(n), 60 + n, "NA", n % 2] for n in range(1, 13)]
    lines = [map(heading.format, ["age", "crp", "died"]), *(map(str, row) for row in rows)]
    table = read(saved("\n".join(map(separator.join, lines))))
    assert list(table) == ["Unnamed: 0", "age", "crp", "died"]
    assert (table["age"], table["died"]) == (list(range(61, 73)), [1, 0] * 6)


def test_an_empty_last_cell_is_passed_over_unless_the_row_may_have_shifted(saved):
    assert read(saved(CLEAN.replace("None,1", "None,1,"))) == TRUTH
    with pytest.raises(FewriskError, match="row 3 has 4 cells"):
        read(saved("crp,age,note\n1.5,61,\n2,5,70,\n3.5,45,pale\n"))


@pytest.mark.parametrize(
    "row",
    [
        "1.5,aa,'5% dextrose'",
        "1.5,aa,'5% dextrose' % it's checked, twice",
        "1.5\taa\t'5% dextrose'",
        "1.5 aa  '5% dextrose'",
        '1.5,\taa\t"5% dextrose"',
        "1.5,aa,'5% dextrose',",
        "1.5,aa,'5% dextrose', {0.5} % half",
        "1.5\taa\t'5% dextrose'\t{2}",
    ],
)
def test_arff_as_weka_reads_it(saved, row):
    header = "@relation r % ours\n@attribute crp\treal % {mg/L}\n@attribute gene {AA,Aa,aa} % x\n"
    rows = f"@attribute\tdrug\tstring\n@data % rows\n{row}\n2,AA,O'Neil's mix%old\n ?,Aa,?\n"
    assert read(saved(header + rows)) == {
        "crp": [1.5, 2, None],
        "gene": ["aa", "AA", "Aa"],
        "drug": ["5% dextrose", "O'Neil's mix", None],
    }


@pytest.fixture
def with_formulas(tmp_path):
    """XlsxWriter calculates nothing: it stores a 0, or the result that it is given."""

    def save(formulas):
        with xlsxwriter.Workbook(tmp_path / "table.xlsx") as book:
            book.add_worksheet("Notes").write_column("A1", ["=1+1"] * 9)
            sheet = book.add_worksheet("Data")
            sheet.write_column("B2", ["age", *range(60, 65)])
            sheet.write_column("C2", ["flag", 1, 0, 1, 0, 1])
            for address, result in formulas.items():
                sheet.write_formula(address, "=B3>60", None, result)
        return tmp_path / "table.xlsx"

    return save


@pytest.mark.parametrize("cells", [["C5"], ["C5", "C6", "C7"], ["B5", "C5"]])
def test_a_formula_stored_as_zero_is_not_taken_for_one(with_formulas, cells):
    with pytest.raises(FewriskError, match=r"row 5 .*formulas in column C have no results"):
        read(with_formulas(dict.fromkeys(cells, 0)))


def test_formulas_with_results_or_outside_the_table_do_no_harm(with_formulas):
    table = read(with_formulas({"C3": 1, "C4": 0, "B1": 0, "F4": 0}))
    assert (table["age"], table["flag"]) == ([60, 61, 62, 63, 64], [1, 0, 1, 0, 1])
