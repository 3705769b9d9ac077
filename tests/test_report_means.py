"""Means, tails, `prepare` and value classes in every format, and what the gate makes of them."""
import csv
import io
import json
from xml.etree import ElementTree

import pytest

from reports import CASE, SLOW, costed, failed, render, report, result, save
from test_compare import STEADY, compare, compare_json
from test_schemas import faults

FULL = costed(ns=2000, prepare=3e6, seen_ns=2000 / 26, slow_values=SLOW)
OTHERS = [costed(variant=name) for name in "ab"]


def printed_entries(text):
    text = text.split("to --accept")[1]
    return json.JSONDecoder().raw_decode(text[text.index("["):])[0]


def test_every_figure_is_stored_and_joined(kbench):
    results = [FULL, *({**failed(f"gemm:m={m}", kind=kind), "case_index": m}
                       for m, kind in ((1, "too_fast"), (2, "extra_cpus")))]
    shards = [report(results[i:2 * i + 1], shard={"index": i + 1, "count": 2, "cases": 3, "fingerprint": "f"})
              for i in range(2)]
    joined = json.loads(render(kbench, shards, "json"))
    assert joined["results"] == results and faults("report", joined) == []
    row = next(csv.DictReader(io.StringIO(render(kbench, joined, "csv"))))
    assert all(float(row[key]) == value for key, value in FULL["time"].items() if key != "samples_ns")
    assert row["slow_values"] == "80x as long for x in [-20, -14]" and list(row).index("device") == 30


@pytest.mark.parametrize("form", ["table", "md", "junit"])
def test_the_mean_is_shown_with_its_tail_and_remarks(kbench, form):
    text = render(kbench, report([FULL], options={"strict": True}), form, "--exit-code").replace("\\", "")
    for words in ("2.00 µs", "p99", "6.00 µs", "prepare", "3.00 ms", "80x as long for x in [-20, -14]",
                  "26x as fast on values it has seen; the time is for new ones"):
        assert words in text
    assert "500 ns" not in text and "arning" not in text
    older = render(kbench, report([result()]), form)
    assert "p99" not in older and "prepare" not in older


def test_totals_summary_machines_and_gbench_go_by_the_mean(kbench):
    def timed(label, scale):
        """`stalls` has the least median, and the greatest mean."""
        results = [costed(variant="even", ns=1000 * scale, median=1000, spec="survey"),
                   costed(variant="stalls", ns=3000 * scale, median=10, spec="survey"),
                   costed("gelu:n=1", "even", 5000 * scale, family="gelu", case_index=1, count=2, spec="s")]
        return report(results, machine={"label": label})

    text = render(kbench, timed("a", 1))
    assert "gemm 0.33x" in text and "10.0 µs" in text.split("Totals for s")[1]
    rows = json.loads(render(kbench, timed("a", 1), "gbench"))["benchmarks"]
    assert [row["real_time"] for row in rows] == [1000, 3000, 5000]
    both = [timed("a", 1), timed("b", 2)]
    cell = list(csv.DictReader(io.StringIO(render(kbench, both, "csv", "--machines"))))[1]
    assert [cell[key] for key in ("variant", "time_ns", "median_ns", "relative")] == [
        "even", "2000", "1000", "2"]
    text = render(kbench, both, "table", "--machines")
    assert "22.0 µs" in text and "medians" not in text
    assert "box has no means" in render(kbench, [both[0], report([result()])], "table", "--machines")


def test_a_failure_has_no_speedup_even_in_an_older_report(kbench):
    results = [result(variant="scalar", speedup=1), {**failed(ns=13), "speedup": 77}]
    for spec in "survey", "net":
        text = render(kbench, report([{**item, "spec": spec} for item in results]), "table", "--verbose")
        assert "1.00x" in text and "77" not in text


@pytest.mark.parametrize("change, words", [
    ({"slow_values": [3]}, "values"), ({"slow_values": [{"values": "x"}]}, "ratio"),
    ({"time": {"median_ns": 1, "mean_ns": "1"}}, "mean_ns"),
    ({"time": {"median_ns": 1, "prepare_ns": 1.7976931348623157e308}}, "prepare_ns")])
def test_damaged_figures_are_named(kbench, change, words):
    assert words in kbench("report", save(kbench, "r.json", report([result(**change)])), code=2).stderr


def test_compare_sets_mean_against_mean_and_median_against_median(kbench):
    stalling = costed(ns=1500, median=1000)
    found = compare_json(kbench, [costed(ns=1000, median=1000)], [stalling], code=1)
    assert (found["comparisons"][0]["new_ns"], found["notes"]) == (1500, [])
    for sides in ([result()], [stalling]), ([stalling], [result()]):
        found = compare_json(kbench, *sides, "--strict")
        assert found["comparisons"][0]["ratio"] == 1 and "medians are compared" in found["notes"][0]


@pytest.mark.parametrize("old, new, spread, verdict, code", [
    (1e7, 1.2e7, 0.01, None, 0), (1e7, 1e6, 0.01, None, 0), (1e3, 1e5, 0.01, None, 0),
    (1e7, 1.2e7, 0.5, None, 0), (1e7, 2e7, 0.01, "slower", 1), (1e7, 1.5e7, 0.5, "unsure", 3)])
def test_prepare_is_gated_apart(kbench, old, new, spread, verdict, code):
    sides = [costed(prepare=old)], [costed(prepare=new, prepare_spread=spread)]
    found = compare_json(kbench, *sides, code=code)
    *extra, call = found["comparisons"]
    assert (call["verdict"], call["old_prepare_ns"], call["new_prepare_ns"]) == ("same", old, new)
    assert [(row["phase"], row["verdict"]) for row in extra] == ([("prepare", verdict)] if verdict else [])
    assert "phase" not in call and faults("report", found) == []
    assert json.loads(render(kbench, found, "json")) == found


def test_only_an_entry_for_prepare_covers_prepare(kbench):
    old, new = [costed(prepare=1e7)], [costed(ns=2000, prepare=2e7)]
    text = compare(kbench, old, new, "-o", "c.xml", "-o", "c.csv", code=1).stdout
    assert "20.0 ms  fast (prepare)" in text
    assert {test.get("name") for test in ElementTree.parse(kbench.directory / "c.xml").iter("testcase")} == {
        CASE, f"{CASE} (prepare)"}
    rows = csv.DictReader(io.StringIO((kbench.directory / "c.csv").read_text()))
    assert sorted(row["phase"] for row in rows) == ["", "prepare"]
    entries = printed_entries(text)
    assert faults("accept", entries) == []
    compare(kbench, old, new, "--accept", save(kbench, "a.json", entries))
    for entry in entries:
        found = compare_json(kbench, old, new, "--accept", save(kbench, "a.json", entry), code=1)
        assert [row.get("phase") for row in found["comparisons"] if row["accepted"]] == [entry.get("phase")]
    save(kbench, "a.json", {**entries[0], "phase": "setup"})
    assert 'expected "prepare"' in compare(kbench, old, new, "--accept", "a.json", code=2).stderr


@pytest.mark.parametrize("new", [result(ns=1150), result(time={"median_ns": 1150})])
def test_an_unsure_slowdown_does_not_pass(kbench, new):
    sides = [STEADY, *OTHERS, result()], [STEADY, *OTHERS, new]
    done = compare(kbench, *sides, "-o", "c.json", "-o", "c.xml", "-o", "c.md", code=3)
    assert f"fast on {CASE} is unsure but looks slower (+15.0%): measure for longer" in done.stderr
    assert done.stdout.splitlines()[-1].startswith("Inconclusive")
    assert (kbench.directory / "c.md").read_text().startswith("**Inconclusive")
    assert ElementTree.parse(kbench.directory / "c.xml").find(".//*[@classname='fast']/error") is not None
    kbench("report", "c.json", "--exit-code", code=3)
    for entries, code in (printed_entries(done.stdout), 0), *(
            ({"case": "*", "max_ratio": most, "reason": "r"}, code) for most, code in ((1.16, 0), (1.14, 3))):
        compare(kbench, *sides, "--accept", save(kbench, "a.json", entries), "-o", "c.json", code=code)
        junit = kbench("report", "c.json", "--exit-code", "--format", "junit", code=code).stdout
        assert ("<error" in junit) == bool(code)
