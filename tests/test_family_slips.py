"""The slips of a first family: what its sweep must still reach, and what kbench says of them."""
import json
import re
from collections import defaultdict

import jsonschema
import pytest

from conftest import BUILD, ROOT
from families import CASE, MEMBERS, NO_FAMILY, REFERENCE, after, build, compile_source

QUICK = ("--level", "quick")
NO_ROLE = (".role = KB_STRIDE, ", "")
DOUBT = "check the reference and its bound"


@pytest.mark.skipif(BUILD.name == "sanitize", reason="the same cases, only slower")
def test_each_setting_meets_each_remainder(kbench, tmp_path):
    library = compile_source(tmp_path, (ROOT / "tests/plugins/families.c").read_text(), "others.so")
    widths, heights = defaultdict(set), defaultdict(set)
    skips = [f"--skip-check={check}" for check in ("exact", "special", "bounds", "state", "repeat")]
    for result in kbench.json("check", "grey", "--lib", library, "--variant", "right", *skips)["results"]:
        image = result["params"]
        rows = "padded" if image["stride"] > 3 * image["width"] else "tight"
        for pick in (image["order"], image["threads"], rows):
            if image["height"] > 1 and image["width"] > 1:
                widths[pick].add(image["width"])
                heights[pick].add(image["height"])
    for pick in ("rgb", "bgr", "padded", "tight", 1, 2, 3, 4):
        assert widths[pick] >= set(range(65, 129)), pick
        assert heights[pick] >= set(range(2, 51)), pick


def test_list_shows_roles_and_whose_family_it_is(kbench, tmp_path):
    library = build(tmp_path)
    family, = kbench.json("list", "rmsnorm", "--lib", library)["families"]
    assert [field["role"] for field in family["fields"]] == ["axis", "axis", "stride", "setting"]
    assert re.search(r"cols +required +0 or more +axis", kbench("list", "rmsnorm", "--lib", library).stdout)
    assert kbench("list", "--lib", library).stdout.endswith("mine.so brings the family rmsnorm.\n")


@pytest.mark.parametrize("changes, unvaried", [
    ([], []),
    ([NO_ROLE], ["stride"]),
    ([("KB_STRIDE", "KB_FIXED"), ('.edge_values = "1e-5 0.25", ', "")], ["eps"]),
])
def test_a_field_that_is_never_varied_is_noted(kbench, tmp_path, changes, unvaried):
    notes = kbench("check", "rmsnorm", *QUICK, "--lib", build(tmp_path, *changes)).stderr
    assert re.findall(r"never varies (\w+)", notes) == unvaried
    assert DOUBT not in notes


def test_a_short_field_count_is_refused(kbench, tmp_path):
    library = build(tmp_path, after(MEMBERS, ", .field_count = 2"))
    error = kbench("check", "rmsnorm", *QUICK, "--lib", library, code=2).stderr
    assert "reads values[2], but its field_count is 2" in error


@pytest.mark.parametrize("change", [
    ("return 3;", "tensors[Y].exact = true; return 3;"),
    after(REFERENCE, "((volatile float *)job->expected[Y].exact)[5] = 0;"),
], ids=["value of an exact tensor", "exact of another"])
def test_the_wrong_pointer_is_not_blamed_on_strides(kbench, tmp_path, change):
    error = kbench("check", CASE, "--lib", build(tmp_path, change), code=2).stderr
    assert "NULL pointer" in error and "expected[i].exact" in error and "strides" not in error


@pytest.mark.parametrize("command", [("check", "--lib"), ("ab", "--old", "mine.so", "--new")])
def test_a_stored_report_says_why_it_stopped(kbench, tmp_path, command):
    library = build(tmp_path, after(REFERENCE, "abort();"))
    error = kbench(*command, library, CASE, "-o", "stopped.json", code=2).stderr
    stored = json.loads((tmp_path / "stopped.json").read_text())
    assert "SIGABRT" in stored["stop_reason"] and stored["stop_reason"] in error
    jsonschema.validate(stored, json.loads((ROOT / "configs/report.schema.json").read_text()))
    for name in ("json", "table", "md", "junit", "html", *(["gbench"] if command[0] == "check" else [])):
        assert "crashed with SIGABRT" in kbench("report", "stopped.json", "--format", name).stdout, name


def test_joined_shards_keep_the_reason(kbench, tmp_path):
    library = build(tmp_path, after(REFERENCE, "if (job->values[ROWS].whole == 3) abort();"))
    codes = [kbench("check", CASE, "rmsnorm:rows=4,cols=11", "--lib", library, "--shard", f"{index}/2",
                    "-o", f"{index}.json", code=None).returncode for index in (1, 2)]
    assert sorted(codes) == [0, 2]
    for files in (("1.json", "2.json"), ("2.json", "1.json")):
        assert "crashed with SIGABRT" in kbench("report", *files).stdout


def test_a_library_without_kb_families_is_told_so(kbench, tmp_path):
    library = build(tmp_path, NO_FAMILY)
    error = kbench("check", "rmsnorm", "--lib", library, code=2).stderr
    assert "no family comes from mine.so" in error and "needs its --lib" not in error
    for arguments in (("list",), ("list", "rmsnorm"), ("run", CASE)):
        assert "KB_FAMILIES" in kbench(*arguments, "--lib", library, code=2).stderr


def test_the_reference_is_doubted_only_if_no_variant_agrees(kbench, tmp_path):
    wrong = ("y[i] = x[i] * scale * gain[i];", "y[i] = x[i];")
    library = build(tmp_path, wrong)
    right = build(tmp_path, NO_FAMILY, ('"simd", NULL', '"right", NULL'), name="right.so")
    assert DOUBT in kbench("check", CASE, "--lib", library, code=1).stderr
    assert DOUBT not in kbench("check", CASE, "--lib", library, "--lib", right, code=1).stderr
