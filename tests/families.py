"""What the tests of plugins' families share: the RMSNorm example, built with changes."""
import functools
import pathlib
import subprocess
import tempfile

from conftest import ROOT

EXAMPLE = (ROOT / "plugins/rmsnorm/rmsnorm.c").read_text()
PRELUDE = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n"
CASE = "rmsnorm:rows=3,cols=11"
# Places in the example, after which a test adds code.
REFERENCE = "static void reference(const kb_reference_job *job) {"
DESCRIBE = "static int describe(const kb_value *values, kb_tensor *tensors) {"
MEMBERS = ".work = count_work"
NO_FAMILY = ("KB_FAMILIES(families)", "")
NO_VARIANTS = ("KB_PLUGIN(variants)", "")


def after(place, code):
    return place, place + code


def with_member(name, definition):
    """The changes that give the family one more function, called `extra`."""
    return (REFERENCE, definition + "\n" + REFERENCE), after(MEMBERS, f", .{name} = extra")


def derived(kind, value, shape="{2, {4, 5}}"):
    """The changes that give the family a field `more`, whose default is derived. `value` may use `shape`."""
    table = "static const kb_field fields[] = {"
    function = (f"static const kb_shape shape = {shape};"
                f"static kb_value more(const kb_value *values) {{ return (kb_value){{{value}}}; }}")
    field = f'[4] = {{"more", {kind}, .fallback = "auto", .derive = more}},'
    return (table, function + table + field), ("fields, 4", "fields, 5")


@functools.cache
def compiled(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        library = pathlib.Path(folder, "library.so")
        subprocess.run(["cc", "-pipe", "-shared", "-fPIC", *flags, "-xc", "-", "-o", library], input=source,
                       text=True, check=True)
        return library.read_bytes()


def compile_source(folder, source, name, *flags, include=ROOT / "kernels"):
    (folder / name).unlink(missing_ok=True)
    (folder / name).write_bytes(compiled(source, "-O1", f"-I{include}", *flags))
    return name


def build(folder, *changes, name="mine.so", flags=(), **options):
    """Its variant needs no ISA, so that it runs on any host."""
    source = EXAMPLE
    for old, new in (('"simd", ISA', '"simd", NULL'), ("TARGET static", "static"), *changes):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return compile_source(folder, PRELUDE + source, name, "-w", *flags, **options)


def statuses(report):
    return [(result["variant"], result["status"]) for result in report["results"]]


def first_failure(report):
    return next(result["failure"] for result in report["results"] if result["status"] == "fail")
