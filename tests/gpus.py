"""What the tests of device variants share."""
import pytest

from conftest import BUILD
from harness import TINY

needs_pocl = pytest.mark.usefixtures("pocl")
# The plugins are never instrumented, and a driver leaks by design.
not_sanitized = pytest.mark.unsanitized("the sanitizers don't reach into plugins")


def stand_in(name):
    return BUILD / f"tests/devices/{name}.so"


def injection(directory, function, code):
    """The environment in which that function of the driver fails once."""
    return {"INJECT_FUNCTION": function, "INJECT_CODE": str(code), "INJECT_MARK": str(directory / "injected")}


def check_two(kbench, options, function, status, code, env=None):
    """The results of two cases, where the driver fails once."""
    return kbench.json("check", TINY, "gemm:m=2,n=2,k=2", *options, code=code,
                       env={**(env or {}), **injection(kbench.directory, function, status)})["results"]


def only(report):
    [result] = report["results"]
    return result


def one_line(done):
    assert done.stdout == "" and done.stderr.count("\n") == 1, done
    return done.stderr
