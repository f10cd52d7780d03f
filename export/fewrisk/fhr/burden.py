"""How often the model will alarm for nothing: choosing that, and saying it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewrisk.training import RiskClassifier

FALSE_ALARMS = 0.15
# Fetal monitoring studies compare methods at false-positive rates of 5 to 20%.
_BEARABLE_SHARE = 0.2


def with_false_alarms(estimator: RiskClassifier, share: float = FALSE_ALARMS) -> RiskClassifier:
    """A copy whose threshold this share of the held-out labours without the event pass."""
    model = estimator.model_
    threshold = model.held_out.threshold_for_alert_rate(
        model.frozen.calibration, share, prevalence=0.0
    )
    return estimator.retargeted(threshold=threshold)


def false_alert_share(estimator: RiskClassifier) -> float:
    """Of the held-out labours without the event, the share whose last window was an alert.

    A monitor scores many windows but needs several alerts, and on balance alarms a little more.
    """
    return float(1 - estimator.model_.held_out_figures()["specificity"])


def describe_burden(estimator: RiskClassifier) -> str:
    share = false_alert_share(estimator)
    expected = f"Expect the model to alarm in {share:.0%} or more of labours without the event"
    if share > _BEARABLE_SHARE:
        bearable = with_false_alarms(estimator).model_.held_out_figures()["sensitivity"]
        expected += (
            f": so many that staff may come to ignore it\n--false-alarms {FALSE_ALARMS} is the "
            f"default, at which the model alone misses about {1 - bearable:.0%} of events"
        )
    return f"{expected}\nThe guideline's alarms come on top; `fewrisk fhr replay` counts both"
