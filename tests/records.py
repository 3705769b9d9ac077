"""Recorded runs, as `kbench gate --record` writes them."""
import hashlib
import json
import math
import time


def commit_id(index):
    return hashlib.sha1(str(index).encode()).hexdigest()


def side(index):
    date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1.7e9 + 40000 * index))
    return {"commit": commit_id(index), "date": date, "subject": f"Change {index}", "tags": [f"c{index}"]}


def change(ratio, error=0.002, case="gemm:m=6,n=7,k=8", variant="mine", **members):
    half = math.exp(1.96 * error)
    return {"case": case, "variant": variant, "verdict": "same", "ratio": ratio, "low": ratio / half,
            "high": ratio * half, **members}


def race(old, new, *changes, cpu="A CPU"):
    return {"format": "kbench-comparison", "version": 1, "complete": True, "threshold_percent": 2,
            "machine": {"cpu": cpu}, "old": side(old), "new": side(new), "comparisons": list(changes)}


def chain(ratios, **members):
    return [race(i, i + 1, change(ratio, **members)) for i, ratio in enumerate(ratios)]


def save(kbench, races, name="runs"):
    folder = kbench.directory / name
    folder.mkdir(exist_ok=True, parents=True)
    for i, one in enumerate(races):
        (folder / f"{i:04}.json").write_text(json.dumps(one))
    return name
