"""Charts as hospitals export them."""

import numpy as np
import pandas as pd
import pytest

from fewrisk.runtime import FewriskError
from fewrisk.tables.times import read_times
from tests.vitals.ward import LONG, features, fewrisk, ward

HEADER = "stay,hours,name,value\n"


@pytest.fixture(scope="module")
def chart():
    return ward(12)[0].query("value != 999").drop_duplicates(["stay", "hours", "name"])


@pytest.fixture(scope="module")
def expected(chart, tmp_path_factory):
    return features(tmp_path_factory.mktemp("plain"), chart)


def dated(chart, form):
    starts = {stay: f"2024-03-{at + 10} 08:00" for at, stay in enumerate(chart.stay.unique())}
    stamps = pd.to_datetime(chart.stay.map(starts)) + pd.to_timedelta(chart.hours, "h")
    return chart.assign(hours=stamps.dt.round("s").dt.strftime(form))


FORMS = {
    "shuffled": lambda chart: chart.sample(frac=1, random_state=0),
    "rows twice": lambda chart: pd.concat([chart, chart]),
    "ISO dates": lambda chart: dated(chart, "%Y-%m-%dT%H:%M:%SZ"),
    "day first": lambda chart: dated(chart, "%d.%m.%Y %H:%M:%S"),
    "month first": lambda chart: dated(chart, "%m/%d/%Y %I:%M:%S %p"),
    "durations": lambda chart: chart.assign(hours=pd.to_timedelta(chart.hours, "h").dt.round("s")),
    "no time at admission": lambda chart: chart.assign(hours=chart.hours.mask(chart.name == "Age")),
    "semicolons": lambda chart: chart.to_csv(sep=";", index=False).replace(".", ","),
    "two spellings": lambda chart: chart.assign(
        name=chart.name.mask(chart.index % 7 == 0, chart.name.str.upper())
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(chart, expected, tmp_path, form):
    pd.testing.assert_frame_equal(features(tmp_path, FORMS[form](chart)), expected)


def test_a_wide_chart_gives_the_same_table(chart, expected, tmp_path):
    wide = chart.pivot(index=["stay", "hours"], columns="name", values="value").reset_index()
    wide["Age"] = wide.groupby("stay").Age.transform("first")
    pd.testing.assert_frame_equal(features(tmp_path, wide, layout=LONG[:4]), expected)


def test_several_files_in_several_formats(chart, expected, tmp_path):
    fixed = chart.name.isin(["Age", "Unit", "Bed"])
    admissions = chart[fixed].pivot(index="stay", columns="name", values="value")
    admissions.to_csv(tmp_path / "admissions.csv")
    numbers = chart[~fixed].astype({"value": float})
    numbers[::2].to_parquet(tmp_path / "even.parquet", index=False)
    others = tmp_path / "admissions.csv", tmp_path / "even.parquet"
    pd.testing.assert_frame_equal(features(tmp_path, numbers[1::2], *others), expected)


def test_odd_cells(tmp_path):
    rows = "a,-3,K,6\na,-1,K,5\na,1,K,9\na,1,K,4\na,1.5,K,hemolyzed\na,,K,8\nb,0,K,<2\n"
    rows += "a,0,oxygen,no\na,1,oxygen,yes\n"
    table = features(tmp_path, HEADER + rows, "--at", 0, "--at", 2)
    assert table["K.last"].tolist() == [5, 4, 2, 2]
    assert table["K.mean"][1] == pytest.approx((5 * 6 / 7 + 4) / (6 / 7 + 1))
    assert table["oxygen.last"][:2].tolist() == [0, 1]


def test_na_is_sodium_and_other_gaps_name_no_signal(tmp_path):
    table = features(tmp_path, HEADER + "a,0,Na,140\na,1,Na,150\na,1,,3\na,1,NULL,4\n", "--at", 1)
    assert table.filter(like=".last").to_dict("records") == [{"Na.last": 150}]


def test_codes_and_invalid_values_are_gaps_before_any_mean(tmp_path):
    rows = [f"s{n},{hour},Weight,{70 + n if hour else -1}" for n in range(9) for hour in (0, 1)]
    rows += [f"s{n},{hour},pH,{(7.4, 7.3, 735)[hour]}" for n in range(9) for hour in (0, 1, 2)]
    (tmp_path / "d.toml").write_text("[columns.ph]\nvalid = [6, 8]")
    table = features(
        tmp_path, HEADER + "\n".join(rows), "--at", 2, "--dictionary", tmp_path / "d.toml"
    )
    assert table["Weight.mean"].tolist() == list(range(70, 79))
    assert table["pH.mean"].between(7.3, 7.4).all()


def test_a_result_beyond_an_assays_limit_is_no_missing_code(tmp_path):
    values = [*range(80, 110), *["999"] * 5, *[">999"] * 5]
    rows = [f"s{n:02},{hour},Glucose,{value}" for n, value in enumerate(values) for hour in (0, 1)]
    table = features(tmp_path, HEADER + "\n".join(rows), "--at", 1)
    np.testing.assert_allclose(table["Glucose.last"][30:], [np.nan] * 5 + [999] * 5, rtol=3e-7)
    assert (table["Glucose.last"][35:] > 999).all()  # A monitor would take 999 itself for the code.


def test_only_the_label_is_taken_and_no_name_or_id(tmp_path):
    stays = np.arange(30)
    wide = pd.DataFrame({"stay": [f"{n:03}" for n in stays], "hours": 0, "HR": 60 + stays % 9})
    wide = wide.assign(
        died=stays % 2, mrn=7_000_000 + 37 * stays, email=[f"p{n}@x.org" for n in stays]
    )
    pd.DataFrame({"days": 3, "stay": stays, "died": stays % 2})[:-1].to_csv(tmp_path / "o.csv")
    known = "--outcomes", tmp_path / "o.csv", "--label", "died"
    table = features(tmp_path, wide, *known, layout=LONG[:4])
    assert [name for name in table if "dictionary" not in name] == [
        "patient",
        "hours",
        "HR.last",
        "outcome",
    ]
    np.testing.assert_array_equal(table.outcome, [*stays[:-1] % 2, np.nan])


@pytest.mark.parametrize(
    ("cells", "name", "form", "seconds"),
    [
        (["00:07", "47:30", "1:00:30", "-0:30", ""], "t", None, [420, 171000, 3630, -1800, np.nan]),
        (["23:00:00", "1 day, 1:30:00"], "t", None, [82800, 91800]),
        (["1.5", "90"], "Time (min)", None, [90, 5400]),
        (["2"], "hours", "days", [172800]),
        (["02/01/1970 00:00"], "t", "%d/%m/%Y %H:%M", [86400]),
        (["1970-01-01 02:00+01:00", "1970-01-02"], "t", None, [3600, 86400]),
    ],
)
def test_times(cells, name, form, seconds):
    np.testing.assert_array_equal(read_times(cells, name, form).seconds, seconds)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2"], "name gives no unit"),
        (["01/02/2024 08:00", "03/02/2024 09:00"], "day or the month first"),
        (["1:00", "2:00", "soon"], "'soon', which is not hours:minutes"),
        (["morning"], "must hold numbers"),
    ],
)
def test_times_that_cannot_be_read_in_one_way(cells, message):
    with pytest.raises(FewriskError, match=message):
        read_times(cells, "time")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEADER + "a,1,HR,70\n,2,HR,71\n", (), "row 3 names no patient"),
        (HEADER + "a,1,HR,70\na,90000,HR,71\n", (), "check the unit"),
        (HEADER + "a,1,HR,NA\n", (), "no usable observation"),
        ("stay,hour,name,value\na,1,HR,70\n", (), "no column named 'hours'"),
        (HEADER + "a,1,HR,70\n", ("--at", -1), "--at takes hours"),
        (HEADER + "a,1,HR,70\n", ("--dictionary", "d.toml"), "no column named 'Pulse'"),
        (HEADER + "a,1,HR,70\n", ("--outcomes", "o.csv", "--label", "died"), "one outcome"),
        (HEADER + "b,1,HR,70\n", ("--outcomes", "o.csv", "--label", "died"), "none of the"),
    ],
)
def test_refusals_write_nothing(tmp_path, monkeypatch, text, options, message):
    monkeypatch.chdir(tmp_path)
    for name, content in {
        "c.csv": text,
        "d.toml": "[columns.Pulse]",
        "o.csv": "stay,died\na,0\na,1\n",
    }.items():
        (tmp_path / name).write_text(content)
    assert message in fewrisk(
        "vitals", "features", "c.csv", *LONG, *options, "-o", "f.csv", succeeds=False
    )
    assert not (tmp_path / "f.csv").exists()


@pytest.mark.parametrize("label", ["died", "absent"])
def test_train_points_a_long_chart_here(chart, tmp_path, label):
    chart.assign(died=chart.stay < "S0004").to_csv(tmp_path / "c.csv", index=False)
    said = fewrisk(
        "train", tmp_path / "c.csv", "--label", label, "-o", tmp_path / "m", succeeds=False
    )
    assert f"fewrisk vitals features CHART {' '.join(LONG)}" in said
