"""What test_install.py and distcheck.py both ask of an installed kbench."""
import json
import os
import shlex
import subprocess

# With nothing that an outer make has exported.
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if name in ("PATH", "HOME", "TMPDIR") or name.startswith("CCACHE_")}
NOBODY = 65534


def run(*command, cwd, code=0, env=None, **options):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env={**ENVIRONMENT, **(env or {})}, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, errors="surrogateescape",
                          timeout=1200, **options)
    assert code in (None, done.returncode), done.stdout[-4000:] + done.stderr[-4000:]
    return done


def listing(folder):
    """Everything below a folder, with what would show that it was touched."""
    return {str(path.relative_to(folder)): (path.lstat().st_ino, path.lstat().st_mtime_ns)
            for path in folder.rglob("*")}


def pkg_config(folder, *args):
    """As a shell or a Makefile would split its answer."""
    answer = run("pkg-config", *args, "kbench", cwd="/", env={"PKG_CONFIG_PATH": str(folder)}).stdout
    # pkgconf escapes each byte of a wide character.
    return [os.fsdecode(os.fsencode(word)) for word in shlex.split(answer)]


def check_examples_build_and_pass(prefix, scratch):
    """Each example is copied out alone, as a user would start from it."""
    flags = pkg_config(prefix / "lib/pkgconfig", "--cflags")
    examples = sorted((prefix / "share/doc/kbench/examples").glob("*.c"))
    assert [example.name for example in examples] == ["example.c", "rmsnorm.c"]
    for example in examples:
        (scratch / "mine.c").write_bytes(example.read_bytes())
        run("cc", "-O1", "-shared", "-fPIC", *flags, "mine.c", "-o", "mine.so", cwd=scratch)
        kbench, library = prefix / "bin/kbench", ("--lib", "./mine.so", "--format", "json")
        families = json.loads(run(kbench, "list", *library, cwd=scratch).stdout)["families"]
        own = [(family["name"], variant["name"]) for family in families for variant in family["variants"]
               if "library" in variant and variant["usable"]]
        report = json.loads(run(kbench, "check", own[0][0], "--level", "quick", "--variant", own[0][1],
                                *library, cwd=scratch).stdout)
        assert {result["status"] for result in report["results"]} - {"skip"} == {"pass"}
