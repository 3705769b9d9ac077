"""softmax's reference and bound against NumPy, and what the built-in kernels promise beyond the bound."""
import numpy as np
import pytest

U, FLT_MIN = 2.0 ** -24, 2.0 ** -126


def dumped(kbench, x, fields, *options):
    """Each variant's y, and the folder that holds the reference."""
    np.save(kbench.directory / "x.npy", np.float32(x))
    case = f"softmax:rows={len(x)},cols={len(x[0])},{fields},inputs.x=x.npy"
    results = kbench.json("check", case, "--dump", "d", *options)["results"]
    paths = {result["variant"]: kbench.directory / result["dump"]["y"] for result in results}
    return {variant: np.load(path) for variant, path in paths.items()}, paths["scalar"].parent


@pytest.mark.parametrize("fields", ["stride=1", "stride=3,in_place=true"])
@pytest.mark.parametrize("cols", [2, 37, 3000])
def test_the_reference_agrees_with_numpy_and_the_bound_with_its_formula(kbench, cols, fields):
    x = np.random.default_rng(cols).normal(0, [[1], [10], [40]], (3, cols)).astype("f4").astype("f8")
    _, folder = dumped(kbench, x, fields, "--variant", "scalar")
    y = np.exp(x - np.logaddexp.reduce(x, axis=1, keepdims=True))
    np.testing.assert_allclose(np.load(folder / "y.reference.npy"), y, rtol=1e-11)
    of_term = U * (8 + 3 * (x.max(axis=1, keepdims=True) - x))
    lost = (y * of_term + np.minimum(y, U)).sum(axis=1, keepdims=True) + 2 * U
    formula = y * (of_term + lost) / (1 - lost) + 2 * FLT_MIN
    np.testing.assert_allclose(np.load(folder / "y.bound.npy"), formula, rtol=1e-9)


def test_the_vector_exp_keeps_its_own_tighter_bound(kbench):
    # Beside a 0, these add nothing to the sum, so y is exp(x) itself.
    x = np.stack([np.zeros(50_000), np.linspace(-86.9, -17, 50_000)], axis=1).astype("f4").astype("f8")
    for variant, y in dumped(kbench, x, "stride=1")[0].items():
        assert (y[:, 0] == 1).all(), variant
        assert (abs(y / np.exp(x) - 1) <= U * (4 + 1.25 * abs(x))).all(), variant


@pytest.mark.parametrize("cols", [500, 9000])
def test_no_result_is_a_denormal(kbench, cols):
    x = np.concatenate([np.zeros(cols // 2), np.linspace(-104, -75, cols // 2)])[None]
    for variant, y in dumped(kbench, x, "stride=1")[0].items():
        assert ((y == 0) | (y >= FLT_MIN)).all() and (y == 0).any(), variant


def test_the_bits_of_a_long_row_do_not_depend_on_the_threads(kbench):
    x = np.random.default_rng(1).normal(0, 3, (1, 50_001))
    one, three = (dumped(kbench, x, f"threads={threads}")[0] for threads in (1, 3))
    for variant in one:
        np.testing.assert_array_equal(one[variant], three[variant])


def test_a_row_past_64_bits_is_refused(kbench):
    assert "overflows 64 bits" in kbench("check", f"softmax:cols={2**40},stride={2**40}", code=2).stderr
