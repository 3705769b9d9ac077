"""conversions in simd/simd.h against the judge's conversions, on each ISA that this machine has."""
import subprocess

import pytest

from conftest import BUILD


@pytest.mark.parametrize("isa", ["scalar", "sse42", "avx2", "avx512", "neon", "sve"])
def test_conversions(kbench, isa):
    if isa not in kbench.json("check", "gemm:m=1,n=1,k=1")["machine"]["isas"]:
        pytest.skip("needs " + isa)
    done = subprocess.run([BUILD / f"tests/convert.{isa}"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = dict(line.split() for line in done.stdout.splitlines())
    assert counts.keys() == {"f32", "f16", "bf16", "s32", "s16", "s8", "u8"}
    assert all(int(count) > 7 * 2**16 for count in counts.values())
