"""The HTML report in headless Chromium. Every test also fails on a console message or a request."""
import json
import os
import re
import shutil
import subprocess

import pytest
import records
from browser import Page, part, start_chromium
from conftest import ROOT
from pytest import approx
from reports import CASE, FAILURE, FIXTURES, SLOW, costed, failed, grid, report, result, save, skipped

pytestmark = pytest.mark.unsanitized("the page is the same in every build")

ARROW_DOWN, ESCAPE, SELECT_ALL = "\ue015", "\ue00c", "\ue009a\ue000"


@pytest.fixture(scope="module")
def chromium():
    driver = start_chromium()
    Page(driver, None).emulate()
    yield driver
    driver.quit()


@pytest.fixture
def page(chromium, kbench):
    opened = Page(chromium, kbench)
    yield opened
    if opened.emulated:
        opened.emulate()
    opened.assert_quiet()


def timed(fields, variant="fast", ns=1000, family="gemm", defaults=None, **members):
    """A result whose id states `fields`."""
    case = f"{family}:" + ",".join(f"{name}={value}" for name, value in fields.items())
    return {**result(case, variant, ns, family=family, gflops=1e4 / ns, gbps=1e3 / ns, speedup=1000 / ns,
                     params={"threads": 1, **(defaults or {}), **fields}), **members}


def roofed(fields, gflops, gbps, **members):
    limit = {"gflops": 100, "gbps": 50, "level": "L2"}
    return timed(fields, gflops=gflops, gbps=gbps, limit=limit, of_limit=max(gflops / 100, gbps / 50),
                 bound_by="arithmetic" if gflops / 100 > gbps / 50 else "memory", **members)


def test_a_real_run(page, kbench):
    spec = {"family": "gemm", "m": [8, 16, 32], "n": "=m", "k": "=m"}
    stored = kbench.json("run", save(kbench, "s.json", spec), "--time", 0.01, "--variant", "scalar,best",
                         "-o", "run.html")
    page.open("run.html")
    assert page.texts(".outcome strong")[0] == "Passed"
    assert {"Summary", "Sweeps", "Cases", "Accuracy", "Results", "Setup"} <= set(page.texts(".top a"))
    assert "Failures" not in page.texts("h2") and page.texts(f"{part('sweeps')} .unit") == ["over m = n = k"]
    assert [row[:2] for row in page.rows(part("results"))] == [
        [item["case"], item["variant"]] for item in stored["results"]]
    assert stored["machine"]["cpu"] in page.texts(part("setup"))[0]


def test_old_files_render_each_on_its_page(page):
    page.show(*sorted(FIXTURES.glob("*-v1.json")))
    assert len(page.texts(".pages a")) == 3 and "Changes" in page.texts("h2")
    page.press(".pages a:last-child")
    page.wait_for("document.title.startsWith('tiny on example')")
    assert page.texts("h2")[0] == "Failures"
    assert [row[2:4] for row in page.rows(part("totals", 3))] == [
        ["122 µs", "1.00×"], ["19.8 µs", "6.13×"], ["", ""]]


def test_means_tails_and_remarks(page, kbench):
    slow = costed(ns=2000, prepare=3e7, seen_ns=100, slow_values=SLOW)
    page.show(report([slow]))
    assert page.rows(part("results"))[0][3:] == [
        "2.00 µs", "±1.0%", "6.00 µs", "30.0 ms",
        "80× as long for x in [-20, -14]; 20× as fast on values it has seen; the time is for new ones"]
    kbench("compare", save(kbench, "a.json", report([costed(ns=2000, prepare=1e7)])),
           save(kbench, "b.json", report([slow])), "-o", "c.html", code=1)
    page.open("c.html")
    assert [row[2] for row in page.rows(part("changes"))] == ["fast (prepare)", "fast"]


def test_a_capped_library_is_flagged_and_names_its_code(page):
    page.show(report([result(ns=None, implementation="<i>jit:avx2", caps=["MAX_ISA=AVX2"])]))
    assert page.texts(".outcome")[1] == "Capped fast by MAX_ISA=AVX2"
    assert page.rows(part("results"))[0][-1] == "<i>jit:avx2"


def test_empty_sections_vanish(page):
    page.show({"format": "kbench-report", "version": 1, "complete": True, "results": []})
    assert page.texts("h2") == [] and page.texts(".outcome strong") == ["Nothing ran"]
    page.show(report([result("fft:n=8", ns=None, family="fft")]))
    assert page.texts("h2") == ["Verdicts", "Results", "Setup"]


def test_failures_come_first_grouped_by_signature(page):
    results = [result(warnings=["dirty state"]), skipped("gemm:m=9", reason="too large", status="error"),
               *(failed(f"gemm:m={m}", signature="tail") for m in (1, 2, 3)),
               failed("gemm:m=4", signature="other", kind="crash", repro="kbench check 'a b'")]
    noise = [{"source": "governor", "message": "the governor is powersave"}]
    page.show(report(results, complete=False, machine={"noise": noise}))
    assert page.texts("h2")[:3] == ["Failures", "Errors", "Warnings"]
    assert page.texts(".failure h3") == ["mismatch fast fails 3 gemm cases", "crash fast fails 1 gemm case"]
    assert page.texts(".failure pre") == [FAILURE["repro"], "kbench check 'a b'"]
    assert page.texts(".traits") == []
    assert page.texts(".outcome strong") == ["4 results failed", "Incomplete", "Noise"]
    page.run("navigator.clipboard.writeText = async text => { window.copied = text; }")
    page.press(".failure:last-child button")
    assert page.run("return window.copied") == "kbench check 'a b'"
    page.press(".failure summary")
    page.wait_for("document.querySelectorAll('.failure li').length === 3")


def test_a_failure_says_what_its_cases_have_in_common(page):
    page.show(grid(lambda k, **_: k % 2, range(1, 5)))
    assert page.texts(".failure .traits") == ["only when k is odd: 48 such cases fail this way, and 0 pass"]


def test_bars_and_whiskers_are_to_scale(page):
    few = timed({"m": 1}, "few", 4000)
    few["time"]["samples_ns"] = [3960, 4040]
    wide = {"median_ns": 2000, "low_ns": 1600, "high_ns": 4000}
    page.show(report([timed({"m": 1}, "scalar", 2000, time=wide), timed({"m": 1}, "fast", 1000), few]))
    slow, fast, _ = page.boxes(".bars .bar")
    whisker = page.boxes(".bars .whisker")[0]
    assert slow["width"] == approx(fast["width"] / 2, abs=1)
    assert [whisker[end] - slow["left"] for end in ("left", "right")] == approx(
        [slow["width"] / 2, slow["width"] * 1.25], abs=1)
    assert page.texts(".bars .row > :nth-child(4)") == ["±50%", "±1.0%", "n=2"]
    page.choose(part("cases"), "Time per call")
    assert page.texts(".bars .strong") == ["2.00 µs", "1.00 µs", "4.00 µs"]
    page.find(".bars").send_keys(ARROW_DOWN)
    assert "1.00 µs (990 ns to 1.01 µs)" in page.texts("#tip")[0] and page.find("#tip").is_displayed()
    page.find(".bars").send_keys(ESCAPE)
    assert not page.find("#tip").is_displayed()


@pytest.mark.parametrize("cases, expected", [
    ([({"m": m, "n": 64, "k": 64}, {}) for m in (16, 64, 256)], {"gemm:n=64,k=64 over m": 3}),
    ([({"m": m, "n": m, "k": 64}, {}) for m in (16, 32, 64, 128)], {"gemm:k=64 over m = n": 4}),
    ([({"m": 4, "k": k}, {"lda": k}) for k in (1, 2, 3)], {"gemm:m=4 over k": 3}),
    ([({"h": 8, "w": 16}, {}), ({"h": 16}, {"w": 16}), ({"h": 32, "w": 16}, {})], {"gemm:w=16 over h": 3}),
    ([({"m": 4}, {}), ({"m": 4, "threads": "all"}, {})], {"gemm:m=4 over threads": 2}),
    ([({"m": m, "n": n}, {}) for m in (1, 2, 3) for n in (1, 2, 3)],
     {f"gemm:{a}={size} over {b}": 3 for a, b in ("mn", "nm") for size in (1, 2, 3)}),
    ([({"m": 1, "n": 5}, {}), ({"m": 2, "n": 5}, {}), ({"m": 3, "n": 6}, {})], {}),
])
def test_sweeps_are_found(page, cases, expected):
    results = [timed(fields, defaults=defaults) for fields, defaults in cases]
    page.show(report(results, machine={"all_threads": 8}))
    found = page.each(f"{part('sweeps')} .card", """[
        e.querySelector('h3').textContent + ' ' + e.querySelector('.unit').textContent,
        e.querySelectorAll('.area .marker').length]""")
    assert dict(found) == expected and len(found) == len(expected)


@pytest.mark.parametrize("sizes, ticks", [
    ([1000, 10000, 100000, 1000000], ["1k", "10k", "100k", "1M"]),
    ([256, 512, 1024, 2048, 4096], ["256", "512", "1Ki", "2Ki", "4Ki"])])
def test_a_sweeps_axis_counts_as_its_sizes_do(page, sizes, ticks):
    page.show(report([timed({"m": m}, gflops=9, gbps=8) for m in sizes]))
    assert page.texts(f"{part('sweeps')} .rule.up") == ticks
    assert page.texts(f"{part('sweeps')} .y-title") == ["GB/s"]


def test_a_line_breaks_at_a_failure_and_its_points_can_be_read(page):
    results = [timed({"m": m}) for m in range(1, 6)]
    results[2].update(status="fail", failure=FAILURE)
    page.show(report(results))
    assert len(page.boxes("path:not(.band)")) == 2 and len(page.boxes(".area .failed")) == 1
    page.find(".area").send_keys(ARROW_DOWN * 2)
    assert "fast failgemm:m=3" in page.texts("#tip")[0]
    x, y = page.run("""const [last] = [...document.querySelectorAll('.area .marker')].reverse();
        last.scrollIntoView({block: 'center'});
        return [last.getBoundingClientRect().x, last.getBoundingClientRect().y]""")
    page.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": x, "y": y + 5})
    page.wait_for("document.getElementById('tip').textContent.includes('gemm:m=5')")


def test_a_result_at_its_limit_lies_on_the_roof(page):
    limits = {"arithmetic": [{"isa": "avx2", "type": "f32", "threads": 1, "gflops": 101}],
              "bandwidth": [{"level": "memory", "bytes": 1e8, "threads": 1, "gbps": 12}]}
    results = [roofed({"m": 1}, 10, 50), roofed({"n": 2}, 100, 1), roofed({"k": 3}, 30, 1)]
    page.show(report(results, machine={"limits": limits}))
    for chart in page.each(f"{part('roofline')} .area", "e"):
        on_roof = page.run("""return [...arguments[0].querySelectorAll('.marker')].map(({ style }) => {
            const point = new DOMPoint(parseFloat(style.left), 100 - parseFloat(style.bottom));
            return [...arguments[0].querySelectorAll('path')].some(path => path.isPointInStroke(point));
        })""", chart)
        assert on_roof == [True, False, True]
    assert page.texts(".caption") == ["Slopes from the left: L2 50.0, memory 12.0 GB/s"]
    assert page.rows(".limits") == [["f32", "101"], ["memory", "12.0"]]


def test_a_level_that_bounds_no_result_has_the_machines_slope(page):
    limits = {"arithmetic": [], "bandwidth": [{"level": "L2", "bytes": 1e5, "threads": 1, "gbps": 30}]}
    page.show(report([roofed({"m": 1}, 90, 1)], machine={"limits": limits}))
    assert page.texts(".caption") == ["Slopes from the left: L2 30.0 GB/s"]


def test_no_error_is_not_shown_as_a_share(page):
    none = {"accuracy": {"max_abs": 0, "bound_used": 0}}
    page.show(report([result(variant="a", **none), {**failed(variant="b"), **none},
                      result(variant="c", accuracy={"max_abs": 0.8, "bound_used": 0.8})]))
    shown = {row[1]: {"exact", "0.0%", "80%"} & set(row) for row in page.rows(part("results"))}
    assert shown == {"a": {"exact"}, "b": set(), "c": {"80%"}}


def test_tables_sort_and_filter(page):
    times = {"a": 900, "b": 20000, "c": 3000}
    page.show(report([*(timed({"m": 1}, name, ns) for name, ns in times.items()), skipped(variant="d")]))

    def order():
        return "".join(row[1] for row in page.rows(part("results")))
    for expected in ("acbd", "bcad", "abcd"):
        page.press(f"{part('results')} th button", "Time")
        assert order() == expected and page.run("return document.activeElement.textContent") == "Time"
    page.choose(part("results"), "pass")
    assert order() == "abc"
    page.find(f"{part('results')} input").send_keys("M=1 b")
    assert order() == "b"
    page.find(f"{part('results')} input").send_keys("z")
    assert "Nothing matches" in page.texts(part("results"))[0]


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def is_dark():
        return int(re.search(r"\d+", page.each("body", "getComputedStyle(e).backgroundColor")[0])[0]) < 128
    page.emulate("dark")
    page.show(FIXTURES / "report-v1.json")
    assert is_dark() and page.find("#theme").text == "Light theme"
    page.press("#theme")
    assert not is_dark()
    page.press("#theme")
    assert is_dark()
    page.emulate("dark", media="print")
    assert not is_dark() and not page.find(".top").is_displayed()
    page.emulate("light")
    page.open("page.html")
    assert not is_dark()


@pytest.mark.parametrize("width", [1280, 380])
def test_the_summary_opens_with_gains_on_one_scale_and_no_cells_collide(page, width):
    page.emulate(width=width)
    times = {"scalar": 64000, "avx": 16000, "avx2": 8000, "avx512": 4000, "avx512_vnni": 1000}
    page.show(
        report([timed({"m": 1}, isa, ns, spec="survey") for isa, ns in times.items()],
               machine={"isas": list(times)}))
    assert page.texts("h2")[0] == "Summary" and page.texts(".gains h3") == ["avx512_vnni", "avx512", "avx2"]
    four, two, _ = page.boxes(".gains .bar")
    assert two["width"] == approx(four["width"] / 2, abs=2) and two["width"] > 20
    assert page.rows(".answer")[-1][:2] == ["gemm", "avx512_vnni"]
    assert not any(page.each(".answer td, .answer th, html", "e.scrollWidth > e.clientWidth"))


def test_a_variant_has_one_look_and_shares_it_with_none(page):
    names = ["scalar", *(f"v{i}" for i in range(12))]
    page.show(report([timed({"m": m}, name) for m in (1, 2, 3) for name in names]))
    looks = page.each(".variant", """[e.textContent, ...['backgroundColor', 'clipPath']
        .map(key => getComputedStyle(e.firstChild)[key])]""")
    assert len({tuple(look) for look in looks}) == len({tuple(look[1:]) for look in looks}) == len(names)


@pytest.mark.parametrize("name", ["report-v1.json", "ab-v1.json"])
def test_a_narrow_window_does_not_scroll_sideways(page, name):
    page.emulate(width=360)
    page.show(FIXTURES / name)
    assert page.run("return document.documentElement.scrollWidth") <= 360


def test_without_scripts_the_text_shows(page):
    page.show(FIXTURES / "report-v1.json")
    assert not page.find("#plain").is_displayed()
    page.emulate(scripts=False)
    page.open("page.html")
    assert "5 passed, 1 failed" in page.find("#plain").text


def test_the_browser_knows_every_declaration_of_the_style(page):
    style = "".join(path.read_text() for path in (ROOT / "web").glob("*.css"))
    declarations = re.findall(r"([\w-]+): ([^;{}]+?)(?: !important)?;", re.sub(r"/\*.*?\*/", "", style))
    page.show(report([]))
    assert len(declarations) > 100
    assert page.run("return arguments[0].filter(pair => !CSS.supports(...pair))", declarations) == []
    assert set(re.findall(r"var\((--[\w-]+)", style)) <= {name for name, _ in declarations}


@pytest.mark.parametrize("text, shown", [
    ("</script><!--<script><img src=x onerror=alert(1)>", None), ("__proto__", None), ("constructor", None),
    ("a\u2028b\u202ec\x1b", r"a\u2028b\u202ec\x1b"), ("INVALID", "a\ufffd\ufffd"),
    pytest.param("x" * 400, None, id="long")])
def test_text_stays_text(page, kbench, text, shown):
    def document(label):
        results = [roofed({"n": size, text: 1}, 10, 1, variant=text, family=text, name=text, spec=text,
                          warnings=[text], device=text, defaults={"dtype": text}) for size in (1, 2, 3)]
        results.append(failed(variant=text, message=text, repro=text, signature=text, check=text))
        machine = {"label": label, "cpu": text, text: text, "isas": [text], "devices": [{"name": text}]}
        stored = json.dumps(report(results, machine=machine, options={text: text, "baseline": text}))
        (kbench.directory / label).write_bytes(stored.encode().replace(b"INVALID", b"a\xff\xc0"))
        return label
    page.show(document("one"), document("two"))
    assert page.texts(".case .name")[0] == (shown or text)
    page.press(".pages a:last-child")
    page.wait_for("document.querySelector('.failure')")
    assert page.texts(".failure pre") == page.texts(".failure .variant") == [shown or text]
    assert {"Sweeps", "Roofline", "Totals"} <= set(page.texts("h2")) and page.texts("main img") == []
    assert page.run("return document.documentElement.scrollWidth") <= 1280


@pytest.mark.parametrize("odd", [None, 7, "text", [None, [1]], {"toString": 1, "length": 2}])
def test_free_form_members_may_hold_anything(page, odd):
    keys = "label cpu arch cores all_threads isas l2_bytes devices noise os baseline worker skip_checks path"
    members = dict.fromkeys(keys.split() + ["version", "commit", "type", "threads", "level", "name"], odd)
    rows = [odd, members]
    machine = {**members, "limits": {"arithmetic": rows, "bandwidth": odd}, "devices": rows}
    results = [roofed({"m": m}, 10, 1, defaults={"dtype": odd, "threads": odd}) for m in (1, 2, 3)]
    page.show(report(results, machine=machine, build=members, options=members, libraries=[members]))
    assert len(page.rows(part("results"))) == 3 and not re.search("undefined|NaN", page.texts("main")[0])


def test_ten_thousand_results_are_paged(page, kbench):
    results = [roofed({"m": m, "n": n}, 10 + v, 1 + m, variant=f"v{v}", ns=m * 1000 + n * 10 + v)
               for m in range(1, 51) for n in range(1, 51) for v in range(4)]
    page.show(report(results))
    assert (kbench.directory / "page.html").stat().st_size < 5e6
    assert page.run("return document.querySelectorAll('*').length") < 10000
    status = f"{part('results')} [role=status]"
    page.press(f"{part('results')} .pager button", "Next")
    assert page.texts(status) == ["26–50 of 10,000"]
    page.find(f"{part('results')} .pager input").send_keys(SELECT_ALL, "999\n")
    assert page.texts(status) == ["9,976–10,000 of 10,000"]
    for _ in range(2):
        page.press(f"{part('results')} th button", "Time")
    assert page.rows(part("results"))[0][:2] == ["gemm:m=50,n=50", "v3"]
    page.find(f"{part('cases')} input").send_keys("m=37,n=41")
    assert page.texts(f"{part('cases')} h3") == ["gemm:m=37,n=41"]


def test_intervals_lie_where_their_verdicts_say(page, kbench):
    times = {"same": (1000, 0.001), "faster": (500, 0.001), "unsure": (1100, 0.05), "slower": (1500, 0.001)}
    old = report([result(variant=name) for name in [*times, "broken", "missing"]])
    new = report([*(result(CASE, name, *time) for name, time in times.items()), failed(variant="broken")])
    kbench("compare", save(kbench, "a.json", old), save(kbench, "b.json", new), "-o", "c.html", code=1)
    page.open("c.html")
    assert page.texts(".outcome strong") == ["Failed"] and page.texts(".failure pre") == [FAILURE["repro"]]
    assert [(row[0], row[2]) for row in page.rows(part("changes"))] == [
        (name, name) for name in ("broken", "slower", "missing", "unsure", "faster", "same")]
    band = page.boxes(".threshold")[0]
    slower, unsure, faster, same = page.boxes(".forest .whisker")
    assert faster["right"] < band["left"] < same["left"] < same["right"] < band["right"] < slower["left"]
    assert unsure["left"] < band["right"] < unsure["right"]
    tick = page.boxes(".tick")[page.texts(".tick").index("+10%")]
    assert tick["left"] + tick["width"] / 2 == approx(band["right"], abs=1)
    assert {entry["variant"] for entry in json.loads(page.texts(f"{part('accepting')} pre")[0])} == {
        "slower", "missing"}


def test_a_comparison_shows_the_noise_of_either_run(page, kbench):
    old, new = (report([result()], machine={"noise": [{"source": "steal", "message": t}]}) for t in "ab")
    kbench("compare", save(kbench, "a.json", old), save(kbench, "b.json", new), "-o", "c.html", code=None)
    page.open("c.html")
    assert page.texts(".outcome")[1:] == ["Noise In the old run: a", "Noise In the new run: b"]


def test_a_real_ab(page, kbench):
    stored = kbench.json("ab", CASE, "--old", kbench.path, "--variant", "scalar", "--threshold", 200,
                         "--time", 120, "-o", "ab.html")
    page.open("ab.html")
    change, = stored["comparisons"]
    row, = page.rows(part("changes"))
    assert row[:3] == ["same", CASE, "scalar"] and row[-1] == str(change["pairs"])
    assert row[4].replace("−", "-").startswith(f"{100 * (change['ratio'] - 1):+.1f}%")


def test_machines_side_by_side(page):
    x86 = report([timed({"m": 1}, "avx2", 1000, count=3), timed({"m": 2}, "avx2", 5000)],
                 machine={"label": "x86", "cpu": "One"})
    arm = report([timed({"m": 1}, "neon", 2000, count=3), failed("gemm:m=2", "neon")],
                 machine={"label": "arm", "cpu": "Other"})
    page.show(x86, arm)
    assert page.texts(".pages a") == ["Side by side", "x86", "arm !"]
    assert [row[2:4] for row in page.rows(part("totals"))] == [["3.00 µs", "1.00×"], ["6.00 µs", "2.00×"]]
    assert [row[-1] for row in page.rows(part("cases"))] == ["2.00 µs ±1.0%neon 2.00×", "failed"]
    assert "arm: 1 result failed" in page.texts(".outcome")[0]
    page.press(".pages a", "x86")
    page.wait_for("document.title.includes('on x86')")
    assert len(page.rows(part("results", 2))) == 2


def test_missing_shards_are_named(page, kbench):
    spec = save(kbench, "s.json", {"family": "gemm", "m": [1, 2, 3], "n": 2, "k": 2})
    for index in (1, 3):
        kbench("check", spec, "--variant", "scalar", "--shard", f"{index}/3", "-o", f"{index}.json")
    page.show("1.json", "3.json")
    assert page.texts(".outcome strong") == ["Passed so far", "Incomplete", "Shards"]
    assert "shard 2 of 3 is missing" in page.texts(".outcome")[1] and len(page.rows(part("results"))) == 2


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium has another name here")
def test_the_picture_script(chromium, kbench, tmp_path):
    subprocess.run([ROOT / "scripts/report-picture.sh", FIXTURES / "report-v1.json", tmp_path / "a b.png"],
                   env={**os.environ, "KBENCH": kbench.path, "SIZE": "800x600", "SCALE": "1"},
                   check=True)
    picture = (tmp_path / "a b.png").read_bytes()
    assert picture[1:4] == b"PNG" and int.from_bytes(picture[16:20], "big") == 800 and len(picture) > 10000


def test_a_history_has_a_line_with_its_band_and_steps(page, kbench):
    races = records.chain([1, 1.2, 1, 1, 1])
    races[2]["old"]["subject"] = "<img src=x> slower"
    del races[3]
    kbench("history", records.save(kbench, races), "--threshold", "5", "-o", "trend.html", code=1)
    page.open("trend.html")
    assert page.texts(".outcome strong") == ["Failed", "Note"] and page.texts(".card .badge") == ["+20.0%"]
    assert len(page.boxes("path.band")) == 2 and len(page.boxes(".marker.step")) == 1
    assert "<img src=x> slower" in page.rows(part("steps"))[0][0]
