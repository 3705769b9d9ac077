"""Runs each C unit test in tests/unit, which `make test` has built."""
import subprocess

import pytest

from conftest import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("test_*.c")))
def test_unit(name):
    done = subprocess.run([BUILD / "tests" / name], cwd=ROOT, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", timeout=900)
    assert done.returncode == 0, done.stdout[-8000:]
    assert "[  PASSED  ]" in done.stdout and "[  PASSED  ] 0 " not in done.stdout, done.stdout[-8000:]
