"""What the tests of `run` and of the supervisor share: two small libraries, and a view of processes."""
import functools
import json
import os
import pathlib
import shlex
import subprocess
import sys
import tempfile
import time

from conftest import ROOT, SANITIZED

TINY = "gemm:m=4,n=5,k=6"
BRIEF = ("--time", "0.002", "--slice", "0.0002")
# For tests of the built-in kernels. Hundreds of equal calls take long under the sanitizers, and show them no
# more than the first.
SANITIZED_ONCE = ("--skip-check", "repeat") if SANITIZED else ()
_scratch = tempfile.TemporaryDirectory(prefix="kbench-tests-")


@functools.lru_cache(maxsize=None)
def build(source, name, *flags):
    """Built without sanitizers, as a user's library would be."""
    path = pathlib.Path(_scratch.name) / name
    subprocess.run([*shlex.split(os.environ.get("CC", "cc")), "-O1", "-D_GNU_SOURCE", "-shared", "-fPIC",
                    f"-I{ROOT}/kernels", "-o", path, ROOT / "tests/plugins" / source, *flags], check=True)
    return path


def plugin():
    return build("harness.c", "harness.so")


def cblas():
    return build("harness_cblas.c", "libtiny.so.3")


def habits(*variants):
    return ("--lib", plugin(), "--variant", ",".join(variants))


def ran(report):
    """Without the variants that decline the case, as those for VNNI or BF16 do with f32."""
    results = [result for result in report["results"] if result["status"] != "skip"]
    assert results
    return results


def by_variant(report):
    return {result["variant"]: result for result in report["results"]}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def session_states(session):
    """The state letter of each live process in a session, by pid."""
    states = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            fields = pathlib.Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        except OSError:
            continue
        if fields and int(fields[3]) == session and fields[0] not in "ZX":
            states[int(pid)] = fields[0]
    return states


# Stands between a supervisor and a real worker, and answers the probes itself.
RELAY = """
import json, os, socket, subprocess, sys
answers = json.load(open("answers.json"))
ours, theirs = socket.socketpair()
supervisor = socket.socket(fileno=os.dup(3)).makefile("rw")
os.dup2(theirs.fileno(), 3)
subprocess.Popen(sys.argv[1:], pass_fds=(3, 4))
theirs.close()
os.close(3)
worker = ours.makefile("rw")
for line in supervisor:
    op = json.loads(line)["op"]
    with open("requests", "a") as log:
        log.write(line)
    if op not in answers:
        print(line, end="", file=worker, flush=True)
    elif answers[op] is None:
        sys.exit(1)
    answer = json.dumps(answers[op]) if op in answers else worker.readline().strip()
    print(answer, file=supervisor, flush=True)
"""


def relayed(kbench, **answers):
    (kbench.directory / "relay.py").write_text(RELAY)
    (kbench.directory / "answers.json").write_text(json.dumps(answers))
    return "--worker", f"{sys.executable} relay.py {kbench.path}"
