"""Every device kernel and load path, whichever of them the edge sweep reaches on this machine."""
import re
import shutil
import subprocess
from itertools import product

import pytest

from conftest import ROOT
from gpus import needs_pocl, not_sanitized

pytestmark = [needs_pocl, not_sanitized]

# These three checks vary the host's memory and state, which a device kernel never sees.
OPENCL = ["--lib", "opencl", "--variant", "opencl",
          *(f"--skip-check={check}" for check in ("bounds", "state", "repeat"))]
# On one compute unit, a product with a few columns less than this takes the tile of that side.
SIDES = [32, 64, 128]


def gemms(side):
    """Each way that each matrix can run, aligned and not, with partial tiles and a partial step."""
    for layout, transa, transb, odd in product(["row", "col"], ["false", "true"], ["false", "true"], [0, 1]):
        yield (f"gemm:m={2 * side - 4 - odd},n={side - 4 - odd},k={20 + odd},batch={1 + odd},layout={layout},"
               f"transa={transa},transb={transb},alpha=0.5,beta={2 * odd - 1}")
    shape = f"gemm:m={side - 3},n={side - 2}"
    yield f"{shape},k=35,lda=40,ldb={side},ldc={side},beta=1,post_ops=bias+gelu_erf+scale"
    yield f"{shape},k=301,layout=col,post_ops=bias+relu"
    yield f"{shape},k=0,beta=2,post_ops=bias"


def forward_convolutions(outputs, groups):
    kinds = [*product(["f32", "f16", "s8", "s8,out=s8"], ["nhwc", "nchw"], [5, 16]),
             ("s8", "nchw4", 20), ("s8,out=s8", "nchw4", 16)]
    for dtype, layout, depth in kinds:
        post_ops = "none" if dtype == "s8" else "scale+bias+prelu"
        yield (f"conv2d:dtype={dtype},layout={layout},n=2,c={groups * depth},h=7,w=16,k={groups * outputs},"
               f"groups={groups},r=3,s=2,stride_w=2,dilation_h=2,pad_top=3,pad_bottom=1,pad_left=1,"
               f"post_ops={post_ops}")


def backward_convolutions(outputs, groups):
    for dtype, (layout, depth) in product(["f32", "f16"], [("nhwc", 5), ("nhwc", 8), ("nchw", 5)]):
        yield (f"conv2d:dir=bwd_data,dtype={dtype},layout={layout},n=2,c={groups * outputs},h=19,w=23,"
               f"k={groups * depth},groups={groups},r=3,s=4,stride_h=2,stride_w=4,dilation_w=2,pad=2")


def tiled(side):
    yield from gemms(side)
    yield from forward_convolutions(side - 4, 1)
    yield from forward_convolutions(side - 2, 2)
    yield from backward_convolutions(side - 4, 1)
    # A planar 1 x 1 filter is read in quads, though its image is not.
    for dtype in "f32", "f16", "s8":
        yield f"conv2d:dtype={dtype},layout=nchw,c=24,h=11,k={side - 4},r=1"


def depthwise(kind, channels):
    return f"conv2d:dtype={kind},c={channels},k={channels},groups={channels},h=9,r=3,stride=2,pad=1"


SLICED = [
    "gemm:m=5,n=9,k=300,beta=1,post_ops=bias+clip",
    "gemm:m=9,n=5,k=1100,batch=2,layout=col",
    "conv2d:dtype=f16,layout=nchw,c=70,h=4,k=9,r=3,pad=1,post_ops=bias",
    "conv2d:dtype=s8,layout=nchw4,c=256,h=4,k=12,r=3,pad=1",
    "conv2d:dir=bwd_data,c=9,h=5,k=100,r=3,stride=2,pad=1",
]


def assert_all_pass(kbench, cases, **settings):
    environment = {f"POCL_{name}": str(value) for name, value in settings.items()}
    report = kbench.json("check", *cases, *OPENCL, "--device", "cpu", env=environment)
    assert [result["status"] for result in report["results"]] == ["pass"] * len(cases)


@pytest.mark.parametrize("side", SIDES)
def test_each_tile_takes_every_type_layout_and_alignment(kbench, side):
    assert_all_pass(kbench, list(tiled(side)), MAX_PTHREAD_COUNT=1)


def test_narrow_groups_need_no_tiles(kbench):
    cases = [depthwise(*case) for case in product(["f32", "f16", "s8", "f32,dir=bwd_data"], [12, 13])]
    assert_all_pass(kbench, [*cases, *forward_convolutions(2, 6), *backward_convolutions(3, 5)])


@pytest.mark.parametrize("compute_units", [1, 16])
def test_slices_of_the_depth_add_up(kbench, compute_units):
    assert_all_pass(kbench, SLICED, MAX_PTHREAD_COUNT=compute_units)


def test_a_device_with_small_groups_still_runs_large_cases(kbench):
    assert_all_pass(kbench, ["gemm:m=250,n=250,k=40", "compare:op=lt,shape=9001"], MAX_WORK_GROUP_SIZE=64)


def simulated_tiles(side):
    """Few and small, since the simulator is slow. The gemm takes three steps, so it refills a buffer."""
    length, image = side // 2 + 12, f"h=4,w={side // 8 + 4}"
    cases = [f"gemm:m={length},n={length},k={36 if side == 64 else 20},beta=1",
             f"conv2d:dtype=f16,c=4,{image},k={length},r=1,s=2,pad_left=1",
             f"conv2d:dtype=s8,out=s8,c=16,{image},k={length},r=1"]
    return cases, {f"gemm_{side}", f"conv_float_{side}", f"conv_int8_{side}"}


SIMULATED = {
    **{f"tiles of {side}": simulated_tiles(side) for side in SIDES},
    "untiled": ([SLICED[0], "gemm:m=7,n=9,k=11,layout=col,transb=true", depthwise("s8", 12)],
                {"gemm_32", "join_slices", "conv_direct"}),
    "elementwise": (["compare:op=le,dtype=f16,shape=4101,b_shape=1", "compare:op=eq,shape=9x7,b_shape=7",
                     "minmax:op=min,dtype=u8,shape=9x19,b_shape=19", "minmax:op=max,shape=2051"],
                    {"compare", "minmax"}),
}


def test_every_kernel_is_simulated():
    listed = (ROOT / "plugins/gpu/device/list.h").read_text()
    assert set().union(*(kernels for _, kernels in SIMULATED.values())) == set(
        re.findall(r"X\((?:BINARY|TILE|UNTILED)_KERNEL, (\w+)", listed))


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed")
@pytest.mark.parametrize("group", SIMULATED)
def test_no_kernel_races_or_reads_misaligned(kbench, group):
    """PoCL runs a group's threads in turn, on a CPU that loads from most addresses, so it shows neither."""
    cases, kernels = SIMULATED[group]
    done = subprocess.run(
        ["oclgrind", "--data-races", "--uniform-writes", "--inst-counts", "--compute-units", "1",
         kbench.path, "check", *cases, *OPENCL, "--skip-check=exact", "--skip-check=special",
         "--timeout", "300"], capture_output=True, encoding="utf-8", timeout=900)
    assert done.returncode == 0 and f"{len(cases)} passed" in done.stdout, done.stdout
    # Each finding names the thread as its "Entity".
    assert "Entity" not in done.stderr, done.stderr
    assert set(re.findall(r"executed for kernel '(\w+)'", done.stderr)) == kernels
