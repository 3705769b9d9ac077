"""`make distcheck`: build the tarball and a clone from scratch, install, delete the sources, and use it."""
import json
import os
import shutil

import pytest

from conftest import ROOT
from harness import BRIEF
from installed import check_examples_build_and_pass, listing, run

# With the flags of the build at hand, a compiler cache on the PATH has every object whose sources are here.
# Without nvcc, only the CUDA plugins are missing.
SETTINGS = ["NVCC=false", *(f"{name}={os.environ[name]}" for name in ("CFLAGS", "WERROR")
                            if name in os.environ)]


def from_tarball(folder):
    tarball = run("make", "dist", f"BUILD={folder}", cwd=ROOT).stdout.strip()
    run("tar", "xf", tarball, "--one-top-level=source", "--strip-components=1", cwd=folder)
    return (folder / "source/.commit").read_text().strip()


def from_clone(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    run("git", "clone", "--quiet", ROOT, "source", cwd=folder)
    return run("git", "rev-parse", "--short=7", "HEAD", cwd=folder / "source").stdout.strip()


@pytest.mark.parametrize("fetch, options", [(from_tarball, ()), (from_clone, BRIEF)])
def test_installed_kbench_needs_no_sources(fetch, options, tmp_path):
    commit = fetch(tmp_path)
    prefix, work = tmp_path / "my prefix", tmp_path / "elsewhere"
    run("make", "install", f"PREFIX={prefix}", *SETTINGS, cwd=tmp_path / "source")
    plugins = [path.stem for path in (tmp_path / "source/build/plugins").glob("*.so")]
    shutil.rmtree(tmp_path / "source")
    work.mkdir()

    def kbench(*args):
        path = f"{prefix}/bin:{os.environ['PATH']}"
        return json.loads(run("kbench", *args, "--format", "json", cwd=work, env={"PATH": path}).stdout)

    survey = kbench("run", *options)
    assert survey["complete"] and survey["build"]["commit"] == commit
    assert {result["family"] for result in survey["results"] if "time" in result} == {
        family["name"] for family in kbench("list")["families"]}
    kept, = work.glob("results/*.json")
    assert json.loads(kept.read_text()) == survey

    assert "example" in plugins
    for plugin in plugins:
        # A GPU's plugin loads, and may then find no device.
        done = run(prefix / "bin/kbench", "list", "--lib", plugin, cwd=work, code=None,
                   env={"COLUMNS": "1000"})
        assert f"{prefix}/lib/kbench/plugins/{plugin}.so" in done.stdout or "can run no case" in done.stderr
    check_examples_build_and_pass(prefix, work)
    run("make", "uninstall", f"PREFIX={prefix}", cwd=ROOT)
    assert not prefix.exists(), listing(prefix)
