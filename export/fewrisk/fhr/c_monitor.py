"""A sealed monitor as C, with the buffer that `Monitor` is in Python."""

from dataclasses import replace
from pathlib import Path

from fewrisk.export.c_target import PREFIX, CModel, build_c
from fewrisk.runtime.monitor import STATE, STATUSES


def build_monitor_c(content: bytes, prefix: str = PREFIX) -> CModel:
    wrapper = Path(__file__).with_name("c_templates") / "monitor"
    code = build_c(content, prefix, wrapper=wrapper, state=STATE, statuses=STATUSES)
    # The caller's monitor: the window, the state and a count, each of four bytes.
    return replace(code, state_bytes=4 * (sum(code.graph.inputs.values()) + 1))
