"""The planted faults, for the sanitizers. Their verdicts need whole sweeps, which repeat the same code."""
import pytest

import test_faults
import test_faults_binary
import test_faults_conv2d
import test_faults_embedding_bag
import test_faults_gelu
import test_faults_gemm
import test_faults_softmax
from conftest import SANITIZED
from faults import Fault

pytestmark = pytest.mark.skipif(not SANITIZED, reason="only for the sanitized build")

SUITES = {**test_faults.SUITES, "types": test_faults_gemm.SUITE, "compare": test_faults_binary.COMPARE,
          "minmax": test_faults_binary.MINMAX, "conv2d": test_faults_conv2d.SUITE,
          "embedding_bag": test_faults_embedding_bag.SUITE, "gelu": test_faults_gelu.SUITE,
          "softmax": test_faults_softmax.SUITE}


@pytest.mark.parametrize("name", SUITES)
def test_failures_of_every_kind_are_explained_and_shrunk(kbench, name):
    suite = SUITES[name]
    results = kbench.json(*suite.arguments(), "--level", "quick", code=1)["results"]
    found = {(result["variant"][len("f."):], result["failure"]["kind"])
             for result in results if result["status"] == "fail"}
    planted = {(variant, fault.kind) for variant, fault in suite.expected.items() if isinstance(fault, Fault)}
    assert found <= planted
    assert {kind for _, kind in found} == {kind for _, kind in planted}


@pytest.mark.parametrize("name", [name for name, suite in SUITES.items() if "right" in suite.expected])
def test_a_right_kernel_meets_the_whole_sweeps_cases_fills_and_references(kbench, name):
    results = kbench.json(*SUITES[name].arguments("right"))["results"]
    assert {result["status"] for result in results} - {"skip"} == {"pass"}
