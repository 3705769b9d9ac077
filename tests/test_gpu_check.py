"""scripts/gpu-check.sh: on PoCL, and its CUDA steps on mocks of the runtime, cuBLAS and compute-sanitizer."""
import os
import shutil
import subprocess

import pytest

from conftest import BUILD, ROOT
from gpus import needs_pocl, not_sanitized, one_line, stand_in
from harness import TINY

pytestmark = not_sanitized

SANITIZER = """#!/bin/sh
while [ "$1" != --log-file ]; do shift; done
printf '========= COMPUTE-SANITIZER\\n%s' "$SAYS" >"${2%.*}.$$"
shift 2
[ "$KBENCH_GPU_MARGINS" = off ] && exec "$@"
"""
IDLE = "========= Error: Target application terminated before first instrumented API call\n"


def gpu_check(directory, *args, code, **settings):
    env = {**os.environ, "KBENCH": str(BUILD / "kbench"), "OUT": "my results", "TIME": "0.002", **settings}
    done = subprocess.run([ROOT / "scripts/gpu-check.sh", *args], cwd=directory, env=env, capture_output=True,
                          text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def verdicts(directory):
    return (directory / "my results/verdicts.txt").read_text().splitlines()


@pytest.fixture
def mocked(tmp_path):
    """The settings for a kbench whose cuda and cublas plugins are mocks."""
    if not stand_in("mock_cuda").exists():
        pytest.skip("needs CUDA's headers")
    folder = tmp_path / "my build"
    (folder / "plugins").mkdir(parents=True)
    shutil.copy(BUILD / "kbench", folder)
    for name in "cuda", "cublas":
        shutil.copy(stand_in(f"mock_{name}"), folder / f"plugins/{name}.so")
    (folder / "compute-sanitizer").write_text(SANITIZER)
    (folder / "compute-sanitizer").chmod(0o755)
    return {"KBENCH": str(folder / "kbench"), "PATH": f"{folder}:{os.environ['PATH']}", "SWEEP": TINY,
            "GEMM_SIZE": "8"}


@needs_pocl
def test_a_cpu_is_measured_but_not_held_to_the_targets(tmp_path):
    gpu_check(tmp_path, "opencl", "--device", "cpu", code=0, STEPS="sweep bandwidth gemm", SWEEP=TINY,
              ELEMENTS="4096", GEMM_SIZE="32")
    assert [line.split()[0] for line in verdicts(tmp_path)] == ["passed"] + ["measured"] * 11


@needs_pocl
@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
@pytest.mark.parametrize("bug, code", [("", 0), ("idle_read", 1)])
def test_the_sanitizer_finds_a_read_that_no_result_shows(tmp_path, bug, code):
    (tmp_path / "plugins").mkdir()
    shutil.copy(BUILD / "kbench", tmp_path)
    shutil.copy(stand_in("planted"), tmp_path / "plugins/opencl.so")
    gpu_check(tmp_path, "opencl", code=code, KBENCH="./kbench", STEPS="sweep sanitizer", SWEEP=TINY,
              PLANTED_BUG=bug)
    assert verdicts(tmp_path)[0].startswith("passed")
    assert ("Invalid read" in (tmp_path / "my results/oclgrind.log").read_text()) == bool(bug)


@pytest.mark.parametrize("says, word", [
    ("========= ERROR SUMMARY: 0 errors\n", "passed"), ("========= ERROR SUMMARY: 10 errors\n", "FAILED"),
    ("", "FAILED"), (IDLE, "FAILED"), (IDLE + "========= ERROR SUMMARY: 0 errors\n", "passed"),
    ("========= Error: Device not supported\n========= ERROR SUMMARY: 0 errors\n", "FAILED")])
def test_compute_sanitizer_must_say_that_all_is_well(tmp_path, mocked, says, word):
    gpu_check(tmp_path, code=int(word == "FAILED"), STEPS="sanitizer", SAYS=says, **mocked)
    assert [line.split()[0] for line in verdicts(tmp_path)] == [word] * 3


def test_half_of_cublas_misses_the_target(tmp_path, mocked):
    gpu_check(tmp_path, code=1, STEPS="gemm", **mocked)
    assert verdicts(tmp_path) == ["MISSED    gemm:m=8,n=8,k=8: 50% of cuBLAS's speed, target 70%"]


def test_a_gpu_that_can_run_nothing_stops_it_at_once(tmp_path, mocked):
    assert "CUDA_ARCHS=70" in gpu_check(tmp_path, code=2, MOCK_OLD_GPU="1", **mocked).stderr
    assert not (tmp_path / "my results/sweep.json").exists()


def test_a_step_that_is_left_out_is_no_pass(tmp_path, mocked):
    (tmp_path / "my build/plugins/cublas.so").unlink()
    gpu_check(tmp_path, code=3, STEPS="gemm", **mocked)
    assert [line.split()[0] for line in verdicts(tmp_path)] == ["left", "measured"]


@pytest.mark.parametrize("args, steps, words", [
    (["metal"], "sweep", "cuda or opencl"), ([], "swep", "no step"),
    (["--device", "Z"], "sweep", "library cuda")])
def test_what_cannot_run_gets_one_line(tmp_path, args, steps, words):
    assert words in one_line(gpu_check(tmp_path, *args, code=2, STEPS=steps))
