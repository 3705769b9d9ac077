"""The sweep against deliberately broken f32 gemm kernels: the faults that any family's kernels can have."""
import platform

import numpy as np
import pytest

import faults
from faults import Suite, built_in_outputs, each_fault, library

X86 = platform.machine() == "x86_64"
UNIT = "m=1,n=1,k=1"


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
        "skips_zeros_of_a": mismatch("expected nan"),
        "skips_zeros_of_b": mismatch("expected nan"),
        "max_drops_nan": mismatch("expected nan"),
        "keeps_result": mismatch("after an earlier call"),
        "packs_a_in_prepare": mismatch("after an earlier call"),
        "packs_b_once": mismatch("after an earlier call"),
        "varies": "results vary",
    },
    "state": {
        "uncleared_accumulator": mismatch("register that it didn't clear"),
        "clobbers_register": fault("state", "callee-saved register (rbx|x19)$"),
        "clobbers_another_register": fault("state", "callee-saved register (r15|d15)$"),
        "changes_rounding": fault("state", "the rounding mode"),
        "sets_flush_to_zero": fault("state", "flush-to-zero"),
        "clears_flush_to_zero": fault("state", "flush-to-zero"),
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
NEED_AVX = {"omits_vzeroupper", "uncleared_upper_half"}
# Hangs share a plugin with the other faults of a process, and get a shorter wait.
SELECTIONS = {"hangs": {"variants": "hang*", "options": ("--timeout", 0.5)}, "process": {"variants": "[!h]*"}}
SUITES = {group: Suite("gemm", "faults_" + group.replace("hangs", "process"), expected, axes="mnk",
                       **SELECTIONS.get(group, {}))
          for group, expected in EXPECTED.items()}


@each_fault(*SUITES.values())
def test_sweep_verdict(kbench, suite, name, seed):
    if name in NEED_AVX and "avx" not in kbench.json("check", "gemm:" + UNIT)["machine"]["isas"]:
        pytest.skip("needs AVX")
    suite.assert_verdict(name, seed)


@pytest.mark.parametrize("group, name, tries", [("process", "crashes", 12), ("hangs", "hang.in_run", 3)])
def test_repeat_offender_is_given_up(group, name, tries):
    statuses = [result["status"] for result in SUITES[group].results(name)]
    assert statuses[:tries] == ["fail"] * tries and set(statuses[tries:]) == {"skip"}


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
