"""The supervisor outlives whatever a kernel does, and leaves nothing behind."""
import json
import os
import signal
import subprocess
import time

import numpy
import pytest

from harness import BRIEF, TINY, by_variant, cblas, habits, plugin, session_states, wait_until

UNLUCKY = "gemm:m=13,n=1,k=1"
AROUND = (TINY, UNLUCKY, "gemm:m=3,n=2,k=2")


@pytest.mark.parametrize("variant, kind, check", [
    ("crash", "crash", "random"), ("hang", "timeout", "random"), ("late_crash", "crash", "timing"),
    ("late_hang", "timeout", "timing"), ("late_idle", "mismatch", "timing")])
def test_a_failure_costs_one_result(kbench, variant, kind, check):
    # Inputs from a file keep a hang from being shrunk, which takes several timeouts.
    numpy.save(kbench.directory / "b.npy", numpy.ones((1, 1), "f4"))
    cases = (TINY, UNLUCKY + ",inputs.b=b.npy", AROUND[2])
    timeout = ("--timeout", "1") if kind == "timeout" else ()
    report = kbench.json("run", *cases, *habits("scalar", "good", variant), *BRIEF, *timeout, code=1)
    assert report["complete"] and len(report["results"]) == 9
    for result in report["results"]:
        if (result["variant"], result["params"]["m"]) == (variant, 13):
            assert (result["failure"]["kind"], result["failure"]["check"]) == (kind, check)
            assert result["status"] == "fail" and "time" not in result
        else:
            assert result["status"] == "pass" and result["speedup"] > 0


def test_a_killed_worker_points_to_memory(kbench):
    failure = kbench.json("check", TINY, *habits("killed"), code=1)["results"][0]["failure"]
    assert failure["kind"] == "crash"
    assert failure["message"] == "run was killed by SIGKILL; the system may have run out of memory"


def test_the_reproducer_of_a_failure_in_timing_fails_alike(kbench):
    failure = kbench.json("run", UNLUCKY, *habits("late_idle"), *BRIEF, code=1)["results"][0]["failure"]
    assert "in a timed call" in failure["message"] and "never written" in failure["message"]
    again = subprocess.run(failure["repro"], shell=True, cwd=kbench.directory, capture_output=True, text=True)
    assert again.returncode == 1 and "in a timed call" in again.stdout


def test_other_bits_after_timing_pass_within_the_bound(kbench):
    results = kbench.json("run", TINY, TINY + ",beta=2", *habits("drifting"), *BRIEF)["results"]
    assert [result["status"] for result in results if "time" in result] == ["pass", "pass"]


def test_only_kernels_that_are_right_on_random_inputs_are_timed(kbench):
    results = by_variant(kbench.json("run", TINY, *habits("wrong", "overread", "once"), *BRIEF, code=1))
    assert results["once"]["failure"]["check"] == "repeat" and "time" in results["once"]
    assert results["wrong"]["status"] == results["overread"]["status"] == "fail"
    assert "time" not in results["wrong"]
    assert results["overread"]["failure"]["kind"] == "out_of_bounds"
    assert results["overread"]["time"]["median_ns"] > 0


@pytest.mark.parametrize("fields", ["beta=2", "beta=-1,ldc=9", "beta=1,cache=cold"])
def test_timed_tensors_are_aligned_and_restored(kbench, fields):
    results = kbench.json("run", f"{TINY},{fields}", *habits("watchful", "pinned"), *BRIEF)["results"]
    assert [len(result["time"]["samples_ns"]) >= 6 for result in results] == [True, True]


@pytest.fixture
def start(kbench):
    """Starts a run in a session of its own, and returns once a kernel has announced itself."""
    started = []

    def launch(*args, command=("run", *BRIEF)):
        announcement = kbench.directory / "announcement"
        process = subprocess.Popen(
            [kbench.path, *map(str, command + args), "--timeout", "600", "-o", "out.json"],
            # One thread keeps a long reference long on any machine.
            env={**os.environ, "HARNESS_ANNOUNCE": str(announcement), "OMP_NUM_THREADS": "1"},
            cwd=kbench.directory, stdout=subprocess.DEVNULL, start_new_session=True)
        started.append(process)
        wait_until(lambda: announcement.exists() or process.poll() is not None)
        assert process.poll() is None
        return process

    yield launch
    for process in started:
        for pid in session_states(process.pid):
            os.kill(pid, signal.SIGKILL)
        process.wait()


def assert_partial_report(kbench, process, number, name="out.json"):
    assert process.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not session_states(process.pid), 10)
    report = json.loads((kbench.directory / name).read_text())
    assert report["complete"] is False
    assert {(result["case"], result["status"]) for result in report["results"]} == {(TINY, "pass")}
    assert TINY in kbench("report", name, "--format", "csv", code=None).stdout


def outputs(kbench):
    return {path.name: path.read_text() for path in kbench.directory.glob("out.*")}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_replaces_no_file(kbench, start, capfd, number):
    old = {"out.json": "baseline", "out.csv": "table", "out.json.partial": "another's"}
    for name, text in old.items():
        (kbench.directory / name).write_text(text)
    process = start(*AROUND, *habits("scalar", "hang"), "-o", "out.csv", "-o", "out.md")
    process.send_signal(number)
    assert_partial_report(kbench, process, number, "out.json.partial-2")
    files = outputs(kbench)
    assert files.items() > old.items()
    if number == signal.SIGINT:
        assert files.keys() - old.keys() == {"out.json.partial-2", "out.csv.partial", "out.md"}
        assert "out.json is kept as it was, and the result is in out.json.partial-2" in capfd.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_gate_replaces_no_file(kbench, start, number):
    (kbench.directory / "out.json").write_text("baseline")
    process = start(*AROUND, "--variant", "good,hang",
                    command=("ab", "--old", plugin(), "--new", plugin(), "--time", 0.05))
    process.send_signal(number)
    process.wait(60)
    files = outputs(kbench)
    assert files.keys() == {"out.json", "out.json.partial"} and files["out.json"] == "baseline"
    assert json.loads(files["out.json.partial"])["complete"] is False
    rows = kbench("report", "out.json.partial", "--format", "csv").stdout.splitlines()[1:]
    assert rows and all(TINY in row for row in rows)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_green_junit_and_nothing_for_a_later_join(kbench, start, number):
    kbench("check", TINY, "-o", "out.json", "-o", "out.xml")
    process = start(*AROUND, *habits("scalar", "hang"), "--shard", "1/1", "-o", "out.xml")
    process.send_signal(number)
    assert_partial_report(kbench, process, number, "out.json.partial")
    assert "stopped early" in outputs(kbench)["out.xml"]
    kbench("check", TINY, "--shard", "1/1", "-o", "out.json")
    kbench("report", *kbench.directory.glob("out*.json"), "--exit-code")


def test_a_run_that_ends_leaves_only_its_outputs(kbench):
    (kbench.directory / "out.json").write_text("baseline")
    kbench("check", *AROUND, *habits("wrong"), "-o", "out.json", code=1)
    assert os.listdir(kbench.directory) == ["out.json"]
    assert json.loads(outputs(kbench)["out.json"])["complete"]


@pytest.mark.parametrize("args, code", [
    (("run", "gelu:n=8", "--lib", "example", "--variant", "example"), 2),
    (("check", "gemm:m=999,n=999,k=999", "--max-memory", "1K"), 3),
    (("ab", "gelu:n=8", "--old", "example", "--new", "example"), 2)])
def test_a_run_of_nothing_replaces_no_file(kbench, args, code):
    (kbench.directory / "out.json").write_text("baseline")
    assert "nothing ran, so out.json is kept" in kbench(*args, "-o", "out.json", code=code).stderr
    assert outputs(kbench)["out.json"] == "baseline" and len(outputs(kbench)) == 2
    kbench("report", "out.json.partial")


def test_a_run_whose_library_ran_nothing_replaces_no_file(kbench):
    (kbench.directory / "out.json").write_text("baseline")
    done = kbench("check", "gelu:n=8", "--lib", "example", "-o", "out.json", code=2)
    assert "so out.json is kept" in done.stderr and outputs(kbench)["out.json"] == "baseline"
    results = json.loads(outputs(kbench)["out.json.partial"])["results"]
    assert "pass" in {result["status"] for result in results}


def test_an_empty_shard_replaces_its_file(kbench):
    for shard in ("1/2", "2/2"):
        (kbench.directory / "out.json").write_text("stale")
        kbench("check", TINY, "--shard", shard, "-o", "out.json")
        assert json.loads(outputs(kbench)["out.json"])["complete"]


@pytest.mark.parametrize("number, variant", [
    (signal.SIGINT, "hang"), (signal.SIGTERM, "hang"), (signal.SIGTERM, "late_hang"),
    (signal.SIGINT, "forking")])
def test_a_signal_during_a_hang_leaves_a_partial_report(kbench, start, number, variant):
    process = start(*AROUND, *habits("scalar", variant))
    os.killpg(process.pid, number)  # as a terminal does
    assert_partial_report(kbench, process, number)
    assert outputs(kbench).keys() == {"out.json"}


def test_a_scheduler_that_ends_the_workers_first_causes_no_failure(kbench, start):
    process = start(*AROUND, *habits("scalar", "hang"))
    for worker in session_states(process.pid).keys() - {process.pid}:
        os.kill(worker, signal.SIGTERM)
    time.sleep(0.2)
    process.terminate()
    assert_partial_report(kbench, process, signal.SIGTERM)


def test_a_signal_ends_a_long_reference_and_dumps_none_of_it(kbench, start):
    process = start(TINY, "gemm:m=3000,n=3000,k=3000", *habits("herald"), "--dump", "dump")
    time.sleep(0.5)
    process.terminate()
    assert_partial_report(kbench, process, signal.SIGTERM)
    assert [folder.name[:2] for folder in (kbench.directory / "dump").iterdir()] == ["1-"]


@pytest.mark.parametrize("wrapped", [False, True])
def test_killing_the_supervisor_leaves_no_process(kbench, start, wrapped):
    (kbench.directory / "wrapper").write_text('"$@"\nexit $?\n')
    worker = ("--worker", f"sh wrapper {kbench.path}") if wrapped else ()
    process = start(*AROUND, *habits("scalar", "forking"), *worker)
    assert len(session_states(process.pid)) >= 4
    process.kill()
    wait_until(lambda: not session_states(process.pid), 10)


def test_a_kernels_own_processes_end_with_the_run(kbench):
    process = subprocess.Popen([kbench.path, "check", TINY, *habits("forking")], stdout=subprocess.DEVNULL,
                               start_new_session=True)
    assert process.wait(60) == 0
    wait_until(lambda: not session_states(process.pid), 10)


def test_idle_workers_are_stopped(start):
    process = start(UNLUCKY, *habits("scalar", "tiny", "late_hang"), "--lib", cblas())
    states = session_states(process.pid)
    del states[process.pid]
    assert len(states) == 3 and list(states.values()).count("T") == 2


def test_families_swept_side_by_side_give_the_results_of_one_after_the_other(kbench):
    def results(*families):
        report = kbench.json("check", *families, "--level", "quick", "--variant", "scalar")
        return [(result["case"], result["status"], result["accuracy"]) for result in report["results"]]

    assert results("minmax", "compare") == results("minmax") + results("compare")


def test_a_library_that_ran_in_any_lane_has_run(kbench):
    for families in (("gemm", "minmax"), ("minmax", "gemm")):
        report = kbench.json("check", *families, "--level", "quick", "--match", "*:m=1,n=1,*",
                             "--lib", "example", "--variant", "example")
        assert "pass" in {result["status"] for result in report["results"]}
        paths = [library["path"] for library in report["libraries"] if library["path"].endswith("example.so")]
        assert len(paths) == 1
