"""scripts/peers.sh, on tiny cases. Its arithmetic is tested, never its speeds."""
import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest

from conftest import BUILD, ROOT, Kbench

pytestmark = pytest.mark.unsanitized("it tests a script")
needs_onednn = pytest.mark.skipif(
    not (BUILD / "plugins/onednn.so").exists() or " avx2" not in pathlib.Path("/proc/cpuinfo").read_text(),
    reason="needs the oneDNN plugin, and its AVX2 kernels")

QUICK = {"TIME": "0.002", "ROUNDS": "1", "THREADS_CASE": "gemm:m=32,n=32,k=32", "PYTHON": sys.executable,
         "PEERS_SPEC": "gemm:m=48,n=48,k=48", "JOBS": "compare with a row", "CASES": "minmax:op=max,shape=99"}


def script(*arguments, name="peers.sh", kbench=Kbench.path, **settings):
    env = {**os.environ, **QUICK, "KBENCH": str(kbench), **settings}
    return subprocess.run([ROOT / "scripts" / name, *arguments], env=env, capture_output=True,
                          encoding="utf-8", timeout=300)


def race(*cases, **settings):
    return script(*cases, name="python-peers.sh", **{"ROUNDS": "3", **settings})


def row(done, label):
    assert done.returncode == 0, done.stderr
    [line] = [line for line in done.stdout.splitlines() if line.startswith(f"| {label} |")]
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_every_section_has_its_table():
    done = script(VARIANT="scalar")
    assert row(done, "compare with a row")[:2] == ["our plain f32", "0.8"]
    assert row(done, "`minmax:op=max,shape=99`")[0] == "scalar"
    if "OpenBLAS is not raced" in done.stdout:
        pytest.skip("OpenBLAS is not installed")
    ratio = row(done, "`gemm:m=48,n=48,k=48`")[-1].strip("*")
    assert f"Geometric mean {ratio}, lowest {ratio}." in done.stdout.replace("*", "")
    assert "Two threads are" in done.stdout


def test_the_default_variant_is_one_that_this_cpu_has(kbench):
    done = script(JOBS="none")
    assert done.returncode == 0, done.stderr
    assert re.match(r"`(\w+)` on ", done.stdout)[1] in kbench.json("info", "--no-limits")["machine"]["isas"]


def test_a_section_that_fails_is_named_and_the_others_still_run():
    done = script(VARIANT="scalar", OPENBLAS="missing.so")
    assert done.returncode == 1 and "no OpenBLAS at missing.so" in done.stderr
    assert '"f32 GEMM against OpenBLAS and BLIS" did not finish' in done.stderr
    assert "| compare with a row |" in done.stdout


def test_without_onednn_its_rows_are_left_out(tmp_path):
    alone = shutil.copy(Kbench.path, tmp_path)
    done = script("targets", "softmax*", kbench=alone, VARIANT="scalar")
    assert done.returncode == 0 and done.stdout.startswith("oneDNN is not raced")
    assert "| softmax" not in done.stdout


def test_a_figure_is_bold_if_it_misses_its_target():
    done = script("targets", "*with a scalar", VARIANT="scalar")
    for label in "compare with a scalar", "minmax with a scalar":
        _, target, shown = row(done, label)
        ratio = float(shown.strip("*"))
        assert ratio == float(target) or shown.startswith("**") == (ratio < float(target))


@needs_onednn
@pytest.mark.parametrize("job, against", [("gelu erf, 128 × 3072", r"oneDNN [\d.]+"),
                                          ("gemm u8s8s16, 1024³", r"oneDNN [\d.]+'s u8s8s32")])
def test_onednn_is_named_with_its_version(job, against):
    assert re.fullmatch(against, row(script("targets", job), job)[0])


@needs_onednn
def test_a_config_takes_another_default_and_has_a_worst_layer(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/two.json").write_text(
        '{"defaults": {"family": "gemm", "m": 9, "n": 9}, "problems": [{"beta": 0}, {"beta": 1}]}')
    (tmp_path / "scripts/peers.txt").write_text("onednn | 0.001 1e9 | two+k=7 | mine\n")
    done = script("targets", "mine", name=tmp_path / "scripts/peers.sh")
    whole, worst = row(done, "mine")[-1], row(done, "mine, its worst layer")[-1]
    assert worst.startswith("**") and float(worst.strip("*")) <= float(whole.strip("*")) + 0.01


def test_every_case_in_the_table_is_a_spec(kbench):
    rows = [line.split("|") for line in (ROOT / "scripts/peers.txt").read_text().splitlines()
            if line[:1].isalpha()]
    kbench("list", *{re.sub(r"^(\w+)\+.*", r"\1", cell.strip()) for cells in rows for cell in cells[2::3]})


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
