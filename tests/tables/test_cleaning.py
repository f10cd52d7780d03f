import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from fewrisk.runtime.errors import FewriskError
from fewrisk.tables.cleaning import column_notes, training_matrix
from fewrisk.tables.columns import infer_schema
from fewrisk.tables.dictionary import read_dictionary
from fewrisk.tables.missing_codes import missing_codes

AGES = list(range(30, 90)) * 2


def cleaned(values, **stated):
    frame, dictionary = pd.DataFrame({"x": values}), read_dictionary({"columns": {"x": stated}})
    schema, _ = infer_schema(frame, dictionary=dictionary)
    return training_matrix(schema, frame)[:, 0], " ".join(column_notes(schema, frame, dictionary))


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*AGES, 999], (999,)),
        ([*AGES, -1], (-1,)),
        ([*AGES, -88, 888, 888], (-88, 888)),
        ([*AGES, 99, 99, 998, 999, -9], (-9, 998, 999)),
        ([*range(3, 16), 99], (99,)),
        ([0, 1, 9, 9, 9], (9,)),
        ([0, 1, -9], (-9,)),
        ([1, 2, -1, -1, -1], (-1,)),
        ([*np.linspace(-12, 10, 40), -99], (-99,)),
        (np.float32([36.5, 37.1, 39, 999.9]), (999.9,)),
        ([*AGES, 99, 99, 99], ()),
        ([95, 96, 99, 99], ()),
        ([*range(40, 600), 999, 999], ()),  # A meter's ceiling, in the sickest patients.
        ([*range(100, 1500), 999], ()),
        ([0, 1, 2, 9], ()),
        ([-1, 0, 1] * 5, ()),
        ([-1, 1] * 5, ()),
        ([-2, -1, 1, 2] * 5, ()),
        ([*range(-5, 5)] * 5, ()),
        ([1, 2, 3, 88, 88], ()),
    ],
    ids=lambda _: "",
)
def test_only_a_usual_code_far_from_the_values_is_a_gap(values, codes):
    assert missing_codes(np.asarray(values)) == codes


def test_a_code_is_a_gap_and_is_counted():
    values, notes = cleaned([-9, -9, *AGES])
    assert_array_equal(values[:3], [nan, nan, 30])
    assert "-9 is read as a missing-value code, a gap (2 cells)" in notes


def test_a_spike_at_zero_is_pointed_out_and_left_to_the_dictionary():
    values, notes = cleaned([0, 0, 0, *AGES])
    assert (values[0], "spike at 0 (3 cells)" in notes) == (0, True)
    assert np.isnan(cleaned([0, 0, 0, *AGES], missing=[0])[0][0])
    assert cleaned([0, 0, 0, *AGES], missing=[])[1] == ""
    assert cleaned([0] * 50 + list(range(30)))[1] == ""
    assert cleaned([0] * 9 + list(np.linspace(1, 12, 90)))[1] == ""  # A count per half hour.
    assert cleaned([0] * 99 + list(np.linspace(0.1, 0.2, 20)))[1] == ""
    assert "spike at 0" in cleaned([0] * 5 + list(np.linspace(0.6, 1.6, 90)))[1]


@pytest.mark.parametrize("stated", [{"missing": []}, {"valid": [0, 2000]}, {"critical": [0, 95]}])
def test_what_is_stated_switches_the_guess_off(stated):
    assert cleaned([999, 999, *AGES], **stated)[0][0] == 999


def test_values_outside_valid_are_gaps_unless_most_are():
    values, notes = cleaned([566, 120, *AGES], valid=[0, 120])
    assert_array_equal(values[:2], [nan, 120])
    assert "outside 0 to 120 are errors, read as gaps (1 cell)" in notes
    with pytest.raises(FewriskError, match="most values of 'x' are outside 0 to 12"):
        cleaned(AGES, valid=[0, 12])


def test_limits_in_another_unit_than_the_values_are_refused():
    with pytest.raises(FewriskError, match="nearly every value of 'x' is outside 3 to 9"):
        cleaned(AGES, critical=[3, 9])
    shares = [f"{age}%" for age in AGES]
    with pytest.raises(FewriskError, match=r"as 0\.8 and not 80"):
        cleaned(shares, critical=[-np.inf, 80])
    assert cleaned(shares, valid=[0, 1], critical=[0.4, 0.8])[0][0] == pytest.approx(0.3)


def test_limits_are_numbers_and_a_stray_word_costs_its_cell():
    values, notes = cleaned(["<5", ">100", "hemolyzed", *AGES])
    assert_array_equal(values[:4], [5, 100, nan, 30])
    assert "at the limit (2 cells)" in notes
    assert "gap (1 cell, the first in row 2)" in notes


def test_many_stray_words_stop_training_unless_the_type_is_stated():
    with pytest.raises(FewriskError, match="20 cells do not: row 0 has 'refused'"):
        cleaned(["refused"] * 20 + AGES)
    assert np.isnan(cleaned(["refused"] * 20 + AGES, type="number")[0]).sum() == 20
    with pytest.raises(FewriskError, match="30 cells do not: row 0 has 'V0'"):
        cleaned([f"V{code}" for code in range(30)] + AGES * 30)
    with pytest.raises(FewriskError, match="should hold numbers"):
        cleaned(["F", "M"] * 20, type="number")


def test_zeros_that_go_with_a_count_of_none_are_no_spike():
    frame = pd.DataFrame({"depth": [0] * 20 + AGES, "width": [0] * 20 + AGES})
    for count, notes in ((None, 2), ([0] * 20 + [1, 2, 3] * 40, 0)):
        table = frame.assign(episodes=count)
        assert len(column_notes(infer_schema(table)[0], table, read_dictionary(None))) == notes


def test_a_result_beyond_an_assays_range_is_no_missing_value_code():
    values, notes = cleaned([">999", ">999", *AGES])
    assert (values[0], "missing-value code" in notes) == (999, False)
    values, _ = cleaned([">999", "999", *AGES], missing=[999])
    assert values[:2] == pytest.approx([999, nan], nan_ok=True)
