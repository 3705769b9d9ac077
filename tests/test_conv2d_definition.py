"""conv2d's reference and bound against NumPy; its fields, work counts, sweep and configs."""
import json

import numpy as np
import pytest

from conftest import ROOT

U = 2.0 ** -24
ONCE = ("--variant", "scalar", "--skip-check", "exact,special,bounds,state,repeat")
SIDES = ("pad_top", "pad_bottom", "pad_left", "pad_right")


def convolve(p, source, weights):
    """Tap by tap on a padded image: forward it gathers from slices, and backward it scatters to them."""
    n, groups, (top, bottom, left, right) = p["n"], p["groups"], (p[side] for side in SIDES)
    padded = np.zeros((n, groups, p["c"] // groups, top + p["h"] + bottom, left + p["w"] + right))
    image = padded[..., top:top + p["h"], left:left + p["w"]]
    ho = (padded.shape[3] - (p["r"] - 1) * p["dilation_h"] - 1) // p["stride_h"] + 1
    wo = (padded.shape[4] - (p["s"] - 1) * p["dilation_w"] - 1) // p["stride_w"] + 1
    y = np.zeros((n, groups, p["k"] // groups, ho, wo))
    weights = weights.reshape(groups, p["k"] // groups, p["c"] // groups, p["r"], p["s"])
    forward = p["dir"] == "fwd"
    (image if forward else y)[...] = source.reshape((image if forward else y).shape)
    for r, s in np.ndindex(p["r"], p["s"]):
        seen = padded[..., r * p["dilation_h"]::p["stride_h"], s * p["dilation_w"]::p["stride_w"]]
        seen = seen[..., :ho, :wo]
        if forward:
            y += np.einsum("ngchw,gkc->ngkhw", seen, weights[..., r, s])
        else:
            seen += np.einsum("ngkhw,gkc->ngchw", y, weights[..., r, s])
    return y.reshape(n, p["k"], ho, wo) if forward else image.reshape(n, p["c"], p["h"], p["w"])


class Dump:
    def __init__(self, kbench, result):
        self.params = result["params"]
        (self.output, path), = result["dump"].items()
        self.folder = (kbench.directory / path).parent
        source, weights = self.load("y" if self.output == "x" else "x"), self.load("weights")
        self.sums = convolve(self.params, source, weights)
        self.magnitude = convolve(self.params, abs(source), abs(weights))
        self.terms = convolve(self.params, np.ones_like(source), np.ones_like(weights))
        self.reference = self.load(self.output + ".reference")

    def load(self, name):
        return np.load(self.folder / f"{name}.npy").astype("f8")


def dumps(kbench, *problems):
    spec = json.dumps({"defaults": {"family": "conv2d"}, "problems": problems})
    report = kbench.json("check", "-", *ONCE, "--dump", "d", stdin=spec)
    return [Dump(kbench, result) for result in report["results"]]


GEOMETRIES = [
    {"n": 2, "c": 8, "h": 7, "w": 9, "k": 12, "r": 3, "s": 2, "stride_h": 2, "stride_w": 3, "dilation_h": 2,
     "pad_top": 1, "pad_bottom": 6, "pad_left": 3, "groups": 2},
    {"c": 4, "h": 11, "k": 36, "r": 3, "pad": 1, "dilation_w": 3},
    {"c": 36, "h": 5, "w": 14, "k": 4, "r": 2, "stride": 4, "dilation": 2},
    {"c": 4, "h": 0, "w": 2, "k": 4, "r": 2, "pad": 1},
]


def test_float_references_agree_with_numpy_and_bounds_with_their_formula(kbench):
    modes = {"dir": ["fwd", "bwd_data"], "dtype": ["f32", "f16"], "layout": ["nhwc", "nchw"]}
    depthwise = {"c": 5, "h": 6, "k": [5, 15], "r": 5, "pad": 2, "groups": 5}
    on_threads = {"c": 60, "h": 33, "k": 60, "r": 3}
    cases = dumps(kbench, *({**geometry, **modes} for geometry in [*GEOMETRIES, depthwise]), on_threads)
    assert len(cases) == 49
    for case in cases:
        assert case.reference.shape == case.sums.shape
        assert (abs(case.reference - case.sums) <= 1e-14 * case.magnitude).all(), case.params
        floor = 2.0 ** -14 if case.params["dtype"] == "f16" else 0
        formula = U * (np.minimum(case.terms, 18) + 2) * case.magnitude
        bound = case.load(case.output + ".bound")
        checked = abs(case.sums) > 2 * floor
        np.testing.assert_allclose(bound[checked], formula[checked], rtol=1e-12)
        assert (bound[case.terms == 0] < 1e-37).all()


def test_integer_references_equal_numpy(kbench):
    modes = {"dtype": "s8", "out": ["s32", "s8"], "layout": ["nhwc", "nchw", "nchw4"]}
    cases = dumps(kbench, *({**geometry, **modes} for geometry in GEOMETRIES))
    assert len(cases) == 24
    for case in cases:
        right = case.sums if case.params["out"] == "s32" else case.sums.clip(-128, 127)
        np.testing.assert_array_equal(case.reference, right)
        np.testing.assert_array_equal(case.load("y.out.scalar"), right)


def test_post_ops_go_by_output_channel(kbench):
    case, = dumps(kbench, {**GEOMETRIES[0], "post_ops": "scale+bias+prelu", "prelu_slope": 0.5})
    shifted = case.sums * case.load("scale")[:, None, None] + case.load("bias")[:, None, None]
    np.testing.assert_allclose(case.reference, np.maximum(shifted, shifted / 2), atol=1e-12)


def given(kbench, fields, code=0, **arrays):
    for name, array in arrays.items():
        np.save(kbench.directory / f"{name}.npy", array)
        fields += f",inputs.{name}={name}.npy"
    return kbench("check", "conv2d:" + fields, "--dump", "d", "--format", "json", code=code)


def test_given_inputs_get_the_textbook_bound(kbench):
    done = given(kbench, "c=300,h=3,k=2,r=3,pad=1", x=np.full((1, 300, 3, 3), 0.1, "f4"),
                 weights=np.ones((2, 300, 3, 3), "f4"))
    case = Dump(kbench, json.loads(done.stdout)["results"][0])
    np.testing.assert_allclose(case.load("y.bound"), np.expm1((case.terms + 2) * U) * case.magnitude, 1e-12)


def test_an_s32_sum_wraps(kbench):
    full = np.full((1, 2 ** 17 + 1, 1, 1), -128, "i1")
    result = json.loads(given(kbench, f"dtype=s8,c={full.size},h=1,k=1,r=1", x=full, weights=full).stdout)
    assert np.load(kbench.directory / result["results"][0]["dump"]["y"]).item() == 2 ** 14 - 2 ** 31


def test_weights_must_be_finite(kbench):
    weights = np.ones((2, 3, 2, 2), "f4")
    weights[1, 2, 0, 1] = np.inf
    done = given(kbench, "c=3,h=2,k=2,r=2", code=2, weights=weights)
    assert "weights[1, 2, 0, 1] is inf" in done.stdout + done.stderr


@pytest.mark.parametrize("fields, message", [
    ("c=1,h=4,k=1,r=3,dilation=3,pad=1",
     "spans 7 rows (r = 3, dilation 3), but the padded input has 6 (h = 4"),
    ("c=1,h=9,w=2,k=1,r=3", "spans 3 columns (s = 3, dilation 1), but the padded input has 2 (w = 2"),
    ("c=6,h=4,k=8,r=1,groups=4", "groups = 4 must divide both c = 6 and k = 8"),
    ("c=8,h=4,k=6,r=1,groups=4", "groups = 4 must divide both c = 8 and k = 6"),
    ("dtype=s8,layout=nchw4,c=6,h=4,k=8,r=1", "channels in fours, but c is 6"),
    ("dtype=s8,layout=nchw4,c=8,h=4,k=8,r=1,groups=8", "channels in fours, but c / groups is 1"),
    ("layout=nchw4,c=4,h=4,k=4,r=1", "nchw4 is for s8, not f32"),
    ("dir=bwd_data,dtype=s8,c=1,h=1,k=1,r=1", "bwd_data is for f32 and f16"),
    ("dir=bwd_data,post_ops=relu,c=1,h=1,k=1,r=1", "post_ops are for fwd"),
    ("dtype=f16,out=f32,c=1,h=1,k=1,r=1", "out is f32, but dtype f16 gives f16"),
    ("zero_point=3,c=1,h=1,k=1,r=1", "needs an 8-bit output"),
    ("c=1,h=1,k=1,r=1,stride=0", "stride"),
    (f"c=1,h=1,k=1,r={2 ** 52},dilation={2 ** 20}", "the dilated filter overflows"),
    (f"c={2 ** 40},h={2 ** 40},k=1,r=1", "tensor x overflows"),
    (f"n=0,c={2 ** 40},h=1,k={2 ** 40},r=1", "tensor weights overflows"),
])
def test_an_impossible_case_is_refused_with_its_numbers(kbench, fields, message):
    assert message in kbench("check", "conv2d:" + fields, code=2).stderr


@pytest.mark.parametrize("fields", [
    f"n=0,c=1,h={2 ** 40},w=1,k=1,r=1", f"n={2 ** 40},c=0,h=1,k=0,r=1",
    f"dir=bwd_data,n={2 ** 40},c=0,h=1,k=0,r=1", f"c=0,h={2 ** 20},k=2,r={2 ** 20}",
    f"c=3,h=2,w=999,k=2,r=2,s=1,dilation={2 ** 20},pad_top={2 ** 20}",
    f"c=17,h=2,k=17,groups=17,r=2,stride={2 ** 20},dilation={2 ** 20},pad={2 ** 20}",
    f"dir=bwd_data,c=2,h=2,k=2,groups=2,r=2,stride={2 ** 20},pad={2 ** 20}"])
def test_extreme_fields_cost_nothing(kbench, fields):
    assert kbench.json("check", "conv2d:" + fields)["results"][0]["status"] == "pass"


def test_only_taps_inside_the_image_are_work(kbench):
    spec = json.dumps([{"family": "conv2d", "dir": ["fwd", "bwd_data"], **each} for each in GEOMETRIES[:3]])
    report = kbench.json("run", "-", *ONCE, "--time", 0.002, "--dump", "d", stdin=spec)
    for result in report["results"]:
        operations = result["gflops"] * result["time"]["mean_ns"]
        assert operations == pytest.approx(2 * Dump(kbench, result).terms.sum(), rel=1e-3)


@pytest.mark.parametrize("name, layers, multiply_adds",
                         [("resnet50", 53, 4087136256), ("mobilenetv2", 17, 20716416)])
def test_shipped_networks_are_whole(kbench, name, layers, multiply_adds):
    problems = json.loads((ROOT / f"configs/{name}.json").read_text())["problems"]
    assert sum(each["count"] for each in problems) == layers
    assert multiply_adds == sum(
        each["count"] * each["c"] * each.get("k", 1)
        * (each.get("r", 3) * each["h"] // each.get("stride", 1)) ** 2
        for each in problems)
    assert kbench("list", name).stdout.count("packed=true") == len(problems)
