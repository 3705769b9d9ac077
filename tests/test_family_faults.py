"""A plugin's family that is malformed, or that crashes, exits or hangs, is named as the cause."""
import json
import re
import signal
import subprocess

import pytest

from conftest import BUILD, Kbench
from families import CASE, DESCRIBE, MEMBERS, REFERENCE, after, build, derived, statuses, with_member
from harness import wait_until

NAME = '{"rmsnorm", "y = x'
EPS = '{"eps", KB_FIELD_REAL, "1e-5"'
BOUND = "job->expected[Y].bound[i] = fabs(y) * share + kb_rounding_bound(KB_F32, y, 8);"
FILL = "static bool extra(const kb_fill_job *job) { %s }"
LONG_BIND = "static void extra(void *v, void *t, void *data, int threads, char *p) { p[8] = 1; }"
# A worker loads it first.
SECOND_LOADING = '__attribute__((constructor)) void f() { if (!fopen("loaded", "wx")) _exit(0); }'


def named(name):
    return [(NAME, NAME.replace("rmsnorm", name))]


def described(code):
    return [("return 3;", code + "; return 3;")]


MALFORMED = {
    "bad name": (named("rms norm"), '"rms norm" can\'t name a family'),
    "built-in name": (named("GEMM"), "family GEMM: that name is taken by a built-in family"),
    "config's name": (named("smoke"), "taken by a shipped config"),
    "no reference": ([after(MEMBERS, ", .reference = NULL")], "no reference function"),
    "size without bind": ([after(MEMBERS, ", .problem_size = 8")], "bind and problem_size go together"),
    "too many fields": ([after(MEMBERS, ", .field_count = 33")], "the limit is 32"),
    "other problem": ([("sizeof(kb_arguments)", "40")], r"must be sizeof\(kb_arguments\)"),
    "bad field name": ([('{"eps"', '{"e=ps"')], 'field 3 is named "e=ps"'),
    "reserved field": ([('{"eps"', '{"Threads"')], "can't be named Threads: that name is reserved"),
    "spec's key": ([('{"eps"', '{"family"')], "can't be named family"),
    "duplicate field": ([('{"eps"', '{"ROWS"')], "two are named ROWS"),
    "bad default": ([(EPS, EPS.replace("1e-5", "tiny"))], 'field eps: its default: .*"tiny"'),
    "bad edge value": ([("1e-5 0.25", "1e-5,0.25")], "field eps: its edge_values"),
    "no words": ([(EPS, EPS.replace("REAL", "WORD"))], "field eps: it has no words"),
    "unnamed derive": ([('"tight", tight', "NULL, tight")], "field stride: a stride needs a default"),
    "overlap": (described("tensors[Y].strides[1] = 2"), "describe function .* tensor y overlap"),
    "too many tensors": ([("return 3;", "for (int i = 3; i < 9; i++) tensors[i] = tensors[0]; return 9;")],
                         "returns 9, but a case has from 1 to 8 tensors"),
    "missing tensor": ([("return 3;", "return 4;")], 'names tensor 3 ""'),
    "path as tensor": (described('tensors[X].name = "../x"'), 'names tensor 0 "../x"'),
    "twin tensors": (described('tensors[Y].name = "x"'), "names two tensors x"),
    "no access": (described("tensors[X].access = 0"), "tensor x: its access"),
    "no rank": (described("tensors[X].rank = 0"), "tensor x: its shape has more axes than its rank"),
    "empty range": (described("tensors[X].least = 1"), "tensor x: no value of its type"),
    "no output": ([("return 3;", "return 2;")], "no tensor that is written"),
    "negative work": ([("= 4 *", "= -4 *")], "work function .* counts -132 operations"),
    "unset value": ([("first < rows * cols", "first < cols")], r"reference .* value unset: .* y\[1, 0\]"),
    "unset bound": ([(BOUND, "")], r"reference .* bound unset: that of y\[0, 0\]"),
    "unset exact": (described("tensors[Y].exact = true") + [after(REFERENCE, "return;")], "value unset"),
    "negative bound": ([(BOUND, BOUND + "job->expected[Y].bound[0] = -1;")], "negative bound for y"),
    "NaN bound": ([(BOUND, BOUND + "job->expected[Y].bound[0] = NAN;")], "bound of NaN for y"),
    "no random fill": (with_member("fill", FILL % "return false;"), "round 0 of KB_FILL_RANDOM"),
    "endless fill": (with_member("fill", FILL % "job->standard(job); return true;"), "over 64 rounds"),
    "picky accepts": (with_member("accepts", "static bool extra() { return false; }"), "refuses generated"),
    "crash in describe": ([after(DESCRIBE, "abort();")], "describe function .* SIGABRT.*rows=3,cols=11"),
    "crash in derive": ([("return values[COLS];", "abort();")], "derive function .* field stride.*SIGABRT"),
    "derived NaN": (derived("KB_FIELD_REAL", ".real = NAN"), "derive function .* none of the field's values"),
    "derived shape": (derived("KB_FIELD_SHAPE", ".shape = &shape", "{9}"), "derive function .* field more"),
    "derived chain": (derived('KB_FIELD_CHAIN, .words = (const char *const[]){"a", NULL}', ".chain = {1, 2}"),
                      "derive function .* none of the field's values"),
    "crash in fill": (with_member("fill", FILL % "abort();"), "fill function .* SIGABRT"),
    "crash in bind": ([*with_member("bind", "static void extra() { abort(); }"),
                       after(MEMBERS, ", .problem_size = 8")], "bind function .* SIGABRT"),
    "crash in draw_cases": (with_member("draw_cases", "static void extra() { abort(); }"),
                            "draw_cases function .* SIGABRT"),
    "exit in features": (with_member("features", "static uint64_t extra() { _exit(0); }"),
                         "features function .* called exit"),
    "long bind": ([*with_member("bind", LONG_BIND),
                   after(MEMBERS, ", .problem_size = 8"), ("sizeof(kb_arguments)", "8")],
                  "writes more than problem_size"),
    "exit in loading": ([after("KB_PLUGIN(variants)", SECOND_LOADING)], "loaded it, it called exit"),
    "crash in loading": ([after("KB_PLUGIN(variants)", "__attribute__((constructor)) void f() {abort();}")],
                         "while loading, it .*SIGABRT"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_family_is_named(kbench, tmp_path, name):
    changes, cause = MALFORMED[name]
    spec = "rmsnorm" if "draw_cases" in name else CASE
    error = kbench("check", spec, "--lib", build(tmp_path, *changes, flags=("-O0",)), code=2).stderr
    assert re.search(cause, error) and "mine.so" in error, error


def test_a_crash_in_a_family_names_its_line(kbench, tmp_path):
    crash = after(REFERENCE, '\n#line 700 "mine.c"\n*(volatile int *)16 = 0;\n')
    error = kbench("check", CASE, "--lib", build(tmp_path, crash, flags=("-g",)), code=2).stderr
    assert "crashed with SIGSEGV at mine.c:700" in error


def test_a_name_is_taken_once(kbench, tmp_path):
    libraries = ("--lib", build(tmp_path), "--lib", "b=" + build(tmp_path, name="again.so"))
    assert "name is taken by ./mine.so" in kbench("check", CASE, *libraries, code=2).stderr
    twice = kbench.json("check", CASE, "--lib", "mine.so", "--lib", "b=mine.so")
    assert statuses(twice) == [("simd", "pass"), ("b.simd", "pass")]


def test_an_empty_sweep_is_an_error(kbench, tmp_path):
    library = build(tmp_path, *with_member("validate", "static bool extra() { return false; }"))
    assert "no valid case" in kbench("check", "rmsnorm", "--lib", library, code=2).stderr


TWO_CASES = ("check", "rmsnorm:rows=1,cols=1", CASE)
THREAD = "pthread_t thread; pthread_create(&thread, NULL, (void *)getpid, NULL);"
DISASTERS = {
    "overrun": ("job->expected[Y].value[33] = 0;", "crashed with SIGSEGV .*guard page"),
    "abort": ("abort();", "crashed with SIGABRT"),
    "exit": ("exit(0);", "called exit"),
    "_exit": ("_exit(0);", "called exit"),
    "_Exit": ("_Exit(0);", "called exit"),
    "quick_exit": ("quick_exit(0);", "called exit"),
    "recursion": ("reference(job); usleep(1);", "crashed with SIGSEGV"),
    "thread": ('void omp_set_max_active_levels(int); omp_set_max_active_levels(1);'
               '_Pragma("omp parallel num_threads(2)") if (gettid() != getpid()) abort();', "SIGABRT"),
    # malloc takes locks only once there are threads.
    "locked heap": (THREAD + "char *volatile a = malloc(50000), *volatile b = malloc(50000);"
                    "free(a); free(a);", "SIGABRT"),
    "damaged heap": (THREAD + "volatile char *a = malloc(50000); for (int i = 0; i < 50100; i++) a[i] = -1;"
                     "abort();", "crashed with"),
}


def on_second_case(folder, code):
    return build(folder, after(REFERENCE, f"if (job->values[ROWS].whole == 3) {{ {code} }}"),
                 flags=("-D_GNU_SOURCE", "-fopenmp", "-includepthread.h"))


def assert_stopped_at_second_case(folder, error, cause):
    assert re.search(f"the reference of family rmsnorm, .*{cause}.*The case was {CASE}.* random", error)
    report = json.loads((folder / "report.json").read_text())
    assert not report["complete"] and statuses(report) == [("simd", "pass")]


@pytest.mark.parametrize("name", DISASTERS)
def test_a_broken_reference_is_named_and_loses_no_result(kbench, tmp_path, name):
    if "heap" in name and BUILD.name == "sanitize":
        pytest.skip("the sanitizer's allocator reports these itself")
    code, cause = DISASTERS[name]
    error = kbench(*TWO_CASES, "--lib", on_second_case(tmp_path, code), "-o", "report.json", code=2).stderr
    assert_stopped_at_second_case(tmp_path, error, cause)


@pytest.mark.parametrize("end", ["_exit(0)", "quick_exit(0)", "abort()"])
def test_a_reference_may_run_a_child(kbench, tmp_path, end):
    library = on_second_case(tmp_path, f"int wait(int *); if (!fork()) {end}; wait(NULL);")
    done = kbench("check", CASE, "--lib", library, "--format", "json")
    assert statuses(json.loads(done.stdout)) == [("simd", "pass")] and "reference" not in done.stderr


def test_a_destructor_cannot_hide_a_failure(kbench, tmp_path):
    library = build(tmp_path, ("return KB_OK;", "return KB_FAILED;"),
                    after("KB_PLUGIN(variants)", "__attribute__((destructor)) void end() { _exit(0); }"))
    assert statuses(kbench.json("check", CASE, "--lib", library, code=1)) == [("simd", "fail")]


def test_ctrl_c_ends_a_reference_that_ignores_it(kbench, tmp_path):
    library = on_second_case(tmp_path, 'fclose(fopen("began", "w")); for (;;) pause();')
    command = [kbench.path, *TWO_CASES, "--lib", library, "--format", "json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        wait_until((tmp_path / "began").exists)
        process.send_signal(signal.SIGINT)
        assert statuses(json.load(process.stdout)) == [("simd", "pass")]
    assert process.returncode == 128 + signal.SIGINT


def test_a_hung_reference_does_not_outlive_a_killed_kbench(kbench, tmp_path):
    library = on_second_case(tmp_path, 'fprintf(stderr, "%d\\n", getpid()); for (;;) pause();')
    with subprocess.Popen([kbench.path, *TWO_CASES, "--lib", library], cwd=tmp_path,
                          stderr=subprocess.PIPE) as process:
        pid = next(int(line) for line in process.stderr if line.strip().isdigit())
        process.kill()
        assert pid != process.pid
        # The pipe ends only when the reference's process has too.
        process.communicate(timeout=300)


@pytest.fixture(scope="module", autouse=True)
def hung(tmp_path_factory):
    """Its ten seconds pass while the other tests run."""
    folder = tmp_path_factory.mktemp("hung")
    library = on_second_case(folder, "for (;;) pause();")
    command = [Kbench.path, *TWO_CASES, "--lib", library, "-o", "report.json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          text=True) as process:
        yield folder, process
        process.kill()


def test_a_hung_reference_is_named_and_loses_no_result(hung):
    folder, process = hung
    error = process.communicate()[1]
    assert process.returncode == 2 and "Sanitizer" not in error, error
    assert_stopped_at_second_case(folder, error, "hangs: it didn't return in 10 s")
