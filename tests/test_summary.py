"""The survey's screen, each case's winner, and totals, from made-up reports and short real runs."""
import json
import re
import subprocess

import pytest

from conftest import BUILD
from harness import build
from reports import failed, render, report, result, save, skipped
from surveys import ARM, SAPPHIRE_RAPIDS, X86, survey

MACHINE = {
    "cpu": "Some CPU", "isas": SAPPHIRE_RAPIDS, "l2_bytes": 1 << 20, "l3_bytes": 32 << 20, "all_threads": 16
}
NOISE = [{"source": "steal", "message": "The hypervisor took 7%."}]
INT8 = {"dtype": "u8s8s32"}


@pytest.fixture(scope="module")
def cases():
    listing = subprocess.check_output([BUILD / "kbench", "list", "survey", "--format", "json"])
    return json.loads(listing)["cases"]


def race(case, params=None, spread=0.01, spec="survey", **variants):
    """The results of one case, of a million operations. A variant is given as its time, or as a result."""
    made = []
    for variant, given in variants.items():
        if not isinstance(given, dict):
            paired = {"speedup": variants["scalar"] / given} if "scalar" in variants else {}
            given = result(ns=given, spread=spread, gflops=1e6 / given, gbps=1e4 / given, **paired)
        made.append({
            "spec": spec, **given, "case": case, "variant": variant, "params":
            {"dtype": "f32", **(params or {})}
        })
    return made


def summary(kbench, results, form="table", **machine):
    return render(kbench, report(results, machine={**MACHINE, **machine}), form)


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def rows(text, title="gemm f32"):
    return [line[len(title) + 1:] for line in words(text) if line.startswith(f"{title} ")]


def test_a_row_has_the_best_isa_its_speed_and_each_step(kbench):
    results = race("a", scalar=64000, sse42=16000, avx=8000, avx2=8050, avx512=4000)
    results[-1]["of_limit"] = 0.87
    text = summary(kbench, results, generation="Zen 4", cores=8)
    assert words(text)[0] == "Some CPU (Zen 4), 8 cores"
    assert words(text)[2:4] == ["One thread, data in cache sse42 avx avx2 avx512",
                                "gemm f32 avx512 250 GFLOP/s 87% 4.0x 2.0x tie 2.0x"]
    assert "avx512: 2.0x over avx2 on gemm f32.\navx2: no clear gain over avx on gemm f32.\n" in text


@pytest.mark.parametrize("ns, spread, row", [(1100, 0.01, "avx2 1000 GFLOP/s 1.1x"),
                                             (1050, 0.05, "avx 952 GFLOP/s tie"),
                                             (1010, 0, "avx 990 GFLOP/s tie"),
                                             (1300, 0.2, "avx2 1000 GFLOP/s ~1.3x"),
                                             (1010, 0.3, "avx2 1000 GFLOP/s ~1.01x"),
                                             (800, 0.01, "avx 1250 GFLOP/s 0.80x")])
def test_a_tie_is_shown_as_one_and_needs_no_wider_isa(kbench, ns, spread, row):
    assert rows(summary(kbench, race("a", spread=spread, avx=ns, avx2=1000))) == [row]


def test_too_few_samples_prove_nothing(kbench):
    results = race("a", avx=1000, avx2=2000)
    for made in results:
        made["time"]["samples_ns"] = made["time"]["samples_ns"][:2]
    text = summary(kbench, results)
    assert rows(text) == ["avx 1000 GFLOP/s ~0.50x"] and "loses" not in text


def test_figures_are_geometric_means_and_settings_are_kept_apart(kbench):
    text = summary(kbench, [
        *race("a", {"threads": "all"}, scalar=1000, avx2=500),
        *race("b", {"threads": 4}, scalar=3000, avx2=1000),
        *race("c", {"cache": "cold"}, scalar=4000, avx2=1000), *race("d", scalar=2000, avx2=1000),
        *race("e", scalar=32000, avx2=4000), *race("f", INT8, scalar=6000, avx2=1000)
    ])
    assert words(text)[2:11] == [
        "One thread, data in cache avx2", "gemm f32 avx2 500 GFLOP/s 4.0x", "gemm int8 avx2 1000 GOP/s 6.0x",
        "One thread, data from main memory avx2", "gemm f32 avx2 10.0 GB/s 4.0x",
        "4 threads, data in cache avx2", "gemm f32 avx2 1000 GFLOP/s 3.0x",
        "All threads (16), data in cache avx2", "gemm f32 avx2 2000 GFLOP/s 2.0x"]
    assert "geometric mean" in text and "With data from" not in text


def test_a_variant_that_fails_is_shown_and_is_not_the_best(kbench):
    text = summary(kbench, race("a", scalar=2000, sse42=1000, avx=failed(ns=10),
                                avx2=skipped(status="error")))
    assert rows(text) == ["sse42 1000 GFLOP/s 2.0x FAIL error"] and "Failures" in text


def test_like_is_compared_with_like(kbench):
    text = summary(kbench, [
        *race("a", INT8, avx2=8000, avx_vnni=2000, avx512=6000, avx512_vnni=1000, amx=222),
        *race("b", {"dtype": "bf16"}, avx2=8000, avx512=4000, avx512_bf16=5000, amx=500)])
    assert re.findall(r".* as long as .*",
                      text) == ["  avx512_bf16 takes 1.25x as long as avx512 on gemm bf16"]
    assert rows(text, "gemm int8") == ["amx 4505 GOP/s 1.3x 6.0x 4.5x"]
    assert rows(text, "gemm bf16") == ["amx 2000 GFLOP/s 2.0x 0.80x 8.0x"]
    for sentence in [
            "amx: 4.5x over avx512_vnni on gemm int8; 8.0x over avx512 on gemm bf16.",
            "avx512_bf16: slower than avx512 on gemm bf16.", "avx512_vnni: 2.0x over avx_vnni on gemm int8.",
            "avx_vnni: 4.0x over avx2 on gemm int8."
    ]:
        assert sentence in words(text)
    assert "avx512_vnni takes 1.50x as long as avx_vnni" in summary(
        kbench, race("a", INT8, avx_vnni=100, avx512_vnni=150))


def test_the_memory_sentence_has_the_extensions_but_not_plain_c(kbench):
    cold = {"cache": "cold"}
    text = summary(kbench, [*race("a", avx2=2000, avx512=1000), *race("b", cold, avx2=1000, avx512=1000),
                            *race("c", {**cold, **INT8}, scalar=9000, avx512=1300, avx512_vnni=1000)])
    assert "With data from main memory, avx512 and above gain at most 1.3x." in text


def test_another_algorithm_is_no_isa(kbench):
    results = race("a", avx2=2000, avx512=1000, avx2_winograd=result(ns=500, isa="avx2"))
    text = summary(kbench, results)
    assert rows(text) == ["avx512 1000 GFLOP/s 2.0x"] and "winograd" not in text


@pytest.mark.parametrize("wider, spread, named", [
    (130, 0.01, True), (130, 0.2, False), (104, 0, False), (failed(ns=130), 0.01, False)])
def test_a_wider_isa_loses_only_beyond_doubt(kbench, wider, spread, named):
    text = summary(kbench, race("gemm:m=3", spread=spread, scalar=900, avx=110, avx2=100, avx512=wider))
    assert re.findall(r".* as long as .*",
                      text) == ["  avx512 takes 1.30x as long as avx2 on gemm f32"] * named


def test_one_isa_does_not_crowd_out_another(kbench):
    results = [made for i in range(20) for made in race(f"gemm:m={i}", avx2=100, avx512=200 + i)]
    results += race("gemm:m=99", sse42=100, avx=120)
    text = summary(kbench, results)
    assert "loses: 3 of 21" in text and re.findall(r"(\S+)x as long", text) == ["2.19", "1.20", "2.18"]
    assert summary(kbench, results, "md").count("as long as") == 21


def test_peers_are_set_against_the_best_isa(kbench):
    text = summary(kbench, race("a", gpu=result(ns=10, library="g.so", device="Big GPU"),
                                mine=result(ns=100, library="m.so", isa="avx512"), avx2=50, sse42=80))
    assert "gpu on Big GPU, as a multiple of the best ISA's speed\n  gemm f32 5.0x\n" in text
    assert "mine, as a multiple of the best ISA's speed\n  gemm f32 0.50x\n" in text and "loses" not in text


def test_unused_isas_and_noise_are_on_the_screen(kbench):
    results = race("a", scalar=2, avx2=1)
    text = summary(kbench, results, unused_isas=["amx_fp16", "sme"], noise=NOISE)
    assert re.search(r"amx_fp16, sme.*--lib onednn", text) and "Noise: The hypervisor took 7%.\n" in text
    raced = [*results, {**results[0], "variant": "onednn", "library": "onednn"}]
    assert "CPU's sme; oneDNN may.\n" in summary(kbench, raced, unused_isas=["sme"])
    for junk in [], "amx", [1, {"message": 2}], None:
        assert not re.search("onednn|Noise", summary(kbench, results, unused_isas=junk, noise=junk,
                                                     isas=junk))


@pytest.mark.parametrize("isas", [X86[:4], X86, ARM, SAPPHIRE_RAPIDS])
@pytest.mark.parametrize("columns", ["", "200", "60"])
def test_it_is_one_screen_with_every_isa(kbench, cases, isas, columns):
    text = kbench("report", save(kbench, "r.json", survey(cases, isas)), env={"COLUMNS": columns}).stdout
    assert max(map(len, text.splitlines())) <= min(80, int(columns or 80))
    assert columns == "60" or len(text.splitlines()) <= 40
    assert [isa for isa in isas[1:] if not re.search(rf"\b{isa}\b", text)] == [] and "gemm:" not in text


def test_the_full_table_is_behind_verbose_and_in_markdown(kbench, cases):
    path = save(kbench, "r.json", survey(cases, X86))
    assert all(case["case"] in kbench("report", path, "--verbose").stdout for case in cases)
    text = kbench("report", path, "--format", "md").stdout
    assert text.index("### Some CPU") < text.index(
        "### Results") and "| sse42 3.7x, avx 1.9x, avx2 1.8x, avx512 1.7x |" in text


def test_names_stay_text(kbench):
    results = race("a\x1b[2J", {"dtype": "<b>|\x1b"}, **{"x_\x1b[2J|": 1, "avx2": 5, "avx512": 9})
    for form in "table", "md":
        text = summary(kbench, results, form, noise=[{"message": "\x1b[2J"}], unused_isas=["\x1b"])
        assert "\x1b" not in text
    assert "gemm &lt;b&gt;\\|" in text


def test_any_number_of_variants_can_be_shown(kbench):
    assert rows(summary(kbench, race("a", **{f"v{i}": 1000 + 100 * i
                                             for i in range(99)})))[0] == "v0 1000 GFLOP/s"


def test_other_runs_get_it_if_they_time_two_families(kbench):
    gemm, gelu = result("gemm:a", spec="net"), result("gelu:b", family="gelu", spec="net")
    assert "best ISA" not in render(kbench, report([gemm, result("gemm:b")]))
    assert "best ISA" in render(kbench, report([gemm, gelu]))
    assert "best ISA" not in render(kbench, report([result(ns=None, spec="survey")]))


@pytest.mark.parametrize("times, spread, line", [
    ((400, 100, 200), 0.01, "Winner: avx2, 2.00x as fast as avx512 (1.97x to 2.03x)"),
    ((102, 101, 100), 0.01, "Tie: avx512 and avx2, at 1.01x (0.996x to 1.02x); also avx"),
    ((400, 130, 100), 0.2, "Too noisy to call: avx512, 1.30x as fast as avx2 (0.948x to 1.78x)"),
    ((400, failed(ns=1), 100), 0, "Winner: avx512, 4.00x as fast as avx (4.00x to 4.00x)")])
def test_each_case_has_a_winner_or_a_tie(kbench, times, spread, line):
    assert line in words(
        summary(kbench, race("a", spread=spread, spec="net", **dict(zip(["avx", "avx2", "avx512"], times)))))


def test_skips_are_one_line_with_their_causes(kbench):
    def declined(fields):
        return {**skipped(), "reason": f"the variant doesn't support this case, for its {fields}"}
    results = [*race("a", spec="net", avx2=5, avx_vnni=declined("dtype"), amx=declined("dtype, out")),
               *race("b", spec="net", avx2=5, amx=declined("m"))]
    text = summary(kbench, results)
    assert [line for line in words(text) if "amx" in line] == [
        "Skipped: 2 by avx_vnni, amx (unsupported dtype); 1 by amx (unsupported m)"]
    assert "for its dtype, out" in kbench("report", save(kbench, "r.json", report(results)),
                                          "--verbose").stdout


def totals(kbench, *results):
    numbered = [{**made, "spec": "net", "case_index": ord(made["case"])} for made in results]
    text = render(kbench, report(numbered, machine=MACHINE))
    return words(text[text.index("Totals"):].split("\n\n")[0])[2:]


def test_totals_cover_only_what_is_comparable(kbench):
    assert totals(kbench, *race("a", scalar=800, sse42=400, avx512=100, avx512_vnni=skipped()),
                  *race("b", scalar=400, sse42=skipped(), avx512=100, avx512_vnni=20)) == [
                      "scalar 2 0 1.20 µs 1.00x", "avx512 2 0 200 ns 6.00x",
                      "best 2 0 120 ns 10.0x avx512 on 1, avx512_vnni on 1"
                  ]
    assert totals(kbench, *race("a", avx512=100, mine={**skipped(), "library": "m.so"}),
                  *race("b", avx512=20, mine=result(ns=10, library="m.so"))) == [
        "avx512 2 0 120 ns", "mine 1 1 on 1 of 2 cases, 0.500x as long as the highest ISA"]


def test_a_variant_that_fails_has_a_row_and_no_total(kbench):
    assert totals(kbench, *race("a", avx512=100), *race("b", avx512=failed(ns=20))) == ["avx512 2 0 1"]


def test_the_survey_covers_every_family(kbench, cases):
    assert {case["family"] for case in cases} == {item["name"] for item in kbench.json("list")["families"]}


def test_a_stored_survey_gives_the_screen_that_the_run_did(kbench):
    text = kbench("run", "--match", "less", "--time", "5ms", "-o", "r.json").stdout
    assert re.search(r"^One thread, data in cache.*\n  compare f32 +\w+ +[\d.]+ GB/s", text, re.M), text
    assert kbench("report", "r.json").stdout == text


def test_gelu_and_softmax_in_cache_are_held_to_arithmetic(kbench):
    results = kbench.json("run", "--match", "bert-[gs]*", "--variant", "best", "--time", "10ms", "-o",
                          "r.json")["results"]
    assert [made["bound_by"] for made in results] == ["arithmetic"] * 2


@pytest.mark.parametrize("fault, code", [("NAN_TO_ZERO", 0), ("WRONG", 1), ("SMALL_TO_ONE", 1)])
def test_only_a_shipped_peers_nan_is_excused_and_only_in_the_survey(kbench, fault, code):
    library = build("peer.c", f"{fault}.so", f"-D{fault}", "-lm")
    (kbench.directory / "plugins").mkdir()
    (kbench.directory / "plugins/peer.so").write_bytes(library.read_bytes())
    (kbench.directory / "kbench").write_bytes(kbench.path.read_bytes())
    (kbench.directory / "kbench").chmod(0o755)
    kbench.path = kbench.directory / "kbench"
    options = ["--variant", "scalar,peer", "--time", "5ms", "-o", "r.json"]
    text = kbench("run", "--match", "bert-gelu", "--lib", "peer", *options, code=code).stdout
    assert ("(NaN differs)" in text) == ("Failures" not in text) == (code == 0)
    kbench("run", "--match", "bert-gelu", "--lib", library, *options, code=1)
    kbench("run", "--match", "bert-gelu", "--lib", "peer", "--strict", *options, code=1)
    kbench("run", "gelu:n=3072", "--lib", "peer", *options, code=1)
