"""gelu's sweep against tests/plugins/faults_gelu.c, and its kernels on inputs that have broken others."""
import numpy as np
import pytest

from faults import Suite, built_in_outputs, each_fault, mismatch, stray

SUITE = Suite("gelu", "faults_gelu", {
    "right": None,
    "right_by_polynomial": None,
    "always_tanh": mismatch(shrunk=3),
    "always_erf": mismatch(shrunk=3),
    "nan_for_minus_infinity": mismatch("got nan, expected 0 ", 24),
    "nan_for_infinity": mismatch("got nan, expected inf", 24),
    "halves_last": mismatch("got inf, expected [123]", 24),
    "nan_as_exp_underflows": mismatch("got nan", 24),
    "loses_nan": mismatch("expected nan", 24),
    "clamps_too_early": mismatch("got 0, expected -", 24),
    "clamps_only_phi": mismatch("got -", 24),
    "poor_near_one_point": mismatch(r"got 0\.00(299|300)"),
    "keeps_16_bits": mismatch(shrunk=3),
    "skips_one_tail": mismatch("never written", "n=59"),
    "reads_whole_vector": stray("reads .*past the end of x", "n=1"),
    "overlaps_last_vector": mismatch(shrunk="n=9,in_place=true"),
    "writes_between_elements": stray(r"writes .*into the gap after [xy]\[0\]", 2),
    "offset_in_32_bits": mismatch(shrunk=19),
    "threads_drop_remainder": mismatch(),
}, axes=("n",), signatures=4)  # in place, a failure names another tensor


@each_fault(SUITE)
def test_sweep_verdict(suite, name, seed):
    suite.assert_verdict(name, seed)


FLT_MAX = np.finfo("f4").max
# x, and the right y in the erf form and in the tanh form.
KNOWN = np.float32([
    (np.inf, np.inf, np.inf),
    (-np.inf, 0, 0),
    (FLT_MAX, FLT_MAX, FLT_MAX),
    (-FLT_MAX, 0, 0),
    (np.nan, np.nan, np.nan),
    (0, 0, 0),
    (2.0 ** -140, 2.0 ** -141, 2.0 ** -141),
    (1, 0.84134475, 0.84119199),
    (-1, -0.15865525, -0.15880801),
    (-5.5, -1.0444259e-7, -5.9276404e-9),
    (-13.24, 0, 0),
])


@pytest.mark.parametrize("column, form", [(1, "erf"), (2, "tanh")])
def test_built_in_kernels_on_known_inputs(kbench, column, form):
    # Three times, so that each value meets a vector's body, and most its tail.
    x, right = np.tile(KNOWN[:, 0], 3), np.tile(KNOWN[:, column], 3)
    for outputs in built_in_outputs(kbench, f"gelu:form={form},n={len(x)}", {"x": x}, {"y": right}).values():
        np.testing.assert_allclose(outputs["y"], right, rtol=5e-5)
