"""softmax's sweep against tests/plugins/faults_softmax.c, and its kernels on inputs that broke others."""
import numpy as np
import pytest

from faults import Suite, built_in_outputs, each_fault, mismatch, stray

SUITE = Suite("softmax", "faults_softmax", {
    "right": None,
    "right_online": None,
    "no_max": mismatch("got nan", 12),
    "max_from_0": mismatch("got nan", 12),
    "max_skips_tail": mismatch(shrunk=60),
    "divides_by_sum_of_x": mismatch(shrunk="cols=1"),
    "sum_carries_over": mismatch(shrunk="rows=2,cols=1"),
    "sums_padding": mismatch(shrunk=20),
    "sum_skips_one": mismatch(),
    "coarse_exp": mismatch(shrunk=12),
    "clamps_exp_high": mismatch(r"got \S+e-3\d", 12),
    "loses_nan": mismatch("expected nan", 20),
    "zeros_for_masked_row": mismatch("got 0, expected nan", 12),
    "fails_on_masked_start": mismatch("got nan, expected 0 ", 12),
    "one_slightly_wrong": mismatch(r"y\[0, 99999\]"),
    "reads_x_again": mismatch(shrunk=2),
    "reads_past_row": stray("reads .*4 bytes past the end of x", "cols=1"),
    "offset_in_32_bits": mismatch(shrunk=5),
    "threads_drop_rows": mismatch(),
}, axes=("rows", "cols"), signatures=4)  # in place, a failure names another tensor


@each_fault(SUITE)
def test_sweep_verdict(suite, name, seed):
    suite.assert_verdict(name, seed)


NAN, INF, FLT_MAX = np.nan, np.inf, np.finfo("f4").max
LONG = 5000
# A row, and its right result.
KNOWN = {
    "formula": ([1, 2, 3], [0.09003057, 0.24472847, 0.66524096]),
    "large": ([1000, 1000], [0.5, 0.5]),
    "extremes": ([-FLT_MAX, FLT_MAX, 0], [0, 1, 0]),
    "masked_vectors": ([-INF] * 64 + [0], [0] * 64 + [1]),
    "masked_pieces": ([-INF] * LONG + [-1000] + [-INF] * LONG, [0] * LONG + [1] + [0] * LONG),
    "nan_first": ([NAN, 0.29], [NAN] * 2),
    "nan_last": ([0.29] * 16 + [NAN], [NAN] * 17),
    "nan_in_a_masked_piece": ([NAN] + [-INF] * LONG + [0], [NAN] * (LONG + 2)),
    "infinity": ([0] * LONG + [INF], [NAN] * (LONG + 1)),
    "all_masked": ([-INF] * 3, [NAN] * 3),
    "all_pieces_masked": ([-INF] * LONG, [NAN] * LONG),
}


@pytest.mark.parametrize("name", KNOWN)
def test_built_in_kernels_on_known_inputs(kbench, name):
    x, right = (np.float32([values]) for values in KNOWN[name])
    for outputs in built_in_outputs(kbench, f"softmax:cols={x.size}", {"x": x}, {"y": right}).values():
        np.testing.assert_allclose(outputs["y"], right, rtol=1e-6)
