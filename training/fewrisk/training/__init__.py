"""Fitting a risk model. torch is imported only when a fit starts."""

from fewrisk.training.estimator import RiskClassifier

__all__ = ["RiskClassifier"]
