"""What `make test-isa` makes of a sweep's report. The emulators themselves run only in that target."""
import json
import subprocess

import pytest

from conftest import ROOT

pytestmark = pytest.mark.unsanitized("it tests scripts")

SCRIPTS = ROOT / "scripts/isa"


def result(variant, status="pass", family="gemm"):
    return {"family": family, "variant": variant, "status": status, "case": "ID", "reason": "WHY"}


def lay_out(folder, arch, compiled, usable, results):
    folder.mkdir()
    machine = {"arch": arch, "isas": usable}
    variants = [{"family": "gemm", "variant": isa, "isa": isa} for isa in compiled]
    files = {"info": {"format": "kbench-info", "machine": machine, "variants": variants},
             "report": {"complete": True, "machine": machine, "results": results}}
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


@pytest.mark.parametrize("found, swept, results, problem", [
    ("scalar sse42", "all", [result("scalar"), result("sse42"), result("sse42", "skip")], ""),
    ("scalar sse42", "sse42", [result("sse42")], ""),
    ("scalar", "sse42", [result("sse42")], "found the ISAs scalar, not scalar,sse42"),
    ("scalar sse42", "all", [result("scalar")], "gemm/sse42 ran no case"),
    ("scalar sse42", "sse42", [result("sse42", "skip")], "gemm/sse42 ran no case"),
    ("scalar sse42", "sse42", [result("sse42"), result("avx")], "gemm/avx ran, but should not have"),
    ("scalar sse42", "sse42", [result("sse42"), result("sse42", "error")], "such as ID: WHY"),
    ("scalar sse42", "sse42", [result("sse42"), result("sse42", "fail")], "such as ID: WHY"),
])
def test_one_machine(tmp_path, found, swept, results, problem):
    lay_out(tmp_path / "old", "x86_64", ["scalar", "sse42", "avx"], found.split(), results)
    output = subprocess.check_output(
        ["jq", "-r", "-f", SCRIPTS / "judge.jq", "--slurpfile", "info", "info.json", "--arg", "usable",
         "scalar,sse42", "--arg", "swept", swept, "report.json"], cwd=tmp_path / "old", text=True)
    assert problem in output and bool(output) == bool(problem)


@pytest.mark.parametrize("unswept, idle", [("", "gemm/avx512 (x86_64), gemm/scalar (aarch64)"),
                                           (",avx512", "gemm/scalar (aarch64)")])
def test_a_variant_must_run_on_its_own_architecture(tmp_path, unswept, idle):
    compiled = ["scalar", "avx2", "avx512"]
    lay_out(tmp_path / "host", "x86_64", compiled, [], [result("scalar"), result("avx512", "skip")])
    lay_out(tmp_path / "haswell", "x86_64", compiled, [], [result("avx2")])
    lay_out(tmp_path / "arm", "aarch64", ["scalar", "neon"], [], [result("neon")])
    output = subprocess.check_output(["jq", "-rn", "--arg", "unswept", unswept, "-f", SCRIPTS / "coverage.jq",
                                      *tmp_path.glob("*/*.json")], text=True)
    assert output == idle + "\n"
