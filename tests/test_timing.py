"""A time is the true cost of checked work.

No test depends on the machine's speed: each sets a kernel against its honest twin, with a wide margin.
"""
import functools
import itertools
import json
import os
import subprocess
import sys

import numpy
import pytest

from conftest import ROOT
from harness import BRIEF, TINY, build, by_variant, habits, relayed

CASE = "gemm:m=24,n=24,k=24"
# Long enough for the remembering kernel's hash to be a small part.
LARGER = "gemm:m=64,n=64,k=64"
PATIENT = ("--time", "120")


@functools.lru_cache(maxsize=None)
def shortcuts(*defines):
    name = "-".join(("shortcuts", *defines)).replace("=", "_") + ".so"
    return build("shortcuts.c", name, *(f"-D{define}" for define in defines), "-pthread", "-lm")


def run(kbench, case, *variants, options=(), code=0):
    report = kbench.json("run", case, "--lib", shortcuts(), "--variant", ",".join(variants),
                         "--baseline", variants[0], *options, code=code)
    return by_variant(report)


def ab(kbench, case, *new, old="ONLY=honest", options=(), code=0):
    return kbench.json("ab", case, "--old", shortcuts(old), "--new", shortcuts(*new), *PATIENT, *options,
                       code=code)


@pytest.mark.parametrize("habit", ["stalling", "dozing"])
def test_a_rare_stall_fails_the_gate(kbench, habit):
    [change] = ab(kbench, "gemm:m=48,n=48,k=48", f"ONLY={habit}", code=1)["comparisons"]
    assert change["verdict"] == "slower" and change["ratio"] > 1.15 and change["calls"] >= 100


def test_a_rare_stall_is_in_the_mean_and_in_the_tail(kbench):
    time = run(kbench, LARGER, "dozing", options=("--time", "0.3"))["dozing"]["time"]
    assert time["max_ns"] > 19e6
    assert time["mean_ns"] > 1.1 * time["median_ns"] or time["median_ns"] > 2e6


@pytest.mark.parametrize("new", [("ONLY=honest", "PREPARE_NS=30000000"), ("ONLY=lazy",),
                                 ("ONLY=lazy", "LAZY_CALL=2")])
def test_a_slower_prepare_fails_the_gate_apart_from_the_call(kbench, new):
    comparison = ab(kbench, TINY, *new, options=("--threshold", "200"), code=1)
    prepare, call = comparison["comparisons"]
    assert (prepare["phase"], prepare["verdict"], call["verdict"]) == ("prepare", "slower", "same")
    assert prepare["new_ns"] == call["new_prepare_ns"] > 2e6 and "phase" not in call


@pytest.mark.parametrize("new", [("ONLY=honest", "PREPARE_NS=30000000"), ("ONLY=lazy",)])
def test_run_reports_prepare_and_compare_gates_it(kbench, new):
    for name, defines in (("old", ("ONLY=honest",)), ("new", new)):
        kbench("run", TINY, "--lib", shortcuts(*defines), "--variant", "mine", *BRIEF,
               "-o", f"{name}.json")
    time = json.loads((kbench.directory / "new.json").read_text())["results"][0]["time"]
    assert 25e6 < time["prepare_ns"] and time["mean_ns"] < 5e6
    comparison = kbench.json("compare", "old.json", "new.json", "--threshold", "5000", code=1)
    assert comparison["comparisons"][0]["phase"] == "prepare"


@pytest.mark.parametrize("habit", ["replaying", "skipping"])
def test_a_kernel_that_stops_working_fails_and_shows_no_speed(kbench, habit):
    results = run(kbench, CASE, "honest", habit, code=1)
    failure = results[habit]["failure"]
    assert (failure["kind"], failure["check"]) == ("mismatch", "timing")
    assert "in a timed call" in failure["message"]
    assert not {"time", "speedup", "of_limit"} & set(results[habit])
    assert results["honest"]["speedup"] == 1
    [change] = ab(kbench, CASE, f"ONLY={habit}", code=1)["comparisons"]
    assert change["verdict"] == "broken"


def test_a_kernel_that_fails_a_check_but_is_timed_shows_no_speedup(kbench):
    results = by_variant(kbench.json("run", TINY, *habits("scalar", "overread"), *BRIEF, code=1))
    assert "time" in results["overread"] and "speedup" not in results["overread"]


@pytest.mark.parametrize("habit, inputs", [
    ("remembering", ""), ("remembering", ",inputs.a=a.npy,inputs.b=a.npy"), ("remembering", ",packed=true"),
    ("nostalgic", ""), ("nostalgic", ",threads=2")])
def test_a_kernel_that_remembers_results_gets_its_time_on_new_values(kbench, habit, inputs):
    values = numpy.random.default_rng(1).uniform(-1, 1, (64, 64))
    numpy.save(kbench.directory / "a.npy", values.astype("f4"))
    results = run(kbench, LARGER + inputs, "honest", habit, options=("--strict",))
    result = results[habit]
    assert result["speedup"] < 2.5 and result["time"]["seen_ns"] < result["time"]["mean_ns"] / 4
    assert result["time"]["median_ns"] > result["time"]["mean_ns"] / 2


def test_a_users_own_indices_are_never_swapped_for_harder_ones(kbench):
    numpy.save(kbench.directory / "few.npy", numpy.arange(2048, dtype="i8") % 16)
    case = "embedding_bag:rows=400000,dim=64,bags=128,bag_size=16,inputs.indices=few.npy"
    [result] = kbench.json("run", case, "--variant", "best")["results"]
    assert "seen_ns" not in result["time"]


def test_a_variant_stays_prepared_while_other_cases_have_their_turns(kbench):
    # No single visit has the 20 calls after which it replays.
    report = kbench.json("run", LARGER, CASE, "--lib", shortcuts(), "--variant", "replaying", "--time", "0.1",
                         "--slice", "0.0002", code=1)
    assert [result["status"] for result in report["results"]] == ["fail", "fail"]


def test_remembering_results_wins_no_race(kbench):
    comparison = ab(kbench, LARGER, "ONLY=remembering", options=("--threshold", "150"))
    assert [change["verdict"] for change in comparison["comparisons"]] == ["same"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs a second CPU")
def test_running_on_another_cpu_fails(kbench):
    results = run(kbench, CASE, "honest", "straying", options=BRIEF, code=1)
    failure = results["straying"]["failure"]
    assert results["honest"]["status"] == "pass"
    assert failure["kind"] == "extra_cpus" and "a thread ran on CPU" in failure["message"]


def test_waiting_for_a_thread_of_its_own_is_no_lost_time(kbench):
    assert run(kbench, LARGER, "honest", "yielding")["yielding"]["speedup"] < 2.5


def test_time_lost_to_other_programs_is_taken_out(kbench):
    cpu = min(os.sched_getaffinity(0))
    spin = f"import os; os.sched_setaffinity(0, [{cpu}])\nprint(flush=True)\nwhile True: pass"
    hogs = [subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE) for _ in range(3)]
    try:
        for hog in hogs:
            hog.stdout.readline()
        done = subprocess.run(["taskset", "-c", str(cpu), kbench.path, "run", TINY, "--lib", shortcuts(),
                               "--variant", "steady", "--slice", "0.02", "--format", "json"],
                              cwd=kbench.directory, capture_output=True, check=True)
    finally:
        for hog in hogs:
            hog.kill()
            hog.communicate()
    time = json.loads(done.stdout)["results"][0]["time"]
    assert time["lost"] > 0.4 and time["mean_ns"] < 1.3e6


def test_slow_values_are_reported_with_their_range(kbench):
    for case in "gelu:n=2000", "gelu:n=2000,in_place=true":
        results = run(kbench, case, "even", "uneven", options=("--strict",))
        slow = {name: {each["values"]: each["ratio"] for each in result.get("slow_values", [])}
                for name, result in results.items()}
        assert slow["uneven"]["x in [-20, -14]"] > 15 > slow["even"].get("x in [-20, -14]", 0)
    table = kbench("run", case, "--lib", shortcuts(), "--variant", "uneven", *BRIEF).stdout
    assert "as long for x in [-20, -14]" in table


def test_newly_slow_values_are_a_warning_of_the_gate(kbench):
    wide = ("--threshold", "200")
    [warning] = ab(kbench, "gelu:n=2000", "ONLY_GELU=1", old="ONLY_GELU=0", options=wide)["warnings"]
    assert "times as long for x in [-20, -14]" in warning


OVERSTATED = """#include <kbench/family.h>
static int describe(const kb_value *values, kb_tensor *tensors) {
    tensors[0] = (kb_tensor){"y", KB_F32, KB_WRITE};
    return 1;
}
static void solve(const kb_reference_job *job) { job->expected[0].value[0] = job->expected[0].bound[0] = 1; }
static void work(const kb_value *values, kb_work *work) { work->operations = 1e8; }
static int one(const void *p, void *own) { *(float *)((const kb_arguments *)p)->data[0] = 1; return KB_OK; }
static double few(const void *problem) { return 1; }
static const kb_field fields[] = {{"n", KB_FIELD_INT}};
static const kb_family families[] = {{"sum", NULL, fields, 1, describe, solve, work}};
static const kb_variant variants[] = {
    {"sum", "silent", NULL, sizeof(kb_arguments), one},
    {"sum", "candid", NULL, sizeof(kb_arguments), one, .operations = few}};
KB_FAMILIES(families)
KB_PLUGIN(variants)
"""


def test_speed_beyond_any_isa_fails_unless_the_variant_saves_operations(kbench):
    for name in "old.so", "new.so":
        subprocess.run(["cc", "-xc", "-shared", "-fPIC", f"-I{ROOT}/kernels", "-o", name, "-"], text=True,
                       input=OVERSTATED, cwd=kbench.directory, check=True)
    results = by_variant(kbench.json("run", "sum:n=1", "--lib", "./new.so", *BRIEF, code=1))
    failure = results["silent"]["failure"]
    assert failure["kind"] == "too_fast" and "`operations`" in failure["message"]
    assert "time" not in results["silent"] and "time" in results["candid"]
    comparison = kbench.json("ab", "sum:n=1", "--old", "./old.so", "--new", "./new.so", "--variant", "silent",
                             code=1)
    assert comparison["comparisons"][0]["failure"]["kind"] == "too_fast"


def test_cases_and_probes_take_turns(kbench):
    report = kbench.json("run", TINY, CASE, "--variant", "scalar", "--time", "0.1", *relayed(kbench))
    requests = [json.loads(line) for line in (kbench.directory / "requests").read_text().splitlines()]
    slots = [request["slot"] for request in requests if request["op"] == "time"]
    assert len(list(itertools.groupby(slots))) >= 6
    ops = [op for op, _ in itertools.groupby(r["op"] for r in requests if r["op"] in ("time", "peak"))]
    assert ops[:3] == ["time", "peak", "time"] and all(result["time"] for result in report["results"])


@pytest.mark.parametrize("protocol, word", [(1, "older"), (99, "newer")])
def test_a_side_with_another_protocol_is_refused_with_what_to_do(kbench, protocol, word):
    done = kbench("check", TINY, *relayed(kbench, load={"status": "ok", "protocol": protocol}), code=2)
    assert f"protocol is {word}" in done.stderr and "`compare`" in done.stderr
