"""scripts/python-peers.sh, with whichever of its peers this interpreter has."""
import os
import re
import subprocess
import sys

import pytest

from conftest import ROOT, Kbench


def race(*cases, **settings):
    env = {**os.environ, "KBENCH": str(Kbench.path), "PYTHON": sys.executable, "ROUNDS": "3", "TIME": "0.002",
           **settings}
    return subprocess.run([ROOT / "scripts/python-peers.sh", *cases], env=env, capture_output=True, text=True,
                          timeout=300)


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return [[cell.strip(" `*") for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines()
            if line.startswith("| `")]


def test_each_case_gets_a_row():
    cases = ["compare:op=lt,shape=8x1x40,b_shape=3x1", "minmax:op=max,dtype=s8,shape=1000"]
    done = race(*cases)
    assert [row[0] for row in rows_of(done)] == cases
    for _, _, _, numpy_time, _, ratio, spread in rows_of(done):
        low, high = map(float, spread.split(" to "))
        assert float(numpy_time) > 0 and low <= float(ratio) <= high
    assert re.search(r"Medians of 3 turns\. The target is 1\.0\. NumPy \d", done.stdout)


def test_the_ratio_is_the_faster_peers_time_over_ours():
    [row] = rows_of(race(CASES="minmax:op=min,shape=200000", ROUNDS="1"))
    ours, *peers = (float(cell) for cell in row[2:5] if cell)
    assert float(row[5]) == pytest.approx(min(peers) / ours, rel=0.01, abs=0.01)


@pytest.mark.parametrize("case, settings, message", [
    ("gemm:m=2,n=2,k=2", {}, "there is no peer for gemm"),
    ("compare:op=lt,shape=9,threads=2", {}, "one thread"),
    ("compare:op=lt,dtype=bf16,shape=9", {}, "there is no peer for dtype=bf16"),
    ("compare:op=less,shape=9", {}, "kbench did not pass"),
    ("compare:op=lt,shape=9", {"PYTHON": "/nonexistent"}, "set PYTHON"),
    ("compare:op=lt,shape=9", {"ROUNDS": "0"}, "ROUNDS"),
])
def test_what_it_cannot_race_is_refused(case, settings, message):
    done = race(case, **settings)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
