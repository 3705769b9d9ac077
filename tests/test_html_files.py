"""The HTML report as a file. tests/test_html_page.py opens it in a browser."""
import json
import re
from html.parser import HTMLParser

import pytest
from reports import CASE, FIXTURES, failed, render, report, result, save

MARKUP = '</script><script>alert(1)</script><!--<script></pre></style><img src=x onerror="x()">&lt;{{data}}'


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.contents, self.inside = [], {}, None
        self.feed(text)
        self.data = json.loads(self.contents["data"])

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.inside = dict(attrs).get("id", tag)

    def handle_data(self, data):
        self.contents[self.inside] = self.contents.get(self.inside, "") + data


def test_run_writes_json_and_html_and_names_both(kbench):
    done = kbench("run", CASE, "--time", 0.01, "--variant", "scalar")
    page, stored = sorted((kbench.directory / "results").iterdir())
    assert (page.suffix, stored.suffix, page.stem) == (".html", ".json", stored.stem)
    assert f"results/{page.name}" in done.stderr and f"results/{stored.name}" in done.stderr
    assert kbench("report", stored, "--format", "html").stdout == page.read_text()


def test_check_and_compare_write_it_too(kbench):
    checked = kbench("check", CASE, "--variant", "scalar", "--format", "html", "-o", "c.html").stdout
    assert checked == (kbench.directory / "c.html").read_text()
    assert "1 case: 1 passed" in Parsed(checked).contents["pre"]
    old, new = (save(kbench, f"{ns}.json", report([result(ns=ns)])) for ns in (1000, 2000))
    gate, = Parsed(kbench("compare", old, new, "--format", "html", code=1).stdout).data["gates"]
    assert (gate["outcome"], gate["detail"], gate["changes"]) == ("Failed", "1 slower", [{"fails": True}])


def test_markup_in_names_adds_no_element(kbench):
    def page(text):
        results = [failed(text, text, message=text, repro=text), result(name=text, warnings=[text])]
        return render(kbench, report(results, machine={"label": text, "cpu": text}), "html")
    parsed = Parsed(page(MARKUP))
    assert parsed.tags == Parsed(page("plain")).tags
    assert parsed.data["documents"]["machine"]["label"] == MARKUP and MARKUP in parsed.contents["pre"]
    assert "<" not in parsed.contents["data"]


def test_its_own_files_hold_nothing_that_ends_their_element_or_is_fetched(kbench):
    parsed = Parsed(render(kbench, report([]), "html"))
    assert parsed.tags.count("script") == 2 and "<!--" not in parsed.contents["script"]
    assert not re.search(r"url\(|@import", parsed.contents["style"])


def test_samples_and_repeated_params_are_left_out(kbench):
    results = [result(variant=name, params={"m": 8}) for name in "abc"]
    results[2]["time"]["samples_ns"] = [990, 1010]
    slim = Parsed(render(kbench, report(results), "html")).data["documents"]["results"]
    assert [("params" in item, item["time"]["samples_ns"]) for item in slim] == [
        (True, []), (False, []), (False, [990, 1010])]


def test_long_text_keeps_its_end(kbench):
    results = [result(f"gemm:m={i}", case_index=i) for i in range(1500)] + [failed()]
    lines = Parsed(render(kbench, report(results), "html")).contents["pre"].strip().splitlines()
    assert len(lines) == 2001 and "last 2000 lines" in lines[0] and "1500 passed, 1 failed" in lines[-1]


@pytest.mark.parametrize("name", ["report-v1.json", "comparison-v1.json", "ab-v1.json"])
def test_the_text_is_the_terminals(kbench, name):
    text = Parsed(kbench("report", FIXTURES / name, "--format", "html").stdout).contents["pre"]
    assert text.strip() == kbench("report", FIXTURES / name, "--verbose").stdout.strip()
