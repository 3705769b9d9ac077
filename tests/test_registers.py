"""The main tiles keep their sums in registers. If one didn't, the survey would blame its ISA for the loss."""
import re
import subprocess

import pytest

from conftest import BUILD

pytestmark = pytest.mark.unsanitized("sanitizers spill")

MAIN_TILE = r"kb_(?:gemm|conv2d)_\w+_6x(?:16|64)_avx\w+"
PRODUCT = r"\bv(?:pmadd|pdp|dpbf16|fmadd)"
SPILL = r"vmov\w+ +%[yz]mm\d+,\S*\(%r[sb]p\)"


def output(*command):
    return subprocess.check_output(command, text=True)


def straight_loops(listing):
    """The loops that have no branch inside."""
    for jump in re.finditer(r"\tj\w+ +([0-9a-f]+) ", listing):
        start = listing.find(f" {jump[1]}:\t", 0, jump.start())
        body = listing[start:jump.start()]
        if start >= 0 and "\tj" not in body:
            yield body


def test_no_main_tile_spills_its_sums(kbench):
    settings = (BUILD / "stamps/settings").read_text()
    if "clang" in settings or " -O2 " not in settings or "KB_ISA_avx2" not in settings:
        pytest.skip("it reads the AVX code of gcc -O2")
    spills = {}
    for symbol in set(re.findall(rf" ({MAIN_TILE})$", output("nm", kbench.path), re.M)):
        listing = output("objdump", "--no-show-raw-insn", f"--disassemble={symbol}", kbench.path)
        loops = [loop for loop in straight_loops(listing) if len(re.findall(PRODUCT, loop)) >= 12]
        assert loops, symbol
        spills[symbol] = max(len(re.findall(SPILL, loop)) for loop in loops)
    assert "kb_gemm_int8_6x16_avx2" in spills
    # AVX2's int7 tile needs all 16 registers, and spills one.
    assert {symbol: count for symbol, count in spills.items() if count > 1} == {}
