import numpy as np
import pandas as pd
import pytest

from fewrisk.runtime.column import MAX_CATEGORIES, Column
from fewrisk.runtime.errors import FewriskError
from fewrisk.tables.columns import infer_schema

N = 120
RNG = np.random.default_rng(0)
DAYS = pd.date_range("2021-03-01", periods=N)


def verdict(name, values, declared=False):
    schema, left_out = infer_schema(pd.DataFrame({name: values}), [name] * declared)
    return left_out.get(name) or schema.columns[0]


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("x", [np.nan] * N, "empty"),
        ("x", ["NA", None, "?"], "empty"),
        ("x", [3, 3, 3], "constant"),
        ("x", ["yes", "Yes ", "1"], "constant"),
        ("Unnamed: 0", [4, 9, 11], "row number"),
        ("x", np.arange(N), "row number"),
        ("x", RNG.permutation(N)[:90] + 1, "row number"),
        ("x", np.arange(N) + 5001, "id"),
        ("PatientID", np.repeat(RNG.integers(0, 9999, 30), 4), "id"),
        ("x", RNG.integers(10**9, 10**10, N), "id"),
        ("x", [f"{number:06}" for number in RNG.permutation(5000)[:N]], "id"),
        ("x", [f"P{number // 4:03}" for number in range(N)], "id"),
        ("mrn", [*map(str, range(700, 900, 5)), "TEMP-A"], "id"),
        *((name, RNG.permutation(10**6)[:N], "id") for name in ("Hospital No.", "Fallnummer")),
        ("Sample code number", RNG.permutation(10**6)[:N], "id"),
        ("bp", [f"{100 + number % 40}/80" for number in range(N)], "two numbers in a cell"),
        ("x", DAYS.strftime("%b-%y"), "date"),
        ("AdmitDt", RNG.integers(44000, 45000, N), "date"),
        ("DateOfBirth", RNG.integers(5000, 34000, N), "date"),
        ("x", DAYS, "date"),
        ("x", DAYS.tz_localize("UTC"), "date"),
        ("x", DAYS.date, "date"),
        ("x", DAYS.strftime("%d.%m.%Y %H:%M"), "date"),
        ("x", DAYS.strftime("%d.%m.%Y"), "date"),
        ("x", DAYS.strftime("%d %b %Y"), "date"),
        ("x", DAYS.strftime("%Y%m%d").astype(int), "date"),
        ("admitted", RNG.uniform(44000, 45000, N), "date"),
        ("visit date", RNG.integers(44000, 45000, N), "date"),
        ("x", [f"seen on ward {number} today" for number in range(N)], "free text"),
        ("Nurse notes", ["pale", "tired", "slept"] * 40, "free text"),
        ("patient_id", ["A", "B", "C"] * 40, "id"),
        ("subject", np.repeat(RNG.permutation(900)[:20], 6), "id"),
        ("x", np.arange(300) + 700, "id"),
        ("x", [f"P{number // 5:03}" for number in range(N)], "id"),
        ("x", [f"scan{number // 5}.dcm" for number in range(N)], "id"),
        ("x", ["a", "b", "c", "d"], "no level is shared by 5 patients"),
    ],
)
def test_left_out(name, values, reason):
    assert verdict(name, values) == reason


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("lactate", np.sort(RNG.lognormal(size=N))),
        ("platelet number", np.sort(RNG.choice(np.arange(100, 600), N, replace=False))),
        ("platelets", RNG.integers(150, 450, N) * 10**9),
        ("age", np.arange(30, 80)),
        ("x0", np.arange(10)),
        ("uric acid", RNG.choice(np.arange(150, 600), N, replace=False)),
        ("cardiac index", RNG.normal(3, 0.5, N)),
        ("NO", RNG.permutation(300)[:N]),
        ("PT", RNG.integers(10, 40, N)),
        ("stay", RNG.integers(1, 60, N)),
        ("visit number", RNG.integers(1, 6, N)),
        ("admission_type_id", RNG.integers(1, 20, N)),
        ("days since birth date", RNG.integers(7000, 30000, N)),
        ("dose", [5, None, 5]),
        ("dose", ["1,5", " 2", "N/A", "-"]),
        ("duration", pd.array([1, None, 7], dtype="Int64")),
    ],
)
def test_measurements_are_kept(name, values):
    assert verdict(name, values) == Column(name)


@pytest.mark.parametrize(
    ("values", "categories"),
    [
        (["yes", "no", "YES ", "1", "yes"], ("no", "yes")),
        (["t", "f"], ("f", "t")),
        ([True, False], ("False", "True")),
        (["None", ">200", "Norm", ">300"], (">200", ">300", "None", "Norm")),
        (["x", None], ("x",)),
        (["stage 10", "stage 2"], ("stage 2", "stage 10")),
        (pd.Categorical([10, 2, 2], categories=[10, 7, 2]), ("2", "10")),
        ([["a"], ["b"]], ("['a']", "['b']")),
    ],
)
def test_categories(values, categories):
    assert verdict("x", pd.Series(values).repeat(5)).categories == categories


@pytest.mark.parametrize(
    ("values", "unit"),
    [
        (pd.to_timedelta([2, 30, None], "h"), "days"),
        (["1 day", "12 days", "-"], "days"),
        (["97%", "98 %", "NA"], "%"),
    ],
)
def test_a_column_all_in_one_known_unit_is_a_measurement(values, unit):
    assert verdict("x", values) == Column("x", unit=unit)


def test_numbered_sites_are_not_taken_for_patients():
    assert len(verdict("site", [f"H{number % 25}" for number in range(125)]).categories) == 25


def test_declared_categories_override_every_guess():
    assert verdict("x", [10.0, 2.0, np.nan] * 5, declared=True).categories == ("2", "10")
    assert verdict("x", ["250.01", "428", "V57"] * 5, declared=True).categories[-1] == "V57"
    assert len(verdict("id", np.arange(N).repeat(5), declared=True).categories) == N
    with pytest.raises(FewriskError, match="limit is 10,000 categories"):
        verdict("x", np.arange(MAX_CATEGORIES + 1).repeat(5), declared=True)


@pytest.mark.parametrize("cell", ["inf", np.inf, 1e300])
def test_an_infinite_cell_in_a_number_column_is_named(cell):
    with pytest.raises(FewriskError, match=r"'troponin'.*row 2") as refusal:
        verdict("troponin", [0.5, 0.25, cell, 2.5])
    assert str(cell) in str(refusal.value)


def test_mostly_qualified_numbers_are_no_categories():
    assert verdict("x", ["<0.01"] * 9 + ["0.4"]) == Column("x")
    with pytest.raises(FewriskError, match="row 0"):
        verdict("x", [f"{n} mg" for n in range(N)])


@pytest.mark.parametrize("bands", [["<65", ">=65"], ["<50%", ">50%"], ["<5", "5-10", ">10"]])
def test_bands_are_categories_and_no_limits(bands):
    assert set(verdict("x", bands * 5).categories) == set(bands)


@pytest.mark.parametrize("values", [[0] * 9, ["no"] * 9, ["absent"] * 9, ["f"] * 9, ["<0.01"] * 9])
def test_a_finding_that_was_always_absent_is_kept_to_be_checked(values):
    assert isinstance(verdict("x", values), Column)


def test_numbers_with_a_categorical_dtype_are_not_taken_for_ids():
    assert len(verdict("diagnosis", pd.Categorical(np.arange(150) % 30 + 400)).categories) == 30
