"""What kbench writes can be posted: it names no host and no folder, and its commands still work."""
import json
import re
import shutil
import socket
import subprocess

import numpy
import pytest

from harness import BRIEF, TINY, plugin

FILES = [word for extension in ("json", "html", "csv", "md", "xml") for word in ("-o", f"out.{extension}")]
ABSOLUTE = r"""(?<![^\s"'=,(])/(usr|lib|home|root|tmp)/"""


@pytest.fixture(params=["work/my files", "beside", "home/alice/my files"])
def files(request, kbench, monkeypatch):
    """A folder with a library and an input: below the working folder, beside it, or at home."""
    root = kbench.directory
    folder = root / request.param
    folder.mkdir(parents=True)
    kbench.directory = root / "work"
    kbench.directory.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(root / "home/alice"))
    shutil.copy(plugin(), folder / "mine.so")
    numpy.save(folder / "a.npy", numpy.ones((4, 6), "f4"))
    (folder / "spec.json").write_text(json.dumps([
        {"family": "gemm", "m": 4, "n": 5, "k": 6, "inputs": {"a": "a.npy"}, "name": "/tmp_node/MatMul"}]))
    kbench.path = shutil.copy(kbench.path, root / "kbench")
    return folder


def assert_private(kbench, *texts):
    for text in *texts, *(path.read_text() for path in kbench.directory.glob("out.*")):
        assert kbench.directory.parent.name not in text and "alice" not in text
        assert not re.search(ABSOLUTE, text)


def assert_reproduces(kbench, failure):
    done = subprocess.run(failure["repro"] + " --format json", shell=True, cwd=kbench.directory,
                          capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert json.loads(done.stdout)["results"][0]["failure"]["repro"] == failure["repro"]


def stored(kbench):
    return json.loads((kbench.directory / "out.json").read_text())


@pytest.mark.parametrize("command", [["check", "--format", "table"], ["run", *BRIEF, "--format", "gbench"]])
def test_a_report_and_its_comparison_name_no_folder(kbench, files, command):
    done = kbench(*command, files / "spec.json", "--lib", f"x={files}/mine.so", "--variant", "x.good,x.wrong",
                  "--worker", f"env {kbench.path}", "--dump", kbench.directory / "dump", *FILES, code=1)
    assert_private(kbench, done.stdout)
    report = stored(kbench)
    good, wrong = report["results"]
    assert good["name"] == "/tmp_node/MatMul" and (kbench.directory / good["dump"]["c"]).exists()
    assert "libc.so.6" in [library["path"] for library in report["libraries"]]
    assert kbench.json("check", good["case"], "--variant", "scalar")["results"][0]["case"] == good["case"]
    assert_reproduces(kbench, wrong["failure"])
    path = shutil.copy(kbench.directory / "out.json", files)
    assert_private(kbench, kbench("compare", path, path, *FILES, code=1).stdout)


def test_a_gate_names_no_folder(kbench, files):
    library = files / "mine.so"
    done = kbench("ab", files / "spec.json", "--old", library, "--new", library, "--variant", "good,wrong",
                  *BRIEF, "--shard", "1/1", *FILES, code=1)
    assert_private(kbench, done.stdout)
    assert "the very same plugin" in done.stdout
    failure = stored(kbench)["comparisons"][0]["failure"]
    assert subprocess.run(failure["repro"], shell=True, cwd=kbench.directory).returncode == 1


def test_a_case_is_the_same_from_any_folder_and_home(kbench, files):
    spec = files / "absolute.json"
    spec.write_text(json.dumps([{"family": "gemm", "m": 4, "n": [5, 7], "k": 6,
                                 "inputs": {"a": str(files / "a.npy")}}]))
    out = kbench.directory
    for index, place in (1, {}), (2, {"cwd": files, "env": {"HOME": "/"}}):
        kbench("check", spec, "--lib", files / "mine.so", "--variant", "good", "--shard", f"{index}/2",
               "-o", out / f"shard{index}.json", **place)
        kbench("run", spec, "--variant", "scalar", *BRIEF, "--label", index, "-o", out / f"{index}.json",
               "--worker", kbench.path, **place)
    assert len(kbench.json("report", "shard1.json", "shard2.json", "--exit-code")["results"]) == 2
    kbench("report", "1.json", "2.json", "--machines")

    # Reports used to hold whole ids, and no keys.
    whole = json.loads((out / "1.json").read_text())
    ids = kbench("list", spec).stdout.split()
    for result, case in zip(whole["results"], ids):
        assert result["case"] != case and result.pop("case_key")
        result["case"] = case
    (out / "whole.json").write_text(json.dumps(whole))
    for old in "1.json", "whole.json":
        comparison = kbench.json("compare", old, "2.json", "--threshold", 1e6, code=None)
        assert not any("worker" in warning for warning in comparison["warnings"])
        changes = comparison["comparisons"]
        assert len(changes) == 2 and not {change["verdict"] for change in changes} & {"missing", "added"}

    # An accept entry holds in any folder too, whether it is the suggested one or has the whole id.
    fewer = json.loads((out / "2.json").read_text())
    fewer["results"].pop()
    (out / "fewer.json").write_text(json.dumps(fewer))
    compare = "compare", out / "1.json", out / "fewer.json", "--threshold", 1e6
    [suggested] = re.findall('"case": *"([^"]*)".*"missing"', kbench(*compare, code=1).stdout)
    for case in suggested, ids[1]:
        (out / "accept.json").write_text(json.dumps([{"case": case, "missing": True, "reason": "gone"}]))
        changes = kbench.json(*compare, "--accept", out / "accept.json", cwd=files, code=None)["comparisons"]
        [missing] = [change for change in changes if change["verdict"] == "missing"]
        assert missing["accepted"]


@pytest.mark.parametrize("cwd", ["/", "/proc/sys"])
def test_a_far_file_goes_by_its_name_and_where_a_command_needs_it_by_a_relative_path(kbench, cwd):
    far, place = kbench.directory, {"cwd": cwd, "env": {"HOME": "/"}}
    shutil.copy(plugin(), far / "mine.so")
    numpy.save(far / "a.npy", numpy.ones((4, 6), "f4"))
    text = kbench("check", f"{TINY},inputs.a={far}/a.npy", "--lib", far / "mine.so", "--variant", "wrong",
                  "--worker", f"/usr/bin/env {kbench.path}", "--format", "json", **place, code=1).stdout
    [result] = json.loads(text)["results"]
    repro = result["failure"]["repro"]
    assert not re.search(f"(?<![.]){far}", text) and "--worker '/usr/bin/env " in repro
    assert result["library"] == "mine.so" and text.count(f"{far}/mine.so") == 1
    assert subprocess.run(repro, shell=True, cwd=cwd).returncode == 1
    [again] = kbench.json("check", result["case"], "--variant", "scalar", **place)["results"]
    assert (again["case"], again["status"]) == (result["case"], "pass")


def test_a_link_from_home_to_a_far_folder_goes_by_home(kbench):
    home = kbench.directory / "alice"
    home.mkdir()
    (home / "scratch").symlink_to(plugin().parent)
    [result] = kbench.json("check", TINY, "--lib", home / "scratch/harness.so", "--variant", "wrong", cwd="/",
                           env={"HOME": str(home)}, code=1)["results"]
    assert '--lib "$HOME"/scratch/harness.so' in result["failure"]["repro"]


def test_a_machine_has_a_steady_label_that_is_not_its_name(kbench):
    info = kbench("info", "--no-limits").stdout, kbench("info", "--no-limits", "--format", "json").stdout
    label = json.loads(info[1])["machine"]["label"]
    assert re.fullmatch("host-[0-9a-f]{8}", label) and label in info[0]
    texts = [*info, *(kbench(*command, TINY, "--variant", "scalar", "--format", form, code=None).stdout
                      for command, form in [(["check"], "junit"), (["run", *BRIEF], "gbench"),
                                            (["ab", *BRIEF, "--old", kbench.path], "json")])]
    for text in texts:
        assert label in text and socket.gethostname() not in re.findall('"([^"]*)"', text)
        assert not re.search(ABSOLUTE, text)
