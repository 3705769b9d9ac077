"""of_limit and machine.limits: that they are there and agree with each other. No figure is judged."""
import itertools
import json
import platform
import random
import re
import subprocess

import pytest

from conftest import ROOT
from harness import BRIEF, TINY, by_variant, habits, relayed

SCALAR = ("--variant", "scalar")
QUICK = (*BRIEF, "--skip-check", "exact,special,bounds,state,repeat")
TYPES = "f32 f64 f16 bf16 int8 int7 int7_s16 compare8 compare16 compare32 compare64".split()


def peaks(report):
    return {(row["isa"], row["type"], row["threads"]): row["gflops"]
            for row in report["machine"]["limits"]["arithmetic"]}


def bytes_of(result):
    return result["gbps"] * result["time"]["mean_ns"]


def test_every_timed_result_has_a_share_of_its_lower_roof(kbench):
    cases = {
        "gemm:m=9,n=8,k=7,beta=2": "f32", "gemm:dtype=bf16,m=9,n=8,k=7": "bf16",
        "gemm:dtype=u8s8s32,m=9,n=8,k=7": "int8", "gemm:dtype=s8s8s32,m=9,n=8,k=7,b_bits=7": "int7",
        "gemm:dtype=u8s8s16,m=9,n=8,k=7": "int7_s16", "gelu:n=99,in_place=true": "f32",
        "softmax:cols=30,threads=2": "f32", "embedding_bag:dtype=u8,rows=9,dim=8,bags=7,bag_size=3": "f32",
        "compare:op=eq,dtype=c128,shape=50": "compare64", "minmax:op=max,dtype=f16,shape=50": "compare16",
        "conv2d:dtype=f16,c=3,h=5,k=4,r=3": "f16", "gemm:m=0,n=8,k=7": "f32",
    }
    report = kbench.json("run", *cases, *QUICK, "--variant", "scalar,best")
    assert len({result["case"] for result in report["results"]}) == len(cases)
    for (_, results), kind in zip(itertools.groupby(report["results"], lambda r: r["case"]), cases.values()):
        for result in results:
            limit = result["limit"]
            shares = {"memory": result["gbps"] / limit["gbps"],
                      "arithmetic": result["gflops"] / limit["gflops"]}
            assert result["of_limit"] == pytest.approx(max(shares.values()))
            assert result["bound_by"] == max(shares, key=shares.get)
            best = max(gflops for (_, *row), gflops in peaks(report).items()
                       if row == [kind, result["params"].get("threads", 1)])
            assert limit["gflops"] <= best * 1.001


def test_a_small_run_measures_only_the_rows_that_it_used(kbench):
    report = kbench.json("run", TINY, *QUICK, *SCALAR)
    assert {row[1:] for row in peaks(report)} == {("f32", 1)}
    level = report["results"][0]["limit"].get("level")
    assert [row["level"] for row in report["machine"]["limits"]["bandwidth"]] == ([level] if level else [])


def test_only_the_survey_measures_the_whole_table(kbench):
    assert {kind for _, kind, _ in peaks(kbench.json("run", TINY, "gelu:n=9", *QUICK, *SCALAR))} == {"f32"}
    survey = kbench.json("run", "survey", "--match", "minmax*", *QUICK, *SCALAR)
    assert {kind for _, kind, _ in peaks(survey)} - {"f16_f16"} == set(TYPES)


def test_a_cold_case_is_held_to_main_memory(kbench):
    report = kbench.json("run", f"{TINY},cache=cold", *QUICK, *SCALAR)
    assert report["results"][0]["limit"]["level"] == "memory"


def test_only_timed_results_have_limits(kbench):
    results = by_variant(kbench.json("run", TINY, *QUICK, *habits("good", "wrong"), code=1))
    assert "of_limit" in results["good"] and "of_limit" not in results["wrong"]
    report = kbench.json("check", TINY, *SCALAR)
    assert "limits" not in report["machine"] and "of_limit" not in report["results"][0]


def test_info_has_the_whole_table(kbench):
    info = kbench.json("info")
    machine = info["machine"]
    threads = {1, machine["all_threads"]}
    halves = {("avx512_fp16", "f16_f16", count) for count in threads if "avx512_fp16" in machine["isas"]}
    assert set(peaks(info)) == set(itertools.product(machine["isas"], TYPES, threads)) | halves
    levels = [name for name, key in (("L1", "l1d"), ("L2", "l2"), ("L3", "l3")) if machine[f"{key}_bytes"]]
    rows = machine["limits"]["bandwidth"]
    wanted = set(itertools.product([*levels, "memory"], threads))
    assert {(row["level"], row["threads"]) for row in rows} == wanted
    assert all(row["gbps"] > 0 for row in rows) and all(peaks(info).values())

    table = kbench("info").stdout
    for types in TYPES[:7], TYPES[7:]:
        assert re.search(r"Peak GFLOP/s +" + " +".join(types), table)
        assert re.search(rf"^  scalar( +[\d.]+){{{len(types)}}} *$", table, re.M)
    assert re.search(r"^  memory +[\d.]+ [MG]iB +[\d.]+$", table, re.M)


def test_info_can_leave_them_out(kbench):
    assert "limits" not in kbench.json("info", "--no-limits")["machine"]
    assert "GB/s" not in kbench("info", "--no-limits").stdout
    assert "--no-limits=1" in kbench("info", "--no-limits=1", code=2).stderr


def test_the_tables_show_the_share_and_never_clamp_it(kbench):
    worker = relayed(kbench, peak={"status": "ok", "gflops": 1e-9}, stream={"status": "ok", "gbps": 1})
    table = kbench("run", TINY, *QUICK, *SCALAR, *worker, "-o", "out.json", "-o", "out.md").stdout
    result = json.loads((kbench.directory / "out.json").read_text())["results"][0]
    assert result["of_limit"] == pytest.approx(result["gflops"] / 1e-9)
    assert re.search(r"of limit +set by", table) and re.search(r"\dx +arithmetic", table)
    assert re.search(r"\| *of limit *\| *set by *\|", (kbench.directory / "out.md").read_text())


@pytest.mark.parametrize("gflops, longest", [(1e-9, 32), (1e9, 1)])
def test_probes_that_a_kernel_beats_try_longer_samples(kbench, gflops, longest):
    worker = relayed(kbench, peak={"status": "ok", "gflops": gflops}, stream={"status": "ok", "gbps": 1e9})
    kbench.json("run", TINY, *QUICK, *SCALAR, *worker)
    requests = [json.loads(line) for line in (kbench.directory / "requests").read_text().splitlines()]
    for op in "peak", "stream":
        seconds = [request["seconds"] for request in requests if request["op"] == op]
        assert max(seconds) / min(seconds) == pytest.approx(longest)


@pytest.mark.parametrize("answers, note", [
    ({"peak": {"status": "skip"}, "stream": {"status": "skip"}}, None),
    ({"peak": None}, "a probe failed"),
    ({"stream": {"status": "error", "reason": "no memory"}}, None),
])
def test_a_probe_that_cannot_run_only_leaves_the_keys_out(kbench, answers, note):
    done = kbench("run", TINY, "gemm:m=3,n=3,k=3", *QUICK, *SCALAR, *relayed(kbench, **answers), "--strict",
                  "--format", "json")
    for result in json.loads(done.stdout)["results"]:
        assert result["status"] == "pass" and result["time"]
        assert not {"of_limit", "bound_by", "limit"} & set(result)
    assert done.stderr.count(note) == 1 if note else "probe" not in done.stderr


def test_only_a_library_loses_its_share_to_an_isa_that_has_no_probe(kbench):
    worker = relayed(kbench, peak={"status": "ok", "gflops": 1e9, "unprobed": "sme"})
    done = kbench("run", TINY, *QUICK, *habits("scalar", "good"), *worker, "--format", "json")
    assert ["of_limit" in result for result in json.loads(done.stdout)["results"]] == [True, False]
    assert done.stderr.count("may use sme for f32") == 1


def test_the_variants_of_a_case_share_one_roof(kbench):
    results = [result for result in kbench.json("run", "gemm:m=40,n=40,k=40", *QUICK)["results"]
               if "time" in result]
    least_ns = [result["of_limit"] * result["time"]["mean_ns"] for result in results]
    assert least_ns == pytest.approx([least_ns[0]] * len(results))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has AMX")
@pytest.mark.parametrize("name, instruction, depth", [
    ("int8", "tdpbssd", 64), ("bf16", "tdpbf16ps", 32), ("fp16", "tdpfp16ps", 32)])
def test_the_amx_loops_spell_the_instructions_that_they_count(kbench, name, instruction, depth):
    code = subprocess.run(["objdump", f"--disassemble=kb_peak_amx_{name}", kbench.path], capture_output=True,
                          text=True, check=True).stdout
    if "(bad)" in code and name == "fp16":
        pytest.skip("this objdump lacks AMX-FP16")
    assert re.findall(rf"{instruction} %tmm7,%tmm6,%tmm(\d)", code) == 4 * list("012345")
    assert f"${24 * 2 * 16 * 16 * depth:#x},%eax" in code
    assert re.search(r"ldtilecfg \(%rsi\).*tilerelease", code, re.S)


def test_gemm_counts_no_bytes_where_c_stays_as_it_is(kbench):
    report = kbench.json("run", "gemm:m=0,n=9,k=9", "gemm:m=9,n=9,k=9,alpha=0,beta=1",
                         "gemm:m=9,n=9,k=9,alpha=0", *QUICK, *SCALAR)
    assert [round(bytes_of(result)) for result in report["results"]] == [0, 0, 4 * 81]


def test_conv2d_counts_no_taps_or_gradients_that_meet_only_padding(kbench):
    draw, wanted = random.Random(1), {}
    while len(wanted) < 24:
        h, r, stride, pad = draw.randint(1, 5), draw.randint(1, 7), draw.randint(1, 3), draw.randint(0, 6)
        outputs = (h + 2 * pad - r) // stride + 1
        pairs = [(o, t) for o in range(outputs) for t in range(r) if 0 <= o * stride + t - pad < h]
        if pairs and h >= stride:
            used = sum(len({pair[side] for pair in pairs}) ** 2 for side in (0, 1))
            wanted[f"conv2d:dir=bwd_data,c=1,h={h},k=1,r={r},stride={stride},pad={pad}"] = 4 * (h * h + used)
    report = kbench.json("run", *wanted, *QUICK, *SCALAR)
    assert [round(bytes_of(result)) for result in report["results"]] == list(wanted.values())


@pytest.mark.parametrize("gflops, code", [(1e-9, 1), (1e9, 0)])
def test_the_script_lists_what_is_over_its_limit(kbench, gflops, code):
    worker = relayed(kbench, peak={"status": "ok", "gflops": gflops}, stream={"status": "ok", "gbps": 1e9})
    done = subprocess.run([ROOT / "scripts/over-limit.sh", kbench.path, TINY, *BRIEF, *SCALAR, *worker],
                          cwd=kbench.directory, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("over: ")) == (code, code), done.stderr
    assert "1 of 1 timed results have a limit" in done.stdout
