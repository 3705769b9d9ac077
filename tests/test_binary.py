"""compare and minmax: their references and kernels against NumPy, their fills, sweeps and errors."""
import collections
import json

import numpy as np
import pytest

from harness import SANITIZED_ONCE

COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
               "ge": np.greater_equal}
OPS = {**COMPARISONS, "max": np.maximum, "min": np.minimum}
TYPES = {"bool": "?", "u8": "u1", "s8": "i1", "s16": "i2", "s32": "i4", "s64": "i8", "f16": "f2",
         "bf16": "u2", "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}


def ops_of(dtype):
    return ["eq", "ne"] if dtype[0] == "c" else list(OPS)


def problem(op, dtype, **fields):
    return {"family": "compare" if op in COMPARISONS else "minmax", "op": op, "dtype": dtype, **fields}


def numbers(array):
    """NumPy has no bf16, so files hold its bits."""
    return (array.astype("u4") << 16).view("f4") if array.dtype == "u2" else array


def check_against_numpy(kbench, problems):
    """kbench holds each variant to the reference, and this holds each to NumPy. Returns the inputs."""
    report = kbench.json("check", "-", "--dump", "d", *SANITIZED_ONCE, stdin=json.dumps(problems))
    inputs = {}
    for result in report["results"]:
        if result["status"] != "skip":
            assert result["status"] == "pass" and not result["warnings"]
            path = kbench.directory / result["dump"]["out"]
            a, b = inputs[result["case"]] = [numbers(np.load(path.parent / f"{name}.npy")) for name in "ab"]
            with np.errstate(invalid="ignore"):
                expected = OPS[result["params"]["op"]](a, b)
            got = numbers(np.load(path))
            assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
            assert np.array_equal(got, expected, equal_nan=got.dtype.kind == "f"), result["case"]
    assert len(inputs) == len(problems)
    return list(inputs.values())


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype[0] == "c":
        parts = [0.0, -0.0, 1, np.inf, np.nan]
        return np.array([complex(real, imaginary) for real in parts for imaginary in parts], TYPES[dtype])
    size = np.dtype(TYPES[dtype]).itemsize
    sign = 1 << 8 * size - 1
    normal = 1 << {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}.get(dtype, 4 * size)
    infinity = sign - normal
    bits = [0, 1, normal - 1, normal, sign // 2, sign // 2 + 1, infinity - 1, infinity, infinity + 1,
            infinity + normal // 2, sign - 1]
    return np.array(bits + [sign | each for each in bits], f"u{size}").view(TYPES[dtype])


@pytest.mark.parametrize("dtype", TYPES)
def test_every_pair_of_edge_values(kbench, dtype):
    """In each kind of loop: on two tensors, with a row in registers, and with a scalar on either side."""
    values = edge_values(dtype)
    row, column = np.resize(values, 256), values[:, None]
    full = np.repeat(column, len(row), axis=1)
    arrays = {"row": row, "column": column, "full": full, "rows": np.tile(row, (len(values), 1))}
    for name, array in arrays.items():
        np.save(kbench.directory / f"{name}.npy", array)
    layouts = [("full", "rows"), ("full", "row"), ("row", "column"), ("column", "row")]
    check_against_numpy(kbench, [
        problem(op, dtype, shape=text(arrays[a].shape), b_shape=text(arrays[b].shape),
                inputs={"a": f"{a}.npy", "b": f"{b}.npy"})
        for op in ops_of(dtype) for a, b in layouts])


def text(shape):
    return "x".join(map(str, shape))


@pytest.mark.parametrize("seed", range(3))
def test_random_broadcasts(kbench, seed):
    random = np.random.default_rng(seed)
    problems = []
    for dtype in list(TYPES) * 4:
        rank = random.integers(1, 9)
        shape = random.integers(2, 4, rank)
        shape[random.integers(rank)] = random.integers(1, 20000 // shape.prod() + 2)
        broadcast = random.integers(3, size=rank)
        a, b = (np.where(broadcast == side, 1, shape) for side in range(2))
        problems.append(problem(str(random.choice(ops_of(dtype))), dtype, shape=text(a),
                                b_shape=text(b[random.integers(rank):]), threads=int(random.integers(1, 4))))
    check_against_numpy(kbench, problems)


@pytest.mark.parametrize("case", [
    "compare:op=ge,shape=2x19x5003,b_shape=2x1x5003,threads=2",  # bands of a long row
    "compare:op=gt,dtype=s16,shape=2x1x5,b_shape=2x9001x5",  # a short row that changes
    "minmax:op=min,dtype=s8,shape=9001x1x3,b_shape=1x2x3",  # tiles
    "minmax:op=max,dtype=f64,shape=367x3001,b_shape=3001,threads=2",  # these three stream
    "compare:op=ne,dtype=c128,shape=350001x3,b_shape=3",
    "compare:op=le,dtype=s64,shape=1000003,threads=3",
])
def test_large_shape(kbench, case):
    report = kbench.json("check", case, "--variant", "best", "--skip-check", "exact,special,repeat")
    assert [result["status"] for result in report["results"]] == ["pass"]


def test_empty_tensors(kbench):
    check_against_numpy(kbench, [problem("lt", "f32", shape="0x3", b_shape="2x1x1"),
                                 problem("max", "s8", shape=1, b_shape=0)])


@pytest.mark.parametrize("dtype", ["s16", "s64", "f16", "f32", "f64"])
def test_equal_and_neighbouring_values_are_common(kbench, dtype):
    layouts = [(4000, 4000), (4000, 1), (40, "100x40"), ("100x1", 40)]
    for a, b in check_against_numpy(kbench, [problem("le", dtype, shape=a, b_shape=b) for a, b in layouts]):
        apart = a.view(f"i{a.itemsize}") - b.view(f"i{a.itemsize}")
        assert 0.03 < (a == b).mean() < 0.5
        assert (abs(apart) == 1).mean() > (0.05 if apart.size in (a.size, b.size) else 0)
        assert np.isfinite(a).all() and np.isfinite(b).all()


@pytest.mark.parametrize("family", ["compare", "minmax"])
def test_sweep_reaches_every_operator_and_remainder(kbench, family):
    ops, remainders, ranks = collections.defaultdict(set), collections.defaultdict(set), set()
    for result in kbench.json("check", family, "--variant", "scalar", "--skip-check",
                              "exact,special,bounds,state,repeat")["results"]:
        params = result["params"]
        dtype, shape = params["dtype"], str(params["shape"])
        ops[dtype].add(params["op"])
        ranks.add(shape.count("x") + 1)
        if shape.isdigit() and shape != "0" and params["shape"] == params["b_shape"]:
            remainders[dtype].add(int(shape) * np.dtype(TYPES[dtype]).itemsize % 128)
    for dtype in TYPES:
        assert ops[dtype] == {op for op in ops_of(dtype) if problem(op, dtype)["family"] == family}
        assert not ops[dtype] or len(remainders[dtype]) == 128 // np.dtype(TYPES[dtype]).itemsize
    assert ranks == set(range(1, 9))


@pytest.mark.parametrize("case, message", [
    ("compare:op=lt,dtype=c64,shape=4", "c64 is complex and has only eq and ne"),
    ("minmax:op=max,dtype=c64,shape=4", "c64"),
    ("minmax:op=max,shape=5x4x3,b_shape=2x3", "on axis -2 they have 4 and 2"),
    ("compare:op=eq,shape=0,b_shape=2", "they have 0 and 2"),
    ("compare:op=eq,shape=4000000000x1,b_shape=4000000000", "overflows"),
    ("compare:op=eq,shape=0x4000000000x4000000000", "overflows"),
    ("compare:op=eq,shape=1x1x4000000000x1,b_shape=0x4000000000x1x1", "overflows"),
    ("compare:shape=4", "op"),
])
def test_refused_cases(kbench, case, message):
    assert message in kbench("check", case, code=2).stderr


def test_bytes_count_a_broadcast_operand_once(kbench):
    [result] = kbench.json("run", "compare:op=lt,dtype=f64,shape=10x30,b_shape=30", "--variant", "scalar",
                           "--time", "0.002", "-o", "report.json")["results"]
    assert result["gbps"] * result["time"]["mean_ns"] == pytest.approx(330 * 8 + 300, rel=0.01)
