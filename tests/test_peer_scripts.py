"""The scripts behind `make peers`, on tiny cases. Their arithmetic is tested, never their speeds."""
import os
import re
import shutil
import subprocess
import sys

import pytest

from conftest import ROOT, Kbench

QUICK = {"TIME": "0.002", "ROUNDS": "1", "THREADS_CASE": "gemm:m=32,n=32,k=32", "PYTHON": sys.executable,
         "PEERS_SPEC": "gemm:m=48,n=48,k=48", "JOBS": "compare with a row", "CASES": "minmax:op=max,shape=99"}


def script(name, *arguments, kbench=Kbench.path, **env):
    return subprocess.run([ROOT / "scripts" / name, kbench, *arguments], env={**os.environ, **QUICK, **env},
                          capture_output=True, encoding="utf-8", timeout=300)


def row(done, label):
    assert done.returncode == 0, done.stderr
    [line] = [line for line in done.stdout.splitlines() if line.startswith(f"| {label} |")]
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_every_section_has_its_table():
    done = script("peers.sh", VARIANT="scalar")
    assert row(done, "compare with a row")[:2] == ["our plain f32", "0.8"]
    assert row(done, "`minmax:op=max,shape=99`")[0] == "scalar"
    if "OpenBLAS is not raced" in done.stdout:
        pytest.skip("OpenBLAS is not installed")
    ratio = row(done, "`gemm:m=48,n=48,k=48`")[-1].strip("*")
    assert f"Geometric mean {ratio}, lowest {ratio}." in done.stdout.replace("*", "")
    assert "Two threads are" in done.stdout


def test_the_default_variant_is_one_that_this_cpu_has(kbench):
    done = script("peers.sh", JOBS="none")
    assert done.returncode == 0, done.stderr
    assert re.match(r"`(\w+)` on ", done.stdout)[1] in kbench.json("info", "--no-limits")["machine"]["isas"]


def test_a_section_that_fails_is_named_and_the_others_still_run():
    done = script("peers.sh", VARIANT="scalar", OPENBLAS="missing.so")
    assert done.returncode == 1 and "no OpenBLAS at missing.so" in done.stderr
    assert '"f32 GEMM against OpenBLAS and BLIS" did not finish' in done.stderr
    assert "| compare with a row |" in done.stdout


def test_without_onednn_its_rows_are_left_out(tmp_path):
    alone = shutil.copy(Kbench.path, tmp_path)
    done = script("targets.sh", "softmax*", kbench=alone, VARIANT="scalar")
    assert done.returncode == 0 and done.stdout.startswith("oneDNN is not raced")
    assert "| softmax" not in done.stdout


def test_a_figure_is_bold_if_it_misses_its_target():
    done = script("targets.sh", "*with a scalar", VARIANT="scalar")
    for label in "compare with a scalar", "minmax with a scalar":
        _, target, shown = row(done, label)
        ratio = float(shown.strip("*"))
        assert ratio == float(target) or shown.startswith("**") == (ratio < float(target))
