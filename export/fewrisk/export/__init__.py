"""Freezing a fitted model into a file for a device."""
