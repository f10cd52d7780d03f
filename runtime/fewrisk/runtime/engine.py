"""The one place that loads onnxruntime."""

import os

# onnxruntime 1.29 and later reports to its makers from the moment it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(model: bytes, *, threads: int = 1) -> onnxruntime.InferenceSession:
    """Start a CPU session. One thread is the default, since a pool spins between calls."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
