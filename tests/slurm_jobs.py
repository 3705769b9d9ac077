"""scripts/slurm.sh against real daemons, for `make test-slurm`.

They listen on loopback, with a key, a socket, ports and state of their own, and touch no other Slurm.
"""
import contextlib
import getpass
import ipaddress
import json
import os
import pathlib
import shutil
import socket
import subprocess
import tempfile

import pytest
from conftest import BUILD, ROOT
from harness import BRIEF, habits, wait_until

CONFIG = """\
ClusterName=kbench
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes={host} Default=YES
"""
CASES = [f"gemm:m={m},n=5,k=6" for m in range(1, 6)]
RUN = ("run", *CASES, "--variant", "scalar", *BRIEF)


def free_ports():
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        return first.getsockname()[1], second.getsockname()[1]


class Cluster:
    def __init__(self, home):
        self.home = home
        self.env = {key: value for key, value in os.environ.items()
                    if not key.startswith(("SLURM", "SBATCH_", "SQUEUE_", "SCANCEL_", "SINFO_"))}
        self.env.update(SLURM_CONF=str(home / "slurm.conf"), PATH=os.environ["PATH"] + ":/usr/sbin")

    def __call__(self, *command, code=0, cwd=None):
        done = subprocess.run(list(map(str, command)), env=self.env, cwd=cwd, capture_output=True, text=True,
                              timeout=300)
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    @contextlib.contextmanager
    def daemon(self, *command):
        with open(self.home / f"{command[0]}.log", "w") as log:
            process = subprocess.Popen(command, env=self.env, cwd=self.home, stdout=log, stderr=log)
        try:
            yield
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            print((self.home / f"{command[0]}.log").read_text()[-3000:])

    def queue(self, *options):
        return self("squeue", "--noheader", "--format=%i", *options).stdout.split()

    def drain(self):
        wait_until(lambda: not self.queue(), 300)

    def cancel_all(self):
        self("scancel", "--partition=main")
        self.drain()


@pytest.fixture(scope="module")
def cluster():
    host = socket.gethostname()
    # Slurm can only be told to listen on the host name's address.
    assert ipaddress.ip_address(socket.gethostbyname(host)).is_loopback, f"{host} must resolve to loopback"
    with contextlib.ExitStack() as stack:
        home = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kbench-slurm-")))
        slurm = Cluster(home)
        assert shutil.which("slurmd", path=slurm.env["PATH"]), "Slurm is missing: run `make slurm-deps`"
        home.chmod(0o711)
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "slurm.conf").write_text(
            CONFIG.format(host=host.split(".")[0], ports=free_ports(), user=getpass.getuser(), home=home))
        stack.enter_context(slurm.daemon(
            "munged", "--foreground", f"--socket={home}/munge.socket",
            *(f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed", "log"))))
        wait_until((home / "munge.socket").exists)
        stack.enter_context(slurm.daemon("slurmctld", "-D"))
        stack.enter_context(slurm.daemon("slurmd", "-D"))
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%T", code=None).stdout.strip() == "idle")
        stack.callback(slurm.cancel_all)
        yield slurm


@pytest.fixture
def submit(cluster, tmp_path):
    """The script as installed, beside the binary, with awkward characters in every path."""
    programs, folder = tmp_path / "my bin", tmp_path / "it's $here"
    programs.mkdir()
    folder.mkdir()
    shutil.copy(ROOT / "scripts/slurm.sh", programs / "kbench-slurm")
    shutil.copy(BUILD / "kbench", programs)

    def call(*args, code=0):
        return cluster(programs / "kbench-slurm", "--out", "100%a out", *args, code=code, cwd=folder)
    call.folder, call.out = folder, folder / "100%a out"
    call.report = lambda: json.loads((call.out / "report.json").read_text())
    yield call
    cluster.cancel_all()


def test_a_spec_is_run_in_shards_and_joined(submit):
    (submit.folder / "my spec.json").write_text(json.dumps({"family": "gemm", "m": [1, 2], "n": 5, "k": 6}))
    done = submit("--shards", 3, "--wait", "--", "run", "my spec.json", "--variant", "scalar", *BRIEF,
                  "--label", "a 'b' $c")
    assert "2 cases: 2 passed" in done.stdout
    report = submit.report()
    assert report["complete"] and report["machine"]["label"] == "a 'b' $c"
    assert [result["case"] for result in report["results"]] == CASES[:2]
    assert "is empty" in (submit.out / "shard-3.log").read_text() and (submit.out / "report.html").exists()
    assert "holds shards already" in submit("--", *RUN, code=2).stderr


def test_a_failing_task_is_joined_and_fails_the_whole(submit):
    done = submit("--shards", 2, "--wait", "--", "check", *CASES[:2], *habits("wrong"), code=1)
    assert "2 failed" in done.stdout and submit.report()["complete"]


def test_sbatch_options_pass_through_and_nodes_are_exclusive(submit, cluster):
    def shown(job):
        return cluster("scontrol", "show", "job", job).stdout
    tasks, joiner = submit("--hold", "--comment", "two words", "--time=7", "--", *RUN).stdout.split()
    assert "ArrayTaskId=1-4" in shown(tasks) and "OverSubscribe=NO" in shown(tasks)
    assert f"afterany:{tasks}" in shown(joiner) and "OverSubscribe=NO" not in shown(joiner)
    for job in tasks, joiner:
        assert "Comment=two words" in shown(job) and "TimeLimit=00:07:00" in shown(job)
    assert "OverSubscribe=NO" not in shown(submit("--hold", "--shared", "--", *RUN).stdout.split()[0])


def test_cancelled_tasks_are_named_and_can_be_run_again(submit, cluster):
    tasks, _ = submit("--shards=3", "--", "run", *CASES, "--variant", "scalar", "--time", 600,
                      "--dump", "dumped").stdout.split()
    wait_until(lambda: any(submit.folder.glob("dumped/*")), 120)
    cluster("scancel", "--state=PENDING", tasks)
    cluster("scancel", tasks)
    cluster.drain()
    report = submit.report()
    assert not report["complete"] and report["results"] == []
    assert "shards 2-3 of 3 are missing; shard 1 of 3 was stopped" in (submit.out / "report.txt").read_text()
    done = submit("--shards=3", "--array=1,3", "--wait", "--", *RUN, code=3)
    assert "shard 2 of 3 is missing" in done.stdout
    submit("--shards=3", "-a", 2, "--wait", "--", *RUN)
    assert [result["case"] for result in submit.report()["results"]] == CASES


def test_an_earlier_shard_never_stands_for_a_task_that_wrote_none(submit):
    def files():
        return sorted(path.name for path in submit.out.glob("shard-*.json*"))
    submit("--shards=3", "--shared", "--wait", "--", *RUN)
    submit("--shards=3", "--array=1-3", "--partition=nosuch", "--", *RUN, code=2)
    assert files() == ["shard-1.json", "shard-2.json", "shard-3.json"]
    done = submit("--shards=3", "--array=1-3:2%1", "--no-preflight", "--wait", "--", *RUN, "--lib", "gone.so",
                  code=3)
    assert "shards 1, 3 of 3 are missing" in done.stdout
    assert files() == ["shard-1.json.old", "shard-2.json", "shard-3.json.old"]


def test_a_mistake_is_found_before_or_after_the_queue(submit, cluster):
    assert "nosuch" in submit("--", "run", "nosuch.json", code=2).stderr
    said = submit("--", "run", CASES[0], "--variant", "scalr", code=2).stderr
    assert '"scalar"' in said and "empty" not in said
    assert "refused the array job" in submit("--partition=nosuch", "--", *RUN, code=2).stderr
    assert not cluster.queue()
    done = submit("--no-preflight", "--shards=1", "--wait", "--", "run", "nosuch.json", code=3)
    assert "no task wrote a shard" in done.stdout and "nosuch" in (submit.out / "shard-1.log").read_text()
