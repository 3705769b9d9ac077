"""--shard, on live runs. test_join.py covers what `kbench report` makes of stored shards."""
import json
import subprocess

import pytest
from conftest import ROOT
from harness import BRIEF, habits, plugin
from reports import save
from test_schemas import faults

SPEC = {"name": "mixed", "problems": [
    {"family": "gemm", "m": [1, 2, 3], "n": 5, "k": 6, "count": 3},
    {"family": "softmax", "name": "rows", "rows": 2, "cols": [7, 9]},
    {"family": "gemm", "name": "again", "m": 2, "n": 5, "k": 6}]}
GEMMS = [f"gemm:m={m},n=5,k=6" for m in (1, 2, 3)]
MEASURED = {"time", "gflops", "gbps", "speedup_low", "speedup_high", "of_limit", "bound_by", "limit", "cpus",
            "slow_values"}


def shards(kbench, count, *command, code=0):
    names = [f"shard{index}.json" for index in range(1, count + 1)]
    for index, name in enumerate(names, 1):
        kbench(*command, "--shard", f"{index}/{count}", "-o", name, code=code)
    return names


def load(kbench, name):
    document = json.loads((kbench.directory / name).read_text())
    assert faults("report", document) == []
    return document


def listed(kbench, *args):
    return kbench("list", *args).stdout.splitlines()


@pytest.mark.parametrize("count", [1, 2, 7, 300])
def test_shards_are_disjoint_complete_and_in_order(kbench, count):
    spec = save(kbench, "spec.json", {"family": "gemm", "m": {"from": 1, "to": 2048, "times": 2},
                                      "n": [3, 700], "k": [1, 900]})
    whole = listed(kbench, spec)
    parts = [listed(kbench, spec, "--shard", f"{index}/{count}") for index in range(1, min(count, 50) + 1)]
    assert sorted(sum(parts, [])) == sorted(whole) and len(set(whole)) == len(whole) == 48
    assert all(part == [case for case in whole if case in part] for part in parts)


def test_the_split_is_pinned_so_that_every_machine_agrees(kbench):
    cases = [f"gemm:m={m},n=1000,k=1000" for m in (100, 4000, 2000, 1000, 900, 1)]
    assert listed(kbench, *cases, "--shard", "1/2") == [cases[0], cases[1]]
    assert listed(kbench, *GEMMS[:1] * 5, "--shard", "2/2") == GEMMS[:1] * 2


def test_costs_are_balanced_where_taking_turns_would_not_do(kbench):
    cases = [f"gemm:m={1 if i % 4 else 2000 + 10 * i},n=2000,k=2000" for i in range(32)]
    loads = [sum(case["params"]["m"] for case in kbench.json("list", *cases, "--shard", f"{i}/4")["cases"])
             for i in range(1, 5)]
    assert max(loads) < 1.05 * min(loads)


def test_match_comes_first(kbench):
    spec = save(kbench, "spec.json", SPEC)
    assert [len(listed(kbench, spec, "--match", "rows", "--shard", f"{i}/2")) for i in (1, 2)] == [1, 1]
    assert "matches none" in kbench("check", spec, "--match", "no", "--shard", "1/2", code=2).stderr


@pytest.mark.parametrize("command", ["run", "check", "ab", "list"])
@pytest.mark.parametrize("text, cause", [
    ("0/4", "from 1/4 to 4/4"), ("5/4", "from 1/4 to 4/4"), ("-1/4", "no shard"), ("1/0", "from 1 to 10000"),
    ("1/10001", "from 1 to 10000"), ("", "not I/N"), ("2", "not I/N"), ("/4", "not I/N"), ("1/", "not I/N"),
    ("1/2/3", "not I/N"), ("a/b", "not I/N"), ("1.5/2", "not I/N"), ("1/" + "9" * 30, "not I/N")])
def test_bad_shards_are_refused(kbench, command, text, cause):
    message = kbench(command, GEMMS[0], "--shard", text, code=2).stderr
    assert "--shard" in message and cause in message


def test_a_family_has_no_shards_to_list(kbench):
    assert "--shard selects cases" in kbench("list", "gemm", "--shard", "1/2", code=2).stderr


def without_measurements(report):
    machine = {key: report["machine"][key] for key in ("label", "cpu", "isas")}
    results = [{key: value for key, value in result.items() if key not in MEASURED}
               for result in report["results"]]
    return {**report, "machine": machine, "results": results}


def test_a_joined_run_equals_the_unsharded_one_but_for_times(kbench):
    command = ("run", save(kbench, "spec.json", SPEC), "--variant", "scalar", "--seed", 7, *BRIEF)
    whole = kbench.json(*command, "-o", "whole.json")
    names = shards(kbench, 3, *command)
    for index, name in enumerate(names, 1):
        ran = [result["case"] for result in load(kbench, name)["results"]]
        assert ran == listed(kbench, "spec.json", "--shard", f"{index}/3")
    joined = kbench.json("report", *reversed(names), "-o", "joined.json", "--exit-code")
    assert without_measurements(joined) == without_measurements(whole)
    assert all("time" in result for result in joined["results"])
    comparison = kbench.json("compare", "whole.json", "joined.json", code=None)
    assert len(comparison["comparisons"]) == 5 and comparison["complete"]


def test_a_joined_sweep_renders_as_the_unsharded_one(kbench):
    command = ("check", "softmax", "--level", "quick", "--variant", "scalar")
    kbench(*command, "-o", "whole.json")
    names = shards(kbench, 3, *command)
    for form in "table", "md", "csv", "junit":
        assert kbench("report", *names[::-1], "--format", form).stdout == \
            kbench("report", "whole.json", "--format", form).stdout


def test_shards_dump_into_one_folder_what_the_whole_run_would(kbench):
    def files(folder):
        top = kbench.directory / folder
        return {path.relative_to(top): path.read_bytes() for path in top.rglob("*.npy")}
    command = ("check", save(kbench, "spec.json", SPEC), "--variant", "scalar", "--dump")
    kbench(*command, "whole")
    shards(kbench, 2, *command, "parts")
    assert files("whole") and files("parts") == files("whole")


def test_empty_shards_and_idle_libraries_pass(kbench):
    command = ("check", GEMMS[0], "softmax:rows=2,cols=7", "--lib", plugin(), "--variant", "scalar,good")
    names = shards(kbench, 3, *command)
    assert load(kbench, names[2])["results"] == [] and load(kbench, names[2])["complete"]
    done = kbench("report", *names, "--exit-code")
    assert "2 cases: 3 passed" in done.stdout and done.stderr == ""
    done = kbench("run", GEMMS[0], "--shard", "2/2", *BRIEF)
    assert "shard 2/2 is empty" in done.stderr and "Shard 2 of 2" in done.stdout


def test_what_ran_in_no_shard_is_found_by_the_join(kbench):
    command = ("check", "softmax:rows=2,cols=70", "gemm:m=2,n=2,k=2,transa=true", *habits("scalar", "good"))
    complaint = kbench(*command, code=2).stderr
    assert "ran no case" in complaint
    joined = kbench("report", *shards(kbench, 2, *command), "--exit-code", code=2).stderr
    assert joined.split("harness.so")[1:] == complaint.split("harness.so")[1:]


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sides")
    for name, flag in ("plain", "-DREPEATS=1"), ("slow", "-DREPEATS=30"), ("wrong", "-DWRONG=1"):
        subprocess.run(["cc", "-O1", "-shared", "-fPIC", f"-I{ROOT}/kernels", ROOT / "tests/plugins/sides.c",
                        flag, "-o", folder / f"{name}.so"], check=True)
    return lambda old, new: ("--old", folder / f"{old}.so", "--new", folder / f"{new}.so")


def test_a_sharded_gate_shares_its_error_rate_and_joins(kbench, sides):
    entries = [{"case": case, "max_ratio": 1e4, "reason": "known"} for case in (GEMMS[0], GEMMS[1], "gone")]
    command = ("ab", *GEMMS, *sides("plain", "slow"), "--threshold", 200, "--time", 120,
               "--accept", save(kbench, "accept.json", entries))
    names = shards(kbench, 2, *command, code=None)
    parts = [load(kbench, name) for name in names]
    assert sum(len(part["comparisons"]) / part["shard"]["corrected_for"] for part in parts) == 1
    assert all(part["notes"] == [] for part in parts)
    kbench("report", names[1], "-o", "partial.json")
    assert load(kbench, "partial.json")["shard"]["missing"] == [1]
    joined = kbench.json("report", "partial.json", names[0], "--exit-code", code=1)
    assert joined["complete"] and "shard" not in joined
    assert {change["case"]: (change["verdict"], change["accepted"]) for change in joined["comparisons"]} == {
        case: ("slower", case != GEMMS[2]) for case in GEMMS}
    assert joined["notes"] == ['the --accept entry for case "gone" and variant "*" matched nothing']


def test_a_joined_gate_renders_as_the_unsharded_one(kbench, sides):
    command = ("ab", *GEMMS, *sides("wrong", "plain"))
    whole = kbench(*command, code=2)
    # The old side's failure is told as it happened, and not shrunk.
    assert "the old side fails its checks" in whole.stdout and "nothing was compared" in whole.stderr
    joined = kbench("report", *shards(kbench, 4, *command), "--exit-code", code=2)
    assert (joined.stdout, joined.stderr) == (whole.stdout, whole.stderr)


@pytest.mark.parametrize("args, cause", [
    (["run"], "after --"), (["--", "list"], "after --"), (["--shards", "0", "--", "run"], "from 1 to"),
    (["--shards"], "needs a value"), (["--", "run", "-"], "standard input"),
    (["--array", "3,2-5", "--", "run"], "shard 5, but --shards is 4"), (["-a1;2", "--", "run"], "a list"),
    (["--", "run", "-o", "x.json"], "--out FOLDER"), (["--", "run", "--shard=1/2"], "--shards N")])
def test_the_slurm_script_refuses_mistakes_before_it_looks_for_slurm(args, cause, tmp_path):
    done = subprocess.run([ROOT / "scripts/slurm.sh", *args], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and cause in done.stderr
