"""The sweep against deliberately broken f32 gemm kernels: the faults that any family's kernels can have."""
import os
import platform
import re
import resource

import numpy as np
import pytest

import faults
from faults import SEEDS, Suite, assert_reproduces, built_in_outputs, each_fault, library, whole_sweep
from harness import BRIEF

X86 = platform.machine() == "x86_64"
UNIT = "m=1,n=1,k=1"
FILES = "inputs.a=a.npy,inputs.b=b.npy"
NEVER_WROTE = "got nan.*heap or stack memory that it never wrote"
PAST_BLOCK = "up to 4 bytes past the end of a block of 72 bytes"


def fault(kind, message, shrunk=UNIT):
    return faults.Fault(kind, message, shrunk)


def mismatch(detail="", shrunk=UNIT):
    return faults.mismatch(detail, shrunk)


def stray(message, shrunk=UNIT):
    return faults.stray(message, shrunk)


# For each plugin, each variant's failure; or for one that passes, its warning or None.
EXPECTED = {
    "memory": {
        "reads_after_a": stray("reads .*4 bytes past the end of a"),
        "reads_after_b": stray("reads .*past the end of b.*reaches 12 bytes", "m=1,n=5,k=1"),
        "reads_after_c": stray("reads .*4 bytes past the end of c"),
        "reads_before_b": stray("reads .*4 bytes before the start of b"),
        "reads_gap": stray(r"reads .*4 bytes into the gap after a\[0, 0\]", 2),
        "multiplies_gap_by_zero": mismatch("poison got in", "m=2,n=1,k=1,lda=2"),
        "writes_after_c": stray("writes up to 8 bytes past the end of c"),
        "writes_before_c": stray("writes up to 4 bytes before the start of c"),
        "writes_after_a": stray("writes .*4 bytes past the end of a"),
        "writes_gap": stray(r"writes up to 4 bytes into the gap after c\[0, 0\]", "m=2,n=1,k=1,ldc=4"),
        "rewrites_gap": stray(r"4 bytes into the gap after c\[0, 0\]", 2),
        "modifies_a": fault("input_modified", r"writes to the input a\[0, 0\]"),
        "modifies_and_restores_b": fault("input_modified", r"writes to the input b\[0, 0\]"),
        "packs_b_in_place": fault("input_modified", r"writes to the input b\[0, 0\]"),
        "assumes_alignment": fault("crash", "unaligned address" if X86 else "SIGBUS", "m=1,n=4,k=1"),
        "rounds_address_down": mismatch("poison got in"),
        "offset_of_a_in_int32": stray("reads .*8589934592 bytes before the start of a", 3),
        "offset_of_b_in_uint32": mismatch(shrunk=19),
        "offset_of_c_in_int32": stray("writes .*8589934592 bytes before the start of c", 3),
        "uses_fresh_heap": mismatch(NEVER_WROTE),
        "uses_fresh_aligned_heap": mismatch(NEVER_WROTE),
        "uses_freed_heap": mismatch(NEVER_WROTE),
        "uses_fresh_stack": mismatch(NEVER_WROTE),
        "writes_after_workspace": stray(PAST_BLOCK + r" \(allocated in faults_memory.so\+0x"),
        "writes_after_aligned_leak": stray(PAST_BLOCK),
        "writes_before_workspace": stray("up to 4 bytes before the start of a block of 72 bytes"),
        "writes_after_temporary": stray(PAST_BLOCK),
        "adds_after_workspace": stray("past the end of a block of 72 bytes"),
        "adds_before_workspace": stray("before the start of a block of 72 bytes"),
        "adds_f64_after_workspace": stray("past the end of a block of 72 bytes"),
        "writes_after_oldest_block": stray(PAST_BLOCK),
        "right_with_its_heap": None,
    },
    "cases": {
        "m_tail": mismatch("never written.*the last row", "m=77,n=1,k=1"),
        "n_tail": mismatch("never written.*the last 3 columns", "m=1,n=99,k=1"),
        "k_tail": mismatch(shrunk="m=1,n=1,k=63"),
        "corner": mismatch(shrunk="m=5,n=3,k=1"),
        "transposed_tail": mismatch(shrunk="m=1,n=13,k=1,transb=true"),
        "whole_tiles": mismatch(shrunk="m=16,n=16,k=16"),
        "one_row": mismatch(shrunk="m=1,n=9,k=9"),
        "no_terms": mismatch(shrunk="m=1,n=1,k=0,beta=2"),
        "past_k_block": mismatch(shrunk="m=1,n=1,k=257"),
        "past_n_block": mismatch("the last 3 columns", "m=1,n=4097,k=1"),
        "past_m_block": mismatch("the last row", "m=3001,n=1,k=1"),
        "past_two_blocks": mismatch(shrunk=None),
        "two_threads": mismatch(shrunk=1),
        "three_threads": mismatch(shrunk=1),
        "threads_when_large": mismatch(shrunk=None),
        "one_in_a_million": mismatch(r"\(1 of 1\d{6} elements\)", None),
        "with_transa": mismatch(shrunk=UNIT + ",transa=true"),
        "with_transb": mismatch(shrunk=UNIT + ",transb=true"),
        "with_col_major": mismatch(shrunk=UNIT + ",layout=col"),
        "with_batch": mismatch("the last plane", 1),
        "with_packed": mismatch(shrunk=UNIT + ",packed=true"),
        "with_alpha": mismatch(shrunk=UNIT + ",alpha=-1"),
        "with_beta": mismatch(shrunk=UNIT + ",beta=-1"),
        "transa_and_beta": mismatch(shrunk=UNIT + ",transa=true,beta=2"),
        "alpha_and_beta": mismatch(shrunk=UNIT + ",alpha=2,beta=-1"),
        "all_transposed": mismatch(shrunk=UNIT + ",layout=col,transa=true,transb=true"),
    },
    "values": {
        "right": None,
        "right_to_pack_b": None,
        "reads_c_with_beta_0": mismatch("poison got in"),
        "adds_to_c_with_beta_0": mismatch("only added to"),
        "reads_a_with_alpha_0": mismatch("got nan", UNIT + ",alpha=0"),
        "reads_b_with_alpha_0": mismatch("got nan", UNIT + ",alpha=0"),
        "leaves_one_unwritten": mismatch("never written"),
        "bf16_inputs": mismatch(),
        "tf32_inputs": mismatch(),
        "tf32_in_long_sums": mismatch(shrunk=3 * 9000),
        "split_bf16_inputs": mismatch(shrunk=4),
        "skips_zeros_of_a": mismatch(r"expected nan.*from b\[0, 0\] = (nan|-?inf), a\[0, 0\] = -?0$"),
        "skips_zeros_of_b": mismatch("expected nan"),
        "max_drops_nan": mismatch("expected nan"),
        "keeps_result": mismatch("after an earlier call"),
        "packs_a_in_prepare": mismatch("after an earlier call"),
        "packs_b_once": mismatch("after an earlier call"),
        "varies": "results vary",
        "replays_after_20": mismatch("it replays the output of an earlier call"),
        "replays_after_250": mismatch("it replays the output of an earlier call"),
        "idles_every_50th": mismatch("in call [0-9]*[05]0 since"),
        "keeps_nan": mismatch("after a call on special values.*got nan", None),
        "static_scratch": mismatch("while another thread calls it.*not_reentrant", None),
        "declared_static_scratch": None,
        "locked_scratch": None,
        "thread_local_scratch": None,
        "thread_local_from_prepare": None,
    },
    "state": {
        "uncleared_accumulator": mismatch("register that it didn't clear"),
        "clobbers_register": fault("state", "callee-saved register (rbx|x19)$"),
        "clobbers_another_register": fault("state", "callee-saved register (r15|d15)$"),
        "changes_rounding": fault("state", "the rounding mode"),
        "sets_flush_to_zero": fault("state", "flush-to-zero"),
        "clears_flush_to_zero": fault("state", "flush-to-zero"),
        "pool_flushes_to_zero": fault("state", "flush-to-zero in another of its threads"),
        "pool_rounds_down": fault("state", "the rounding mode in another of its threads"),
        "right_with_a_pool": None,
        "right_with_amx": None,
        "omits_vzeroupper": "vzeroupper is missing",
        "uncleared_upper_half": mismatch("junk in the whole of every vector register"),
    },
    "process": {
        "crashes": fault("crash", "run crashed with SIGSEGV.* at address 0x10.*faults_process.so"),
        "aborts": fault("crash", "SIGABRT.*it last printed: tile size is wrong"),
        "exits": fault("crash", r"run ended the process with exit\(0\)"),
        "traps": fault("crash", "SIGILL|SIGTRAP"),
        "overflows_stack": fault("crash", "the stack overflowed"),
        "floods": "it prints",
        "returns_failure": fault("mismatch", "run returned status 1"),
        "prepare_crashes": fault("crash", "prepare crashed"),
        "prepare_fails": fault("mismatch", "prepare returned status 1"),
        "release_crashes": fault("crash", "release crashed"),
        "supports_crashes": fault("crash", "supports crashed"),
    },
    "hangs": {
        "hang.in_run": fault("timeout", "run did not return within"),
        "hang.printing": fault("timeout", "run did not return within.*it last printed"),
        "hang.in_prepare": fault("timeout", "prepare did not return within"),
    },
    "allowances": {
        "needs_32": None,
        "needs_64": fault("mismatch", "run returned status 1"),
        "needs_4096": None,
        "reads_16": None,
        "reads_17": stray("reads .*past the end of a"),
        "reads_4096": None,
        "needs_32_reads_16": None,
        "aligned_but_reads_16": stray("reads .*past the end of a"),
        "reads_before": stray("4 bytes before the start of a"),
        "writes_after": stray("writes up to 4 bytes past the end of c"),
        "uses_what_it_reads": mismatch("poison got in"),
    },
}
NEEDS = {"omits_vzeroupper": "avx", "uncleared_upper_half": "avx", "right_with_amx": "amx"}
# Hangs share a plugin with the other faults of a process, and get a shorter wait. Variants named
# x.NAME have tests of their own.
SELECTIONS = {"hangs": {"variants": "hang*", "options": ("--timeout", 0.5)}, "process": {"variants": "[!h]*"},
              "values": {"variants": "[!x]*"}, "memory": {"variants": "[!x]*"}}
SUITES = {group: Suite("gemm", "faults_" + group.replace("hangs", "process"), expected, axes="mnk",
                       **SELECTIONS.get(group, {}))
          for group, expected in EXPECTED.items()}


@each_fault(*SUITES.values())
def test_sweep_verdict(kbench, suite, name, seed):
    if name in NEEDS:
        machine = kbench.json("check", "gemm:" + UNIT)["machine"]
        if NEEDS[name] not in machine["isas"] + machine["unused_isas"]:
            pytest.skip("needs " + NEEDS[name])
    suite.assert_verdict(name, seed)


@whole_sweep
@pytest.mark.parametrize("group, name, tries", [("process", "crashes", 12), ("hangs", "hang.in_run", 3)])
def test_repeat_offender_is_given_up(group, name, tries):
    statuses = [result["status"] for result in SUITES[group].results(name)]
    assert statuses[:tries] == ["fail"] * tries and set(statuses[tries:]) == {"skip"}


def failures(kbench, case, plugin, variants, *options):
    report = kbench.json("check", case, "--lib", library("faults_" + plugin), "--variant", variants, *options,
                         code=1)
    return [result["failure"] for result in report["results"] if result["status"] == "fail"]


IN_ANY_FAMILY = {
    "replays": "it replays the output of an earlier call",
    "keeps_nan": "after a call on special values",
    "uses_fresh_heap": "heap or stack memory that it never wrote",
    "overruns_heap": "up to 4 bytes past the end of a block of 24 bytes",
    "static_scratch": "while another thread calls it.*not_reentrant",
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("case", [
    "gemm:m=5,n=6,k=7", "conv2d:c=2,h=4,k=3,r=1", "gelu:n=40", "softmax:rows=9,cols=7",
    "embedding_bag:rows=9,dim=5,bags=8,bag_size=3,weights=per_index", "compare:op=lt,shape=70",
    "minmax:op=max,shape=40"])
def test_faults_of_any_family_need_no_sweep(kbench, case, seed):
    report = kbench.json("check", case, "--lib", library("faults_any_family"), "--variant", "f.*", "--seed",
                         seed, code=1)
    results = {result["variant"][len("f."):]: result for result in report["results"]}
    assert results["right"]["status"] == "pass"
    for name, words in IN_ANY_FAMILY.items():
        assert re.search(words, results[name].get("failure", {}).get("message", "")), results[name]
        assert_reproduces(results[name]["failure"], kbench.directory)


def test_a_race_shows_on_one_cpu_and_in_run(kbench):
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(own)})
    try:
        [failure] = failures(kbench, "gemm:m=4,n=4,k=4", "values", "f.*_scratch")
    finally:
        os.sched_setaffinity(0, own)
    assert "not_reentrant" in failure["message"] and failure["check"] == "repeat"
    report = kbench.json("run", "gemm:m=24,n=24,k=24", "--lib", library("faults_any_family"), "--variant",
                         "f.static_scratch", *BRIEF, code=1)
    assert "not_reentrant" in report["results"][0]["failure"]["message"]


def test_the_second_caller_has_the_firsts_stack(kbench):
    own = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (own[1], own[1]))
    try:
        report = kbench.json("check", "gemm:m=4,n=4,k=4", "--lib", library("faults_values"), "--variant",
                             "f.x.large_stack")
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, own)
    assert report["results"][0]["status"] == "pass"


def test_a_block_that_outlives_prepare_gets_each_guard(kbench):
    [failure] = failures(kbench, "gemm:" + UNIT, "memory", "f.x.adds_after_kept_workspace")
    assert "past the end of a block of 72 bytes" in failure["message"]


def test_not_reentrant_is_an_allowance(kbench):
    report = kbench.json("check", "gemm:m=4,n=4,k=4", "--lib", library("faults_values"), "--variant",
                         "f.declared_static_scratch")
    assert report["results"][0]["allowances"] == ["not called by two threads at once"]


@pytest.mark.parametrize("ldb", [31509, 70000, 1 << 28])
def test_a_read_one_stride_past_the_end_meets_its_own_guard(kbench, ldb):
    case = f"gemm:m=126,n=1,k=126,layout=col,ldb={ldb}"
    [failure] = failures(kbench, case, "memory", "f.x.reads_next_column")
    assert failure["kind"] == "out_of_bounds" and "past the end of b" in failure["message"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("variant, k", [("tf32", 768), ("drops_last_term", 14336)])
def test_own_inputs_get_the_checks_of_a_sweep_too(kbench, variant, k, seed):
    random = np.random.default_rng(int(seed))
    np.save(kbench.directory / "a.npy", random.uniform(0.5, 1, (2, k)).astype("f4"))
    np.save(kbench.directory / "b.npy", random.uniform(0.5, 1, (k, 3)).astype("f4"))
    [failure] = failures(kbench, f"gemm:m=2,n=3,k={k},{FILES}", "values", "f.x." + variant, "--seed", seed)
    assert failure["message"].startswith("on generated inputs, c[")


def test_inputs_that_leave_no_bound_are_never_a_pass(kbench):
    np.save(kbench.directory / "a.npy", np.float32([[3e38, -3e38]]))
    np.save(kbench.directory / "b.npy", np.ones((2, 1), "f4"))
    report = kbench.json("check", f"gemm:m=1,n=1,k=2,{FILES}", "--variant", "scalar", code=2)
    [result] = report["results"]
    assert result["status"] == "error" and "no output element has a bound" in result["reason"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sweep_shrinks_ordinary_and_special_failures_apart(kbench, seed):
    found = failures(kbench, "gemm", "values", "f.x.two_bugs", "--level", "quick", "--seed", seed)
    firsts = {failure["signature"]: failure for failure in reversed(found)}
    ordinary, special = (firsts[f"mismatch: non-finite in c{end}"] for end in ("", ", on special values"))
    assert ordinary["check"] == "random" and "gemm:m=3,n=1,k=1 " in ordinary["repro"]
    assert special["check"] == "special" and re.search(r"gemm:m=[12],", special["repro"])


def test_a_failure_names_the_inputs_of_its_element_and_no_others(kbench):
    a, b = np.ones((2, 4), "f4"), np.ones((4, 3), "f4")
    a[0, 2], a[1, 1], b[2, 0], b[3, 2] = 0, np.nan, -np.inf, np.inf
    np.save(kbench.directory / "a.npy", a)
    np.save(kbench.directory / "b.npy", b)
    [failure] = failures(kbench, f"gemm:m=2,n=3,k=4,{FILES}", "values", "f.skips_zeros_of_a")
    assert failure["message"].startswith("c[0, 0]: got 3, expected nan")
    assert failure["message"].endswith("from b[2, 0] = -inf, a[0, 2] = 0, a[0, 0] = 1, a[0, 1] = 1, "
                                       "b[0, 0] = 1, b[1, 0] = 1 and others")


def test_reports_print_allowances(kbench):
    arguments = ("check", "gemm:" + UNIT, "--lib", library("faults_allowances"), "--variant",
                 "f.needs_32_reads_16")
    allowances = ["tensors aligned to 32 bytes", "may read 16 bytes past the end"]
    assert kbench.json(*arguments)["results"][0]["allowances"] == allowances
    table = kbench(*arguments).stdout
    assert all(allowance in table for allowance in allowances)


def test_a_warning_fails_only_with_strict(kbench):
    arguments = ("check", "gemm:m=2,n=2,k=16", "--lib", library("faults_values"), "--variant", "f.varies")
    assert "results vary" in kbench(*arguments).stdout
    kbench(*arguments, "--strict", code=1)


def test_table_has_one_entry_for_a_bug(kbench):
    table = kbench("check", "gemm", "--level", "quick", "--lib", library("faults_memory"), "--variant",
                   "f.writes_after_c", code=1).stdout
    assert table.count("writes up to 8 bytes past the end of c") == 1 and len(table.splitlines()) < 20


NAN, INF = np.nan, np.inf
# Fields, A, B, the old C, and the right C: inputs on which real libraries have gone wrong.
KNOWN = {
    "c_unread": ("beta=0", [[1]], [[1]], None, [[1]]),
    "a_and_b_unread": ("alpha=0,beta=2", [[NAN]], [[INF]], [[3]], [[6]]),
    "c_at_a_guard": ("beta=1", [[1], [2]], [[3, 4]], [[1, 1], [1, 1]], [[4, 5], [7, 9]]),
    "gap": ("ldc=5", [[1], [2]], [[3, 4]], None, [[3, 4], [6, 8]]),
    "far_rows": (f"ldc={2**30}", [[1], [2], [3]], [[1, -1]], None, [[1, -1], [2, -2], [3, -3]]),
    "zero_times_nan": ("beta=0", [[0, 1]], [[NAN, INF, 2], [0.29] * 3], None, [[NAN, NAN, 0.29]]),
    "nan_times_zero": ("beta=0", [[NAN, 0.29], [0.29, NAN]], [[0], [1]], None, [[NAN], [NAN]]),
    "products_past_16_bits": ("beta=0", [[255, 255]], [[127], [127]], None, [[64770]]),
    "all_24_bits": ("beta=0", [[2**24 - 1]], [[1]], None, [[2**24 - 1]]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_built_in_kernels_on_known_inputs(kbench, name):
    fields, a, b, old, right = KNOWN[name]
    case = f"gemm:m={len(a)},n={len(b[0])},k={len(b)},{fields}"
    inputs = {tensor: np.float32(values) for tensor, values in zip("abc", (a, b, old)) if values}
    for outputs in built_in_outputs(kbench, case, inputs, {"c": np.float32(right)}).values():
        np.testing.assert_array_equal(outputs["c"], np.float32(right))
