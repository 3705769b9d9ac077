"""A command that goes wrong leaves no green JUnit, however early it ends."""
from xml.etree import ElementTree

import pytest

from harness import TINY


def errors(text):
    return [error.get("message") for error in ElementTree.fromstring(text).iter("error")]


@pytest.mark.parametrize("args, cause", [
    (("check", TINY, "--lib", "./nope.so"), "nope.so"),
    (("run", "gemm:m=x"), "gemm:m=x"),
    (("check", TINY, "--seed", "x"), "--seed"),
    (("check", "--bogus"), "--bogus"),
    (("check", "gelu:n=8", "--lib", "example", "--variant", "example"), "example"),
    (("ab", TINY), "--old"),
    (("compare", "old.json", "new.json"), "old.json"),
    (("report", "shard-1.json"), "shard-1.json")])
def test_an_error_replaces_a_green_file(kbench, args, cause):
    kbench("check", TINY, "--variant", "scalar", "-o", "j.xml")
    kbench(*args, "-o", "j.xml", "--output=new.xml", code=2)
    assert {path.name for path in kbench.directory.iterdir()} == {"j.xml", "new.xml"}
    for path in kbench.directory.iterdir():
        [message] = errors(path.read_text())
        assert cause in message


def test_an_output_that_cannot_be_written_is_an_error_in_junit(kbench):
    kbench("check", TINY, "-o", "nowhere/out.json", "-o", "j.xml", code=3)
    [message] = errors((kbench.directory / "j.xml").read_text())
    assert "nowhere/out.json" in message


@pytest.mark.parametrize("args", [
    ("check", "spec.xml", "--lib", "./nope.so", "-o", "spec.xml"),
    ("ab", "--bogus", "--accept=spec.xml", "-o", "spec.xml"),
    ("report", "nope.json", "j.xml", "-o", "j.xml")])
def test_an_error_replaces_no_input_even_if_it_was_never_read(kbench, args):
    kbench("check", TINY, "--variant", "scalar", "-o", "j.xml")
    (kbench.directory / "spec.xml").write_text("[]")
    before = {path: path.read_text() for path in kbench.directory.iterdir()}
    kbench(*args, code=2)
    assert {path: path.read_text() for path in kbench.directory.iterdir()} == before
