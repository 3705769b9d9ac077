"""attention's sweep against tests/plugins/faults_attention.c."""
import pytest

from faults import Suite, each_fault, mismatch, stray, whole_sweep

SUITE = Suite("attention", "faults_attention", {
    "right": None,
    "right_rounded": None,
    "right_unfused": None,
    "sees_one_more": mismatch(),
    "misses_own_key": mismatch(),
    "window_too_wide": mismatch(),
    "masks_from_the_start": mismatch(shrunk=16),
    "heads_interleaved": mismatch(shrunk=16),
    "out_not_rescaled": mismatch(),
    "sum_not_rescaled": mismatch(),
    "loses_last_block": mismatch(),
    "no_maximum": mismatch("got -?(nan|inf)", 16),
    "maximum_from_zero": mismatch("got -?nan", 16),
    "masks_by_adding": mismatch(),
    "scale_off": mismatch(),
    "f16_for_f32": mismatch(),
    "sums_in_f16": mismatch(),
    "flushes_f16": mismatch(),
    "reads_past_cache": stray("past the end of v"),
}, axes=("queries", "keys"))


@each_fault(SUITE)
def test_sweep_verdict(suite, name, seed):
    suite.assert_verdict(name, seed)


@whole_sweep
@pytest.mark.parametrize("seed", ["2", "4"])
def test_the_subtlest_faults_need_no_lucky_seed(kbench, seed):
    names = {"window_too_wide", "scale_off", "flushes_f16"}
    results = kbench.json(*SUITE.arguments(*sorted(names)), "--seed", seed, code=1)["results"]
    assert {result["variant"][len("f."):] for result in results if result["status"] == "fail"} == names
