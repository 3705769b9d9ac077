"""Machines side by side in `kbench report`."""
import csv
import io
import re

import pytest
from reports import failed, render, report, result, save, skipped

A, B, C = (f"gemm:m={m},n=8,k=8" for m in (1, 2, 3))


def machine(label, results, cpu="Some CPU", arch="x86_64", **members):
    return report(results, machine={"label": label, "cpu": cpu, "arch": arch}, **members)


X86 = machine("epyc", [
    result(A, "scalar", 9000, count=10), result(A, "avx2", 1000, count=10), failed(A, "hasty", ns=10),
    result(B, "avx2", 4000), result(C, "avx2", 7000)])
ARM = machine("graviton", [
    result(B, "neon", 3000), result(B, "sve", 2000), result(A, "neon", 1500, count=10), failed(C, "neon")],
    cpu="Neoverse V1", arch="aarch64")


def lines(kbench, *documents):
    text = render(kbench, list(documents), "table", "--machines")
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def rows(kbench, *documents):
    return list(csv.DictReader(io.StringIO(render(kbench, list(documents), "csv", "--machines"))))


def names(kbench, *documents):
    return [row["machine"] for row in rows(kbench, *documents) if row["case"] == A]


def test_each_machines_fastest_passing_variant_and_the_weighted_total(kbench):
    shown = lines(kbench, X86, ARM)
    assert ["avx2", "1.00 µs", "1.00x", "neon", "1.50 µs", "1.50x", "10", A] in shown
    assert ["avx2", "4.00 µs", "2.00x", "sve", "2.00 µs", "1.00x", "1", B] in shown
    assert ["avx2", "7.00 µs", "1.00x", "-", "failed", "left out", C] in shown
    assert ["epyc", "14.0 µs", "1.00x", "1", "x86_64", "Some CPU"] in shown
    assert ["graviton", "17.0 µs", "1.21x", "1", "aarch64", "Neoverse V1"] in shown
    assert ["The totals leave out 1 of 3 cases, for want of a passing time: 1 on graviton."] in shown


def test_it_follows_the_reports_on_a_terminal_and_leads_in_markdown(kbench):
    table = render(kbench, [X86, ARM])
    assert table.startswith(render(kbench, X86)) and table.endswith(
        render(kbench, [X86, ARM], "table", "--machines"))
    markdown = render(kbench, [X86, ARM], "md")
    assert markdown.startswith("### Machines side by side") and markdown.endswith(render(kbench, ARM, "md"))


def test_csv_has_a_row_per_case_and_machine(kbench):
    assert [(row["case"], row["machine"], row["variant"], row["median_ns"], row["common"], row["absent"])
            for row in rows(kbench, X86, ARM)][2:] == [
        (B, "epyc", "avx2", "4000", "true", ""), (B, "graviton", "sve", "2000", "true", ""),
        (C, "epyc", "avx2", "7000", "false", ""), (C, "graviton", "", "", "false", "failed")]


@pytest.mark.parametrize("others", [[], [machine("other", [result("gelu:n=1")])],
                                    [machine("checked", [result(A, ns=None)])]])
def test_reports_without_a_timed_case_in_common_are_not_set_side_by_side(kbench, others):
    assert "side by side" not in render(kbench, [X86, *others])
    name = save(kbench, "all.json", [X86, *others])
    assert "a case in common" in kbench("report", name, "--machines", code=2).stderr


def test_equal_labels_are_told_apart(kbench):
    def box(label="box", **about):
        return machine(label, [result(A)], **about)
    assert names(kbench, box(), box(arch="aarch64")) == ["box (x86_64)", "box (aarch64)"]
    assert names(kbench, box(), box(cpu="Other")) == ["box (Some CPU)", "box (Other)"]
    assert names(kbench, box(), box(build={"commit": "def"})) == ["box (abc)", "box (def)"]
    assert names(kbench, box(), box(), box("box #2")) == ["box #1", "box #2", "box #2 #3"]


def test_one_machines_reports_of_different_specs_share_a_column(kbench):
    given = [machine(label, [result(case, ns=ns)]) for case in (A, B) for label, ns in (("a", 10), ("b", 30))]
    assert ["b", "60.0 ns", "3.00x", "0", "x86_64", "Some CPU"] in lines(kbench, *given)


def test_an_id_that_a_spec_holds_twice_weighs_twice_and_must_pass_twice(kbench):
    twice = machine("a", [result(A, "slow", 100, count=2), result(A, "flaky", 1, count=2),
                          result(A, "slow", 100, count=3, case_index=1),
                          {**failed(A, "flaky"), "count": 3, "case_index": 1}])
    shown = lines(kbench, twice, machine("b", [result(A, ns=200)]))
    assert ["slow", "100 ns", "1.00x", "fast", "200 ns", "2.00x", "5", A] in shown
    assert ["The reports give cases different counts; all totals use those of a."] in shown


def test_why_a_machine_has_no_time_and_what_is_unfair(kbench):
    full = machine("full", [result(case) for case in ("gelu:n=1", "gelu:n=2", A, B, C)])
    odd = machine("odd", [result("gelu:n=1"), skipped(A), skipped(B, status="error"), result(C, ns=None)],
                  complete=False, options={"worker": "qemu kbench", "skip_checks": ["bounds"]})
    assert [row["absent"] for row in rows(kbench, full, odd)][1::2] == [
        "", "not run", "skipped", "error", "not timed"]
    text = render(kbench, [full, odd], "table", "--machines")
    assert all(part in text for part in ("of odd is incomplete", "under: qemu kbench", "skipped on odd"))
    assert "No totals" in render(kbench, [full, odd, machine("third", [result(A)])])


def test_failures_show_even_where_another_variant_passed_or_none_was_timed(kbench):
    shown = lines(kbench, X86, ARM, machine("broken", [failed(A)]))
    assert ["1 result failed on epyc."] in shown
    assert ["A report of broken has no times, and is left out; it has failures."] in shown


def test_the_notes_cover_every_report_of_a_column(kbench):
    second = machine("a", [result(B)], options={"skip_checks": ["bounds"]},
                     shard={"count": 1, "parts": [{"index": 1, "complete": True}], "mixed": ["CPUs differ"]})
    second["machine"]["noise"] = [{"source": "steal", "message": "5% was stolen."}]
    shown = lines(kbench, machine("a", [result(A)]), second, machine("b", [result(A), result(B)]))
    assert shown[-3:] == [["The report of a was joined from unlike shards."], ["Checks were skipped on a."],
                          ["Noise on a: 5% was stolen."]]


def test_many_machines_continue_in_further_tables_and_names_stay_text(kbench):
    given = [machine(f"<m{i}>|\x1b", [result(A, f"v{i}", 100 * i)]) for i in range(1, 9)]
    assert ["v7", "700 ns", "7.00x", "v8", "800 ns", "8.00x", "1", A] in lines(kbench, *given)
    markdown = render(kbench, given, "md", "--machines")
    assert "&lt;m8&gt;\\|" in markdown and "<" not in markdown and "\x1b" not in markdown
