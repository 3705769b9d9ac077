"""gelu's reference against an integral in NumPy, and the accuracy that the built-in kernels promise."""
import subprocess

import numpy as np
import pytest

from conftest import BUILD
from faults import SEEDS


def normal_cdf(x):
    """By Gauss-Legendre quadrature of the density's tail, so that no erf is shared with the reference."""
    nodes, weights = np.polynomial.legendre.leggauss(100)
    tail = 5 * np.exp(-(abs(x)[:, None] + 5 * (nodes + 1)) ** 2 / 2) @ weights / np.sqrt(2 * np.pi)
    return np.where(x < 0, tail, 1 - tail)


def tanh_cdf(x):
    inner = np.sqrt(2 / np.pi) * (x + 0.044715 * x ** 3)
    return np.exp(inner) / np.cosh(inner) / 2


@pytest.mark.parametrize("form, cdf", [("erf", normal_cdf), ("tanh", tanh_cdf)])
@pytest.mark.parametrize("layout", ["stride=1", "stride=3,in_place=true"])
def test_the_reference_agrees_with_numpy_and_the_bound_with_its_formula(kbench, form, cdf, layout):
    x = np.linspace(-14, 14, 1001, dtype="f4")
    np.save(kbench.directory / "x.npy", x)
    [result] = kbench.json("check", f"gelu:form={form},n={x.size},{layout},inputs.x=x.npy",
                           "--variant", "scalar", "--dump", "d")["results"]
    folder, x = (kbench.directory / result["dump"]["y"]).parent, x.astype("f8")
    np.testing.assert_allclose(np.load(folder / "y.reference.npy"), x * cdf(x), rtol=1e-11)
    np.testing.assert_allclose(np.load(folder / "y.bound.npy"),
                               10 * 2.0 ** -24 * abs(np.maximum(x, -9)) + 2.0 ** -126, rtol=1e-12)


def bits(x):
    return int(np.float32(x).view("u4"))


def around(x):
    return 1, bits(x) - 3000, bits(x) + 3000


# STEP, FIRST and LAST: samples of everything and of the tightest range, then wherever the method changes.
RANGES = [*((4099, int(seed)) for seed in SEEDS), (31, bits(-0.125), bits(-1)), (1, 0, 3000),
          *(around(sign * x) for sign in (1, -1) for x in (2.0 ** -126, 2.0 ** -125, 2.0 ** -26, np.inf)),
          (1, bits(-10.09), bits(-10.11)), (1, bits(-13.13), bits(-13.16))]


@pytest.mark.parametrize("arguments", RANGES, ids=str)
def test_built_in_kernels_are_accurate_and_meet_no_denormal(arguments):
    done = subprocess.run([BUILD / "bench/gelu-accuracy", *map(str, arguments)], capture_output=True,
                          text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split() for line in done.stdout.splitlines()[2:]]
    assert {("erf", "scalar"), ("tanh", "scalar")} <= {(row[0], row[1]) for row in rows}
    assert all(float(row[2]) <= 4 and float(row[4]) <= 5e-5 for row in rows), done.stdout


def test_a_span_past_64_bits_is_refused(kbench):
    assert "overflows 64 bits" in kbench("check", f"gelu:n={2**40},stride={2**40}", code=2).stderr
