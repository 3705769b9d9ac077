"""What specs expand to, in every accepted spelling."""
import itertools
import json
import random

import numpy as np
import pytest

from conftest import ROOT

SMALL = {"family": "gemm", "m": 2, "n": 3, "k": 4}
SMALL_ID = "gemm:m=2,n=3,k=4"
SHIPPED = sorted(path.stem for path in ROOT.glob("configs/*.json") if "schema" not in path.name)


def ids(kbench, spec):
    return kbench("list", "-", stdin=spec if isinstance(spec, str) else json.dumps(spec)).stdout.splitlines()


def cases(kbench, spec):
    return kbench.json("list", "-", stdin=json.dumps(spec))["cases"]


def values(kbench, field, sweep):
    return [case["params"][field] for case in cases(kbench, {**SMALL, field: sweep})]


def test_sweeps_multiply_in_table_order(kbench):
    spec = {"threads": [1, "all"], "k": [5, 6], "n": 3, "m": [1, 2], "family": "gemm"}
    assert ids(kbench, spec) == [
        f"gemm:m={m},n=3,k={k}{threads}" for m in (1, 2) for k in (5, 6) for threads in ("", ",threads=all")]


@pytest.mark.parametrize("field, sweep, expected", [
    ("m", {"from": 1, "to": 3}, [1, 2, 3]),
    ("m", {"from": 0, "to": 10, "step": 4}, [0, 4, 8]),
    ("m", {"from": 5, "to": 5}, [5]),
    ("m", {"from": 32, "to": 256, "times": 2}, [32, 64, 128, 256]),
    ("m", {" FROM": "3", "To": 1e2, "times": 3.0, "step": None}, [3, 9, 27, 81]),
    ("m", [7, {"from": 1, "to": 2}], [7, 1, 2]),
    ("m", {"from": 2, "to": 2**63 - 1, "step": 2**63 - 1}, [2]),
    ("m", {"from": 2, "to": 2**63 - 1, "times": 2**62}, [2]),
    ("alpha", {"from": -0.3, "to": 0.3, "step": 0.1}, [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3]),
    ("alpha", {"from": 0.001, "to": 1, "times": 10}, [0.001, 0.01, 0.1, 1]),
    ("threads", {"from": 1, "to": 4, "times": 2}, [1, 2, 4]),
    ("lda", [None, "tight", 9], [4, 4, 9]),
    ("cache", ["hot", "COLD"], ["hot", "cold"]),
])
def test_ranges_and_lists(kbench, field, sweep, expected):
    assert values(kbench, field, sweep) == expected


def test_copies_follow_chains_in_any_order(kbench):
    spec = {"family": "gemm", "m": "=n", "n": " = K ", "k": [3, 5], "ldc": 9, "ldb": "=ldc", "alpha": "=m"}
    assert ids(kbench, spec) == [f"gemm:m={k},n={k},k={k},ldb=9,ldc=9,alpha={k}" for k in (3, 5)]
    assert ids(kbench, {**SMALL, "ldc": "=lda"}) == [SMALL_ID + ",ldc=4"]


def test_defaults_give_way_to_problems(kbench):
    spec = {"name": "model", "defaults": {"family": "gemm", "m": 2, "n": "=m", "k": 4, "beta": 2, "count": 3},
            "problems": [{}, {"name": " up ", "m": 5, "beta": 0, "count": 0.5}, {"beta": None},
                         {"beta": [None, 1]}]}
    found = cases(kbench, spec)
    assert [case["case"] for case in found] == [
        "gemm:m=2,n=2,k=4,beta=2", "gemm:m=5,n=5,k=4", *["gemm:m=2,n=2,k=4,beta=2"] * 2,
        "gemm:m=2,n=2,k=4,beta=1"]
    assert [(case.get("name"), case["count"], case["spec"]) for case in found[:2]] == [
        (None, 3, "model"), ("up", 0.5, "model")]


@pytest.mark.parametrize("spec", [SMALL, [SMALL], {"problems": [SMALL]}, {"problems": SMALL},
                                  {**SMALL, "family": ["gemm"]}])
def test_bare_forms(kbench, spec):
    assert ids(kbench, spec) == [SMALL_ID]


def test_senseless_combinations_are_dropped_with_a_note(kbench):
    done = kbench("list", "-", stdin=json.dumps([{**SMALL, "lda": [1, 2, 5]}] * 30))
    assert done.stdout.splitlines() == [SMALL_ID + ",lda=5"] * 30
    assert "[0]: dropped 2 of 3 combinations" in done.stderr and "lda is 1" in done.stderr
    assert len(done.stderr.splitlines()) == 11


@pytest.mark.parametrize("text", [
    '// top\n{"family": "gemm", /* a\n"m": 9, */ "m": 2, "n": [3,], "k": 4, // "end\n}// last',
    '{" FAMILY ": " Gemm", "M": "2", "n\\t": 3.0, "\\u006b": 0.4e1, "Layout": "ROW_major", "transa": False}',
    '{"family": "gemm", "m": 2, "n": 3, "k": 4, "alpha": null, "dtype": "float32", "out": "FP32"}',
    '{"family": "gemm", "m": 2, "n": 3, "k": 4, "beta": -0.0, "packed": "no", "lda": 4, "threads": "1"}',
    '{"$schema": "http://x/*y", "Description": ["a,]", {"b": 1}], "comment": "\\\\", "problems": '
    '[{"comment": "\\"//", "family": "gemm", "m": 2, "n": 3, "k": {"from": 4, "to": 4, "comment": 1}}]}',
])
def test_spellings(kbench, text):
    assert ids(kbench, text) == [SMALL_ID]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encodings(kbench, tmp_path, encoding, mark, newline):
    text = mark + "// é\n" + json.dumps({**SMALL, "name": "größe 🙂"}, indent=1, ensure_ascii=False)
    (tmp_path / "my.spec.json").write_bytes(text.replace("\n", newline).encode(encoding))
    [case] = kbench.json("list", "my.spec.json")["cases"]
    assert (case["case"], case["name"], case["spec"]) == (SMALL_ID, "größe 🙂", "my.spec")


def test_invalid_utf8_is_noted_and_kept_out_of_the_output(kbench, tmp_path):
    (tmp_path / "s.json").write_text(json.dumps({**SMALL, "name": "é"}, ensure_ascii=False), "latin-1")
    done = kbench("list", "s.json", "--format", "json")
    assert json.loads(done.stdout)["cases"][0]["name"] == "\ufffd" and "not valid UTF-8" in done.stderr


@pytest.mark.parametrize("written", ["9007199254740993", "9007199254740993.0", '"9.007199254740993e15"'])
def test_large_integers_are_exact(kbench, written):
    text = '{"family": "gemm", "m": 1, "n": 1, "k": 1, "ldc": %s}' % written
    [case] = kbench.json("list", "-", stdin=text)["cases"]
    assert case["case"] == f"gemm:m=1,n=1,k=1,ldc={2**53 + 1}" and case["params"]["ldc"] == 2**53 + 1


def test_inline_cases_become_canonical(kbench):
    done = kbench("list", " GEMM: cache=Cold, K=4.0 ,threads=ALL,n==k,m=1e1,alpha=1e2,ldb=4,name=x,count=2,")
    assert done.stdout == "gemm:m=10,n=4,k=4,alpha=100,threads=all,cache=cold\n"


def test_reals_print_as_the_shortest_text_of_their_f32(kbench):
    bits = np.random.default_rng(1).integers(1, 0x7f800000, 2000, dtype=np.uint32)
    reals = np.append(bits.view(np.float32), np.float32([0.1, -1 / 3, 3.4028235e38, 1e-45]))
    for real, case in zip(reals, cases(kbench, {**SMALL, "beta": reals.tolist()}), strict=True):
        shortest = float(np.format_float_scientific(real, unique=True))
        assert float(case["case"].split("beta=")[1]) == case["params"]["beta"] == shortest


@pytest.mark.parametrize("name, escaped", [
    ("a,b c.npy", "a%2Cb%20c.npy"), ("%41.npy", "%2541.npy"), ("é=1.npy", "é=1.npy"),
    ("\udcff\n$'.npy", "%FF%0A%24%27.npy")])
def test_paths_in_ids_paste_back(kbench, tmp_path, name, escaped):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / name, np.zeros((2, 4), np.float32))
    np.save(tmp_path / "c.npy", np.zeros((2, 3), np.float32))
    spec = {**SMALL, "expect": {"C": "../c.npy"}, "inputs": {"a": name, "b": None}}
    (tmp_path / "data/s.json").write_text(json.dumps(spec, ensure_ascii=False), "utf-8", "surrogateescape")
    expected = f"{SMALL_ID},inputs.a=data/{escaped},expect.c=data/../c.npy"
    assert kbench("list", "data/s.json").stdout == expected + "\n"
    assert kbench("list", expected).stdout == expected + "\n"


def test_the_most_cases_allowed(kbench):
    swept = ids(kbench, {**SMALL, "m": {"from": 1, "to": 1000}, "n": {"from": 1, "to": 100}})
    listed = ids(kbench, [{**SMALL, "m": m, "n": n} for m in range(1, 1001) for n in range(1, 101)])
    assert len(set(swept)) == 100_000 and swept == listed


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_configs_are_built_in(kbench, tmp_path, name):
    path = ROOT / f"configs/{name}.json"
    from_file = kbench("list", path).stdout
    (tmp_path / name).mkdir()
    assert from_file and kbench("list", name).stdout == from_file
    (tmp_path / name).rmdir()
    (tmp_path / name).write_text(json.dumps(SMALL))
    assert kbench("list", name).stdout == SMALL_ID + "\n"


def respell(rng, value):
    """JSON text for the same value, as some person might have typed it."""
    def gap():
        return rng.choice(["", " ", "\r\n", "\t", '/* "], */', "// {\n"])

    def word(text):
        return json.dumps(rng.choice([text, text.upper(), f" {text.title()} "]))

    if isinstance(value, (list, dict)):
        if isinstance(value, dict):
            members = rng.sample(list(value.items()), len(value))
            items, marks = [word(key) + gap() + ":" + respell(rng, item) for key, item in members], "{}"
        else:
            items, marks = [respell(rng, item) for item in value], "[]"
        text = marks[0] + ",".join(items) + rng.choice(["", ","]) + gap() + marks[1]
    elif isinstance(value, bool):
        text = rng.choice([json.dumps(value), word(str(value))])
    elif isinstance(value, int):
        text = rng.choice([f"{value}", f'"{value}"', f"{value}.0", f"{value * 10}e-1"])
    else:
        text = word(value)
    return gap() + text + gap()


def random_problem(rng):
    """A problem, and the ids that it stands for."""
    start, step = rng.randrange(50), rng.randrange(1, 9)
    m = range(start, start + rng.randrange(1, 20), step)
    k, layout = rng.sample(range(99), rng.randrange(1, 4)), rng.sample(["row", "col"], rng.randrange(1, 3))
    packed = rng.random() < 0.5
    problem = {"m": {"from": start, "to": m.stop - 1, "step": step}, "n": "=k", "k": k, "layout": layout,
               "packed": packed}
    return problem, [f"gemm:m={m},n={k},k={k}" + ",layout=col" * (layout == "col") + ",packed=true" * packed
                     for m, k, layout in itertools.product(m, k, layout)]


@pytest.mark.parametrize("seed", range(10))
def test_random_specs_in_random_spellings(kbench, seed):
    rng = random.Random(seed)
    problems, expected = zip(*(random_problem(rng) for _ in range(20)))
    found = ids(kbench, respell(rng, {"defaults": {"family": "gemm"}, "problems": list(problems)}))
    assert found == sum(expected, [])
    assert kbench("list", *found).stdout.splitlines() == found


@pytest.mark.parametrize("seed", range(5))
def test_damaged_specs_are_read_or_refused_with_a_line(kbench, tmp_path, seed):
    rng = random.Random(seed)
    for _ in range(20):
        damaged = bytearray((ROOT / "tests/fuzz/seeds/spec/full.json").read_bytes())
        at = rng.randrange(2, len(damaged))
        damaged[at:at + rng.randrange(3)] = rng.choice([b"", b",", b"]", b'"', b"-", b"\\", rng.randbytes(1)])
        (tmp_path / "s.json").write_bytes(damaged)
        done = kbench("list", "s.json", code=None)
        if done.returncode == 0:
            assert kbench("list", *done.stdout.split()).stdout == done.stdout
        else:
            assert done.returncode == 2 and "s.json: line " in done.stderr and not done.stdout, damaged


def test_the_examples_in_the_manual(kbench):
    page = (ROOT / "docs/specs.md").read_text()
    found = ids(kbench, page.split("```json")[1].split("```")[0])
    assert f"That is {len(found)} cases" in page
    assert kbench("list", page.split("$ kbench list '")[1].split("'")[0]).stdout in page
