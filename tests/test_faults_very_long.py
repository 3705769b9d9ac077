"""The sweep's thin, very long cases, against kernels that lose the last step of one axis."""
import os

import pytest

from conftest import BUILD
from families import build
from faults import SEEDS, library

ONLY = "the only element"
# Where each variant is wrong. One that loses a term of its sums writes everything.
WRONG = {
    "gemm": {"m": "the last row", "n": "the last column", "k": ONLY, "batch": "the last plane"},
    "gelu": {"n": "the last element"},
    "softmax": {"rows": "the last row", "cols": "the last column"},
    "embedding_bag": {"rows": "", "dim": "the last column", "bags": "the last row", "bag_size": ONLY},
    "compare": {"shape": "the last element"},
    "minmax": {"shape": "the last element"},
    "conv2d": {"n": "the last block", "h": "the last row", "w": "the last column", "groups": "the last plane",
               "k": "the last plane", "r": ONLY, "s": ONLY, "c": ONLY},
}


@pytest.mark.skipif(BUILD.name == "sanitize", reason="the other sweeps take these cases through the harness")
@pytest.mark.parametrize("family", WRONG)
@pytest.mark.parametrize("seed", SEEDS)
def test_sweep_finds_the_end_of_each_axis(kbench, family, seed):
    results = kbench.json("check", family, "--lib", library("faults_very_long"), "--variant", "f.*",
                          "--seed", seed, code=1)["results"]
    ran = {result["variant"][len("f."):]: result for result in results if result["status"] != "skip"}
    assert ran.keys() == WRONG[family].keys()
    for name, result in ran.items():
        assert result["failure"]["kind"] == "mismatch"
        assert f"wrong: {WRONG[family][name]}" in result["failure"]["message"], name


def very_long(kbench, *args):
    return kbench("list", *args, "--match", "very-long").stdout.split()


def test_a_plugins_family_gets_them_within_its_ranges(kbench, tmp_path):
    assert very_long(kbench, "rmsnorm", "--level", "normal", "--lib", build(tmp_path)) == [
        f"rmsnorm:rows={2**24 + 1},cols=1", f"rmsnorm:rows=1,cols={2**24 + 1}"]
    limited = build(tmp_path, ('{"rows", KB_FIELD_INT,', '{"rows", KB_FIELD_INT, .max = 100000,'))
    assert "rmsnorm:rows=65537,cols=1" in very_long(kbench, "rmsnorm", "--level", "normal", "--lib", limited)


def test_the_quick_level_has_none(kbench):
    assert "none of the" in kbench("list", "--level", "quick", "--match", "very-long", code=2).stderr


def test_one_that_memory_has_no_room_for_is_skipped(kbench):
    results = kbench.json("check", "gelu", "--variant", "scalar", "--max-memory", "64M")["results"]
    skipped, = [result for result in results if result["status"] != "pass"]
    assert (skipped["status"], skipped["name"]) == ("skip", "very-long") and "memory" in skipped["reason"]


def test_a_right_kernel_that_times_out_does_not_fail(kbench):
    results = kbench.json("check", "gelu", "--variant", "scalar", "--match", "very-long", "--timeout", "1e-6",
                          code=None)["results"]
    result, = results
    assert result["status"] == "pass" or (result["status"] == "skip" and "too slow" in result["reason"])


def overdue(kbench, variant, code):
    results = kbench.json("check", "gemm", "--match", "very-long", "--timeout", 0.5, "--lib",
                          library("faults_overdue"), "--variant", "f." + variant, code=code)["results"]
    result, = [result for result in results if result["params"]["k"] > 1]
    return result


def test_a_hang_fails(kbench):
    if "KBENCH_EMULATED" in os.environ:
        pytest.skip("an emulator is too slow for a second try")
    assert overdue(kbench, "counts_in_f32", 1)["failure"]["kind"] == "timeout"


def test_one_that_is_as_slow_on_a_shorter_case_is_skipped(kbench):
    result = overdue(kbench, "right_but_slow", None)
    assert result["status"] == "skip" and "too slow" in result["reason"]


def test_the_name_spares_a_users_case_no_check(kbench):
    result, = kbench.json("check", "gelu:n=24,name=very-long", "--lib", library("faults_gelu"),
                          "--variant", "f.loses_nan", code=1)["results"]
    assert result["failure"]["check"] == "special"
