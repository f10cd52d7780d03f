"""Freezing a fitted model into a file for a device."""

from fewrisk.export.c_target import to_c
from fewrisk.export.onnx_file import to_onnx

__all__ = ["to_c", "to_onnx"]
