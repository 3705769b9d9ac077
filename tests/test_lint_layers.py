"""scripts/lint-layers.sh, on a toy tree."""
import subprocess

import pytest

from conftest import ROOT

pytestmark = pytest.mark.unsanitized("it tests a script")

LAWFUL = {
    "src/base/text.h": "<stdio.h>",
    "src/check/judge.h": '"base/text.h"',
    "src/check/pass.h": '"check/judge.h"',
    "src/run/runner.c": '"check/pass.h"',
    "src/family/calls.c": '"kbench/family.h"',
    "kernels/kbench/family.h": '"../kbench.h"',
    "kernels/simd/simd.h": '"kbench.h"',
    "kernels/toy/family.c": '"simd/simd.h"',
    "plugins/mine/mine.c": '"toy/toy.h"',
}


def lint(tree, includes):
    for name, header in includes.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(f"/* A toy. */\n#include {header}\n")
    return subprocess.run([ROOT / "scripts/lint-layers.sh", tree], capture_output=True, text=True)


def test_includes_that_follow_the_order_pass(tmp_path):
    done = lint(tmp_path, LAWFUL)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("name, header, why", [
    ("src/check/new.c", '"run/runner.h"', "run builds on check"),
    ("src/base/new.c", "<cli/options.h>", "cli builds on base"),
    ("src/extra/new.c", '"base/text.h"', "src/extra is no layer"),
    ("src/check/new.c", '"src/run/runner.h"', "paths start inside src/ or kernels/"),
    ("src/check/new.c", '"kernels/toy/toy.h"', "paths start inside src/ or kernels/"),
    ("src/check/new.c", '"../run/runner.h"', "paths start inside src/ or kernels/"),
    ("src/check/new.c", '"toy/toy.h"', "it may name no family"),
    ("kernels/simd/new.h", '"toy/toy.h"', "it may name no family"),
    ("kernels/toy/new.c", '"base/text.h"', "kernels/ takes nothing from src/"),
    ("kernels/toy/new.c", '"plugins/mine/mine.h"', "kernels/ takes nothing from plugins/"),
    ("plugins/mine/new.c", '"base/text.h"', "plugins/ takes nothing from src/"),
])
def test_a_breach_is_named_with_its_line(tmp_path, name, header, why):
    done = lint(tmp_path, {**LAWFUL, name: header})
    assert (done.returncode, done.stdout) == (1, f"{name}:2: includes {header[1:-1]}, but {why}\n")


def test_headers_that_include_each_other_are_named(tmp_path):
    done = lint(tmp_path, {**LAWFUL, "src/check/judge.h": '"check/pass.h"'})
    assert done.returncode == 1 and "check/judge.h" in done.stderr and "check/pass.h" in done.stderr
