"""conv2d's sweep against the broken kernels in tests/plugins/faults_conv2d.c."""
import re

import numpy as np
import pytest

from faults import Fault, Suite, built_in_outputs, each_fault, mismatch, stray

UNIT = "c=1,h=1,k=1,r=1"


def keeps(*fields):
    """A shrunk case that still has these fields."""
    return re.compile("".join(rf"(?=.*\b{field}\b)" for field in fields) + ".*")


SUITE = Suite("conv2d", "faults_conv2d", {
    "right": None,
    "right_to_multiply_padding": None,
    "right_to_pack_weights": None,
    "stale_weights": mismatch("after an earlier call", keeps("c=1", "k=1")),
    "flips_filter": mismatch(shrunk=keeps("c=1", "k=1")),
    "swaps_strides": mismatch(shrunk=keeps("stride_[hw]")),
    "one_dilation": mismatch(shrunk=keeps("dilation_[hw]")),
    "pads_from_the_right": mismatch(shrunk=keeps("pad_(left|right)")),
    "rows_run_together": mismatch(shrunk=keeps(r"pad\w*")),
    "reads_padding": stray("reads .*past the end of x", keeps("c=1", "k=1")),
    "leaves_all_padding": mismatch("never written", keeps("c=1", "k=1")),
    "leaves_untouched_gradient": mismatch("never written", keeps("dir=bwd_data", r"stride\w*")),
    "adds_to_gradient": mismatch(shrunk=keeps("dir=bwd_data")),
    "no_channels": mismatch("never written", keeps("c=0")),
    "interleaves_multiplier": mismatch(shrunk=keeps("groups")),
    "first_groups_bias": mismatch(shrunk=keeps("groups", "bias")),
    "next_group_times_zero": mismatch("got -?nan", keeps("groups")),
    "unblocked_weights": mismatch(shrunk=keeps("layout=nchw4", "c=4", "k=4")),
    "c_tail": mismatch(shrunk=keeps("c=37", "k=1")),
    "k_tail": mismatch("never written", keeps("c=1", "k=45")),
    "width_tail": mismatch("never written", keeps("c=1", "k=1")),
    "past_c_block": mismatch(shrunk=keeps("c=257")),
    "past_k_block": mismatch(shrunk=keeps("dir=bwd_data", "k=257")),
    "first_blocks_bias": mismatch(shrunk=keeps("layout=nchw", "k=257", "bias")),
    "one_large_dilation": mismatch(shrunk=keeps(r"dilation\w*")),
    "second_image": mismatch(shrunk=keeps("n=2")),
    "three_threads": mismatch("never written", keeps("threads=3")),
    "pixel_in_16_bits": mismatch("never written"),
    "shift_misses_padding": mismatch(shrunk=keeps("dtype=s8", r"pad\w*")),
    "pairs_saturate": mismatch(shrunk=keeps("dtype=s8")),
    "integers_in_f32": mismatch(),
    "store_truncates": mismatch(shrunk=keeps("out=s8")),
    "store_wraps": mismatch(shrunk=keeps("out=s8")),
    "ties_away": mismatch(shrunk=keeps("out=s8")),
    "sums_in_f16": mismatch(shrunk=keeps("dtype=f16")),
    "ten_bit_inputs": mismatch(shrunk=keeps("c=1", "k=1")),
    "skips_zero_weights": mismatch("expected -?nan"),
    "modifies_x": Fault("input_modified", r"writes to the input x\[0, 0, 0, 0\]", UNIT),
    "writes_after_y": stray("writes .*4 bytes past the end of y", UNIT),
    "assumes_alignment": Fault("crash", "SIGABRT", UNIT),
}, signatures=4)


@each_fault(SUITE)
def test_sweep_verdict(suite, name, seed):
    suite.assert_verdict(name, seed)


def row(values, dtype):
    return np.array(values, dtype).reshape(1, 1, 1, -1)


# Fields, the inputs and the right y: where real libraries have gone wrong.
KNOWN = {
    "shift_and_padding": ("dtype=s8,c=4,h=3,k=4,r=3,pad=1",
                          {"x": np.zeros((1, 4, 3, 3), "i1"), "weights": np.ones((4, 4, 3, 3), "i1")},
                          np.zeros((1, 4, 3, 3), "i4")),
    "shift_and_padding_depthwise": ("dtype=s8,c=4,h=3,k=4,r=3,pad=1,groups=4",
                                    {"x": np.zeros((1, 4, 3, 3), "i1"),
                                     "weights": np.ones((4, 1, 3, 3), "i1")},
                                    np.zeros((1, 4, 3, 3), "i4")),
    "pairs_past_16_bits": ("dtype=s8,c=2,h=1,k=1,r=1",
                           {"x": np.full((1, 2, 1, 1), -128, "i1"),
                            "weights": np.full((1, 2, 1, 1), -128, "i1")}, row([32768], "i4")),
    "narrowing": ("dtype=s8,out=s8,c=1,h=1,w=4,k=1,r=1,post_ops=scale",
                  {"x": row([1, 3, 120, -120], "i1"), "weights": row([5], "i1"), "scale": np.float32([0.5])},
                  row([2, 8, 127, -128], "i1")),
    "nan_times_zero": ("c=1,h=1,w=3,k=1,r=1,s=2",
                       {"x": row([np.nan, 0.25, 3], "f4"), "weights": row([0, 1], "f4")},
                       row([np.nan, 3], "f4")),
    "no_flip": ("c=1,h=1,w=3,k=1,r=1,s=2,pad_left=1",
                {"x": row([1, 2, 3], "f4"), "weights": row([10, 1], "f4")}, row([1, 12, 23], "f4")),
}


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize("name", KNOWN)
def test_built_in_kernels_on_known_inputs(kbench, name, layout):
    fields, inputs, right = KNOWN[name]
    case = f"conv2d:{fields},layout={layout}"
    for outputs in built_in_outputs(kbench, case, inputs, {"y": right}).values():
        np.testing.assert_array_equal(outputs["y"], right)
