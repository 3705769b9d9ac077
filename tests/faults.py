"""Runs a family's sweep against deliberately broken kernels, and its built-in kernels on known inputs.

    SUITE = Suite("gelu", "faults_gelu", {"right": None, "loses_nan": mismatch("expected nan", "n=1")})

    @each_fault(SUITE)
    def test_sweep_verdict(suite, name, seed):
        suite.assert_verdict(name, seed)
"""
import collections
import json
import math
import os
import re
import subprocess

import numpy as np
import pytest

from conftest import BUILD, Kbench

SEEDS = os.environ.get("KBENCH_SEEDS", "1").split()
WRONG = r"\w+\[\d+(, \d+)*\]: got \S+, expected .*; wrong: "
whole_sweep = pytest.mark.unsanitized("test_faults_sanitized.py reaches the same code")

# `message` is searched for in the failure's. `shrunk` is one of:
#   the fields that the case must shrink to, as text or as a compiled pattern that matches them all;
#   the most that the product of the suite's `axes` may then be;
#   None, for cases so large that a busy machine can use up shrinking's time.
Fault = collections.namedtuple("Fault", "kind message shrunk", defaults=[None])


def mismatch(detail="", shrunk=None):
    return Fault("mismatch", f"(?=.*{detail}).*{WRONG}", shrunk)


def stray(message, shrunk=None):
    return Fault("out_of_bounds", message, shrunk)


def library(plugin):
    """The argument of --lib for tests/plugins/PLUGIN.c. Its variants are then named f.NAME."""
    return f"f={BUILD}/tests/plugins/{plugin}.so"


def assert_reproduces(failure, cwd=BUILD):
    done = subprocess.run(failure["repro"] + " --format json", shell=True, cwd=cwd, capture_output=True,
                          text=True, timeout=300)
    assert done.returncode == 1, done.stderr
    [again] = json.loads(done.stdout)["results"]
    assert again["failure"]["signature"] == failure["signature"]


class Suite:
    """One family's sweep on one plugin, run once for all its variants.

    `expected` gives each variant's Fault; or for one that passes, a part of its warning, or None.
    `signatures` is how many distinct failures one fault may be listed as, on ordinary or on special values.
    """

    def __init__(self, family, plugin, expected, axes=(), variants="*", options=(), signatures=2):
        self.family, self.expected, self.axes, self.signatures = family, expected, axes, signatures
        self._plugin, self._variants, self._options = plugin, variants, options
        self._sweeps = {}

    def arguments(self, *variants):
        return ("check", self.family, "--lib", library(self._plugin), "--variant",
                ",".join("f." + name for name in variants or [self._variants]), *self._options)

    def results(self, name, seed=SEEDS[0]):
        """A variant's results, less the cases that it doesn't support."""
        if seed not in self._sweeps:
            self._sweeps[seed] = None
            self._sweeps[seed] = self._sweep(seed)
        assert self._sweeps[seed] is not None, "the sweep went wrong in an earlier test"
        return self._sweeps[seed][name]

    def _sweep(self, seed):
        fails = any(isinstance(expected, Fault) for expected in self.expected.values())
        done = Kbench(BUILD)(*self.arguments(), "--seed", seed, "--format", "json", code=int(fails))
        assert len(done.stderr) < 100_000, "what kernels print is passed on only in part"
        results = collections.defaultdict(list)
        for result in json.loads(done.stdout)["results"]:
            if result["status"] != "skip" or "given up" in result["reason"]:
                results[result["variant"][len("f."):]].append(result)
        assert results.keys() <= self.expected.keys()
        return results

    def _assert_shrunk(self, case, expected):
        fields = case[len(self.family + ":"):]
        if isinstance(expected, str):
            assert fields == expected
        elif isinstance(expected, int):
            assert self.axes, "a volume needs the suite's axes"
            values = dict(field.split("=") for field in fields.split(","))
            lengths = [length for axis in self.axes for length in values.get(axis, "1").split("x")]
            assert math.prod(map(int, lengths)) <= expected, case
        elif expected:
            assert expected.fullmatch(fields), case

    def assert_verdict(self, name, seed):
        results, expected = self.results(name, seed), self.expected[name]
        assert results, "the sweep has no case that shows this fault"
        failed = [result for result in results if result["status"] == "fail"]
        if not isinstance(expected, Fault):
            assert {result["status"] for result in results} == {"pass"}, failed[:1]
            warnings = {warning for result in results for warning in result["warnings"]}
            assert [expected in warning for warning in warnings] == ([True] if expected else [])
            return
        assert {result["failure"]["kind"] for result in failed} == {expected.kind}
        failure = failed[0]["failure"]
        assert re.search(expected.message, failure["message"]), failure["message"]
        self._assert_shrunk(failure.get("shrunk") or failed[0]["case"], expected.shrunk)
        signatures = {result["failure"]["signature"].replace(", on special values", "") for result in failed}
        assert len(signatures) <= self.signatures, "one bug, listed many times"
        assert_reproduces(failure)


def each_fault(*suites):
    """Gives a test the arguments `suite`, `name` and `seed`, for every variant and seed."""
    rows = [pytest.param(suite, name, seed, id=f"{seed}-{name}", marks=whole_sweep)
            for seed in SEEDS for suite in suites for name in suite.expected]
    return pytest.mark.parametrize("suite, name, seed", rows)


def built_in_outputs(kbench, case, inputs, expect):
    """Checks a case on these arrays, given by tensor name, and returns {variant: {tensor: output}}."""
    for role, arrays in {"inputs": inputs, "expect": expect}.items():
        for tensor, array in arrays.items():
            np.save(kbench.directory / f"{role}.{tensor}.npy", array)
            case += f",{role}.{tensor}={role}.{tensor}.npy"
    outputs = {}
    for result in kbench.json("check", case, "--dump", "out")["results"]:
        if result["status"] != "skip":
            outputs[result["variant"]] = {tensor: np.load(kbench.directory / path)
                                          for tensor, path in result["dump"].items()}
    assert "scalar" in outputs
    return outputs
