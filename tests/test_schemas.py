"""The JSON Schemas take what kbench reads and writes, refuse mistakes, and describe every key."""
import copy
import functools
import json
import random
import signal
import subprocess

import jsonschema
import pytest

from conftest import BUILD, ROOT
from faults import library
from harness import BRIEF, TINY, cblas, habits, plugin, wait_until
from reports import FIXTURES, failed, report, result

CONFIGS = sorted(path for path in ROOT.glob("configs/*.json") if not path.name.endswith(".schema.json"))
once = pytest.mark.unsanitized("the sanitized build writes the same files")


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), [key for key, _ in pairs]
    return dict(pairs)


def schema(kind):
    return json.loads((ROOT / f"configs/{kind}.schema.json").read_text(), object_pairs_hook=without_repeats)


def dicts_in(tree):
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    for child in tree if isinstance(tree, list) else ():
        yield from dicts_in(child)


def objects(tree):
    """Each part of a schema that lists an object's keys."""
    return [part for part in dicts_in(tree) if part.get("type") == "object" and "properties" in part]


@functools.lru_cache(maxsize=None)
def validator(kind):
    """Users' reports may come from a later kbench, but ours must have no key that the schema lacks."""
    tree = schema(kind)
    for part in objects(tree) if kind == "report" else ():
        part.setdefault("additionalProperties", False)
    return jsonschema.Draft7Validator(tree)


def faults(kind, document):
    return sorted({f"{'.'.join(map(str, error.absolute_path))}: {error.message[:200]}"
                   for error in validator(kind).iter_errors(document)})[:10]


@pytest.mark.parametrize("kind, file", [
    ("spec", "spec"), ("report", "report"), ("comparison", "report"), ("accept", "accept")])
def test_the_binary_prints_the_shipped_schemas(kbench, kind, file):
    printed = kbench("schema", kind).stdout
    assert json.loads(printed) == schema(file), "the copy in configs/ is stale: run `make schemas`"
    jsonschema.Draft7Validator.check_schema(json.loads(printed))


def test_a_plugins_family_joins_the_spec_schema(kbench):
    extended = jsonschema.Draft7Validator(json.loads(kbench("schema", "spec", "--lib", "rmsnorm").stdout))
    spec = {"defaults": {"family": "rmsnorm", "eps": 1e-5}, "problems": [{"rows": [1, 2], "cols": 8}, GEMM]}
    assert len(kbench("list", "-", "--lib", "rmsnorm", stdin=json.dumps(spec)).stdout.split()) == 3
    assert extended.is_valid(spec) and faults("spec", spec)
    assert not extended.is_valid({"family": "rmsnorm", "rows": 1, "colls": 8})


@pytest.mark.parametrize("args, words", [
    ([], "one of"), (["specs"], 'did you mean "spec"'), (["-x"], "-x"), (["report", "--lib=x"], "with spec"),
    (["spec", "--lib", "./absent.so"], "No such file"), (["spec", "--lib", "example"], "brings no family"),
])
def test_bad_usage(kbench, args, words):
    assert words in kbench("schema", *args, code=2).stderr


def test_every_key_has_help(kbench):
    for family in kbench.json("list")["families"]:
        described = schema("spec")["definitions"][f"family.{family['name']}"]["properties"]
        for field in family["fields"] + family["common_fields"]:
            assert described[field["name"]]["description"].startswith(field["help"])
    for tree in schema("report"), schema("accept"):
        for part in objects(tree):
            for key, value in part["properties"].items():
                target = tree["definitions"][value["$ref"].split("/")[-1]] if "$ref" in value else value
                assert target.get("description"), key


@once
@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_shipped_configs_are_plain_json_and_valid(path):
    assert faults("spec", json.loads(path.read_text())) == []


GEMM = {"family": "gemm", "m": 2, "n": 3, "k": 4}
GOOD_SPECS = [
    GEMM, [GEMM, GEMM], {"problems": GEMM}, {"problems": [GEMM], "defaults": None, "name": None},
    {"$schema": "x", "comment": [1], "problems": [{**GEMM, "description": {}, "name": "x", "count": 0.5}]},
    {"defaults": {**GEMM, "rows": 2},
     "problems": [{}, {"family": None, "m": None}, {"family": "softmax", "cols": 2}]},
    {"defaults": {"family": ["gelu", "gemm"], "m": 1, "k": 1}, "problems": {"n": 5}},
    {**GEMM, "m": [1, "=n", {"from": 2, "to": 8, "times": 2, "step": None, "comment": ""}],
     "lda": ["tight", None]},
    {**GEMM, "threads": [1, "all", "=m"], "cache": "cold", "alpha": {"from": -1, "to": 1, "step": 0.5}},
    {**GEMM, "post_ops": ["none", "relu", "bias+gelu_erf+clip"], "transa": [True, False], "inputs": None},
    {"family": "compare", "op": "lt", "shape": [4, "4", "3x1x4", {"from": 1, "to": 2}], "b_shape": "=shape"},
]
BAD_SPECS = [
    [], 3, [3], {}, {"problems": []}, {"defaults": GEMM}, {"problems": [GEMM], "nmae": "x"},
    {"problem": [GEMM]},
    {"problems": [{"m": 1, "n": 1, "k": 1}]}, {"defaults": {"mm": 1}, "problems": [GEMM]},
    {"defaults": GEMM, "problems": [{"rows": 1}]}, {"defaults": GEMM, "problems": [{"m": True}]},
    {"defaults": {**GEMM, "layout": "diagonal"}, "problems": [{}]}, {"defaults": 1, "problems": [GEMM]},
    *({**GEMM, **change} for change in [
        {"family": "gem"}, {"family": []}, {"family": ["gemm", "softmax"]}, {"tranza": True}, {"rows": 1},
        {"m": -1}, {"m": 1.5}, {"m": "many"}, {"m": "=q"}, {"m": "tight"}, {"m": []}, {"m": [[1]]},
        {"m": {"from": 1}},
        {"m": {"from": 1, "to": 4, "by": 1}}, {"m": {"from": 1, "to": 4, "step": 1, "times": 2}},
        {"m": {"from": 1, "to": 4, "step": 0}}, {"m": {"from": 1, "to": 4, "step": 0.5}}, {"transa": 2},
        {"layout": {"from": 0, "to": 1}}, {"dtype": "f64"}, {"post_ops": "bias+rleu"},
        {"post_ops": "relu+" * 8 + "relu"},
        {"threads": 0}, {"threads": 1025}, {"count": -1}, {"alpha": "all"}, {"name": ["x"]},
        {"inputs": "a.npy"}, {"inputs": {"a": 1}}]),
    {"family": "compare", "op": "lt", "shape": "4y4"},
]


@once
def test_the_spec_schema_and_kbench_agree(kbench):
    for specs, code in (GOOD_SPECS, 0), (BAD_SPECS, 2):
        for spec in specs:
            kbench("list", "-", stdin=json.dumps(spec), code=code)
            assert bool(faults("spec", spec)) == bool(code), (spec, faults("spec", spec))


@once
def test_the_params_of_swept_cases_are_valid_problems(kbench):
    results = kbench.json("check", "--level", "quick", "--variant", "scalar", "--match", "*7*",
                          "--skip-check", "exact,special,bounds,state,repeat")["results"]
    by_family = {}
    for item in results:
        by_family.setdefault(item["family"], []).append({"family": item["family"], **item["params"]})
    assert len(by_family) == len(kbench.json("list")["families"])
    for problems in by_family.values():
        assert faults("spec", random.Random(1).choices(problems, k=8)) == []


ENTRY = {"case": "*", "reason": "meant"}


@once
@pytest.mark.parametrize("valid, accepted", [
    (True, []), (True, {**ENTRY, "max_ratio": 1.08}),
    (True, [{**ENTRY, "max_ratio": "8%", "variant": "avx*"}]),
    (True, [{**ENTRY, "missing": True, "max_ratio": None, "comment": "x"}]), (False, [ENTRY]),
    (False, [{**ENTRY, "missing": False}]), (False, [{**ENTRY, "max_ratio": 0.9}]),
    (False, [{**ENTRY, "max_ratio": "much"}]), (False, [{**ENTRY, "missing": True, "varient": "x"}]),
    (False, [{"case": "*", "missing": True}]), (False, [{**ENTRY, "missing": True, "reason": " "}]),
    (False, [1]),
])
def test_the_accept_schema_and_kbench_agree(kbench, valid, accepted):
    (kbench.directory / "accept.json").write_text(json.dumps(accepted))
    kbench("compare", "--accept", "accept.json", "--help", code=0 if valid else 2)
    assert (faults("accept", accepted) == []) == valid


@once
@pytest.mark.parametrize("path", sorted([*FIXTURES.glob("*.json"), *ROOT.glob("results/example*.json")]),
                         ids=lambda path: path.name)
def test_stored_reports_are_valid(path):
    assert faults("report", json.loads(path.read_text())) == []


def interrupted(kbench):
    command = [kbench.path, "run", TINY, "gemm:m=9,n=9,k=9", "--time", "600", "--dump", "cut",
               "--format", "json", "-o", "cut.json"]
    with subprocess.Popen(command, cwd=kbench.directory, stdout=subprocess.PIPE) as process:
        wait_until((kbench.directory / "cut").exists)
        process.send_signal(signal.SIGTERM)
        return json.load(process.stdout)


def every_kind_of_report(kbench):
    def write(name, *args):
        kbench(*args, "-o", f"{name}.json", code=None)
        return json.loads((kbench.directory / f"{name}.json").read_text())

    large = "gemm:m=900,n=900,k=900"
    yield write("run", "run", "smoke", *BRIEF, "--variant", "scalar,best",
                "--timeout", 60, "--worker", kbench.path)
    yield write("cblas", "run", TINY, large, "gemm:m=2,n=2,k=2,dtype=bf16", *BRIEF,
                "--lib", cblas(), "--max-memory", "4M")
    yield write("dump", "check", TINY, "--dump", "tensors", "--skip-check", "repeat", "--strict")
    yield write("faults", "check", TINY, *habits("good", "wrong", "overread", "crash", "drifting"))
    yield write("allowances", "check", "gemm:m=2,n=2,k=2", "--lib", library("faults_allowances"))
    yield write("sweep", "check", "gelu", "--level", "quick", "--match", "*n=3*")
    yield interrupted(kbench)
    yield write("list", "report", "run.json", FIXTURES / "ab-v1.json", "dump.json")
    yield write("ab", "ab", TINY, large, "--old", kbench.path, "--variant", "scalar", "--time", 0.05,
                "--max-memory", "4M", "--threshold", 0.001)
    (kbench.directory / "accept").write_text(json.dumps({**ENTRY, "missing": True}))
    yield write("compare", "compare", "cblas.json", "faults.json", "--accept", "accept")
    if (BUILD / "plugins/opencl.so").exists():
        yield write("device", "run", TINY, *BRIEF, "--lib", "opencl", "--device", 0,
                    "--variant", "scalar,opencl")
    for index in 1, 2:
        shard = TINY, "gelu:n=8", "--shard", f"{index}/2", "--label", f"node{index}", "--time", 0.01
        yield write(f"shard{index}", "run", *shard, "--variant", "scalar,good", "--lib", plugin())
        yield write(f"ab{index}", "ab", *shard, "--variant", "scalar", "--old", kbench.path,
                    "--accept", "accept")
    for stem in "shard", "ab":
        yield write("half", "report", f"{stem}1.json")
        yield write("joined", "report", f"{stem}1.json", f"{stem}2.json")
    yield write("family", "run", "rmsnorm:rows=2,cols=8", TINY, *BRIEF, "--lib", "rmsnorm")
    yield write("self", "compare", "run.json", "run.json")


@once
def test_every_kind_of_report_is_valid_and_the_schema_has_no_stale_key(kbench):
    documents = list(every_kind_of_report(kbench))
    for document in documents:
        assert faults("report", document) == []
    parts = list(dicts_in(documents))
    assert {part.get("status") for part in parts} == {None, "pass", "fail", "skip", "error"}
    assert {part.get("verdict") for part in parts} >= {"broken", "missing", "added"}
    assert {part.get("complete") for part in parts} == {None, True, False}
    # Some keys need a rare machine, so the sources vouch for those.
    sources = "".join(path.read_text() for path in ROOT.glob("src/*/*.[ch]"))
    described = {key for part in objects(schema("report")) for key in part["properties"]}
    assert [key for key in described.difference(*parts) if f'"{key}"' not in sources] == []


@pytest.mark.parametrize("path, value", [
    ("format", "kbench"), ("version", 2), ("complete", "yes"), ("results", {}), ("machine.cores", 1.5),
    ("results.0.status", "ok"), ("results.0.status", "fail"), ("results.0.status", "skip"),
    ("results.0.variant", 3),
    ("results.0.time.median_ns", "1 ms"), ("results.0.time.samples_ns", [-1]),
    ("results.0.bound_by", "luck"),
    ("results.1.status", "pass"), ("results.1.failure.kind", "wrong"),
    ("options.skip_checks", ["all"]),
])
def test_the_report_schema_refuses_mistakes_but_not_later_keys(path, value):
    shipped = jsonschema.Draft7Validator(schema("report"))
    document = copy.deepcopy(report([result(later=1), failed()], later={}))
    assert shipped.is_valid(document) and shipped.is_valid([document])
    *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    functools.reduce(lambda tree, key: tree[key], parents, document)[last] = value
    assert not shipped.is_valid(document) and not shipped.is_valid([document])
