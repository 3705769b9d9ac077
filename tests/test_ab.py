"""kbench ab, and the scripts around it.

No test depends on the machine's speed. Where a verdict is asserted, one side does 30 times the work, or the
threshold is so wide that identical code lies within it on any machine.
"""
import json
import os
import pathlib
import shutil
import signal
import subprocess
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import ROOT

CASE = "gemm:m=6,n=7,k=8"
SOURCE = ROOT / "tests/plugins/sides.c"
COMPILE = ["cc", "-O1", "-shared", "-fPIC", f"-I{ROOT}/kernels"]
# A long budget, which only a very busy machine would use.
WIDE = ["--threshold", "200", "--time", "120"]


@pytest.fixture(scope="module")
def side(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sides")

    def build(name, *flags):
        path = folder / f"{name}.so"
        if not path.exists():
            subprocess.run([*COMPILE, SOURCE, *flags, "-o", path], check=True)
        return path
    return build


@pytest.fixture
def ab(kbench):
    def race(old, new, *options, code=0):
        return kbench.json("ab", CASE, "--old", old, "--new", new, *WIDE, *options, code=code)
    return race


def verdicts(comparison):
    return {change["variant"]: change["verdict"] for change in comparison["comparisons"]}


def test_identical_plugins_are_the_same(ab, side):
    comparison = ab(side("plain"), side("copy"), "--strict")
    assert comparison["format"] == "kbench-comparison" and comparison["complete"]
    [change] = comparison["comparisons"]
    assert (change["case"], change["variant"], change["verdict"]) == (CASE, "mine", "same")
    assert change["low"] <= change["ratio"] <= change["high"] and change["pairs"] >= 6


def test_more_work_is_slower_and_less_is_faster(ab, side):
    plain, slow = side("plain"), side("slow", "-DREPEATS=30")
    [change] = ab(plain, slow, code=1)["comparisons"]
    assert change["verdict"] == "slower" and change["low"] > 3
    assert verdicts(ab(slow, plain)) == {"mine": "faster"}


def test_the_printed_accept_entry_lets_the_gate_pass(kbench, ab, side, tmp_path):
    plain, slow = side("plain"), side("slow", "-DREPEATS=30")
    table = kbench("ab", CASE, "--old", plain, "--new", slow, *WIDE, code=1).stdout
    [entry] = [json.loads(line.strip().rstrip(",")) for line in table.splitlines() if '"max_ratio"' in line]
    assert (entry["case"], entry["variant"]) == (CASE, "mine") and entry["max_ratio"] > 3
    accept = tmp_path / "accept.json"
    accept.write_text(json.dumps([{**entry, "max_ratio": 1000, "reason": "on purpose"}]))
    [change] = ab(plain, slow, "--accept", accept)["comparisons"]
    assert change["verdict"] == "slower" and change["accepted"]
    ab(plain, slow, "--accept", accept, "--spent", accept, code=1)


def test_a_wrong_new_side_is_broken_with_a_reproducer(ab, side, tmp_path):
    [change] = ab(side("plain"), side("wrong", "-DWRONG=1"), code=1)["comparisons"]
    assert (change["verdict"], change["failure"]["kind"]) == ("broken", "mismatch")
    repro = change["failure"]["repro"]
    again = subprocess.run(repro, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert again.returncode == 1 and "mismatch" in again.stdout


def test_a_crash_in_the_race_costs_one_verdict(ab, side):
    comparison = ab(side("extra", "-DEXTRA"), side("crash", "-DEXTRA", "-DCRASH=5"), code=1)
    assert verdicts(comparison) == {"mine": "broken", "extra": "same"}
    assert comparison["comparisons"][0]["failure"]["check"] == "timing"


def test_a_vanished_variant_fails_and_a_new_one_passes(ab, side):
    plain, extra = side("plain"), side("extra", "-DEXTRA")
    assert verdicts(ab(extra, plain, code=1)) == {"mine": "same", "extra": "missing"}
    assert verdicts(ab(plain, extra)) == {"mine": "same", "extra": "added"}
    unselected = ab(extra, plain, "--variant", "mine")
    assert any("extra" in note and "gone" in note for note in unselected["notes"])


def test_mending_a_variant_counts_as_added(ab, side):
    comparison = ab(side("wrong-extra", "-DEXTRA", "-DWRONG=1"), side("extra", "-DEXTRA"))
    assert verdicts(comparison) == {"mine": "added", "extra": "same"}


def test_comparing_nothing_is_an_error(kbench, side):
    done = kbench("ab", CASE + ",transa=true", "--old", side("plain"), "--new", side("copy"), code=2)
    assert "doesn't support" in done.stderr


def test_a_case_that_does_not_fit_is_inconclusive_in_every_format(kbench, side, tmp_path):
    large = "gemm:m=900,n=900,k=900"
    options = ["--old", side("plain"), "--new", side("copy"), *WIDE, "--max-memory", "1M"]
    done = kbench("ab", CASE, large, *options, "-o", "g.json", "-o", "g.md", "-o", "g.xml", code=3)
    assert "Inconclusive: 1 same" in done.stdout and "--max-memory" in done.stdout
    assert "Inconclusive" in (tmp_path / "g.md").read_text().splitlines()[0]
    assert any(large in error.get("message") for error in ElementTree.parse(tmp_path / "g.xml").iter("error"))
    for form, name in (("json", "g.json"), ("md", "g.md"), ("junit", "g.xml")):
        assert kbench("report", "g.json", "--format", form).stdout == (tmp_path / name).read_text()
    assert "--max-memory" in kbench("ab", large, *options, "--format", "csv", code=3).stderr
    kbench("ab", large, *options, "--strict", code=1)


def test_what_was_left_out_gets_a_note(ab, side):
    unsupported = CASE + ",transa=true"
    comparison = ab(side("plain"), side("copy"), unsupported, "--skip-check", "state")
    assert comparison["notes"] == [f"no variant of either side runs {unsupported}",
                                   "the state check was skipped"]


def test_a_library_that_both_sides_load_is_a_warning(ab, side, tmp_path):
    helper = tmp_path / "libhelper.so"
    subprocess.run([*COMPILE, "-xc", "-", "-o", helper], input=b"void helper(void) {}", check=True)
    old, new = (side(name, "-DHELPER", helper) for name in ("helped-old", "helped-new"))
    [warning] = ab(old, new)["warnings"]
    assert "very same library" in warning and "libhelper.so" in warning
    ab(old, new, "--strict", code=1)
    assert "very same plugin" in ab(old, old)["warnings"][0]


def test_two_cblas_libraries_are_the_variant_cblas(ab, tmp_path):
    source = b"""void cblas_sgemm(int o, int s, int t, int m, int n, int k, float alpha, float *a,
                                  int lda, float *b, int ldb, float beta, float *c, int ldc) {
        for (int i = 0; i < m * n; i++) {
            c[i] = 0;
            for (int l = 0; l < k; l++) c[i] += a[i / n * lda + l] * b[l * ldb + i % n];
        }
    }"""
    subprocess.run([*COMPILE, "-xc", "-", "-o", tmp_path / "libone.so"], input=source, check=True)
    shutil.copy(tmp_path / "libone.so", tmp_path / "libtwo.so")
    assert verdicts(ab("libone.so", "libtwo.so")) == {"cblas": "same"}


def test_binaries_race_every_variant_and_new_defaults_to_this_one(kbench, tmp_path):
    shutil.copy(kbench.path, tmp_path / "old")
    comparison = kbench.json("ab", CASE, "--old", "old", *WIDE)
    variants = [result["variant"] for result in kbench.json("check", CASE)["results"]
                if result["status"] == "pass"]
    assert verdicts(comparison) == dict.fromkeys(variants, "same")
    best = kbench.json("ab", CASE, "--old", "old", "--variant", "best", *WIDE)
    assert verdicts(best) == {variants[-1]: "same"}


def test_an_unsure_verdict_says_what_it_could_see(kbench, side):
    arguments = ["--old", side("plain"), "--new", side("copy"), "--threshold", "1e-9", "--time", "0.01"]
    # Such a threshold leaves `same` out of reach. Chance allows another verdict once in 20 runs at most.
    runs = (kbench("ab", CASE, *arguments, code=None) for _ in range(5))
    done = next(run for run in runs if "unsure" in run.stdout)
    assert done.returncode == 3 and "could be missed" in done.stdout


def test_inputs_that_make_no_sense_are_the_users_fault(kbench):
    np.save(kbench.directory / "b.npy", np.full((2, 2), 100, "i1"))
    done = kbench("ab", "gemm:dtype=u8s8s16,m=2,n=2,k=2,inputs.b=b.npy", "--old", kbench.path,
                  "--variant", "scalar", code=2)
    assert "b holds 100" in done.stdout


def test_bad_sides_are_refused(kbench, side):
    plain = side("plain")
    assert "is a folder" in kbench("ab", CASE, "--old", plain.parent, code=2).stderr
    assert "`kbench compare`" in kbench("ab", CASE, "--old", ROOT / "configs/ci.json", code=2).stderr
    assert "--spent nowhere" in kbench("ab", CASE, "--old", plain, "--spent", "nowhere", code=2).stderr
    assert "needs --old" in kbench("ab", CASE, code=2).stderr
    assert "--new must name another" in kbench("ab", CASE, "--old", plain, code=2).stderr
    assert "of one kind" in kbench("ab", CASE, "--old", kbench.path, "--new", plain, code=2).stderr
    assert "No such file" in kbench("ab", CASE, "--old", "./nowhere", code=2).stderr
    assert "kbench worker" in kbench("ab", CASE, "--old", shutil.which("true"), code=2).stderr


def test_an_interrupt_leaves_a_partial_comparison(kbench, side, tmp_path):
    command = [kbench.path, "ab", CASE, "--old", side("plain"), "--new", side("copy"), "--slice", "30",
               "-o", tmp_path / "gate.json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # A worker on the second side shows that loading is nearly over, and the race lasts minutes.
        children = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while process.poll() is None and children.exists() and len(children.read_text().split()) < 2:
            time.sleep(0.05)
        time.sleep(2)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 128 + signal.SIGTERM
    assert json.loads((tmp_path / "gate.json").read_text())["complete"] is False


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_gate_quality_stops_when_kbench_is_interrupted(tmp_path):
    (tmp_path / "kbench").write_text("#!/bin/sh\nexit 130\n")
    (tmp_path / "kbench").chmod(0o755)
    env = {**os.environ, "RUNS": "2", "LOADS": "quiet", "PARTS": "identical"}
    done = subprocess.run(["scripts/gate-quality.sh", tmp_path], cwd=ROOT, env=env, capture_output=True,
                          text=True)
    assert done.returncode == 130 and "exit 130" in done.stderr and "run 2" not in done.stderr
