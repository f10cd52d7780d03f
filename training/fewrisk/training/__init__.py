"""Fitting a risk model."""
