"""Judging a model: cross-validation of a table, or exported files on new data."""

from fewrisk.evaluation.cohort import Cohort, read_cohort
from fewrisk.evaluation.exported import evaluate_files
from fewrisk.evaluation.page import write_report
from fewrisk.evaluation.validation import cross_validate

__all__ = ["Cohort", "cross_validate", "evaluate_files", "read_cohort", "write_report"]
