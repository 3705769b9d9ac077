"""What the judge's messages and the tables say, on a family of bytes whose every value is known."""
import re
import subprocess

import numpy as np
import pytest

from conftest import Kbench
from families import compile_source
from reports import failed, render, report, result, save

SOURCE = r"""
#include <kbench/family.h>
enum { OLD_OUTPUT = 0x59 };
static const kb_field fields[] = {{.name = "rows", .type = KB_FIELD_INT, .help = "rows"},
                                  {.name = "cols", .type = KB_FIELD_INT, .help = "columns"}};
static int describe(const kb_value *v, kb_tensor *t) {
    t[0] = (kb_tensor){.name = "x", .type = KB_U8, .access = KB_READ, .rank = 1, .shape = {v[1].whole}};
    t[1] = (kb_tensor){.name = "y", .type = KB_U8, .access = KB_WRITE, .rank = 2,
                       .shape = {v[0].whole, v[1].whole}, .exact = EXACT};
    return 2;
}
static void reference(const kb_reference_job *job) {
    for (int64_t i = 0; i < job->values[0].whole * job->values[1].whole; i++) {
        if (EXACT) {
            ((uint8_t *)job->expected[1].exact)[i] = 156;
        } else {
            job->expected[1].value[i] = 156.39899999999997;
            job->expected[1].bound[i] = 2;
        }
    }
}
static const kb_family families[] = {{.name = "bytes", .summary = "a constant", .fields = fields,
                                      .field_count = 2, .describe = describe, .reference = reference}};
KB_FAMILIES(families)

#define KERNEL(name, each, last) \
    static int name(const void *problem, void *state) { \
        const kb_arguments *p = problem; \
        const int64_t rows = p->values[0].whole, cols = p->values[1].whole; \
        const volatile uint8_t *x = p->data[0]; \
        uint8_t *y = p->data[1]; \
        for (int64_t r = 0; r < rows; r++) \
            for (int64_t c = 0; c < cols; c++) y[r * cols + c] = each; \
        last; \
        return KB_OK; \
    }
KERNEL(right, 156, )
KERNEL(counts, cols < 2 ? 156 : OLD_OUTPUT + c, )
KERNEL(last_byte, c < cols - 1 ? 156 : OLD_OUTPUT + cols % 2, )
KERNEL(drops_tail, c < 4 ? 156 : y[r * cols + c], )
KERNEL(scatters, (r == 1 || r == 2 || r == 5) && (c == 2 || c == 3 || c == 7) ? 0 : 156, )
KERNEL(small_needs_alignment, rows == 1 && (uintptr_t)y % 2 == 0 ? 156 : 0, )
KERNEL(reads_past, 156, x[cols])
KERNEL(writes_past, 156, y[rows * cols] = 0)
#define V(f) {.family = "bytes", .name = #f, .problem_size = sizeof(kb_arguments), .run = f}
static const kb_variant variants[] = {V(right), V(counts), V(last_byte), V(drops_tail), V(scatters),
                                      V(small_needs_alignment), V(reads_past), V(writes_past)};
KB_PLUGIN(variants)
"""


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("messages")
    compile_source(folder, SOURCE, "bounded.so", "-w", "-DEXACT=0")
    compile_source(folder, SOURCE, "exact.so", "-w", "-DEXACT=1")
    return Kbench(folder)


def failure_of(planted, variant, rows, cols, library="./exact.so"):
    [only] = planted.json("check", f"bytes:rows={rows},cols={cols}", "--lib", library, "--variant", variant,
                          code=1)["results"]
    return only["failure"]


def test_a_right_integer_uses_its_bound(planted):
    arguments = ("check", "bytes:rows=2,cols=3", "--lib", "./bounded.so", "--variant", "right")
    [only] = planted.json(*arguments)["results"]
    assert only["accuracy"]["bound_used"] == pytest.approx(0.399 / 2)
    assert re.search(r"right +pass +4\.0e-01 +20%", planted(*arguments).stdout)


@pytest.mark.parametrize("cases", [["bytes:rows=2,cols=3"],
                                   ["bytes", "--level", "quick", "--match", "*rows=2,*"]])
def test_no_error_is_not_shown_as_a_share(planted, cases):
    table = planted("check", *cases, "--lib", "./exact.so", "--variant", "right").stdout
    assert re.search(r"right .* exact\n", table) and "0.0%" not in table
    table = planted("check", *cases, "--lib", "./exact.so", "--variant", "writes_past", code=1).stdout
    assert not re.search(r" exact\b|0\.0%", table)


def test_a_wrong_byte_that_equals_the_junk_is_not_called_unwritten(planted):
    message = failure_of(planted, "counts", 1, 2)["message"]
    assert "got 89" in message and "written" not in message
    lucky, plain = (failure_of(planted, "last_byte", 1, cols) for cols in (2, 3))
    assert lucky["signature"] == plain["signature"]


def test_only_several_bytes_are_surely_unwritten(planted):
    assert "may not have been written" in failure_of(planted, "drops_tail", 1, 5)["message"]
    # A case with a file is not shrunk.
    np.save(planted.directory / "x.npy", np.zeros(6, np.uint8))
    assert "never written" in failure_of(planted, "drops_tail", 1, "6,inputs.x=x.npy")["message"]


def test_a_shrunk_case_names_its_own_check(planted):
    failure = failure_of(planted, "small_needs_alignment", 3, 1)
    assert (failure["check"], failure["shrunk"]) == ("random", "bytes:rows=1,cols=1")
    assert failure["message"].startswith("the shrunk case fails the bounds check instead: y[0, 0]")
    assert failure_of(planted, "counts", 3, 3)["message"].startswith("y[0, 0]")


@pytest.mark.parametrize("variant, library, words", [
    ("reads_past", "./exact.so", "the read reaches 1 byte out of bounds"),
    ("writes_past", "./exact.so", "writes 1 byte past the end of y"),
    ("scatters", "./exact.so", "3 columns between 2 and 7, in 3 rows between 1 and 5 (9 of 81 elements)"),
    ("scatters", "./bounded.so", "got 0, expected 156.399 within 2;"),
])
def test_wording(planted, variant, library, words):
    assert words in failure_of(planted, variant, 9, 9, library)["message"]


def test_a_sweep_lists_a_variants_failures_together(kbench):
    results = [failed(f"gemm:m={m}", name, signature=f"bug {m}") for m in (1, 2) for name in ("one", "two")]
    text = render(kbench, report(results, options={"sweep": True}))
    listed = re.findall(r"(\w+) fails gemm:m=(\d)", text)
    assert listed == [(name, m) for name in ("one", "two") for m in "12"]


def test_a_gate_gives_its_reason_once_in_each_place(kbench):
    files = [save(kbench, "old.json", report([result()])),
             save(kbench, "new.json", report([result(spread=0.3)]))]
    reason = "1 of 1 verdicts are unsure"
    apart = kbench("compare", *files, code=3)
    assert reason in apart.stdout and reason in apart.stderr
    assert re.search(r"a slowdown under \+[\d.]+% could be missed", apart.stdout)
    together = subprocess.run([kbench.path, "compare", *files], cwd=kbench.directory, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert together.returncode == 3 and together.stdout.count(reason) == 1
