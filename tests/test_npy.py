"""The .npy reader and writer, held against NumPy."""
import io
import os
import random
import subprocess

import numpy as np
import pytest

from conftest import BUILD

TYPES = {"bool": "b1", "u8": "u1", "s8": "i1", "s16": "i2", "s32": "i4", "s64": "i8", "f16": "f2",
         "bf16": "u2", "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16"}


def saved(array, version=1):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version=(version, 0))
    return stream.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + bytes(24)


GOOD = saved(np.zeros((2, 3), np.float32))


@pytest.fixture
def copy(tmp_path):
    def run(content, dtype="f32", shape=(2, 3), target="out.npy"):
        if content is not None:
            (tmp_path / "in.npy").write_bytes(content)
        return subprocess.run([BUILD / "tools/npy_copy", "in.npy", target, dtype, *map(str, shape)],
                              cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=60)
    return run


@pytest.mark.parametrize("dtype", TYPES)
def test_random_arrays_in_every_layout(copy, tmp_path, dtype):
    rng = random.Random(dtype)
    shapes = [[rng.randint(1, 4) for _ in range(rank)] for rank in range(9)] + [[3, 0, 2], [301, 257]]
    for shape in shapes:
        native = np.dtype(TYPES[dtype])
        raw = np.frombuffer(rng.randbytes(int(np.prod(shape)) * native.itemsize), np.uint8)
        array = (raw % 2 if dtype == "bool" else raw).view(native).reshape(shape)
        swapped = array.byteswap().view(native.newbyteorder())
        for stored in array.copy(rng.choice("CF")), swapped.copy("F"):
            done = copy(saved(stored, rng.randint(1, 3)), dtype, shape)
            assert done.returncode == 0, done.stderr
            back = np.load(tmp_path / "out.npy")
            assert (back.dtype, back.shape, back.tobytes()) == (native, array.shape, array.tobytes())
            assert ((tmp_path / "out.npy").stat().st_size - array.nbytes) % 64 == 0


@pytest.mark.parametrize("array, shape", [
    (np.float32(0.5), (1,)),
    (np.float32([1, 2, 3]), (1, 3)),
    (np.asfortranarray(np.float32([[1, 2, 3], [4, 5, 6]])), (1, 1, 2, 3)),
])
def test_leading_axes_of_length_1_may_be_left_out(copy, tmp_path, array, shape):
    assert copy(saved(np.asarray(array)), shape=shape).returncode == 0
    assert np.load(tmp_path / "out.npy").tolist() == array.reshape(shape).tolist()
    assert copy(saved(np.asarray(array)), shape=(2, *shape[1:])).returncode == 2


def test_headers_from_other_writers(copy):
    assert copy(with_header('{"shape":(2L,3L,),"fortran_order":False,"descr":"=f4"}')).returncode == 0


@pytest.mark.parametrize("content, cause", [
    (saved(np.zeros((2, 3))), 'holds float64, but tensor x is f32 (float32); convert it with array.astype("'),
    (saved(np.zeros((2, 3), np.uint32)), "holds uint32"),
    (saved(np.zeros((2, 3), "U1")), "holds str"),
    (saved(np.zeros((2, 3), "M8[ns]")), "holds datetime64"),
    (saved(np.zeros((2, 3), object)), "holds object"),
    (saved(np.zeros((2, 3), [("a", "f4")])), "structured"),
    (saved(np.zeros(6, np.float32)), "has shape (6,), but tensor x has shape (2, 3)"),
    (saved(np.zeros((3, 2), np.float32)), "save array.T"),
    (GOOD[:-1], "truncated: shape (2, 3) of float32 needs 24 bytes of data, but it has 23"),
    (GOOD[:40], "truncated within its header"),
    (b"", "it is empty"),
    (b"1,2,3\n4,5,6\n", "not a .npy file"),
    (b"PK\3\4 and so on", ".npz"),
    (GOOD[:6] + b"\4" + GOOD[7:], "version 4.0"),
    (b"\x93NUMPY\2\0\xff\xff\xff\xff", "the limit is 1 MiB"),
    (with_header("{'descr': '<f4', 'shape': (2, 3)}"), "malformed"),
    (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-2, -3)}"), "malformed"),
    (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (%d, 3)}" % (2**64 + 2)), "malformed"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_refusals(copy, content, cause):
    done = copy(content)
    assert done.returncode == 2 and "in.npy: " in done.stderr and cause in done.stderr


def test_bf16_asks_for_its_bits(copy):
    assert "holds float32, but tensor x is bf16 (uint16); save its bits" in copy(GOOD, "bf16").stderr


def test_a_pipe_is_refused_without_waiting(copy, tmp_path):
    os.mkfifo(tmp_path / "in.npy")
    assert "not a regular file" in copy(None).stderr


def test_a_full_disk_is_the_fault_of_the_machine(copy):
    done = copy(GOOD, target="/dev/full")
    assert done.returncode == 3 and "No space left" in done.stderr


def test_damaged_files_are_read_right_or_refused(copy, tmp_path):
    rng, array = random.Random(1), np.arange(6, dtype="<f4").reshape(2, 3)
    content = saved(array)
    for _ in range(100):
        at = rng.randrange(len(content) - array.nbytes)
        assert copy(content[:rng.randrange(len(content))]).returncode == 2
        done = copy(content[:at] + rng.choice(b"\0\xff ,()'{}19").to_bytes(1, "little") + content[at + 1:])
        assert done.returncode in (0, 2), done.stderr
        # A changed length moves the start of the data, as it would for NumPy.
        if done.returncode == 0 and at not in (8, 9):
            assert np.array_equal(np.load(tmp_path / "out.npy"), array)
