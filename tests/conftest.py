"""Fixtures that run the built kbench as a user would."""
import json
import os
import pathlib
import shutil
import subprocess

import pytest

pytest.register_assert_rewrite("faults")

ROOT = pathlib.Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("KBENCH_BUILD", "build")
SANITIZED = BUILD.name == "sanitize"


def pytest_collection_modifyitems(items):
    if SANITIZED:
        items[:] = [item for item in items if not item.get_closest_marker("unsanitized")]


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps what the tests compile out of the user's cache."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def wide_screen():
    """So that a sentence is on one line. test_habits.py has the usual width."""
    os.environ["COLUMNS"] = "1000"


class Kbench:
    path = BUILD / "kbench"

    def __init__(self, directory):
        self.directory = directory

    def command(self, *args):
        return [self.path, *args]

    def __call__(self, *args, stdin=None, env=None, cwd=None, code=0):
        done = subprocess.run(
            self.command(*map(str, args)), input=stdin or "", cwd=cwd or self.directory,
            env={**os.environ, **(env or {})}, capture_output=True, encoding="utf-8", timeout=900)
        assert "Sanitizer" not in done.stderr and "runtime error:" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout[-4000:] + done.stderr[-4000:]
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--format", "json", **options).stdout)


class Emulated(Kbench):
    """Meets the ISAs of another CPU: $KBENCH_EMULATED is a command that starts a kbench there."""

    @property
    def path(self):
        pytest.skip("starts kbench itself, so not on the emulated CPU")

    def command(self, name="", *args):
        there = os.environ["KBENCH_EMULATED"]
        if name == "info":
            return [*there.split(), name, "--no-limits", *args]
        worker = ["--worker", there] if name in ("run", "check") else []
        return [Kbench.path, *filter(None, [name]), *worker, *args]


@pytest.fixture
def kbench(tmp_path):
    return (Emulated if "KBENCH_EMULATED" in os.environ else Kbench)(tmp_path)


@pytest.fixture
def pocl(tmp_path_factory, monkeypatch):
    """Hides the machine's other OpenCL drivers, which may offer a CPU too."""
    driver = pathlib.Path("/etc/OpenCL/vendors/pocl.icd")
    if not (driver.exists() and (BUILD / "plugins/opencl.so").exists()):
        pytest.skip("needs the opencl plugin and PoCL")
    vendors = tmp_path_factory.mktemp("vendors")
    shutil.copy(driver, vendors)
    monkeypatch.setenv("OCL_ICD_VENDORS", f"{vendors}/")
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
