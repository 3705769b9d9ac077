"""What each output format says, and that text from users stays text in it."""
import contextlib
import csv
import io
import json
import os
import pty
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy
import pytest

from harness import BRIEF, plugin
from reports import CASE, FAILURE, FIXTURES, failed, render, report, result, save, skipped

COMPARE_PY = "/usr/share/benchmark/compare.py"
AWKWARD = ["=1+1", "+x", "-x", "@x", " =x", "a;=b", 'a,"b"', "a\nb\r\tc", "\x1b[31mred\x9b",
           "<b>&amp;</b>]]>",
           "a|b\\|c", "*a* _b_ `c` ~~d~~ $e$", "[a](b) ![c](d)", "# a", "1. a", "```", "a@b.c www.b.c x://y",
           "\uffff µ 漢", "::error::x", " \u00a0:\u200b:stop-commands::x", "a\n\t::add-mask::x",
           "a###[error]x", "a##vso[task.complete]", "a\u202e\u2028\u2029\u2066\u200f\u061c\x85b"]


def line_of(text, *words):
    lines = [line for line in text.splitlines() if all(word in line for word in words)]
    assert len(lines) == 1, text
    return lines[0].split()


def on_terminal(kbench, stream, args, env):
    """What kbench writes to `stream` when that is a terminal."""
    reader, terminal = pty.openpty()
    text = b""
    with subprocess.Popen([kbench.path, *args], cwd=kbench.directory, env={"TERM": "xterm", **env},
                          **{"stdout": subprocess.DEVNULL, stream: terminal}) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with EIO.
            while block := os.read(reader, 1 << 16):
                text += block
    os.close(reader)
    assert process.returncode == 0
    return text


def is_plain(text):
    return text.isprintable() and not re.search("::|##", text)


def awkward_report():
    return report([{**failed(f"gemm:m={i},inputs.a={text}", text, message=text, repro=text), "name": text,
                    "warnings": [text], "spec": text} for i, text in enumerate(AWKWARD)],
                  machine={"label": "".join(AWKWARD), "cpu": "x"})


def test_table_has_a_row_per_result(kbench):
    accuracy = {"max_abs": 1.1e-5, "max_ulp": 3, "bound_used": 0.04, "mismatches": 0}
    text = render(kbench, report([
        result(ns=1.7e6, name="up", accuracy=accuracy, gflops=88.84, gbps=1.8, speedup=19.5,
               warnings=["results vary"], allowances=["reads 16 bytes past the end"]),
        skipped(variant="picky"), failed(variant="wrong")]))
    assert f"up ({CASE})" in text
    row = line_of(text, "fast", "pass")
    assert row[:10] == "fast pass 1.1e-05 4.0% 1.70 ms ±1.0% 88.8 1.80 19.5x".split()
    assert line_of(text, "picky") == "Skipped: 1 by picky (not supported)".split()
    assert line_of(text, "FAIL") == ["wrong", "FAIL", "mismatch"]
    for words in ("results vary", "reads 16 bytes", "random", FAILURE["message"], FAILURE["repro"]):
        assert words in text
    assert text.endswith("1 case: 1 passed, 1 failed, 1 skipped, 0 errors, 1 with warnings\n")


@pytest.mark.parametrize("form", ["table", "md"])
def test_untimed_incomplete_and_skipped_checks_are_said(kbench, form):
    text = render(kbench, report([result(ns=None)], complete=False, options={"skip_checks": ["state"]}), form)
    assert "time" not in text and "GFLOP" not in text and "peed-up" not in text
    assert "Incomplete" in text and "Skipped checks: state" in text


def test_totals_are_weighted_and_only_whole_ones_compare(kbench):
    first, second = {"spec": "net", "count": 12}, {"spec": "net", "case_index": 1}
    text = render(kbench, report([
        result("gemm:a", "scalar", 1000, speedup=1, **first),
        result("gemm:a", "fast", 100, speedup=10, **first),
        result("gemm:a", "picky", 10, speedup=100, **first),
        result("gemm:b", "scalar", 4000, speedup=1, **second),
        result("gemm:b", "fast", 2000, speedup=2, **second), {**skipped("gemm:b", "picky"), **second}]))
    totals = text[text.index("Totals for net: 2 cases"):]
    assert line_of(totals, "  scalar") == "scalar 2 0 16.0 µs 1.00x".split()
    assert line_of(totals, "fast") == "fast 2 0 3.20 µs 5.00x".split()
    assert "picky" not in totals


@pytest.mark.parametrize("form", ["table", "md"])
def test_a_sweep_is_summed_up(kbench, form):
    results = []
    for m in range(3000):
        case = f"gemm:m={m}"
        results.append(result(case, "good", None, accuracy={"bound_used": m / 10000},
                              allowances=["aligned to 64"],
                              warnings=["dirty upper state"] * (m % 2)))
        shrunk = {"shrunk": "gemm:m=1", "message": "the small one"} if m == 30 else {}
        results.append(failed(case, "bad", signature=f"bug {m % 2}", **shrunk) if m < 100 else
                       skipped(case, "bad", "no memory", "error") if m < 107 else
                       skipped(case, "bad", "given up after 3 crashes"))
    text = render(kbench, report(results, options={"sweep": True}), form)
    text = re.sub(r"[|*\\]", "", text)
    assert len(text.splitlines()) < 50
    assert line_of(text, "good", "3000") == "gemm good 3000 0 0 0 1500 30% aligned to 64".split()
    assert line_of(text, "bad", " 100 ") == "gemm bad 0 100 2893 7 given up".split()
    assert text.count("bad fails 50 cases") == 2 and "the small one" in text and FAILURE["message"] in text
    line_of(text, "dirty upper state (1500 cases")
    line_of(text, "no memory (7 cases")
    line_of(text, "given up after 3 crashes (2893 cases")


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False),
                                           ({"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(kbench, env, coloured):
    text = on_terminal(kbench, "stdout", ["report", save(kbench, "r.json", report([result()]))], env)
    assert b"pass" in text and (b"\x1b[32m" in text) == coloured and (b"\x1b" in text) == coloured


def test_progress_shows_only_on_a_terminal_and_erases_itself(kbench):
    args = ["check", CASE, "--variant", "scalar"]
    assert "left" not in kbench(*args).stderr
    text = on_terminal(kbench, "stderr", args, {})
    assert re.fullmatch(rb"\r\[1/1\] about \d+ s left  gemm:.*\r\x1b\[K", text)


def assert_inert(text):
    """Neither a terminal nor a CI system would obey any of it."""
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]", text)
    assert not re.search(r"(?m)^\s*::|##(vso)?\[", text.replace("\u200b", ""))


@pytest.mark.parametrize("form", ["table", "json", "csv", "md", "junit", "html", "gbench"])
def test_no_format_passes_on_controls_or_commands(kbench, form):
    document = awkward_report()
    document["results"] += [result(text, text) for text in AWKWARD]
    assert_inert(render(kbench, [document, document], form))
    if form != "gbench":
        done = kbench("compare", *[save(kbench, "r.json", document)] * 2, "--format", form, code=1)
        assert_inert(done.stdout + done.stderr)


def test_json_keeps_such_text_and_a_table_spells_it_out(kbench):
    assert json.loads(render(kbench, awkward_report(), "json")) == awkward_report()
    text = render(kbench, report([result(name="::error::a\u202eb", variant="std::sort")]))
    assert "\\x3a:error::a\\u202eb" in text and "std::sort" in text


def test_what_kernels_print_and_errors_are_inert(kbench):
    """The worker's output reaches kbench in pieces."""
    pieces = ["::error::a\\n", ":", ":error::b\\n#", "#", "[error]c \u202e\\n"]
    script = "".join(f"printf '{piece}' >&2; sleep 0.05\n" for piece in pieces)
    (kbench.directory / "w.sh").write_text(f'{script}exec {kbench.path} "$@"\n')
    text = kbench("check", CASE, "--variant", "scalar", "--worker", "sh w.sh").stderr
    assert_inert(text)
    assert ":error::b" in text and "[error]c" in text
    assert_inert(kbench("report", "a\n::error::##[x]\u202e", code=2).stderr)


def test_invalid_utf8_is_replaced(kbench):
    text = json.dumps(report([result(name="NAME")])).encode().replace(b"NAME", b"a\xff\xed\xa0\x80")
    (kbench.directory / "r.json").write_bytes(text)
    assert kbench.json("report", "r.json")["results"][0]["name"] == "a" + "\ufffd" * 4


def test_csv_has_a_row_per_result(kbench):
    document = report([result(ns=1 / 3, name='a,"b"', gflops=2.5), failed(variant="wrong")])
    good, bad = csv.DictReader(io.StringIO(render(kbench, document, "csv")))
    assert [good[key] for key in "case name family variant status gflops speedup".split()] == [
        CASE, 'a,"b"', "gemm", "fast", "pass", "2.5", ""]
    assert float(good["low_ns"]) < float(good["median_ns"]) == 1 / 3 < float(good["high_ns"])
    assert (bad["status"], bad["median_ns"], bad["repro"]) == ("fail", "", FAILURE["repro"])


@pytest.mark.parametrize("delimiter", ",;")
def test_csv_holds_no_formula(kbench, delimiter):
    rows = list(csv.reader(io.StringIO(render(kbench, awkward_report(), "csv")), delimiter=delimiter))
    assert len(rows) == len(AWKWARD) + 1
    assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))]


@pytest.mark.skipif(not shutil.which("cmark-gfm"), reason="needs cmark-gfm")
def test_markdown_renders_text_as_text(kbench):
    html = subprocess.run("cmark-gfm --unsafe -e table -e autolink -e strikethrough".split(), check=True,
                          input=render(kbench, awkward_report(), "md"), capture_output=True, encoding="utf-8")
    page = ElementTree.fromstring("<div>" + html.stdout.replace("\uffff", "") + "</div>")
    assert {node.tag for node in page.iter()} <= set(
        "div p h3 ul li strong pre code table thead tbody tr th td".split())
    assert len(page.findall(".//pre")) == len(page.findall(".//code")) == len(AWKWARD)
    cells = [row[1].text.replace("\u200b", "") for row in page.find("table/tbody")]
    for cell, text in zip(cells, AWKWARD):
        assert cell == text.strip() or not is_plain(text)
    assert len(cells) == len(AWKWARD)


def test_markdown_starts_with_what_failed(kbench):
    text = render(kbench, report([result(), failed(variant="wrong")]), "md")
    assert text.index("1 failed") < text.index(FAILURE["repro"]) < text.index("| fast |")


def test_junit_counts_and_explains(kbench):
    results = [result(), failed(variant="b"), skipped(variant="c"), skipped(variant="d", status="error")]
    suite = ElementTree.fromstring(render(kbench, report(results), "junit")).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped", "errors")] == ["4", "1", "1", "1"]
    assert [(test.get("classname"), test.get("name")) for test in suite][0] == ("gemm.fast", CASE)
    failure = suite.find("testcase/failure")
    assert (failure.get("type"), failure.get("message")) == ("mismatch", FAILURE["message"])
    assert FAILURE["repro"] in failure.text
    for strict in (False, True):
        warned = report([result(warnings=["varies"])], options={"strict": strict})
        assert ("<failure" in render(kbench, warned, "junit")) == strict
    stopped = ElementTree.fromstring(render(kbench, report([result()], complete=False), "junit"))
    assert "stopped early" in stopped.find(".//error").get("message")


def test_junit_names_are_unique(kbench):
    twice = report([result(), {**failed(), "case_index": 1}, result(f"{CASE} #2")], complete=False)
    tests = ElementTree.fromstring(render(kbench, [twice, twice], "junit")).findall(".//testcase")
    assert len({(test.get("classname"), test.get("name")) for test in tests}) == len(tests) == 8
    assert [test.get("name") for test in tests[:2]] == [CASE, f"{CASE} #2"]


@pytest.mark.parametrize("document, words", [
    (report([skipped()]), "nothing ran"), (report([]), "nothing ran"),
    (report([result()], usage_error="library x ran no case"), "library x ran no case")])
def test_junit_has_an_error_where_the_exit_code_is_2(kbench, document, words):
    done = kbench("report", save(kbench, "r.json", document), "--exit-code", "--format", "junit", code=2)
    assert words in ElementTree.fromstring(done.stdout).find(".//error").get("message")


@pytest.mark.parametrize("command", ["check", "run", "ab"])
@pytest.mark.parametrize("cases, variants, words", [
    (["gemm:m=2,n=2,k=2,dtype=bf16"], "good", "ran no case"),
    (["gelu:n=8", "gemm:m=2,n=2,k=2,transa=true"], "scalar,good", "ran no case"),
    (["embedding_bag:rows=2,dim=2,inputs.indices=i.npy,inputs.offsets=o.npy"], "scalar",
     "files can't be used")])
def test_a_run_that_exits_2_says_so_in_what_it_writes(kbench, command, cases, variants, words):
    numpy.save(kbench.directory / "i.npy", numpy.int64([7]))
    numpy.save(kbench.directory / "o.npy", numpy.int64([0, 1]))
    if command == "ab":
        variants = variants.split(",")[-1]
        side = plugin() if variants == "good" else kbench.path
        sources = ["--old", side, "--new", side]
    else:
        sources = ["--lib", plugin()] if "good" in variants else []
    done = kbench(command, *cases, *sources, "--variant", variants, *BRIEF * (command != "check"),
                  "-o", "r.json", "--format", "junit", code=2)
    assert any(words in error.get("message") for error in ElementTree.fromstring(done.stdout).iter("error"))
    assert words in kbench("report", "r.json", "--exit-code", "--format", "md", code=2).stdout


def test_junit_is_well_formed_with_any_text(kbench):
    failures = ElementTree.fromstring(render(kbench, awkward_report(), "junit")).findall(".//failure")
    assert len(failures) == len(AWKWARD)
    for failure, text in zip(failures, AWKWARD):
        assert failure.get("message") == text or not is_plain(text)


def test_gbench_has_a_row_per_name_or_per_sample(kbench):
    document = report([result(), result(case_index=1), failed(variant="wrong", ns=5),
                       skipped(variant="picky")])
    once = json.loads(render(kbench, document, "gbench"))
    assert once["context"]["caches"] == []
    [row] = once["benchmarks"]
    assert (row["name"], row["time_unit"]) == (CASE + "/fast", "ns")
    assert row["real_time"] == row["cpu_time"] == 1000
    each = json.loads(render(kbench, document, "gbench", "--repetitions"))["benchmarks"]
    assert [row["real_time"] for row in each] == 2 * result()["time"]["samples_ns"]
    assert [row["repetition_index"] for row in each] == list(range(12))


@pytest.mark.skipif(not os.path.exists(COMPARE_PY), reason="needs libbenchmark-tools")
@pytest.mark.parametrize("options", [[], ["--repetitions"]])
def test_google_benchmark_compares_our_json(kbench, options):
    old = json.loads((FIXTURES / "report-v1.json").read_text())
    new = json.loads(json.dumps(old))
    for time in (entry["time"] for entry in new["results"] if "time" in entry):
        time.update(median_ns=2 * time["median_ns"], samples_ns=[2 * ns for ns in time["samples_ns"]])
    for name, document in (("old.json", old), ("new.json", new)):
        (kbench.directory / name).write_text(render(kbench, document, "gbench", *options))
    text = subprocess.run([sys.executable, COMPARE_PY, "--no-color", "benchmarks", "old.json", "new.json"],
                          cwd=kbench.directory, capture_output=True, text=True, check=True).stdout
    assert "+1.0000" in line_of(text, "OVERALL_GEOMEAN")
    assert ("U Test" in text) == bool(options)
