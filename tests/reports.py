"""Builds stored reports with chosen times and faults, for the tests of `report` and `compare`."""
import itertools
import json

from conftest import ROOT

FIXTURES = ROOT / "tests/fixtures/reports"
CASE = "gemm:m=8,n=8,k=8"
FAILURE = {"kind": "mismatch", "check": "random", "message": "c[1, 2] is 3, expected 4",
           "repro": "kbench check gemm:m=2,n=3,k=1 --variant fast"}
SLOW = [{"values": "x in [-20, -14]", "ratio": 80}]


def result(case=CASE, variant="fast", ns=1000, spread=0.01, **members):
    """A passing result, timed unless `ns` is None."""
    made = {"case": case, "family": "gemm", "count": 1, "case_index": 0, "variant": variant, "status": "pass",
            "warnings": []}
    if ns is not None:
        low, high = ns * (1 - spread), ns * (1 + spread)
        made["time"] = {"median_ns": ns, "low_ns": low, "high_ns": high, "min_ns": low,
                        "samples_ns": [low, ns, ns, ns, ns, high]}
    return {**made, **members}


def costed(case=CASE, variant="fast", ns=1000, median=500, prepare=None, prepare_spread=0.01, seen_ns=None,
           **members):
    """A passing result whose mean is `ns`."""
    made = result(case, variant, median, **members)
    made["time"].update(mean_ns=ns, mean_low_ns=0.99 * ns, mean_high_ns=1.01 * ns, p99_ns=3 * ns,
                        max_ns=9 * ns, calls=600, lost=0.25, **{"seen_ns": seen_ns} if seen_ns else {})
    if prepare:
        made["time"].update(prepare_ns=prepare, prepare_low_ns=prepare * (1 - prepare_spread),
                            prepare_high_ns=prepare * (1 + prepare_spread))
    return made


def failed(case=CASE, variant="fast", ns=None, **failure):
    return result(case, variant, ns, status="fail", failure={**FAILURE, **failure})


def skipped(case=CASE, variant="fast", reason="not supported", status="skip"):
    return result(case, variant, None, status=status, reason=reason)


def report(results, **members):
    return {"format": "kbench-report", "version": 1, "complete": True,
            "machine": {"label": "box", "cpu": "Some CPU"}, "build": {"version": "1", "commit": "abc"},
            "options": {"command": "run", "baseline": "scalar"}, "results": results, **members}


def grid(fails, sizes=range(1, 13), **members):
    """A report over several fields, in which the cases fail whose params `fails` takes."""
    results = []
    for n, k, layout, beta in itertools.product(sizes, sizes, ("row", "col"), (0, 0.5, 2)):
        case = f"gemm:n={n},k={k}" + ",layout=col" * (layout == "col") + f",beta={beta}" * (beta != 0)
        params = {"n": n, "k": k, "layout": layout, "beta": beta, "threads": 1}
        made = failed(case) if fails(**params) else result(case, ns=None)
        results.append({**made, "params": params, "case_index": len(results)})
    return report(results, **members)


def save(kbench, name, document):
    (kbench.directory / name).write_text(json.dumps(document))
    return name


def render(kbench, document, form="table", *args):
    return kbench("report", "-", "--format", form, *args, stdin=json.dumps(document)).stdout
