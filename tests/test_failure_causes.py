"""A failure names its cause, its line of source, and what the failing cases have in common."""
import random
import re
import subprocess

import pytest

from conftest import ROOT
from reports import failed, grid, render, report

SOURCE = ROOT / "tests/plugins/crashes.c"
FLAGS = ["-O0 -g -fno-stack-protector", "-O2 -g -fno-stack-protector", "-O2 -g -fstack-protector-all"]


def messages(kbench, flags, *variants):
    library = kbench.directory / 'it\'s "é" $(x)' / "mine.so"
    library.parent.mkdir()
    subprocess.run(["cc", *flags.split(), "-shared", "-fPIC", "-pthread", f"-I{ROOT}/kernels", SOURCE, "-o",
                    library], check=True)
    results = kbench.json("check", "gemm:m=1,n=1,k=1", "--lib", library, "--variant", ",".join(variants),
                          code=1)["results"]
    return {result["variant"]: result["failure"]["message"] for result in results}


@pytest.mark.parametrize("flags", FLAGS)
def test_a_stack_that_is_smashed_or_exhausted_is_named(kbench, flags):
    causes = {**dict.fromkeys(["smashes_with_floats", "smashes_with_zeros", "smashes_to_the_top"], "smashed"),
              **dict.fromkeys(["recurses", "has_a_huge_frame", "recurses_on_a_thread"], "overflowed"),
              "follows_floats": None, "calls_nowhere": None}
    found = messages(kbench, flags, *causes)
    for variant, cause in causes.items():
        named = re.findall("stack (?:was )?(smashed|overflowed)", found[variant])
        assert named == ([cause] if cause else []) and "aligned" not in found[variant], (variant, found)


@pytest.mark.parametrize("flags", FLAGS[:2])
def test_a_crash_names_its_line(kbench, flags):
    lines = {match[1]: number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
             if (match := re.search(r"; /\* (\w+) \*/$", line))}
    found = messages(kbench, flags, *lines)
    assert len(found) == 4
    for variant, number in lines.items():
        assert re.search(rf"(at|called from) crashes\.c:{number}\b", found[variant]), found


def test_without_debug_information_a_crash_names_its_offset(kbench):
    assert re.search(r"\(in mine\.so\+0x\w+\)", messages(kbench, "-O2", "reads_far")["reads_far"])


@pytest.mark.parametrize("fails, words", [
    (lambda k, **_: k % 2, "k is odd: 432 such cases fail this way, and 0 pass"),
    (lambda n, **_: n % 4, "n is not a multiple of 4:"), (lambda n, **_: n % 4 == 0, "n is a multiple of 4:"),
    (lambda k, **_: k > 8, "k is at least 9:"), (lambda n, **_: n == 1, "n is 1:"),
    (lambda beta, **_: beta, "beta is not the default:"),
    (lambda k, layout, **_: k < 4 and layout == "col", "k is at most 3 and layout is col:")])
def test_what_failing_cases_have_in_common(kbench, fails, words):
    table = render(kbench, grid(fails))
    assert table.count("only when") == 1 and "only when " + words in table


def test_weak_evidence_names_nothing(kbench):
    rng = random.Random(1)
    reports = [grid(lambda **_: rng.random() < share) for share in (0.002, 0.01, 0.1, 0.5, 0.9, 0.99, 1)]
    reports += [grid(lambda k, **_: k % 2 and rng.random() < 0.05),
                grid(lambda n, k, beta, layout, **_: (n, k, beta, layout) == (1, 1, 2, "col"), range(1, 3))]
    for document in reports:
        assert "only when" not in render(kbench, document)


def test_ordinary_failures_come_first_and_apart(kbench):
    results = [failed("gemm:k=1", "one", check="special", signature="same"),
               failed("gemm:k=2", "one", signature="same"), failed("gemm:k=2", "two", signature="same")]
    for sweep in (False, True):
        document = report(results, options={"command": "check", "sweep": sweep})
        assert re.findall(r"in the (\w+) check", render(kbench, document)) == ["random", "random", "special"]
