"""An outside oracle: ONNX's own test vectors, fed to kbench through `inputs` and `expect`."""
import fnmatch
import functools
import json
import pathlib
import re

import numpy as np
import pytest

import onnx_nodes as nodes
from conftest import ROOT
from harness import ran

onnx = pytest.importorskip("onnx")
numpy_helper = pytest.importorskip("onnx.numpy_helper")
DATA = pathlib.Path("/usr/share/libonnx-testdata/data")
if not DATA.exists():
    pytest.skip(f"{DATA} is not installed", allow_module_level=True)

COMPARISONS = {"Equal": "eq", "Less": "lt", "LessOrEqual": "le", "Greater": "gt", "GreaterOrEqual": "ge"}
EXTREMES = {"Max": "max", "Min": "min"}
OPERATORS = {
    "Gemm": nodes.gemm, "MatMul": nodes.matmul, "MatMulInteger": nodes.matmul_integer,
    "QLinearMatMul": nodes.qlinear_matmul, "Softmax": nodes.softmax, "Conv": nodes.conv,
    "ConvInteger": nodes.conv_integer, "ConvTranspose": nodes.conv_transpose,
    **{name: functools.partial(nodes.binary, "compare", op) for name, op in COMPARISONS.items()},
    **{name: functools.partial(nodes.binary, "minmax", op) for name, op in EXTREMES.items()},
    "Or": functools.partial(nodes.binary, "minmax", "max"),
}
# Nodes between ours that round nothing.
GLUE = {
    "Constant": lambda value: numpy_helper.to_array(value),
    "Transpose": lambda x, perm=None: np.transpose(x, perm),
    "Neg": np.negative,
}

# Every model with one of our operators that kbench can't express, by reason. Releases differ in their models.
RELEASE = "1.12."
LEFT_OUT = {
    "no 3-D convolution": ["node/convtranspose_3d"] + [
        f"pytorch-converted/Conv3d{kind}"
        for kind in ("", "_dilated", "_dilated_strided", "_groups", "_no_bias", "_stride", "_stride_padding")
    ],
    **{f"no uint{bits} type": [f"node/max_uint{bits}", f"node/min_uint{bits}"] for bits in (16, 32, 64)},
    "its outputs depend on other operators": [f"node/{name}_expanded" for name in (
        "bernoulli", "bernoulli_double", "bernoulli_seed", "dynamicquantizelinear",
        "dynamicquantizelinear_max_adjusted", "dynamicquantizelinear_min_adjusted", "nllloss_NCd1_ii",
        "nllloss_NCd1_mean_weight_negative_ii", "nllloss_NCd1_weight_ii",
        "nllloss_NCd1d2_no_weight_reduction_mean_ii", "nllloss_NCd1d2_with_weight_reduction_sum_ii",
        "nllloss_NCd1d2d3_none_no_weight_negative_ii", "nllloss_NCd1d2d3_sum_weight_high_ii")],
}
REASONS = {name: reason for reason, names in LEFT_OUT.items() for name in names}


def has_our_operator(model):
    return any(node.op_type in OPERATORS.keys() - {"Or"} for node in model.graph.node)


MODELS = {f"{path.parent.parent.name}/{path.parent.name.removeprefix('test_')}": (path.parent, model)
          for path in sorted(DATA.glob("*/*/model.onnx")) if has_our_operator(model := onnx.load(path))}


def tensors(folder, prefix, declared):
    paths = sorted(folder.glob(f"{prefix}_*.pb"), key=lambda path: int(path.stem.rpartition("_")[2]))
    return {value.name: numpy_helper.to_array(onnx.load_tensor(path)) for value, path in zip(declared, paths)}


def check(kbench, case, expected=None, code=0):
    """Every variant must match the reference, and the reference `expected`."""
    def saved(role, arrays):
        for name, array in arrays.items():
            np.save(kbench.directory / f"{role}-{name}.npy", array)
        return {name: f"{role}-{name}.npy" for name in arrays}

    spec = {**case.fields, "inputs": saved("inputs", case.inputs)}
    if expected is not None and case.from_onnx:
        spec["expect"] = saved("expect", {case.output: case.from_onnx(expected)})
    return ran(kbench.json("check", "-", "--dump", "dump", stdin=json.dumps(spec), code=code))


def compute(kbench, case, expected=None):
    return case.to_onnx(np.load(kbench.directory / check(kbench, case, expected)[-1]["dump"][case.output]))


def evaluate(kbench, node, operands, opset, expected):
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if node.op_type in GLUE:
        return GLUE[node.op_type](*operands, **attributes)
    convert = OPERATORS[node.op_type]
    if node.op_type == "Softmax":
        attributes["opset"] = opset
    if node.op_type in EXTREMES:
        # Any number of operands, two at a time. One is its own maximum and minimum.
        leading = operands[:-1] or operands
        operands = [functools.reduce(lambda a, b: compute(kbench, convert(a, b)), leading), operands[-1]]
    return compute(kbench, convert(*operands, **attributes), expected)


def run_model(kbench, folder, model):
    graph = model.graph
    if {node.op_type for node in graph.node} - OPERATORS.keys() - GLUE.keys():
        raise nodes.Inexpressible("its outputs depend on other operators")
    [opset] = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    data_sets = sorted(folder.glob("test_data_set_*"))
    assert data_sets
    for data in data_sets:
        values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        values.update(tensors(data, "input", [value for value in graph.input if value.name not in values]))
        expected = tensors(data, "output", graph.output)
        for node in graph.node:
            [name] = node.output
            operands = [values[operand] if operand else None for operand in node.input]
            values[name] = evaluate(kbench, node, operands, opset, expected.get(name))
        assert len(expected) == len(graph.output)
        for name, right in expected.items():
            assert (values[name].dtype, values[name].shape) == (right.dtype, right.shape)
            # The tolerances of ONNX's own test runner.
            np.testing.assert_allclose(values[name], right, rtol=1e-3 * (right.dtype.kind == "f"), atol=1e-7)


@pytest.mark.unsanitized("other tests give each family inputs from files")
@pytest.mark.parametrize("name", MODELS)
def test_model(kbench, name):
    reason = None
    try:
        run_model(kbench, *MODELS[name])
    except nodes.Inexpressible as error:
        reason = str(error)
        if not onnx.__version__.startswith(RELEASE):
            pytest.skip(reason)
    assert reason == REASONS.get(name)


def test_the_docs_list_what_is_left_out():
    if not onnx.__version__.startswith(RELEASE):
        pytest.skip(f"the list is for ONNX {RELEASE}x")
    assert REASONS.keys() <= MODELS.keys()
    page = (ROOT / "docs/operations.md").read_text()
    assert f"{len(MODELS) - len(REASONS)} of the {len(MODELS)} models" in page
    section = page.partition("| Left out |")[2].partition("\n\n")[0]
    patterns = re.findall(r"`(\S+)`", section)
    listed = {name for name in MODELS for pattern in patterns if fnmatch.fnmatch(name, f"*/{pattern}")}
    assert listed == REASONS.keys()


def test_a_wrong_vector_fails(kbench):
    folder, model = MODELS["node/matmul_2d"]
    data = folder / "test_data_set_0"
    [right] = tensors(data, "output", model.graph.output).values()
    case = nodes.matmul(*tensors(data, "input", model.graph.input).values())
    results = check(kbench, case, right * np.float32(1.0001), code=1)
    assert {result["failure"]["check"] for result in results} == {"expect"}
