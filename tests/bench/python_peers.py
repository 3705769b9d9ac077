"""NumPy's and PyTorch's side of scripts/peers.sh.

It prints its versions. Then, for each path of a kbench report on standard input, it times the peers on that
report's case and CPU, and prints one line of JSON with each side's median nanoseconds a call.
"""
import functools
import itertools
import json
import math
import mmap
import os
import statistics
import sys
import time

import numpy as np

try:
    import torch
except ImportError:
    torch = None

TYPES = {"bool": "?", "u8": "u1", "s8": "i1", "s16": "i2", "s32": "i4", "s64": "i8", "f16": "f2", "f32": "f4",
         "f64": "f8"}
# NumPy's name for each operator, and PyTorch's.
OPERATORS = {"eq": ("equal", "eq"), "ne": ("not_equal", "ne"), "lt": ("less", "lt"),
             "le": ("less_equal", "le"), "gt": ("greater", "gt"), "ge": ("greater_equal", "ge"),
             "max": ("maximum", "maximum"), "min": ("minimum", "minimum")}
SLICE_NS = 1_000_000
LEAST_SAMPLES = 6
RANDOM = np.random.default_rng(1)


def require(condition, what):
    if not condition:
        sys.exit(f"peers: {what}")


def empty(shape, dtype):
    """On shared pages, as kbench's tensors are. NumPy's own large arrays would get huge pages."""
    count = math.prod(shape)
    pages = mmap.mmap(-1, max(1, count * np.dtype(dtype).itemsize))
    return np.frombuffer(pages, dtype, count).reshape(shape)


def filled(shape, dtype):
    """Ordinary values. They repeat after a long, odd period, which costs a large table no seconds."""
    array = empty(shape, dtype)
    period = min(array.size, 1_000_003)
    values = RANDOM.uniform(-1, 1, period) if array.dtype.kind == "f" else RANDOM.integers(0, 256, period)
    values = (values & 1 if array.dtype.kind == "b" else values).astype(dtype)
    flat = array.reshape(-1)
    for start in range(0, flat.size, max(period, 1)):
        flat[start:start + period] = values[:flat.size - start]
    return array


def binary(family, params):
    require(params["dtype"] in TYPES, f"there is no peer for dtype={params['dtype']}")
    shapes = [tuple(map(int, str(params[key]).split("x"))) for key in ("shape", "b_shape")]
    a, b = (filled(shape, TYPES[params["dtype"]]) for shape in shapes)
    out = empty(np.broadcast_shapes(*shapes), "?" if family == "compare" else a.dtype)
    numpy_name, torch_name = OPERATORS[params["op"]]
    calls = {"numpy": functools.partial(getattr(np, numpy_name), a, b, out=out)}
    if torch:
        calls["torch"] = functools.partial(getattr(torch, torch_name), *map(torch.from_numpy, (a, b)),
                                           out=torch.from_numpy(out))
    return calls, None


def table_of(params):
    rows, dim = params["rows"], params["dim"]
    if params["dtype"] != "u8_fused":
        return filled((rows, dim), TYPES[params["dtype"]])
    table = filled((rows, dim + 8), "u1")
    table[:, dim:] = filled((rows, 2), "f4").view("u1")
    return table


def index_sets(table, indices):
    """As in kernels/embedding_bag/family.c: enough to fetch the table twice over, or else 1 GiB of rows."""
    fetched = indices.size * max(table[0].nbytes, 64)
    return math.ceil(min(min(2 * table.nbytes, 2**30) / fetched, 2**19, 2**27 / indices.nbytes))


def embedding_bag(_, params):
    require(torch, "embedding_bag needs PyTorch; set PYTHON to an interpreter that has it")
    for key, known in {"dtype": ("f32", "u8_fused"), "lengths": ("fixed",), "distribution": ("uniform",),
                       "weights": ("none", "per_index"), "mode": ("sum",)}.items():
        require(params[key] in known, f"there is no peer for {key}={params[key]}")
    index_type, total = TYPES[params["index"]], params["bags"] * params["bag_size"]
    require(total > 0, "there is nothing to look up")
    table, indices = table_of(params), empty((total,), index_type)
    sets = RANDOM.integers(0, params["rows"], (index_sets(table, indices), total), index_type)
    indices[:] = sets[0]
    offsets = np.arange(params["bags"] + 1, dtype=index_type) * params["bag_size"]
    weights = torch.from_numpy(filled((total,), "f4")) if params["weights"] == "per_index" else None
    # These are behind PyTorch's EmbeddingBag modules, without their checks in Python.
    operator = (torch.ops.quantized.embedding_bag_byte_rowwise_offsets if params["dtype"] == "u8_fused"
                else torch.embedding_bag)
    call = functools.partial(operator, *map(torch.from_numpy, (table, indices, offsets)),
                             per_sample_weights=weights, include_last_offset=True)
    rotation = itertools.cycle(sets)

    def rotate():
        indices[:] = next(rotation)

    return {"torch": call}, rotate if len(sets) > 1 else None


def median_ns(call, refresh, seconds):
    """As kbench times: slices after an untimed call, or single calls if inputs are rotated between them."""
    def sample(calls):
        if refresh:
            refresh()
        start = time.perf_counter_ns()
        for _ in range(calls):
            call()
        return (time.perf_counter_ns() - start) / calls

    sample(1)
    calls = 1 if refresh else math.ceil(SLICE_NS / sample(1))
    samples, deadline = [], time.monotonic() + seconds
    while len(samples) < LEAST_SAMPLES or time.monotonic() < deadline:
        samples.append(sample(calls))
    return statistics.median(samples)


@functools.lru_cache(maxsize=1)
def peers_for(family, params_json):
    makers = {"compare": binary, "minmax": binary, "embedding_bag": embedding_bag}
    require(family in makers, f"there is no peer for {family}")
    params = json.loads(params_json)
    require(params["threads"] == 1 and params["cache"] == "hot", "the peers run on one thread and hot caches")
    return makers[family](family, params)


def serve(seconds):
    for path in sys.stdin:
        with open(path.rstrip("\n"), encoding="utf-8") as report:
            results = json.load(report)["results"]
        require(len(results) == 1, f"a turn is one case on one variant, not {len(results)} results")
        [result] = results
        os.sched_setaffinity(0, result["cpus"])
        calls, refresh = peers_for(result["family"], json.dumps(result["params"]))
        times = {peer: median_ns(call, refresh, seconds) for peer, call in calls.items()}
        print(json.dumps({"case": result["case"], "variant": result["variant"],
                          "kbench": result["time"]["median_ns"], **times}), flush=True)


def main(seconds):
    if not torch:
        print(f"NumPy {np.__version__}, no PyTorch", flush=True)
        return serve(seconds)
    torch.set_num_threads(1)
    fbgemm = "with" if "fbgemm" in torch.backends.quantized.supported_engines else "without"
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__} {fbgemm} FBGEMM", flush=True)
    with torch.inference_mode():
        return serve(seconds)


if __name__ == "__main__":
    main(float(sys.argv[1]))
