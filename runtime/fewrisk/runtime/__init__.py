"""Scoring on a device. Needs numpy and onnxruntime only."""
