import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewrisk.runtime.values import category_key, natural_order, read_number


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        (" 12 ", 12),
        ("1.5E-3", 0.0015),
        ("26,97", 26.97),
        ("0,123", 0.123),
        ("1.234", 1.234),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("1\N{NO-BREAK SPACE}234,5", 1234.5),
        ("\N{MINUS SIGN}4.75", -4.75),
        ("\uff11\uff12", 12),
        ("'-1'", -1),
        (b"7", 7),
    ],
)
def test_numbers_as_people_write_them(cell, number):
    assert read_number(cell) == number


@pytest.mark.parametrize(
    "cell",
    ["<0.01", "12 mg", "1,234", "1_000", "1.2.3", "None", "+", "e5", "120/80", "10\u00b3", True],
)
def test_what_is_not_plainly_a_number_is_not_guessed(cell):
    assert read_number(cell) is None


@pytest.mark.parametrize("gap", [None, math.nan, pd.NA, pd.NaT, "", " na ", "N/A", "?", "NULL"])
def test_gaps(gap):
    assert math.isnan(read_number(gap))
    assert category_key(gap) is None


def test_spellings_of_one_category_share_a_key():
    ones = [1, 1.0, True, np.True_, np.float32(1), "1", "1.0", "1,0", "TRUE", " Yes"]
    assert {category_key(one) for one in ones} == {"1"}
    assert category_key("Su\u0308d  ward") == category_key("SÜD Ward")
    assert category_key("12345678901234567") != category_key("12345678901234568")
    assert (category_key("None"), category_key("-")) == ("none", "-")


def test_deep_nesting_is_merely_unreadable():
    nested = []
    for _ in range(5000):
        nested = [nested]
    assert read_number(nested) is None


def test_natural_order():
    ordered = ["-1", "2", "2.5", "10", "stage 2", "stage 10"]
    assert sorted(ordered[3:][::-1] + ordered[:3][::-1], key=natural_order) == ordered


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(allow_nan=False), st.text())
def test_every_float_survives_as_text_and_no_text_raises(number, text):
    assert read_number(repr(number)) == number
    assert isinstance(read_number(text), float | None)
    assert isinstance(category_key(text), str | None)
