import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from statsmodels.stats.meta_analysis import combine_effects

from fewrisk.evaluation import read_cohort
from fewrisk.evaluation.heterogeneity import POOLED, new_site
from fewrisk.evaluation.splits import held_out_splits, random_splits
from fewrisk.evaluation.timeline import Timeline
from fewrisk.runtime import FewriskError


@pytest.fixture
def table(simulate):
    """A patient's second row is a month later, and every tenth patient has moved by then."""
    table, patient, second = simulate(200), np.arange(400) // 2, np.arange(400) % 2
    table["hospital"] = np.array(["North", "South", "West"])[
        (patient + second * (patient % 10 == 0)) % 3
    ]
    table["seen"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(3 * patient + 30 * second, "D")
    return table


@pytest.fixture
def read(table, tmp_path):
    def cohort(**options):
        table.to_csv(tmp_path / "study.csv", index=False)
        return read_cohort(tmp_path / "study.csv", label="outcome", positive=["died"], **options)

    return cohort


@pytest.mark.parametrize("by", [["site"], ["time"], ["site", "time"]])
def test_no_site_future_or_patient_is_on_both_sides(read, table, by):
    roles = {role: {"site": "hospital", "time": "seen"}[role] for role in by}
    cohort = read(group="patient_id", **roles)
    assert not set(roles.values()) & set(cohort.study.features)
    periods = cohort.timeline.later_periods(4) if "time" in by else {}
    splits = held_out_splits(cohort, cohort.study.groups, periods)
    assert len(splits) == (3 if "site" in by else 4)
    for split in splits:
        training, test = table[split.training], table[split.test]
        assert len(training) > 100
        assert not set(training.patient_id) & set(test.patient_id)
        assert "site" not in by or not set(training.hospital) & set(test.hospital)
        assert "time" not in by or training.seen.max() < test.seen.min()
    tested = sum(split.test.astype(int) for split in splits)
    assert (tested.max(), tested.sum()) == (1, 200 if "time" in by else 400)


@pytest.mark.usefixtures("small_forest")
def test_sites_show_what_pooled_folds_hide(fewrisk, table, tmp_path):
    # In the west, the same values mean a far lower risk. The site's own code would tell that.
    spared = (table.hospital == "West") & (np.arange(400) % 5 > 0)
    table.loc[spared, "outcome"] = "lived"
    table["score"] = table.lactate.round()
    table.drop(columns="patient_id").to_csv(tmp_path / "study.csv", index=False)
    result = fewrisk(
        *("evaluate", tmp_path / "study.csv", "--label=outcome", "--positive=died"),
        *("--group=hospital", "--baseline=score", "--jobs=1", "-o", tmp_path / "report.html"),
    )
    report = json.loads((tmp_path / "report.json").read_text())
    assert "3 patients" not in result.stdout + (tmp_path / "report.html").read_text()
    assert not {"hospital", "score"} & set(report["data"]["columns"]["used"])
    counted = (table.outcome == "died").groupby(table.hospital).agg(["size", "sum"])
    sites = report["sites"]
    assert {name: [at["rows"], at["events"]] for name, at in sites.items()} == counted.T.to_dict(
        "list"
    )
    assert sites["North"]["auroc"] == sites["North"]["figures"]["fewrisk"]["auroc"]["value"] > 0.75
    assert report["new_site"]["auroc"]["low"] < min(site["auroc"] for site in sites.values())
    assert report["judgements"]["calibration"]["status"] == "fails"
    assert sites["West"]["figures"]["fewrisk"]["calibration_intercept"]["high"] < -1
    assert report["figures"]["score"]["sensitivity"]["value"] > 0.85


def test_the_range_for_a_new_site_matches_statsmodels():
    values, errors = np.array([0.9, 2.1, 1.4, 1.6, 0.7]), np.array([0.2, 0.3, 0.15, 0.4, 0.25])
    pooled = combine_effects(values, errors**2, method_re="iterated")
    reach = stats.t.ppf(0.975, 3) * np.sqrt(pooled.tau2 + pooled.var_eff_w_re)
    expected = pooled.mean_effect_re + np.array([0, -reach, reach])
    ends = values[:, None] + 1.959964 * errors[:, None] * [0, -1, 1]
    for name, scale in (("calibration_intercept", np.asarray), ("auroc", expit)):
        figures = [dict(zip(("value", "low", "high"), scale(each), strict=True)) for each in ends]
        undefined = dict.fromkeys(("value", "low", "high"))
        sites = [dict.fromkeys(POOLED, each) for each in [*figures, undefined]]
        assert list(new_site(sites)[name].values()) == pytest.approx(
            [*scale(expected), 5], abs=1e-4
        )
        assert new_site(sites[:2])[name] is None


def test_times_are_ordered_as_times_and_never_guessed():
    def moments(*cells, form=None):
        return Timeline.read(pd.Series(cells, name="seen"), form).moments

    assert np.diff(moments("31/01/2024", "01/02/2024", "2/3/2024")).tolist() == [1, 30]
    assert np.diff(moments("9", "10")) == 1
    assert np.diff(moments("01/02/2024", "02/02/2024", form="%d/%m/%Y")) == 1
    with pytest.raises(FewriskError, match="day or the month"):
        moments("01/02/2024", "02/02/2024")
    with pytest.raises(FewriskError, match="none in row 1"):
        moments("2024-02-01", None, "2024-02-02")


def test_years_are_never_divided():
    years = Timeline("year", np.repeat([2019, 2020, 2021], [300, 20, 20]), dated=False)
    assert list(years.later_periods(5)) == ["from 2020"]
    assert list(years.periods()) == ["2019", "2020", "2021"]


def test_a_short_span_of_dates_is_divided_into_weeks():
    days = Timeline("seen", np.repeat(np.arange(4.0, 18), 10), dated=True)
    assert list(days.periods()) == ["week of 1970-01-05", "week of 1970-01-12"]


def test_a_large_table_needs_one_repeat():
    for rows, repeats in ((1000, 2), (4000, 1)):
        assert len(random_splits(np.arange(rows) % 2, np.arange(rows), 5, None, 0)) == 5 * repeats


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"site": "hospitl"}, "--site: no column named 'hospitl'"),
        ({"time": "outcome"}, "cannot also be --label"),
        ({"time": "ward"}, "must hold numbers"),
        ({"baselines": ["hospital"]}, "--baseline needs numbers"),
        ({"cutoffs": [3]}, "belongs to a --baseline"),
    ],
)
def test_a_column_that_cannot_play_its_part_is_refused(read, options, message):
    with pytest.raises(FewriskError, match=message):
        read(**options)
