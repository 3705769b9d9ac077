"""`make distcheck`: build the tarball and a clone from scratch, install, delete the sources, and use it."""
import json
import os
import shutil

import pytest

from conftest import ROOT
from installed import check_examples_build_and_pass, listing, run

# Both save minutes, and neither changes what is installed where, but for the CUDA plugins.
SETTINGS = f"CFLAGS={os.environ.get('CFLAGS', '-O1')}", "NVCC=false"


def from_tarball(folder):
    tarball = run("make", "dist", f"BUILD={folder}", cwd=ROOT).stdout.strip()
    run("tar", "xf", tarball, "--one-top-level=source", "--strip-components=1", cwd=folder)
    return (folder / "source/.commit").read_text().strip()


def from_clone(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    run("git", "clone", "--quiet", ROOT, "source", cwd=folder)
    return run("git", "rev-parse", "--short=7", "HEAD", cwd=folder / "source").stdout.strip()


@pytest.mark.parametrize("fetch", [from_tarball, from_clone])
def test_installed_kbench_needs_no_sources(fetch, tmp_path):
    commit = fetch(tmp_path)
    prefix, work = tmp_path / "my prefix", tmp_path / "elsewhere"
    run("make", "install", f"PREFIX={prefix}", *SETTINGS, cwd=tmp_path / "source")
    plugins = [path.stem for path in (tmp_path / "source/build/plugins").glob("*.so")]
    shutil.rmtree(tmp_path / "source")
    work.mkdir()

    def kbench(*args):
        path = f"{prefix}/bin:{os.environ['PATH']}"
        return json.loads(run("kbench", *args, "--format", "json", cwd=work, env={"PATH": path}).stdout)

    survey = kbench("run")
    assert survey["complete"] and survey["build"]["commit"] == commit
    assert {result["family"] for result in survey["results"] if "time" in result} == {
        family["name"] for family in kbench("list")["families"]}
    kept, = work.glob("results/*.json")
    assert json.loads(kept.read_text()) == survey

    assert "example" in plugins
    for plugin in plugins:
        # A GPU's plugin loads, and may then find no device.
        done = run(prefix / "bin/kbench", "list", "--lib", plugin, cwd=work, code=None)
        assert f"{prefix}/lib/kbench/plugins/{plugin}.so" in done.stdout or "can run no case" in done.stderr
    check_examples_build_and_pass(prefix, work)
    run("make", "uninstall", f"PREFIX={prefix}", cwd=ROOT)
    assert not prefix.exists(), listing(prefix)
