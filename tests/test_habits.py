"""What one expects of any command: 80 columns, units, suggestions, progress in a log, and early refusals."""
import json
import os
import re
import subprocess

import numpy as np
import pytest
from harness import BRIEF, TINY, plugin, wait_until
from reports import FIXTURES, report, result, save
from test_man_page import commands

LONG = "conv2d:n=2,c=16,h=9,w=10,k=16,r=3,s=2,stride=2,pad=1,groups=2,packed=true,post_ops=bias+relu"


def too_wide(done, columns=80):
    return [line for line in done.stdout.splitlines() + done.stderr.splitlines()
            if len(line) > columns and not re.search(r"kbench (check|run) ", line)]


def test_help_fits(kbench):
    for command in [[], *([name] for name in commands(kbench))]:
        assert too_wide(kbench(*command, "--help", env={"COLUMNS": ""})) == []
    assert too_wide(kbench("run", "--help", env={"COLUMNS": "60"}), 60) == []


@pytest.mark.parametrize("command", [
    ["info"], ["list"], ["list", "conv2d", "gemm"], ["check", "gelu", "--level", "quick"],
    ["run", LONG, "gelu:n=9", *BRIEF], ["ab", LONG, "--old", "SELF", "--variant", "best", "--time", "10ms"],
    ["check", TINY, "--lib", "PLUGIN", "--timeout", "0.3", "--variant", "wrong*,crash*"]])
def test_output_fits(kbench, command):
    known = {"SELF": kbench.path, "PLUGIN": plugin()}
    done = kbench(*(known.get(word, word) for word in command), env={"COLUMNS": ""}, code=None)
    assert done.stdout and too_wide(subprocess.CompletedProcess([], 0, done.stdout, "")) == []


def test_stored_files_fit(kbench):
    paths = [path for path in FIXTURES.rglob("*.json") if '"kbench-' in path.read_text()[:100]]
    assert paths and too_wide(kbench("report", *paths, env={"COLUMNS": ""})) == []


def test_machines_say_which_wins_what(kbench):
    def machine(label, gemm, gelu, norm):
        results = [
            result("gemm:m=1", ns=gemm, params={"dtype": "bf16"}),
            result("gelu:n=1", ns=gelu, family="gelu"),
            result("norm:cols=1", ns=norm, family="norm")
        ]
        return save(kbench, f"{label}.json", report(results, machine={"cpu": label, "label": label}))
    both = [machine("xeon", 100, 300, 100), machine("epyc", 450, 200, 103)]
    done = kbench("report", *both, "--machines", env={"COLUMNS": ""})
    wins = "xeon wins\n  gemm bf16 by 4.5x\n\nepyc wins\n  gelu by 1.5x\n\nToo close to call\n  norm\n"
    assert wins in done.stdout
    done = kbench("report", *both, machine("arm", 200, 900, 900), "--machines", env={"COLUMNS": ""})
    assert "gemm bf16 by 2.0x over arm" in done.stdout and too_wide(done) == []


@pytest.mark.parametrize(
    "inline, problem",
    [("gemm:m=[1,2],n==m,k=3", {"m": [1, 2], "n": "=m", "k": 3}),
     ('gemm:m={"from": 8, "to": 32, "times": 2},n=1,k=1',
      {"m": {"from": 8, "to": 32, "times": 2}, "n": 1, "k": 1}),
     ("gemm:m=[1,{from:4,to:6}],n=1,k=1,dtype=[f32, bf16],threads=[1,all],post_ops=bias+relu,name=[a%2C", {
         "m": [1, {"from": 4, "to": 6}], "n": 1, "k": 1, "dtype": ["f32", "bf16"], "threads": [1, "all"],
         "post_ops": "bias+relu", "name": "[a,"
     })])
def test_an_inline_case_sweeps_as_a_spec_does(kbench, inline, problem):
    def cases(spec):
        return [(case["case"], case.get("name")) for case in kbench.json("list", spec)["cases"]]
    assert cases(inline) == cases(save(kbench, "s.json", {"family": "gemm", **problem}))


@pytest.mark.parametrize("inline, cause", [("gemm:m={from:1", "put the case in quotes"),
                                           ("gemm:m=[1,x],n=1,k=1", 'k=1: m[1]: expected a whole number'),
                                           ("gemm:m=[1,2],n", 'but got "n"'),
                                           ("gemm:m=[1],m=2,n=1,k=1", "duplicate")])
def test_a_bad_inline_sweep(kbench, inline, cause):
    assert cause in kbench("list", inline, code=2).stderr


@pytest.mark.parametrize("text, seconds", [("2ms", 0.002), ("1500us", 0.0015), ("0.002s", 0.002),
                                           ("2e-3", 0.002)])
def test_times_have_units(kbench, text, seconds):
    options = kbench.json("run", TINY, "--variant", "scalar", "--time", text, "--timeout", "1min", "-o",
                          "r.json")["options"]
    assert (options["time"], options["timeout"]) == (pytest.approx(seconds), 60)


@pytest.mark.parametrize("arguments, meant",
                         [(["--varient", "x"], "--variant"), (["--tiem=1"], "--time"),
                          ([TINY, "--variant", "scalr"], '"scalar"'), (["gemn:m=1"], '"gemm"'),
                          (["conv:c=1"], '"conv2d"'), ([f"{TINY},dtype=bf61"], None), (["gemv:m=1"], None),
                          (["conv3d:c=1"], None), (["dgemm:m=1"], None), (["compare:op=lte,shape=4"], '"le"'),
                          (["gemmm:m=1"], '"gemm"'),
                          (["embedding_bag:rows=1,dim=1,bags=1,bag_size=1,dtype=f64"], None),
                          ([TINY, "--variant", "avx1024"], None), (["gelu:n=1,form=relu"], None),
                          (["qgemm:wtype=q3_k,m=1,n=1,k=256"], None)])
def test_only_a_slip_gets_a_suggestion(kbench, arguments, meant):
    said = kbench("run", *arguments, code=2).stderr
    assert re.findall(r"did you mean (.*?)\?", said) == [meant] * bool(meant)


def test_every_variant_that_declines_says_for_what(kbench):
    results = kbench.json("check", "smoke", "--skip-check", "exact,special,bounds,state,repeat")["results"]
    assert [
        made["reason"] for made in results if made["status"] == "skip" and ", for its " not in made["reason"]
    ] == []


def test_what_cant_run_is_refused_before_the_sweep(kbench):
    done = kbench("check", "gelu", "--level", "long", "--lib", plugin(), code=2)
    assert "ran no case: no case is of a family" in done.stderr and "0 passed" in done.stdout


@pytest.mark.parametrize("shape, order", [((1, 4, 6), "C"), ((4, 1, 6, 1), "F")])
def test_axes_of_length_one_make_no_difference(kbench, shape, order):
    a, b = np.arange(24, dtype="f4").reshape(4, 6), np.arange(6, dtype="f4")
    for name, array in [("a", np.asarray(a.reshape(shape), order=order)), ("b", b), ("c", (a @ b)[None]),
                        ("t", a.T[None])]:
        np.save(kbench.directory / name, array)
    case = "gemm:m=4,n=1,k=6,inputs.b=b.npy,expect.c=c.npy,inputs.a="
    kbench("check", case + "a.npy", "--variant", "scalar")
    assert "has shape (1, 6, 4)" in kbench("check", case + "t.npy", code=2).stderr


def test_a_log_gets_plain_lines_of_progress(kbench):
    log = kbench.directory / "log"
    with log.open("w") as errors, subprocess.Popen(
            [kbench.path, "run", TINY, "gelu:n=9", "--time", "60", "-o", "r.json"], cwd=kbench.directory,
            stdout=subprocess.DEVNULL, stderr=errors, env={**os.environ, "COLUMNS": ""}) as process:
        try:
            wait_until(lambda: log.read_text().endswith("\n"))
        finally:
            process.terminate()
    assert re.match(r"\[\d+/\d+\] about .* left  \w+:\S+\n", log.read_text())


def test_fields_are_inferred_past_a_batch_of_one(kbench):
    np.save(kbench.directory / "t.npy", np.ones((1, 10, 4), "f4"))
    assert "rows=10,dim=4" in kbench("list", "embedding_bag:bags=2,bag_size=3,inputs.table=t.npy").stdout


def test_wrapping_starts_no_line_with_a_command_to_ci(kbench):
    names = [report([result(name=f"{'x' * length} ::error::boom")]) for length in range(66, 80)]
    text = kbench("report", *(save(kbench, f"{i}.json", one) for i, one in enumerate(names)),
                  env={"COLUMNS": ""}).stdout
    assert not re.search(r"^\s*::", text, re.M)


def test_entries_to_accept_fit_and_are_json(kbench):
    old, new = (save(kbench, f"{ns}.json", report([result(ns=ns)])) for ns in (100, 200))
    done = kbench("compare", old, new, env={"COLUMNS": ""}, code=1)
    [entry] = json.loads(re.search(r"^    \[$.*^    \]$", done.stdout, re.M | re.S)[0])
    assert entry["max_ratio"] > 2 and too_wide(done) == []
