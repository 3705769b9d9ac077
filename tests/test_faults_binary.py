"""The sweeps of compare and minmax against tests/plugins/faults_compare.c and faults_minmax.c."""
import re

import numpy as np
import pytest

from faults import Fault, Suite, built_in_outputs, each_fault, mismatch, stray


def ending(fields):
    return re.compile(r"op=\w+," + fields)


SHARED = {
    "right": None,
    "u8_as_signed": mismatch(),
    "s64_through_f64": mismatch(),
    "f64_through_f32": mismatch(),
    "f16_as_s16": mismatch(),
    "flushes_denormals": mismatch(),
    "one_in_a_million": mismatch(r"\(1 of 1\d{6} elements\)"),
    "last_thread_is_wrong": mismatch(),
    "s8_tail": mismatch("may not have been written", ending("dtype=s8,shape=93")),
    "bf16_tail": mismatch("never written", ending("dtype=bf16,shape=41")),
    "reads_after_scalar": stray("reads .*past the end of a", ending("shape=1,b_shape=2")),
    "forgets_seventh_axis": mismatch(),
    "writes_after_out": stray("writes up to 4 bytes past the end of out", ending("shape=1")),
    "modifies_b": Fault("input_modified", r"writes to the input b\[0\]", ending("shape=1")),
}
COMPARE = Suite("compare", "faults_compare", {
    **SHARED,
    "ge_as_not_lt": mismatch("got 1, expected 0", "op=ge,shape=1"),
    "ordered_ne": mismatch("got 0, expected 1", "op=ne,shape=1"),
    "zeros_differ": mismatch("got 0, expected 1"),
    "nan_equals_itself": mismatch("got 1, expected 0"),
    "le_as_lt": mismatch("got 0, expected 1"),
    "subtracts": mismatch(),
    "ignores_imaginary": mismatch(),
    "swaps_scalar": mismatch(),
    "stores_masks": mismatch("got 255, expected 1"),
})
MINMAX = Suite("minmax", "faults_minmax", {
    **SHARED,
    "takes_the_other": None,
    "loses_nan_of_a": mismatch("expected nan", ending("shape=1")),
    "loses_nan_of_b": mismatch("expected nan", ending("shape=1")),
    "loses_nan_in_body": mismatch("expected nan", ending("shape=8")),
    "loses_nan_in_tail": mismatch("expected nan", ending("shape=1")),
    "loses_negative_nan": mismatch("expected nan"),
    "infinity_as_nan": mismatch("got -?inf"),
})


@each_fault(COMPARE, MINMAX)
def test_sweep_verdict(suite, name, seed):
    suite.assert_verdict(name, seed)


NAN = np.nan
# The case, its NumPy type, a, b and the right output: inputs on which real libraries have gone wrong.
KNOWN = [
    ("compare:op=gt,dtype=u8", "u1", 200, 100, True),
    ("compare:op=gt,dtype=s64", "i8", 2**53 + 1, 2**53, True),
    ("compare:op=eq,dtype=f16", "f2", -0.0, 0.0, True),
    ("compare:op=ge", "f4", NAN, 0.29, False),
    ("minmax:op=max,dtype=u8", "u1", 200, 100, 200),
    ("minmax:op=max,dtype=s64", "i8", 2**53 + 1, 2**53, 2**53 + 1),
    ("minmax:op=max", "f4", NAN, 0.29, NAN),
    ("minmax:op=max", "f4", 0.29, NAN, NAN),
    ("minmax:op=min", "f4", NAN, 0.29, NAN),
    ("minmax:op=min", "f4", 0.29, NAN, NAN),
]


@pytest.mark.parametrize("case, dtype, a, b, right", KNOWN)
def test_built_in_kernels_on_known_inputs(kbench, case, dtype, a, b, right):
    length = 301  # a body and a tail at any vector length
    inputs = {"a": np.full(length, a, dtype), "b": np.full(length, b, dtype)}
    expected = np.full(length, right, bool if case.startswith("compare") else dtype)
    for outputs in built_in_outputs(kbench, f"{case},shape={length}", inputs, {"out": expected}).values():
        np.testing.assert_array_equal(outputs["out"], expected)
