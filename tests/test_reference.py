"""gemm's reference and bounds against NumPy, and a user's own data."""
import json

import numpy
import pytest

from harness import TINY, habits, ran

U = 2.0 ** -24
FLT_MIN = 2.0 ** -126
SCALAR = ("--variant", "scalar")


class Dump:
    """The files beside a result's output."""

    def __init__(self, kbench, result):
        self.folder = (kbench.directory / result["dump"]["c"]).parent
        self.params = result["params"]
        self.alpha, self.beta = (float(numpy.float32(self.params[name])) for name in ("alpha", "beta"))
        self.a, self.b = (self.load(name).astype("f8") for name in "ab")
        self.old = self.beta * self.load("c").astype("f8") if self.beta else 0
        self.magnitude = abs(self.alpha) * (abs(self.a) @ abs(self.b))
        self.k = self.params["k"] if self.alpha else 0
        self.flushed = FLT_MIN * (1 + 2 * self.k * max(1, abs(self.alpha)))

    def load(self, name):
        return numpy.load(self.folder / f"{name}.npy")


def dumps(kbench, *args, **options):
    report = kbench.json("check", *args, "--dump", "d", **options)
    return [Dump(kbench, result) for result in ran(report)]


def save(kbench, **arrays):
    for name, array in arrays.items():
        numpy.save(kbench.directory / f"{name}.npy", numpy.asarray(array, "f4"))


def test_the_reference_agrees_with_numpy_and_the_bounds_with_their_formula(kbench):
    spec = {"defaults": {"family": "gemm", "m": 5, "n": 7, "k": 3}, "problems": [
        {"layout": ["row", "col"], "transa": [False, True], "transb": [False, True], "batch": [1, 3],
         "lda": 9, "ldb": 11, "ldc": 13, "beta": 0.5},
        {"alpha": [1, 0, -0.3], "beta": [0, 1, -1.3], "k": [0, 1, 19, 100]},
        {"n": [255, 256, 257, 600], "batch": 2},
        {"m": 330, "n": 300, "k": 310}]}
    cases = dumps(kbench, "-", *SCALAR, "--skip-check", "exact,special,bounds,state,repeat",
                  stdin=json.dumps(spec))
    assert len(cases) == 57
    for case in cases:
        k, reference, bound = case.k, case.load("c.reference"), case.load("c.bound")
        assert reference.dtype == bound.dtype == "f8"
        assert reference.shape[-2:] == (case.params["m"], case.params["n"])
        error = abs(reference - (case.alpha * (case.a @ case.b) + case.old))
        assert (error <= 1e-14 * (case.magnitude + abs(case.old))).all(), case.params
        formula = U * ((min(k, 18) + 2) * case.magnitude + (min(k, 5 * k ** 0.5) + 2) * abs(case.old))
        numpy.testing.assert_allclose(bound, formula + case.flushed, rtol=1e-12)
        assert (abs(case.load("c.out.scalar") - reference) <= bound).all()


def test_a_dump_holds_inputs_reference_and_each_output(kbench):
    report = kbench.json("check", TINY + ",beta=1", *habits("good", "wrong"), "--dump", "deep/er", code=1)
    good, wrong = report["results"]
    assert good["dump"] == {"c": "deep/er/1-gemm_m=4_n=5_k=6_beta=1/c.out.good.npy"}
    dump = Dump(kbench, wrong)
    assert sorted(path.stem for path in dump.folder.iterdir()) == [
        "a", "b", "c", "c.bound", "c.out.good", "c.out.wrong", "c.reference"]
    assert numpy.argwhere(dump.load("c.out.good") != dump.load("c.out.wrong")).tolist() == [[0, 0]]
    error = abs(dump.load("c.out.good") - dump.load("c.reference"))
    assert good["accuracy"]["max_abs"] == pytest.approx(error.max())
    assert good["accuracy"]["bound_used"] == pytest.approx((error / dump.load("c.bound")).max())


def test_outputs_are_dumped_without_the_random_check(kbench):
    dump, = dumps(kbench, TINY, *SCALAR, "--skip-check", "random")
    assert (abs(dump.load("c.out.scalar") - dump.a @ dump.b) <= dump.load("c.bound")).all()


def test_a_failure_in_a_later_check_gets_a_folder_of_its_own(kbench):
    dump, = dumps(kbench, TINY, *habits("overread"), code=1)
    assert numpy.load(dump.folder / "failed-overread/a.npy").shape == (4, 6)


@pytest.mark.parametrize("fields", ["", ",layout=col,transa=true,ldb=50"])
def test_given_inputs_are_used_as_they_are_with_the_textbook_bound(kbench, fields):
    random = numpy.random.default_rng(1)
    a, b, c = (random.random(shape).astype("f4") for shape in [(3, 40), (40, 5), (3, 5)])
    save(kbench, a=a, b=b, c=c, y=a @ b + c)
    files = "inputs.a=a.npy,inputs.b=b.npy,inputs.c=c.npy,expect.c=y.npy"
    dump, = dumps(kbench, f"gemm:m=3,n=5,k=40,beta=1{fields},{files}", *SCALAR)
    assert (dump.a == a).all() and (dump.b == b).all() and (dump.old == c).all()
    numpy.testing.assert_allclose(dump.load("c.bound"), numpy.expm1(42 * U) * (dump.magnitude + c), 1e-12)


def test_constant_data_passes_beyond_the_bound_for_random_data(kbench):
    # Every rounding of a running sum of equal terms errs the same way.
    save(kbench, a=numpy.full((3, 20000), 0.1), b=numpy.ones((20000, 3)),
         y=numpy.full((3, 3), numpy.full(20000, 0.1, "f4").cumsum()[-1]))
    dump = dumps(kbench, "gemm:m=3,n=3,k=20000,inputs.a=a.npy,inputs.b=b.npy,expect.c=y.npy")[0]
    error = abs(numpy.load(kbench.directory / "y.npy") - dump.load("c.reference"))
    assert (error > 20 * U * dump.magnitude).all()


def test_a_wrong_expectation_fails_the_case(kbench):
    save(kbench, a=[[1, 2]], b=[[3, 4], [5, 6]], y=[[13, 16.001]])
    case = "gemm:m=1,n=2,k=2,inputs.a=a.npy,inputs.b=b.npy,expect.c=y.npy"
    for result in ran(kbench.json("run", case, code=1)):
        assert result["failure"]["check"] == "expect" and "time" not in result
        assert "y.npy disagrees" in result["failure"]["message"] and "c[0, 1]" in result["failure"]["message"]


def test_an_element_that_may_overflow_is_free_and_the_others_are_not(kbench):
    save(kbench, a=[[1, 1, 1], [3e38, 3e38, -3e38]], b=numpy.ones((3, 1)))
    case = "gemm:m=2,n=1,k=3,inputs.a=a.npy,inputs.b=b.npy"
    assert numpy.isinf(dumps(kbench, case)[0].load("c.bound")).tolist() == [[False], [True]]
    kbench("check", case, *habits("wrong"), code=1)


def test_elements_without_a_bound_get_a_warning(kbench):
    case = "gemm:m=2,n=1,k=2,inputs.a=a.npy,inputs.b=b.npy"
    save(kbench, a=[[1, 1], [3e38, -3e38]], b=numpy.ones((2, 1)))
    result, = kbench.json("check", case, *SCALAR, "--strict", code=1)["results"]
    assert result["status"] == "pass" and "any value passes in 1 of 2" in result["warnings"][0]
    save(kbench, a=[[1, 1], [1e38, -1e38]])
    kbench("check", case, *SCALAR, "--strict")


def test_an_infinity_may_meet_an_overflow_of_the_other_sign(kbench):
    save(kbench, a=[[-3e38, -3e38, numpy.inf], [1, 1, numpy.inf]], b=numpy.ones((3, 1)))
    bound = dumps(kbench, "gemm:m=2,n=1,k=3,inputs.a=a.npy,inputs.b=b.npy")[0].load("c.bound")
    assert bound.tolist() == [[numpy.inf], [0]]


def test_denormal_inputs_pass(kbench):
    save(kbench, a=numpy.full((9, 4), 1e-40), b=numpy.full((4, 9), 1e30))
    assert dumps(kbench, "gemm:m=9,n=9,k=4,alpha=0.3,inputs.a=a.npy,inputs.b=b.npy")


@pytest.mark.parametrize("alpha, a, b, bound", [
    (2, 3e38, 0.1, numpy.inf), (2, 0.1, 3e38, numpy.inf), (1e-12, 1e-30, 1e30, 1e-12),
    (1, 1e-40, 1e30, 1e-10), (1, 1e30, 1e-40, 1e-10), (1e-20, 1e-30, numpy.inf, numpy.inf)])
def test_a_kernel_may_scale_either_operand_by_alpha(kbench, alpha, a, b, bound):
    # The built-in kernels do so for one row of A. The last column has an ordinary B.
    save(kbench, a=[[a]], b=[[b] * 40 + [1]])
    # Where A overflows, no element has a bound, which is an error.
    case = f"gemm:m=1,n=41,k=1,alpha={alpha},inputs.a=a.npy,inputs.b=b.npy"
    report = kbench.json("check", case, "--dump", "d", code=2 if a == 3e38 else 0)
    found = Dump(kbench, report["results"][0])
    assert found.load("c.bound")[0, 0] == pytest.approx(bound, rel=1e-4, abs=0)
    if a in (0.1, 1e30):
        assert found.load("c.bound")[0, -1] == pytest.approx(3 * U * alpha * a, rel=1e-4)


def test_a_file_of_another_shape_is_refused_before_the_run(kbench):
    save(kbench, a=numpy.ones((6, 4)))
    done = kbench("check", TINY + ",inputs.a=a.npy", code=2)
    assert "a.npy" in done.stderr and done.stdout == ""
