"""The two moons of Yang et al.: one GP classifier against ensembles, averaged or fused by a GPLVM.

python -m benchmarks.papers.moons [--figure docs/two-moons.png]
"""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import click
import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import make_moons
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score, roc_curve

from benchmarks.papers import summary
from benchmarks.papers.summary import DEFAULT, Figures
from fewrisk.training import RiskClassifier

Array = NDArray[Any]

TRAINING_ROWS, TEST_ROWS = (100, 10), (1000, 1000)  # Majority, minority.
BRANCHES = 10
NOISE = 0.25  # In radii of a moon. The slides do not give theirs.
CENTRE = np.array([2.5, 3.0])
# A risk above the training prevalence is what "above a half" means to a balanced branch.
CUT = TRAINING_ROWS[1] / sum(TRAINING_ROWS)
AVERAGE, PLAIN_GPC = "EnGPC-Avg", "GPC, plain RBF"


def moons(rows: tuple[int, int], seed: int) -> tuple[Array, Array]:
    """scikit-learn's moons, stretched until their means are the slides' ±CENTRE."""
    points, outcome = make_moons(rows, noise=NOISE, random_state=seed)
    majority, middle = np.array([0, 2 / np.pi]), np.array([0.5, 0.25])
    return (points - middle) / (majority - middle) * CENTRE, outcome


def models(seed: int) -> dict[str, Any]:
    gp: dict[str, Any] = {"method": "gp-ensemble", "random_state": seed}
    # A branch's 20 rows are the 10 of the minority and 10 of the majority.
    share = TRAINING_ROWS[1] / TRAINING_ROWS[0]
    ensemble = {**gp, "n_branches": BRANCHES, "majority_share": share, "smote": 0}
    return {
        PLAIN_GPC: GaussianProcessClassifier(ConstantKernel() * RBF([3.0, 3.0])),
        "GPC": RiskClassifier(**gp, n_branches=1, majority_share=1, smote=0, fusion="average"),
        AVERAGE: RiskClassifier(**ensemble, fusion="average"),
        "EnGPC-GPLVM": RiskClassifier(**ensemble, fusion="test-set"),
        "frozen GPLVM": RiskClassifier(**ensemble, fusion="gplvm"),
        DEFAULT: RiskClassifier(random_state=seed),
    }


def score(seed: int) -> tuple[Array, Array, dict[str, Array]]:
    """The test points, their classes, and each method's risk for them."""
    training, (points, truth) = moons(TRAINING_ROWS, 2 * seed), moons(TEST_ROWS, 2 * seed + 1)
    fitted = {name: model.fit(*training) for name, model in models(seed).items()}
    return points, truth, {name: fitted[name].predict_proba(points)[:, 1] for name in fitted}


def measure(truth: Array, risks: Mapping[str, Array]) -> Figures:
    return {
        name: {
            "AUROC": roc_auc_score(truth, risk),
            "AP": average_precision_score(truth, risk),
            "TPR": (risk[truth == 1] > CUT).mean(),
            "FPR": (risk[truth == 0] > CUT).mean(),
            "F-score": f1_score(truth, risk > CUT),
            "TPR at FPR 0.1": float(np.interp(0.1, *roc_curve(truth, risk)[:2])),
            "F-score at risk 0.5": f1_score(truth, risk > 0.5),
        }
        for name, risk in risks.items()
    }


def draw_boundaries(
    training: tuple[Array, Array], points: Array, truth: Array, risks: Mapping[str, Array], to: Path
) -> None:
    """Contours run between the test points, since the test-set GPLVM has no score elsewhere."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5.6), layout="constrained")
    colours = np.array(["#0072b2", "#d55e00"])
    panels = figure.subplots(2, 3, subplot_kw={"xticks": [], "yticks": []}).flat
    for axes, (name, risk) in zip(panels, risks.items(), strict=True):
        axes.scatter(*points.T, s=2, c=np.array(["#b3d5e8", "#f2cfb3"])[truth], linewidths=0)
        for label, marker in enumerate("o^"):
            axes.scatter(
                *training[0][training[1] == label].T, s=12, c=colours[label], marker=marker
            )
        axes.tricontour(*points.T, risk, [CUT, 0.5], colors="black", linestyles=["-", ":"])
        axes.set_title(f"{name} (AUROC {roc_auc_score(truth, risk):.3f})", fontsize=10)
    figure.savefig(to, dpi=90)


@click.command(help=__doc__)
@summary.draws_option
@click.option(
    "--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw the first draw here."
)
def main(draws: int, figure: Path | None) -> None:
    scored = [score(seed) for seed in range(draws)]
    results = summary.collect([measure(truth, risks) for _, truth, risks in scored])
    summary.print_paired(results, ["AUROC", "AP"], AVERAGE)
    summary.print_means(results, ["TPR", "FPR", "F-score", "TPR at FPR 0.1", "F-score at risk 0.5"])
    gap = summary.paired(results, DEFAULT, PLAIN_GPC, "AUROC")
    click.echo(f"AUROC, {DEFAULT} less {PLAIN_GPC}: {gap}")
    if figure is not None:
        # matplotlib would otherwise leave a font cache in the home folder.
        with TemporaryDirectory() as cache, patch.dict(os.environ, MPLCONFIGDIR=cache):
            draw_boundaries(moons(TRAINING_ROWS, 0), *scored[0], figure)


if __name__ == "__main__":
    main()
