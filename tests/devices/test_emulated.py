"""Cross-compiled and run under QEMU, which shows the answers but not the time."""

import pytest

from benchmarks.suite import load_table
from fewrisk.devices import load_profile
from fewrisk.devices.linking import link
from fewrisk.export.c_budget import c_footprint
from tests.devices.targets import EMULATED, need


@pytest.mark.parametrize("profile", EMULATED)
def test_arm_agrees_with_the_host(exported, tmp_path, profile):
    scores, status, stack = exported.run_c(tmp_path, profile=profile)
    assert status == 0
    exported.assert_agrees(scores)
    if profile.startswith("cortex-m"):
        reported = link(exported.code.source, exported.code.header, load_profile(profile))
        assert exported.code.graph.stack_bytes < stack <= reported.stack_bytes


def test_default_ctg_model_fits_and_runs_on_a_cortex_m4f(export, data_dir, tmp_path):
    profile, table = load_profile("cortex-m4f"), load_table(data_dir, "ctg")
    need(profile.compiler)
    ctg = export(table.features, table.outcome, table.groups, categorical=table.categorical)
    used = c_footprint(ctg.code, profile)
    assert used.flash_bytes < 128_000
    assert used.ram_bytes < 16_000
    scores, status, stack = ctg.run_c(tmp_path, profile=profile.name)
    assert status == 0
    assert stack <= used.ram_bytes
    ctg.assert_agrees(scores)
