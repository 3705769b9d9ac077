"""The cuda plugin, without a GPU: as compiled, and its host code on a mock runtime."""
import re
import subprocess

import pytest

from conftest import BUILD, ROOT
from gpus import check_two, not_sanitized, one_line, only, stand_in
from harness import BRIEF, TINY

needs_plugin = pytest.mark.skipif(not (BUILD / "plugins/cuda.so").exists(), reason="needs nvcc")
needs_mock = pytest.mark.skipif(not stand_in("mock_cuda").exists(), reason="needs CUDA's headers")
MOCK = ("--lib", stand_in("mock_cuda"), "--variant", "cuda")
pytestmark = not_sanitized


@needs_plugin
def test_no_kernel_spills_or_needs_a_stack():
    log = (BUILD / "obj/plugins/gpu/functions.log").read_text()
    frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads", log)
    assert len(frames) >= log.count("Compiling entry function") > 0
    assert {(stores, loads) for _, stores, loads in frames} == {("0", "0")}
    # Another release may keep an argument on the stack, which is no spill.
    if "cuda_13.0" in (BUILD / "stamps/nvcc").read_text():
        assert {stack for stack, _, _ in frames} == {"0"}


@needs_plugin
@pytest.mark.parametrize("command", ["check", "info"])
def test_without_a_gpu_it_loads_and_says_so(kbench, command):
    said = one_line(kbench(command, "--lib", "cuda", env={"CUDA_VISIBLE_DEVICES": ""}, code=2))
    assert re.search("can run no case: (no NVIDIA driver for CUDA|the NVIDIA driver finds no GPU|"
                     "cudaGetDeviceCount returned cudaError)", said)


@pytest.mark.parametrize("setting, words", [
    ("NVCC=no-such-nvcc", "found no CUDA toolkit"),
    pytest.param("NVCCFLAGS=-ccbin /bin/false", "can't compile an empty file", marks=needs_plugin)])
def test_a_missing_or_unfit_nvcc_leaves_the_plugin_out(tmp_path, setting, words):
    done = subprocess.run(["make", f"BUILD={tmp_path}", setting, tmp_path / "plugins/cuda.so"], cwd=ROOT,
                          capture_output=True, text=True, check=True)
    assert "The cuda plugin is left out" in done.stdout and words in done.stdout


@needs_mock
def test_times_come_from_events_that_leave_out_transfers(kbench):
    report = kbench.json("run", TINY + ",lda=7,ldc=8", *MOCK, *BRIEF, "--device", "gpu b", "-o", "out.json")
    assert only(report)["time"]["median_ns"] == pytest.approx(2000, rel=1e-3)
    [device] = report["machine"]["devices"]
    assert (device["name"], device["type"]) == ("Mock GPU B", "gpu")
    assert device["driver"].endswith("for CUDA 12.8")


@needs_mock
def test_a_cold_call_follows_an_eviction_that_its_events_leave_out(kbench):
    result = only(kbench.json("run", TINY + ",cache=cold", *MOCK, *BRIEF, "-o", "out.json"))
    assert result["time"]["min_ns"] == pytest.approx(5000, rel=1e-3) == result["time"]["median_ns"]


@needs_mock
def test_a_gpu_that_the_build_has_no_code_for_is_not_the_kernels_fault(kbench):
    done = kbench("check", TINY, *MOCK, env={"MOCK_OLD_GPU": "1"}, code=2)
    assert "make plugins CUDA_ARCHS=70" in done.stderr


@needs_mock
def test_cublas_skips_only_cold_cases_on_a_gpu_that_the_build_has_no_code_for(kbench):
    hot, cold = kbench.json("run", TINY, TINY + ",cache=cold", "--lib", stand_in("mock_cublas"), "--variant",
                            "cublas", *BRIEF, "-o", "out.json", env={"MOCK_OLD_GPU": "1"})["results"]
    assert (hot["status"], cold["status"]) == ("pass", "skip") and "time" in hot and "time" not in cold
    assert "can't be emptied" in cold["reason"] and "make plugins CUDA_ARCHS=70" in cold["reason"]


@needs_mock
def test_the_limits_come_from_a_copy_and_a_loop_on_the_device(kbench):
    limit = only(kbench.json("run", TINY, *MOCK, *BRIEF, "-o", "report.json"))["limit"]
    assert (limit["gbps"], limit["gflops"]) == pytest.approx((200, 2000), rel=1e-3)


@needs_mock
@pytest.mark.parametrize("function", [
    "cudaMalloc", "cudaFuncGetAttributes", "cudaMemcpyHostToDevice", "cudaStreamSynchronize",
    "cudaEventRecord", "cudaLaunchKernel", "cudaEventSynchronize", "cudaEventElapsedTime",
    "cudaMemcpyDeviceToHost", "cudaFree"])
def test_a_sticky_error_fails_one_case(kbench, function):
    first, second = check_two(kbench, MOCK, function, 700, code=1)
    assert (first["failure"]["kind"], second["status"]) == ("crash", "pass")
    assert re.sub("(Host|Device)To.*", "", function) + " returned" in first["failure"]["message"]


@needs_mock
@pytest.mark.parametrize("function, status", [
    ("cudaMalloc", 2), ("cudaSetDevice", 46), ("cudaEventCreate", 2)])
def test_a_full_or_busy_gpu_is_the_machines_error(kbench, function, status):
    first, second = check_two(kbench, MOCK, function, status, code=3)
    assert (first["status"], second["status"]) == ("error", "pass") and function in first["reason"]


@needs_mock
def test_the_peer_asks_cublas_for_the_right_product(kbench):
    spec = """{"family": "gemm", "m": 3, "n": 4, "k": 5, "layout": ["row", "col"], "transa": [false, true],
               "transb": [false, true], "alpha": 2, "beta": [0, 3], "lda": 6, "ldb": 7, "ldc": 8}"""
    report = kbench.json("check", "-", "--lib", stand_in("mock_cublas"), "--variant", "cublas", stdin=spec)
    assert [result["status"] for result in report["results"]] == ["pass"] * 16
