"""The one place that loads onnxruntime."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

# onnxruntime 1.29 and later reports to its makers from the moment it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(model: bytes, *, threads: int = 1) -> onnxruntime.InferenceSession:
    """Start a CPU session. One thread is the default, since a pool spins between calls."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # Handing buffers from node to node costs a call more than it saves.
    options.enable_mem_reuse = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


# A call bound to fixed buffers: fill the first, run the call, read the second. It is a plain tuple
# because Python unpacks those fastest.
BoundRow = tuple[Any, Any, Callable[[], None]]


def bind_row(session: onnxruntime.InferenceSession) -> BoundRow:
    """`bind` for a session with one input and one output."""
    buffers, run = bind(session)
    given, answer = buffers.values()
    return given.data, answer.data, run


def bind(session: onnxruntime.InferenceSession) -> tuple[dict[str, Any], Callable[[], None]]:
    """One row of each input and output, and a call on them, which saves a third of its time."""
    binding, buffers = session.io_binding(), {}
    sides = (session.get_inputs(), binding.bind_input), (session.get_outputs(), binding.bind_output)
    for tensors, attach in sides:
        for tensor in tensors:
            row = buffers[tensor.name] = np.zeros(tensor.shape[1:], np.float32)
            attach(tensor.name, "cpu", 0, np.float32, (1, *row.shape), row.ctypes.data)
    try:
        # The public method wraps this one in checks for GPUs, at a microsecond a call.
        options = onnxruntime.RunOptions()
        run = partial(session._sess.run_with_iobinding, binding._iobinding, options)
        run()
    except AttributeError, TypeError:  # Any release may change what is private.
        run = partial(session.run_with_iobinding, binding)
    return buffers, run
