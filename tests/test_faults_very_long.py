"""The sweep's thin, very long cases, and its huge ones, against kernels that go wrong only there."""
import os

import pytest

from conftest import BUILD
from families import build
from faults import SEEDS, assert_reproduces, library

HUGE = "past-32-bits"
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
    skipped, = [result for result in results if result["status"] != "pass" and result["name"] != HUGE]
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


WRONG_END = ("mismatch", "with values only from ")
OVERFLOWS = {
    "conv2d": {"input_in_int": ("out_of_bounds", "before the start of x"), "input_in_unsigned": WRONG_END,
               "pixel_in_int": ("out_of_bounds", "before the start of x"),
               "output_in_int": ("out_of_bounds", "before the start of y")},
    "embedding_bag": {"input_in_int": WRONG_END, "input_in_unsigned": WRONG_END},
    "compare": {"count_in_int": ("mismatch", "only from shape=2147483648 on"),
                "row_in_int": ("out_of_bounds", "before the start of out")},
    "minmax": {"count_in_int": ("mismatch", "only from shape=2147483648 on")},
}


def huge(kbench, family, *options, code):
    """Each variant's results, less the cases that it doesn't support."""
    results = kbench.json("check", family, "--match", HUGE, *options, code=code)["results"]
    kept = {result["variant"]: [] for result in results}
    for result in results:
        if "support" not in result.get("reason", ""):
            kept[result["variant"]].append(result)
    return kept


@pytest.mark.parametrize("family", OVERFLOWS)
@pytest.mark.parametrize("seed", SEEDS)
def test_sweep_takes_dense_tensors_past_32_bits_in_little_memory(kbench, family, seed):
    results = huge(kbench, family, "--lib", library("faults_huge"), "--seed", seed,
                   "--variant", "f.[!mn]*", "--max-memory", "32M", "--timeout", 600, code=1)
    for name, (kind, text) in OVERFLOWS[family].items():
        failure = results["f." + name][0]["failure"]
        assert failure["kind"] == kind and text in failure["message"], name
        assert "overflowed 32 bits" in failure["message"]
    assert_reproduces(failure, kbench.directory)
    if family in ("conv2d", "embedding_bag"):
        assert {result["status"] for result in results["f.right"]} - {"skip"} == {"pass"}
    if family == "conv2d":
        assert results["f.copies_its_input"][0]["reason"] == (
            "it would allocate gigabytes for this case")


def test_a_variant_gets_one_costly_huge_case_and_a_built_in_one_only_when_asked(kbench):
    options = ("--variant", "best", "--timeout", 600)
    first, *rest = sum(huge(kbench, "gelu", *options, code=2).values(), [])
    assert "--level long" in first["reason"]
    results = kbench.json("check", "compare", "--match", "*dtype=u8,shape=2147483715", "--level", "long",
                          *options)["results"]
    assert [result["status"] for result in results] == ["pass"] + 5 * ["skip"]
    assert "only one such case" in results[1]["reason"]


@pytest.mark.parametrize("variant, reason", [("refuse_workspace", "ran out of memory"),
                                             ("map_workspace", "would allocate gigabytes")])
def test_a_right_kernel_that_needs_a_copy_of_a_huge_tensor_is_skipped(kbench, variant, reason):
    result, = huge(kbench, "embedding_bag", "--lib", library("faults_huge"), "--variant", "f." + variant,
                   code=2)["f." + variant]
    assert result["status"] == "skip" and reason in result["reason"]


@pytest.mark.unsanitized("the shorter call has to be quick")
def test_a_hang_on_a_huge_case_fails(kbench):
    # If the machine stalls in the shorter call, the time allowed isn't known to be ample, and that is a skip.
    for _ in range(10):
        result, = huge(kbench, "embedding_bag", "--lib", library("faults_huge"), "--variant", "f.never_end",
                       "--timeout", 8, code=None)["f.never_end"]
        if result["status"] != "skip":
            break
    assert result["failure"]["kind"] == "timeout"
