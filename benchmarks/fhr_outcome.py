"""Acidaemia on CTU-UHB, from the last window of each record, cross-validated by patient.

python -m benchmarks.fhr_outcome DATA_DIR
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import auc, roc_curve
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.fhr_events import without_toco
from fewrisk.fhr.burden import with_false_alarms
from fewrisk.fhr.definition import Definition
from fewrisk.fhr.export import build_monitor
from fewrisk.fhr.extractor import FeatureExtractor
from fewrisk.fhr.step import AlarmRule
from fewrisk.fhr.table import tabulate
from fewrisk.recordings.outcome import Outcome
from fewrisk.recordings.reader import find_recordings, read_recording
from fewrisk.runtime.model_file import ModelFile
from fewrisk.runtime.monitor import Monitor
from fewrisk.training import RiskClassifier

Numbers = NDArray[np.float64]

FOLDS, REPEATS, DRAWS = 5, 10, 500
FALSE_POSITIVE_RATES = (0.05, 0.10, 0.15, 0.20)


def read_ctu(data: Path) -> tuple[list[Path], pd.DataFrame, NDArray[np.int64], pd.DataFrame]:
    """The records, and for each its features, outcome and quality. A record is a patient."""
    paths = find_recordings([data / "ctu-uhb"])
    table = tabulate(paths, Definition(), Outcome.parse("pH<=7.05"))
    features = pd.DataFrame(table.rows).drop(columns="record")
    outcome = features.pop("outcome").to_numpy(np.int64)
    return paths, features, outcome, pd.DataFrame(table.quality)


def monitor_of(features: pd.DataFrame, outcome: NDArray[np.int64]) -> Monitor:
    """What `train` and `export --fhr` make at their defaults."""
    model = RiskClassifier(random_state=0).fit(features, outcome)
    return Monitor(ModelFile(build_monitor(with_false_alarms(model))))


def features_without_toco(paths: list[Path]) -> pd.DataFrame:
    extractor = FeatureExtractor()
    rates = extractor.definition.lowest_bpm, extractor.definition.highest_bpm
    traces = (without_toco(read_recording(path).up_to_last_rate(*rates)) for path in paths)
    rows = pd.DataFrame([extractor.measure(trace)[0] for trace in traces])
    return rows.rename(columns=extractor.definition.column)


def held_out_scores(
    features: pd.DataFrame, unplugged: pd.DataFrame, outcome: NDArray[np.int64]
) -> dict[str, Numbers]:
    """Each method's scores [repeats, patients]."""
    scores: dict[str, Numbers] = defaultdict(lambda: np.zeros((REPEATS, len(outcome))))
    splits = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    unsure = 0
    for number, (train, test) in enumerate(splits.split(features, outcome)):
        known, new, place = features.iloc[train], features.iloc[test], (number // FOLDS, test)
        model = RiskClassifier(random_state=number).fit(known, outcome[train])
        scores["fewrisk"][place] = model.predict_proba(new)[:, 1]
        unsure += (model.model_.frozen(model.schema_.encode(new))[:, 3] == 0).sum()
        scores["fewrisk, toco unplugged"][place] = model.predict_proba(unplugged.iloc[test])[:, 1]
        steps = StandardScaler(), LogisticRegression(C=0.1)
        logistic = make_pipeline(*steps).fit(known, outcome[train])
        scores["logistic regression"][place] = logistic.predict_proba(new)[:, 1]
    print(f"unsure: {unsure / REPEATS:.1f} of {len(outcome)} records, all counted below")
    with_toco, without = scores["fewrisk"].mean(), scores["fewrisk, toco unplugged"].mean()
    print(f"mean risk: {with_toco:.1%}, and {without:.1%} with the toco unplugged")
    return scores


def figures(outcome: NDArray[np.int64], repeats: Numbers, weights: Numbers) -> Numbers:
    """AUROC and the sensitivities, from each repeat's pooled folds, averaged over the repeats."""
    rows = []
    for scores in repeats:
        false, true, _ = roc_curve(outcome, scores, sample_weight=weights, drop_intermediate=False)
        rows.append([auc(false, true), *(true[false <= r].max() for r in FALSE_POSITIVE_RATES)])
    return np.asarray(np.mean(rows, axis=0))


def main(data: Path) -> None:
    paths, features, outcome, quality = read_ctu(data)
    print(f"{len(outcome)} records, {outcome.sum()} with pH <= 7.05")
    sparse = outcome[quality["signal_loss"] >= 1 - AlarmRule.least_signal]
    print(f"too little signal for a monitor, but scored here: {len(sparse)}, {sparse.sum()} cases")
    scores = held_out_scores(features, features_without_toco(paths), outcome)
    area = features[Definition().column("deceleration_area")]
    scores["deceleration area alone"] = area.to_numpy()[None]
    scores["signal loss alone"] = quality["signal_loss"].to_numpy()[None]

    patients = np.ones(len(outcome))
    draws = np.random.default_rng(0).multinomial(len(outcome), patients / len(outcome), DRAWS)
    print("| | AUROC |", *(f"sensitivity at {rate:.0%} |" for rate in FALSE_POSITIVE_RATES))
    for name, repeats in scores.items():
        value = figures(outcome, repeats, patients)
        drawn = [figures(outcome, repeats, weights) for weights in draws]
        low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
        cells = [
            f"{value[at]:.0%} ({100 * low[at]:.0f} to {100 * high[at]:.0f})" for at in range(1, 5)
        ]
        print(f"| {name} | {value[0]:.3f} ({low[0]:.2f} to {high[0]:.2f}) | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
