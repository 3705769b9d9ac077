"""Device variants in the harness, on tests/devices/fake.c, whose clock is made up."""
import json
import os
import shlex

import pytest

from gpus import one_line, only, stand_in
from harness import BRIEF, TINY, by_variant, plugin

FAKE = ("--lib", stand_in("fake"), "--variant", "fake")


def run(kbench, case=TINY, *options, fault="", code=0):
    return kbench.json("run", case, *FAKE, *BRIEF, "-o", "report.json", *options, env={"FAKE_FAULT": fault},
                       code=code)


def test_info_lists_the_devices_and_marks_the_first_gpu(kbench):
    devices = kbench.json("info", "--no-limits", "--lib", stand_in("fake"))["devices"]
    assert [(device["index"], device["type"], device["chosen"]) for device in devices] == [
        (0, "cpu", False), (1, "accelerator", False), (2, "gpu", True), (3, "gpu", False), (4, "gpu", False)]
    table = kbench("info", "--no-limits", "--lib", stand_in("fake"), "--device", "host").stdout
    [chosen] = [line.split() for line in table.splitlines() if line.endswith("chosen")]
    assert chosen[1:] == "0 Fake Host CPU fake driver 1.0 chosen".split()
    assert "\x1b" not in table


@pytest.mark.parametrize("choice, index, name", [
    (None, 2, "Fake 4090 Ti"), ("0", 0, "Fake Host"), ("3", 3, "Fake 4090"), ("CARD", 1, "Fake Card"),
    ("cpu", 0, "Fake Host"), ("4090", 2, "Fake 4090 Ti"), ("fake 4090", 3, "Fake 4090")])
def test_the_chosen_device_runs_and_its_clock_is_the_time(kbench, choice, index, name):
    report = run(kbench, TINY, *(("--device", choice) if choice else ()))
    assert only(report)["device"] == name
    assert set(only(report)["time"]["samples_ns"]) == {1000 * (index + 1)}
    assert report["options"].get("device") == choice
    assert report["machine"]["devices"] == [{"variant": "fake", "name": name, "driver": "fake driver 1.0",
                                             "type": ["cpu", "accelerator", "gpu", "gpu"][index]}]


def test_the_terminal_names_the_device_and_calls_a_cpu_a_cpu(kbench):
    assert "fake runs on the CPU Fake Host, through fake driver 1.0" in kbench(
        "check", TINY, *FAKE, "--device", "0").stdout
    assert "\x1b" not in kbench("check", TINY, *FAKE, "--device", "4").stdout


@pytest.mark.parametrize("command", [("check", TINY), ("run", TINY), ("info",)])
def test_what_cannot_run_gets_one_line(kbench, command):
    def refusal(*options, fault=""):
        return one_line(kbench(*command, *options, env={"FAKE_FAULT": fault}, code=2))

    assert "can run no case: the slot is empty" in refusal("--lib", stand_in("fake"), fault="no_device")
    for choice in "5", "Radeon":
        assert f"--device {choice} is none of its devices, which are 0: Fake Host (cpu), 1:" in refusal(
            "--lib", stand_in("fake"), "--device", choice)
    assert "--device needs a plugin that has devices" in refusal("--device", "0")


def test_a_plugin_without_devices_may_run_beside_one_with(kbench):
    report = kbench.json("check", TINY, *FAKE, "--lib", f"host={plugin()}", "--variant", "host.good,scalar",
                         "--device", "1")
    assert {name: result.get("device") for name, result in by_variant(report).items()} == {
        "scalar": None, "fake": "Fake Card", "host.good": None}


def test_a_device_that_cannot_be_opened_is_the_machines_error(kbench):
    result = only(run(kbench, fault="busy", code=3))
    assert (result["status"], result["reason"]) == ("error", "Fake 4090 Ti can't be opened: it is busy")


def test_restored_tensors_reach_the_device_outside_the_clock(kbench):
    result = only(run(kbench, TINY + ",beta=2"))
    assert (result["status"], set(result["time"]["samples_ns"])) == ("pass", {3000})


def test_turns_stay_short_where_wall_time_is_far_above_device_time(kbench):
    # A slice's worth of calls by the device's clock would take 167 s, and time out.
    result = only(run(kbench, TINY, "--slice", "0.1", fault="slow_queue"))
    assert (result["status"], result["time"]["median_ns"]) == ("pass", 3000)


def test_compiling_is_not_held_to_the_timeout_of_a_call(kbench):
    kbench("check", TINY, *FAKE, "--timeout", "1.2", "--skip-check", "exact,special,bounds,state,repeat",
           env={"FAKE_FAULT": "slow_compiler"})


def test_without_a_clock_the_hosts_is_used(kbench):
    assert set(only(run(kbench, fault="no_clock"))["time"]["samples_ns"]) != {3000}


def test_modes_that_a_driver_leaves_are_not_the_kernels_fault(kbench):
    assert only(run(kbench, TINY, "--strict", fault="driver_sets_modes"))["status"] == "pass"


@pytest.mark.parametrize("fault, kind, words", [
    ("wrong_when_timed", "mismatch", "in a timed call"),
    ("stray_when_timed", "out_of_bounds", "writes after c"), ("broken_clock", "crash", "impossible time")])
def test_faults_in_timing_fail_and_their_reproducers_keep_the_device(kbench, fault, kind, words):
    result = only(run(kbench, TINY, "--device", "fake card", fault=fault, code=1))
    failure = result["failure"]
    assert (failure["kind"], failure["check"], result.get("time")) == (kind, "timing", None)
    assert words in failure["message"]
    words = shlex.split(os.path.expandvars(failure["repro"]))
    again = only(kbench.json(*words[1:], *BRIEF, env={"FAKE_FAULT": fault}, code=1))
    assert (again["device"], again["failure"]["kind"]) == ("Fake Card", kind)


def test_cold_caches_are_timed_only_where_they_can_be_emptied(kbench):
    case = TINY + ",cache=cold"
    assert "needs `evict`" in only(run(kbench, case, fault="no_evict", code=2))["reason"]
    assert only(run(kbench, case, "--device", "cpu", fault="no_evict"))["time"]["median_ns"] == 1000
    assert only(kbench.json("check", case, *FAKE, env={"FAKE_FAULT": "no_evict"}))["status"] == "pass"


@pytest.mark.parametrize("fields, device, ns", [
    ("", "gpu", 6000), (",beta=2", "gpu", 6000), ("", "cpu", 1000)])
def test_a_gpu_empties_its_own_caches_before_every_cold_call(kbench, fields, device, ns):
    result = only(run(kbench, f"{TINY}{fields},cache=cold", "--device", device))
    assert set(result["time"]["samples_ns"]) == {ns}


def test_no_room_to_evict_is_the_machines_error(kbench):
    result = only(run(kbench, TINY + ",cache=cold", fault="full_when_cold", code=3))
    assert result["status"] == "error" and "no room to evict" in result["reason"]


def test_the_limit_is_the_devices_own(kbench):
    result = only(run(kbench))
    assert (result["limit"]["gflops"], result["limit"]["level"]) == (4, "device")
    assert result["of_limit"] == pytest.approx(2 * 4 * 5 * 6 / 4 / 3000)
    result = only(run(kbench, fault="broken_probe"))
    assert (result["status"], result.get("of_limit")) == ("pass", None)


def test_ab_races_on_the_chosen_device(kbench):
    done = kbench("ab", TINY, "--old", stand_in("fake"), "--new", stand_in("fake"), "--device", "1",
                  "--slice", "0.0002", "-o", "ab.json")
    assert "fake runs on the accelerator Fake Card" in done.stdout
    [comparison] = json.loads((kbench.directory / "ab.json").read_text())["comparisons"]
    assert (comparison["verdict"], comparison["ratio"]) == ("same", 1)


def test_compare_warns_of_another_device(kbench):
    for device in "3", "2":
        run(kbench, TINY, "--device", device, "-o", f"{device}.json")
    assert any("devices was" in warning for warning in kbench.json("compare", "3.json", "2.json")["warnings"])
