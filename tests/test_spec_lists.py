"""Fields that hold several words or lengths: post-op chains and shapes."""
import json

import pytest

GEMM = "gemm:m=1,n=2,k=3"


def ids(kbench, spec, **options):
    return kbench("list", spec, **options).stdout.split()


@pytest.mark.parametrize("written, canonical", [
    (f"{GEMM},post_ops= Bias + RELU ", f"{GEMM},post_ops=bias+relu"),
    (f"{GEMM},post_ops=none", GEMM),
    (f"{GEMM},post_ops={'+'.join(['gelu_tanh'] * 8)}", None),
    ("compare:op=lt,shape=1e3", "compare:op=lt,shape=1000"),
    ("compare:op=lt,shape=64 X 1 × 32,b_shape=64x1x32", "compare:op=lt,shape=64x1x32"),
    ("compare:op=lt,shape=0x5,b_shape==shape", "compare:op=lt,shape=0x5"),
    ("compare:op=lt,shape=2x3x1x1x1x1x1x5000000000,b_shape=1", None),
])
def test_spellings_give_one_id(kbench, written, canonical):
    assert ids(kbench, written) == [canonical or written]


@pytest.mark.parametrize("written, message", [
    (f"{GEMM},post_ops=bias+rleu", 'did you mean "relu"'),
    (f"{GEMM},post_ops=bias+", 'unknown word ""'),
    (f"{GEMM},post_ops={'+'.join(['relu'] * 9)}", "the limit is 8"),
    ("compare:op=lt,shape=4x", "is no shape"),
    ("compare:op=lt,shape=4x-1", "-1 is negative"),
    ("compare:op=lt,shape=4x2.5", "fraction"),
    ("compare:op=lt,shape=1x1x1x1x1x1x1x1x1", "too many axes"),
    ("compare:op=lt,shape=4e9x4e9x4e9", "overflows"),
])
def test_mistakes_are_named(kbench, written, message):
    assert message in kbench("list", written, code=2).stderr


def test_a_shape_sweeps_ranges_and_lists(kbench):
    spec = {"family": "minmax", "op": "max", "shape": [{"from": 4, "to": 16, "times": 2}, "2x3", 7]}
    listed = ids(kbench, "-", stdin=json.dumps(spec))
    assert listed == [f"minmax:op=max,shape={shape}" for shape in (4, 8, 16, "2x3", 7)]


def test_reports_give_a_length_as_a_number_and_a_shape_as_text(kbench):
    params = kbench.json("check", "minmax:op=max,shape=2x3,b_shape=3")["results"][0]["params"]
    assert (params["shape"], params["b_shape"]) == ("2x3", 3)
