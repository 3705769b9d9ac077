"""`kbench worker`, driven over its protocol as docs/protocol.md describes it."""
import fcntl
import json
import mmap
import os
import signal
import socket
import time

import numpy
import pytest

from conftest import Kbench
from harness import plugin

PAGE = mmap.PAGESIZE
A, B, C, SETS = (PAGE * page for page in (1, 3, 5, 8))
LARGE = 1 << 22


class Worker:
    def __init__(self):
        memory = os.memfd_create("tensors")
        os.ftruncate(memory, SETS + 8 * LARGE)
        self.floats = numpy.frombuffer(mmap.mmap(memory, 0), "f4")
        self.socket, other = socket.socketpair()
        self.socket.settimeout(60)
        self.replies = self.socket.makefile("r")
        sources = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in (other.fileno(), memory)]
        self.pid = os.posix_spawn(Kbench.path, ["kbench", "worker"], os.environ, file_actions=[
            (os.POSIX_SPAWN_DUP2, sources[0], 3), (os.POSIX_SPAWN_DUP2, sources[1], 4)])
        for fd in (*sources, memory, other.detach()):
            os.close(fd)

    def send(self, line):
        self.socket.sendall(line.encode() + b"\n")
        return json.loads(self.replies.readline())

    def ask(self, op, **members):
        return self.send(json.dumps({"op": op, **members}))

    def at(self, offset, count):
        return self.floats[offset // 4:][:count]


@pytest.fixture
def worker():
    process = Worker()
    assert process.ask("load", protocol=2, library=str(plugin())) == {"status": "ok", "protocol": 2}
    yield process
    os.kill(process.pid, signal.SIGKILL)
    os.waitpid(process.pid, 0)


def job(variant, k=1, extra="", **of_a):
    def tensor(name, rows, cols, offset):
        return {"name": name, "type": "f32", "written": name == "c", "shape": [rows, cols],
                "strides": [cols, 1], "offset": offset, "before": 0, "after": 0}
    return {"variant": variant, "case": f"gemm:m=1,n=64,k={k}{extra}", "threads": 1, "tensors": [
        {**tensor("a", 1, k, A), **of_a}, tensor("b", k, 64, B), tensor("c", 1, 64, C)]}


def test_a_call_works_on_the_shared_memory(worker):
    listing = worker.ask("list")
    assert listing["kind"] == "plugin" and "good" in [variant["name"] for variant in listing["variants"]]
    worker.at(A, 1)[:] = 3
    worker.at(B, 64)[:] = range(64)
    assert worker.ask("supports", **job("good")) == {"status": "ok"}
    slot = worker.ask("prepare", **job("good"))["slot"]
    assert worker.ask("call", slot=slot, hostile=False)["changed"] == []
    assert list(worker.at(C, 64)) == list(range(0, 192, 3))
    assert worker.ask("release", slot=slot) == {"status": "ok"}
    assert worker.ask("call", slot=slot)["status"] == "error"


def test_what_it_does_not_know_is_declined_and_it_goes_on(worker):
    slot = worker.ask("prepare", **job("tracing"))["slot"]
    for reply, word in [
            (worker.ask("juggle"), "juggle"),
            (worker.ask("time", slot=slot, calls=1, on_device=True), "on_device"),
            (worker.ask("prepare", **job("good", extra=",novelty=1")), "novelty"),
            (worker.ask("prepare", **job("good", swizzle=4)), "swizzle"),
            (worker.ask("prepare", **job("good", type="f3")), "type"),
            (worker.ask("prepare", **job("good", name="z")), "other tensors"),
            (worker.ask("prepare", **job("absent")), "absent"),
            (worker.send("[not json"), "request")]:
        assert reply["status"] == "skip" and word in reply["reason"]
    assert worker.at(C, 1)[0] == 0
    assert worker.ask("call", slot=slot)["status"] == "ok"


def test_sets_rotate_from_call_to_call_unless_the_tensors_are_to_stay(worker):
    worker.at(SETS, 3)[:] = 10, 20, 30
    slot = worker.ask("prepare", **job("tracing", refresh_offset=SETS, refresh_sets=3))["slot"]
    assert worker.ask("time", slot=slot, untimed_calls=1, laps=2, calls=2)["status"] == "ok"
    assert worker.ask("time", slot=slot, calls=1, as_placed=True)["status"] == "ok"
    assert list(worker.at(C, 8)) == [6, 10, 20, 30, 10, 20, 20, 0]


def test_the_supervisor_may_choose_the_first_set(worker):
    worker.at(SETS, 3)[:] = 10, 20, 30
    slot = worker.ask("prepare", **job("tracing", refresh_offset=SETS, refresh_sets=3))["slot"]
    assert worker.ask("time", slot=slot, calls=2, first_set=8)["status"] == "ok"
    assert list(worker.at(C, 4)) == [2, 30, 10, 0]


def share_on_the_clock(worker, slot, **members):
    """The least of several tries, since being preempted inside the clock can only raise it."""
    shares = []
    for _ in range(5):
        start = time.monotonic_ns()
        ns = worker.ask("time", slot=slot, calls=2, **members)["ns"]
        shares.append(ns / (time.monotonic_ns() - start))
    return min(shares)


def test_refreshing_is_outside_the_clock(worker):
    request = job("tracing", shape=[1, LARGE], offset=SETS + 4 * LARGE, refresh_offset=SETS, refresh_sets=1)
    assert share_on_the_clock(worker, worker.ask("prepare", **request)["slot"]) < 0.2


def test_eviction_is_outside_the_clock(worker):
    slot = worker.ask("prepare", **job("tracing"))["slot"]
    assert share_on_the_clock(worker, slot, evict_bytes=64 << 20) < 0.2


def test_a_fault_names_the_tensor(worker):
    slot = worker.ask("prepare", **job("overread", offset=A + PAGE - 4))["slot"]
    fault = worker.ask("call", slot=slot)
    assert (fault["status"], fault["signal"]) == ("fault", signal.SIGSEGV)
    assert (fault["tensor"], fault["offset"], fault["file"]) == ("a", 4, "harness.so")


def test_it_is_not_for_starting_by_hand(kbench):
    assert "is started by" in kbench("worker", code=2).stderr
