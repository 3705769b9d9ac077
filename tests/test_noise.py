"""Noise in real runs and in stored reports. tests/unit/test_noise.c has each source, on made-up machines."""
import os
import pathlib
import subprocess

import pytest

from reports import report, result, save

CASE = ["gelu:n=4096", "--variant", "scalar", "--strict"]


@pytest.fixture
def crowded_cpu():
    """This process, and so kbench, shares one CPU with a program that never rests."""
    if not pathlib.Path(f"/proc/self/task/{os.getpid()}/children").exists():
        pytest.skip("this Linux doesn't list a process's children")
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as rival:
        yield
        rival.kill()
    os.sched_setaffinity(0, allowed)


def test_a_rival_is_named_and_fails_nothing(kbench, crowded_cpu):
    ab = ["ab", *CASE, "--old", kbench.path, "--threshold", "900", "--slice", "0.005"]
    for command in ["run", *CASE, "--time", "0.5"], ab:
        assert "\nNoise: Other programs took " in kbench(*command, "-o", "out.json").stdout
        assert kbench.json("report", "out.json")["machine"]["noise"][0]["source"] == "load"


def test_info_has_noise_and_the_usable_isas_that_have_no_variant(kbench):
    info = kbench.json("info", "--no-limits")
    assert all(set(item) == {"source", "message"} for item in info["machine"]["noise"])
    usable = {isa["name"] for isa in info["isas"] if isa["state"] in ("usable", "this build lacks it")}
    assert set(info["machine"]["unused_isas"]) == usable - {variant["isa"] for variant in info["variants"]}
    machine = kbench.json("check", *CASE)["machine"]
    assert machine["unused_isas"] == info["machine"]["unused_isas"] and "noise" not in machine


def test_compare_says_which_run_was_noisy(kbench):
    quiet, noisy = report([result()]), report([result()])
    noisy["machine"]["noise"] = [{"source": "steal", "message": "Time was stolen."}]
    text = kbench("compare", save(kbench, "a.json", noisy), save(kbench, "b.json", quiet), "--strict").stdout
    assert "Noise in the old run: Time was stolen.\n" in text and text.count("Noise") == 1


@pytest.mark.parametrize("command, outcome",
                         [(["report"], "1 case: 1 passed"), (["compare", "a.json"], "Passed")])
def test_noise_never_moves_the_outcome(kbench, command, outcome):
    noise = [{"source": "steal", "message": "Time was stolen."}]
    places = set()
    for machine in {}, {"noise": noise}:
        save(kbench, "a.json", report([result()], machine=machine))
        table, markdown = (kbench(*command, "a.json", "--format", form).stdout for form in ("table", "md"))
        assert ("Time was stolen." in table) == ("Time was stolen." in markdown) == bool(machine)
        assert table.splitlines()[-1].startswith(outcome)
        places.add(markdown.index(outcome))
    assert len(places) == 1
