"""`kbench run`: its options, its report and its exit codes."""
import json
import os
import pty
import re
import shutil
import statistics
import subprocess

import pytest

from conftest import ROOT
from harness import BRIEF, TINY, by_variant, cblas, habits, ran

SCALAR = ("--variant", "scalar")
HUGE = "gemm:m=1e6,n=1e6,k=1e6"


def test_smoke_passes_on_every_variant_and_writes_its_report(kbench):
    done = kbench("run", ROOT / "configs/smoke.json", *BRIEF)
    path, = (kbench.directory / "results").glob("*.json")
    assert path.name in done.stdout + done.stderr
    report = json.loads(path.read_text())
    assert (report["format"], report["version"], report["complete"]) == ("kbench-report", 1, True)
    problems = json.loads((ROOT / "configs/smoke.json").read_text())["problems"]
    names = dict.fromkeys(result["name"] for result in report["results"])
    assert list(names) == [problem["name"] for problem in problems]
    assert {result["variant"] for result in report["results"]} >= (
        set(report["machine"]["isas"]) & {"scalar", "sse42", "avx", "avx2", "avx512", "neon", "sve"})
    for result in report["results"]:
        assert result["warnings"] == []
        if result["status"] != "skip" or result["variant"] in ("scalar", "avx2", "avx512", "neon", "sve"):
            assert result["status"] == "pass" and result["time"]["median_ns"] > 0


def test_the_report_holds_what_was_measured(kbench):
    report = kbench.json("run", TINY + ",name=small", "--label", "rig", *BRIEF)
    assert report["machine"]["label"] == "rig" and report["machine"]["cpu"]
    assert {"version", "commit", "compiler"} <= report["build"].keys()
    assert report["options"]["time"] == 0.002
    for result in ran(report):
        assert (result["case"], result["name"], result["family"]) == (TINY, "small", "gemm")
        assert {"m": 4, "lda": 6, "beta": 0, "threads": 1, "cache": "hot"}.items() <= result["params"].items()
        accuracy, time = result["accuracy"], result["time"]
        assert 0 < accuracy["bound_used"] <= 1 and accuracy["mismatches"] == 0
        assert accuracy["max_abs"] > 0 and accuracy["max_ulp"] > 0
        samples = time["samples_ns"]
        assert len(samples) >= 6 and time["min_ns"] == min(samples)
        assert time["median_ns"] == pytest.approx(statistics.median(samples))
        assert time["low_ns"] in samples and time["high_ns"] in samples
        assert time["low_ns"] <= time["median_ns"] <= time["high_ns"]
        assert min(samples) <= time["mean_low_ns"] <= time["mean_ns"] <= time["mean_high_ns"]
        assert time["p99_ns"] <= time["max_ns"] and time["calls"] >= len(samples) and 0 <= time["lost"] < 1
        assert result["gflops"] == pytest.approx(2 * 4 * 5 * 6 / time["mean_ns"])
        assert result["gbps"] == pytest.approx(4 * (24 + 30 + 20) / time["mean_ns"])
        assert result["speedup_low"] <= result["speedup"] <= result["speedup_high"]
        assert len(result["cpus"]) == 1 and result["cpus"][0] in os.sched_getaffinity(0)
    assert by_variant(report)["scalar"]["speedup"] == 1


def test_the_speedup_is_the_ratio_of_the_times(kbench):
    # With no time to spend, both take part in each of the fewest rounds.
    results = by_variant(kbench.json("run", TINY, *habits("good", "sleepy"), "--baseline", "sleepy",
                                     "--time", "1e-9"))
    slow, fast = (results[name]["time"]["samples_ns"] for name in ("sleepy", "good"))
    assert len(slow) == len(fast) == 6
    ratio = results["sleepy"]["time"]["mean_ns"] / results["good"]["time"]["mean_ns"]
    assert results["good"]["speedup"] == pytest.approx(ratio)
    assert results["sleepy"]["speedup"] == 1
    assert max(slow) >= 1.99e6, "the clock missed part of a 2 ms sleep"


def test_without_its_baseline_there_is_no_speedup(kbench):
    result, = kbench.json("run", TINY, *habits("good"), *BRIEF)["results"]
    assert "time" in result and "speedup" not in result


def test_variant_takes_globs_and_best(kbench):
    def chosen(*args):
        return [result["variant"] for result in ran(kbench.json("check", TINY, *args))]
    everything = chosen()
    assert chosen("--variant", "SCAL*") == ["scalar"]
    assert chosen("--variant", "best") == everything[-1:]
    assert chosen("--variant", "best", "--lib", cblas()) == [everything[-1], "tiny"]
    assert chosen(*habits("late_[ch]*", "scalar")) == ["scalar", "late_crash", "late_hang"]


@pytest.mark.parametrize("pattern, names", [("od?", ["odd"]), ("*m=1,*", ["one-row"])])
def test_match_takes_names_and_ids(kbench, pattern, names):
    report = kbench.json("check", "smoke", "--match", pattern, *SCALAR)
    assert [result["name"] for result in report["results"]] == names


def test_a_cblas_library_is_named_timed_and_recorded(kbench):
    report = kbench.json("run", TINY, "--lib", cblas(), "--lib", f"other={cblas()}",
                         "--variant", "tiny,other", "--baseline", "other", *BRIEF)
    assert [(result["variant"], result["speedup"] > 0) for result in report["results"]] == [
        ("tiny", True), ("other", True)]
    entries = [entry for entry in report["libraries"] if entry["path"].endswith(cblas().name)]
    shown = entries[0]["path"]
    assert [entry["provider"] for entry in entries] == [shown, f"other={shown}"]
    assert all(entry.get("build_id") or entry.get("hash") for entry in entries)


def test_a_library_gets_the_cases_thread_count(kbench):
    env = {"HARNESS_LOG": "log", "OMP_NUM_THREADS": "7", "OPENBLAS_NUM_THREADS": "7", "BLIS_JC_NT": "7",
           "OMP_PROC_BIND": "true"}
    kbench("run", TINY, TINY + ",threads=3", "--lib", cblas(), "--variant", "tiny", *BRIEF, env=env)
    assert (kbench.directory / "log").read_text().splitlines() == ["1 1 1 1 - -", "3 3 3 3 - -"]


@pytest.mark.parametrize("env", [{}, {"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}])
def test_all_threads_are_the_machines_whatever_openmp_is_told(kbench, env):
    report = kbench.json("run", TINY + ",threads=all", *habits("pinned"), *BRIEF, env=env)
    result, = report["results"]
    assert result["case"] == TINY + ",threads=all"
    assert set(report["machine"]["allowed_cpus"]) == os.sched_getaffinity(0)
    assert len(set(result["cpus"])) == report["machine"]["all_threads"]


def test_the_seed_decides_the_inputs(kbench):
    def accuracy(*args):
        return kbench.json("check", *args, *SCALAR)["results"][-1]["accuracy"]
    assert accuracy(TINY) == accuracy("gemm:m=2,n=2,k=2", TINY, "--seed", "1")
    assert accuracy(TINY) != accuracy(TINY, "--seed", "2")


def test_a_skipped_check_is_left_out_and_reported(kbench):
    args = ("run", TINY, *habits("overread"), *BRIEF, "--skip-check", "bounds", "--skip-check", "exact")
    assert kbench.json(*args)["options"]["skip_checks"] == ["exact", "bounds"]
    assert "bounds" in kbench(*args).stdout


def test_a_variant_that_no_check_called_does_not_pass(kbench):
    # Such an alpha leaves no room for exact inputs.
    only_exact = (*SCALAR, "--skip-check", "random,special,bounds,state,repeat")
    inexact = TINY + ",alpha=0.1234567,beta=0.7654321"
    results = kbench.json("check", inexact, TINY, *only_exact)["results"]
    assert [result["status"] for result in results] == ["skip", "pass"]
    assert "no check that applies" in kbench("check", inexact, *only_exact, code=2).stderr


def test_warnings_fail_only_when_strict(kbench):
    done = kbench("check", TINY, *habits("chatty"), "--format", "json")
    assert "prints" in json.loads(done.stdout)["results"][0]["warnings"][0]
    assert "hello" in done.stderr and "\033" not in done.stderr
    kbench("check", TINY, *habits("chatty"), "--strict", code=1)
    kbench("check", TINY, *habits("good"), "--strict")


@pytest.mark.parametrize("args", [(HUGE, TINY), ("gemm:m=500,n=500,k=1", TINY, "--max-memory", "2M")])
def test_a_case_that_is_too_large_is_an_error_and_the_run_goes_on(kbench, args):
    report = kbench.json("run", *args, *SCALAR, *BRIEF, code=3)
    large, small = report["results"]
    assert large["status"] == "error" and "--max-memory" in large["reason"]
    assert small["status"] == "pass" and report["complete"]


def test_memory_is_counted_by_the_pages_that_hold_elements(kbench):
    sparse = "gemm:m=3,n=3,k=3,lda=1e9,ldc=1e9,beta=1"
    report = kbench.json("run", sparse, *SCALAR, *BRIEF, "--max-memory", "8M")
    assert report["results"][0]["status"] == "pass"


def test_empty_cases_are_timed(kbench):
    report = kbench.json("run", "gemm:m=0,n=3,k=3,beta=1", "gemm:m=3,n=3,k=0", "gemm:m=0,n=1e18,k=0",
                         *SCALAR, *BRIEF)
    assert [(result["status"], result["gflops"]) for result in report["results"]] == [("pass", 0)] * 3


def test_exit_2_wins_over_1_and_1_over_3(kbench):
    kbench("check", HUGE, TINY, *habits("wrong"), code=1)
    done = kbench("check", TINY + ",transa=true", *habits("good"), code=2)
    assert "ran no case" in done.stderr and "doesn't support" in done.stderr
    # The least CBLAS library gets transposition wrong, and `good` declines it.
    done = kbench("check", TINY + ",transa=true", "--lib", cblas(), *habits("tiny", "good"),
                  "--format", "json", code=2)
    assert by_variant(json.loads(done.stdout))["tiny"]["status"] == "fail"


@pytest.mark.parametrize("option, path", [
    ("-o", "file/out.json"), ("--dump", "file/dump"), ("--dump", "file")])
def test_outputs_are_tried_before_any_kernel_runs(kbench, option, path):
    (kbench.directory / "file").touch()
    done = kbench("run", TINY, *habits("chatty"), option, path, code=3)
    assert path in done.stderr and "hello" not in done.stderr


@pytest.mark.parametrize("args, words", [
    ("--time 0", "--time"), ("--time soon", "soon"), ("--slice -1", "--slice"),
    ("--timeout nan", "--timeout"), ("--skip-check bonds", "bounds"),
    ("--seed -1", "negative"), ("--seed 1.5", "--seed"), ("--max-memory lots", "not a size"),
    ("--skip-check exact,random,special,bounds,state,repeat", "every check"),
    ("--format yaml", "yaml"), ("-o out.txt", "out.txt"), ("--variant scaler", "scalar"),
    ("--baseline nobody", "--baseline"), ("--match nothing", "nothing"), ("--lib ./none.so", "No such file"),
    ("--lib =x.so", "LABEL"), ("--worker ./none", "can't start"), ("--worker false", "didn't answer"),
    ("--level quick", "--level"), ("--time", "--time"), ("--frobnicate", "--frobnicate")])
def test_bad_options_are_named(kbench, args, words):
    done = kbench("run", TINY, *args.split(), code=2)
    assert words in done.stderr and done.stdout == ""


def test_help_and_version(kbench):
    assert re.match(r"kbench \d+\.\d+\.\d+", kbench("--version").stdout)
    assert "run" in kbench("--help").stdout and "Usage" in kbench(code=2).stderr
    assert "--baseline" in kbench("run", "--help").stdout
    assert kbench("help", "check").stdout == kbench("check", "-h").stdout
    assert "check" in kbench("chek", code=2).stderr


def test_a_worker_command_wraps_every_worker(kbench):
    (kbench.directory / "wrapper").write_text('echo "$@" >>log\n"$@"\nexit $?\n')
    report = kbench.json("run", TINY, *habits("scalar", "good"), *BRIEF,
                         "--worker", f"sh wrapper {kbench.path}")
    assert [result["speedup"] > 0 for result in report["results"]] == [True, True]
    # The built-in kernels', the plugin's and the probes'.
    assert (kbench.directory / "log").read_text().splitlines() == [f"{kbench.path} worker"] * 3


def test_a_right_kernel_passes_under_valgrind(kbench):
    if not shutil.which("valgrind") or b"__asan_init" in kbench.path.read_bytes():
        pytest.skip("needs valgrind, and a build without ASan")
    valgrind = ["valgrind", "-q", "--tool=none", str(kbench.path)]
    if subprocess.run([*valgrind, "--version"], capture_output=True).returncode:
        pytest.skip("this valgrind can't read this compiler's debug information")
    kbench("check", TINY, *SCALAR, "--worker", " ".join(valgrind))


@pytest.mark.parametrize("closed, code", [("2>&-", 0), ("<&- >&-", 3)])
def test_closed_streams_do_not_become_the_tensors_memory(kbench, closed, code):
    command = [kbench.path, "run", TINY, *habits("chatty"), *BRIEF, "-o", "out.json"]
    done = subprocess.run(["sh", "-c", f'"$@" {closed}', "sh", *command], cwd=kbench.directory,
                          capture_output=True)
    assert done.returncode == code
    assert json.loads((kbench.directory / "out.json").read_text())["results"][0]["status"] == "pass"


def test_a_worker_with_a_newer_protocol_is_refused(kbench):
    (kbench.directory / "future").write_text("""read line <&3; echo '{"status":"ok","protocol":99}' >&3\n""")
    assert "newer" in kbench("check", TINY, "--worker", "sh future", code=2).stderr


def on_a_terminal(kbench, **env):
    ours, theirs = pty.openpty()
    process = subprocess.Popen([kbench.path, "run", TINY, *SCALAR, *BRIEF], cwd=kbench.directory,
                               stdout=theirs, stderr=theirs,
                               env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env})
    os.close(theirs)
    text = b""
    try:
        while chunk := os.read(ours, 4096):
            text += chunk
    except OSError:  # how Linux reports that the other side has closed
        pass
    os.close(ours)
    assert process.wait() == 0
    return text.decode()


def test_progress_and_colour_are_for_terminals(kbench):
    colour = re.compile(r"\033\[[\d;]*m")
    text = on_a_terminal(kbench)
    assert re.search(r"\[1/1\] about .* left", text) and colour.search(text)
    text = on_a_terminal(kbench, NO_COLOR="1")
    assert "[1/1]" in text and not colour.search(text)
    done = kbench("run", TINY, *SCALAR, *BRIEF)
    assert "\033" not in done.stdout + done.stderr and "[1/1]" not in done.stderr
