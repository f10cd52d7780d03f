"""The result of a fit, free of torch."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, roc_auc_score

from fewrisk.runtime.errors import FewriskError
from fewrisk.training.graph import Array
from fewrisk.training.network import Network
from fewrisk.training.predictor import Predictor


@dataclass(frozen=True)
class HeldOut:
    """The latent value of each training row, from a model that did not fit it. Sorted."""

    events: Array
    others: Array


@dataclass(frozen=True)
class Fitted:
    predictor: Predictor
    encoder: Network | None  # From the predictor's ramps to IDEM's embedding.
    variance_ratios: Array  # [branches]
    attention: Array  # [columns]
    held_out: HeldOut
    sensitivity: float  # What the threshold was set for.
    prevalence: float  # What the risk is calibrated to.

    def __post_init__(self) -> None:
        _check_shares(sensitivity=self.sensitivity, prevalence=self.prevalence)

    def retargeted(self, *, sensitivity: float | None, prevalence: float | None) -> "Fitted":
        """The same ranking of patients, for another sensitivity or another population."""
        _check_shares(sensitivity=sensitivity, prevalence=prevalence)
        sensitivity, prevalence = sensitivity or self.sensitivity, prevalence or self.prevalence
        calibration = self.predictor.calibration
        shift = float(logit(prevalence) - logit(self.prevalence))
        calibration = replace(calibration, intercept=calibration.intercept + shift)
        calibration = calibration.for_sensitivity(
            self.held_out.events, self.held_out.others, sensitivity
        )
        caught = expit(calibration.log_odds(self.held_out.events)) > calibration.threshold
        if shift < 0 and caught.mean() < sensitivity - 1 / len(caught):
            raise FewriskError(
                f"at a prevalence of {prevalence:g}, the threshold for a sensitivity of "
                f"{sensitivity:g} is too small for float32; ask for a higher prevalence"
            )
        predictor = replace(self.predictor, calibration=calibration)
        return replace(self, predictor=predictor, sensitivity=sensitivity, prevalence=prevalence)

    def held_out_figures(self) -> dict[str, float]:
        """What the held-out predictions say, for a population with `prevalence`."""
        calibration = self.predictor.calibration
        counts = np.array([len(self.held_out.others), len(self.held_out.events)])
        truth = np.repeat([0, 1], counts)
        weight = np.repeat([1 - self.prevalence, self.prevalence] / counts, counts)
        risk = expit(calibration.log_odds(np.append(self.held_out.others, self.held_out.events)))
        alert = risk > calibration.threshold
        figures = {
            "auroc": roc_auc_score(truth, risk),
            "average_precision": average_precision_score(truth, risk, sample_weight=weight),
            "brier": weight @ (risk - truth) ** 2,
            "sensitivity": alert[truth == 1].mean(),
            "specificity": 1 - alert[truth == 0].mean(),
            "ppv": weight @ (alert * truth) / max(weight @ alert, 1e-12),
            "alert_rate": weight @ alert,
        }
        return {name: round(float(value), 4) for name, value in figures.items()}


def _check_shares(**shares: float | None) -> None:
    for name, value in shares.items():
        if value is not None and not 0 < value < 1:
            raise FewriskError(f"{name} must be above 0 and below 1, not {value}")
