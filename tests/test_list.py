"""kbench list."""
import json
import subprocess

import pytest

from conftest import BUILD, ROOT

SPEC = json.dumps({"defaults": {"family": "gemm", "n": 1, "k": 1},
                   "problems": [{"name": "ffn-up", "m": 1}, {"m": [20, 21, 3]}]})
PLUGIN = """#include "kbench.h"
static int run(const void *problem, void *state) { return KB_OK; }
static const kb_variant variants[] = {
    {"gemm", "plain", NULL, sizeof(kb_gemm), run},
    {"gemm", "x86", "sse42", sizeof(kb_gemm), run},
    {"gemm", "arm", "neon", sizeof(kb_gemm), run},
};
KB_PLUGIN(variants)
"""


def gemm_of(listing):
    return next(family for family in listing["families"] if family["name"] == "gemm")


def test_overview_agrees_with_info(kbench):
    listing, table = kbench.json("list"), kbench("list").stdout
    usable = kbench.json("info", "--no-limits")["machine"]["isas"]
    variants = gemm_of(listing)["variants"]
    assert variants[0]["name"] == "scalar"
    for variant in variants:
        assert variant["usable"] == (variant.get("isa", "scalar") in usable) == ("reason" not in variant)
        assert f"\n  {variant['name']} " in table
    shipped = {path.stem for path in ROOT.glob("configs/*.json") if "schema" not in path.name}
    assert {config["name"] for config in listing["configs"]} == shipped
    for config in listing["configs"]:
        assert config["cases"] == len(kbench("list", config["name"]).stdout.splitlines())
        assert f"\n  {config['name']} " in table


def test_family(kbench):
    family, table = gemm_of(kbench.json("list", "GEMM")), kbench("list", "gemm").stdout
    fields = {field["name"]: field for field in family["fields"] + family["common_fields"]}
    assert fields["m"]["required"] and fields["lda"]["default"] == "tight"
    assert fields["layout"]["words"] == ["row", "col"] and fields["threads"]["max"] == 1024
    assert all(field["help"] in table for field in fields.values())
    [case] = kbench.json("list", family["example"])["cases"]
    m, n, k = (case["params"][axis] for axis in "mnk")
    assert [(tensor["name"], tensor["shape"]) for tensor in family["tensors"]] == [
        ("a", [m, k]), ("b", [k, n]), ("c", [m, n])]
    assert set(case["params"]) == set(fields) - {"name", "count", "inputs", "expect"}


def test_variants_of_a_library(kbench, tmp_path):
    (tmp_path / "p.c").write_text(PLUGIN)
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{ROOT}/kernels", "-op.so", "p.c"], cwd=tmp_path, check=True)
    variants = gemm_of(kbench.json("list", "--lib", "mine=./p.so"))["variants"]
    usable = {variant["name"]: variant["usable"] for variant in variants if "library" in variant}
    assert list(usable) == ["mine.plain", "mine.x86", "mine.arm"]
    assert usable["mine.plain"] and not (usable["mine.x86"] and usable["mine.arm"])
    assert "\n  plain " in kbench("list", "gemm", "--lib", "./p.so").stdout
    assert "missing.so" in kbench("list", "--lib", "./missing.so", code=2).stderr


def test_match_takes_ids_and_names(kbench):
    done = kbench("list", "-", "--match", "*m=2?,*", "--match", "ffn*", stdin=SPEC)
    assert done.stdout.split() == [f"gemm:m={m},n=1,k=1" for m in (1, 20, 21)]
    assert "none of the 4 cases" in kbench("list", "-", "--match", "x", stdin=SPEC, code=2).stderr


@pytest.mark.parametrize("family, options", [
    ("gelu", ["--level", "quick"]), ("gelu", ["--level", "quick", "--seed", "7", "--shard", "2/3"]),
    ("rmsnorm", ["--level", "quick", "--lib", BUILD / "plugins/rmsnorm.so"])])
def test_a_sweep_is_what_check_runs(kbench, family, options):
    ran = kbench.json("check", family, *options, "--variant", "best")["results"]
    assert kbench("list", family, *options).stdout.split() == [result["case"] for result in ran]


def test_with_no_family_every_sweep_is_listed(kbench):
    listed = {case["family"] for case in kbench.json("list", "--seed", "2")["cases"]}
    assert listed == {family["name"] for family in kbench.json("list")["families"]}


@pytest.mark.parametrize("arguments, cause", [
    (["gemm", "--level", "quik"], "quick"), (["--seed", "-1"], "--seed: -1 is negative"),
    (["smoke", "--level", "quick"], '"smoke" is no family'),
    (["--format", "csv"], "table or json"), (["--match"], "needs a value"), (["--time", "1"], "--time"),
    (["--match", "*"], "needs a SPEC"), (["--lib", "example", "smoke"], "--lib lists variants"),
    (["--lib", "./mistyped.so", "rmsnorm:rows=1,cols=1"], "library ./mistyped.so: No such file")])
def test_bad_usage(kbench, arguments, cause):
    assert cause in kbench("list", *arguments, code=2).stderr


def test_help(kbench):
    assert all(option in kbench("list", "--help").stdout for option in ("--format", "--match", "--lib"))
