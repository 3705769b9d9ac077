"""kbench gate, and its --init."""
import json
import os
import shutil
import subprocess

import pytest
import yaml
from conftest import ROOT
from repository import BUILD, CASE, WIDE, Repository

SOURCE = [CASE, "--lib", "mine.c", *WIDE]
BUILT = ["--build", BUILD, "--target", "mine.so", *WIDE]


@pytest.fixture
def repo(kbench):
    return Repository(kbench)


def verdicts(comparison):
    return {change["variant"]: change["verdict"] for change in comparison["comparisons"]}


def test_a_source_needs_no_build_and_both_commits_are_named(repo):
    old = repo.commit("The *first*")
    repo.git("tag", "v1")
    new = repo.commit("Move /usr/lib/x <b>", REPEATS=30)
    found = repo.json("gate", "v1", *SOURCE, "-o", "gate.md", code=1)
    assert verdicts(found) == {"mine": "slower"} and found["date"].endswith("Z")
    assert (found["old"]["commit"], found["old"]["tags"], found["old"]["path"]) == (old, ["v1"], "./mine.c")
    assert (found["new"]["commit"], found["new"]["subject"]) == (new, "Move /usr/lib/x <b>")
    page = (repo.folder / "gate.md").read_text()
    assert f"old: {old[:7]} (v1) The \\*first\\*" in page
    assert f"new: {new[:7]} Move /usr/lib/x &lt;b&gt;" in page
    assert "tmp dir" not in json.dumps(found) + page


def test_each_side_has_its_own_headers_and_further_sources(repo):
    files = {"mine.c": (repo.folder / "mine.c").read_text().replace('"knobs.h"', "<extra.h>"),
             "include/extra.h": "#define HELPER\n", "helper.c": "void helper(void) {}\n"}
    repo.commit(files=files)
    repo.commit(files={"include/extra.h": "#define REPEATS 30\n", "helper.c": "int nothing;\n"})
    found = repo.json("gate", "HEAD~1", *SOURCE, "--cflags", "-Iinclude helper.c", code=1)
    assert verdicts(found) == {"mine": "slower"}


def test_several_sources_are_raced_in_one_run(repo):
    other = (repo.folder / "mine.c").read_text().replace('"mine"', '"other"').replace("knobs.h", "other.h")
    repo.commit(files={"other.c": other, "other.h": ""})
    repo.commit(files={"other.h": "#define WRONG 1\n"})
    found = repo.json("gate", "HEAD~1", *SOURCE, "--lib", "other.c", code=1)
    assert verdicts(found) == {"mine": "same", "other": "broken"}
    assert " --lib ./other.c " in found["comparisons"][0]["failure"]["repro"]
    repo.commit(files={"other.c": other.replace('"other"', '"mine"')})
    assert "both have a variant mine" in repo("gate", "HEAD", *SOURCE, "--lib", "other.c", code=2).stderr


def test_only_new_entries_count_and_removed_cases_are_listed(repo):
    """As the script was first documented."""
    def gate(base, *options, code):
        done = subprocess.run([
            ROOT / "scripts/ci-gate.sh", base, "--build", BUILD, "--target", "mine.so", "--spec",
            "cases.json", "--kbench", repo.kbench.path, *options, "--", *WIDE
        ], cwd=repo.folder, env={**os.environ, **repo.env}, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        repo.assert_clean()
        return done.stdout + done.stderr

    def commit(repeats, sizes, accept):
        cases = [{"family": "gemm", "m": 6, "n": 7, "k": k} for k in sizes]
        repo.commit(files={"cases.json": cases, "perf-accept.json": accept}, REPEATS=repeats)

    entry = {"case": "*", "variant": "mine", "max_ratio": 1000, "reason": "an earlier change"}
    commit(1, [8, 9], [entry])
    commit(30, [8], [{**entry, "reason": "the same, reworded"}])
    output = gate("HEAD~1", code=1)
    assert "slower" in output and "add its entry to perf-accept.json; those already in HEAD~1" in output
    assert "cases removed from cases.json since HEAD~1: gemm:m=6,n=7,k=9\n" in output
    commit(30, [8], [entry, {**entry, "reason": "this change"}])
    assert "this change" in gate("HEAD~2", code=0)
    assert "there is no typo.json" in gate("HEAD~2", "--accept", "typo.json", code=1)
    assert "no revision" in gate("v9", code=2)


@pytest.mark.parametrize("arguments, cause", [
    (["HEAD", "gemm:m=1,nn=2"], "nn"), (["HEAD", "--spec", "gone.json"], "gone.json"),
    (["HEAD", CASE, "--match", "x"], "matches none"), (["HEAD", CASE, "-o", "gate.txt"], "extension"),
    (["HEAD", CASE, "--accept", "mine.c"], "--accept"), (["HEAD", CASE, "--treshold", "3"], "--threshold?"),
    (["$(touch x)", CASE], "no revision"), (["HEAD", CASE, "--target", "../mine.so"], "outside"),
    (["HEAD", CASE, "--record", "runs", "--anchor", "--all"], "no revision"),
    (["HEAD", CASE, "--", "--old", "x"], "no --old")])
def test_arguments_are_checked_before_building(repo, arguments, cause):
    repo.commit()
    assert cause in repo("gate", *BUILT, *arguments, code=2).stderr
    assert repo.builds() == [] and repo.git("status", "--porcelain") == ""


def test_a_failed_build_names_its_commit_and_fails_the_junit_file(repo):
    old = repo.commit(BROKEN=1)
    repo.commit()
    said = repo("gate", "HEAD~1", CASE, *BUILT, "-o", "gate.xml", code=2).stderr
    assert "#error" in said and f"kbench: {old[:7]}: " in said
    assert old[:7] in (repo.folder / "gate.xml").read_text()


def test_cases_may_come_from_a_pipe_and_another_kbench_may_judge(repo):
    repo.commit()
    judge = repo.kbench.directory / "judge"
    judge.write_text(f'#!/bin/sh\ntouch "$0.ran"\nexec "{repo.kbench.path}" "$@"\n')
    judge.chmod(0o755)
    spec = json.dumps({"family": "gemm", "m": 6, "n": 7, "k": [8, 9]})
    found = repo.json("gate", "HEAD", "--spec", "-", *BUILT, "--kbench", judge, stdin=spec)
    assert len(found["comparisons"]) == 2 and judge.with_suffix(".ran").exists() and len(repo.builds()) == 2


def test_the_old_name_is_the_same_command(repo):
    link = repo.kbench.directory / "kbench-ci-gate"
    link.symlink_to(repo.kbench.path)
    assert subprocess.check_output([link, "--help"], text=True) == repo("gate", "--help").stdout


def test_in_a_hook_the_users_index_is_left_alone(repo):
    repo.commit()
    repo.commit()
    repo.write({"staged.txt": "new"})
    repo.git("add", "staged.txt")
    hook = {"GIT_INDEX_FILE": str(repo.folder / ".git/index"), "GIT_DIR": str(repo.folder / ".git")}
    assert repo.json("gate", "HEAD~1", *SOURCE, env=hook)["new"]["dirty"]
    assert repo.git("status", "--porcelain") == "A  staged.txt"


def test_after_init_the_bare_command_finds_its_base(repo):
    first = repo.commit()
    assert "needs a REV" in repo("gate", code=2).stderr
    repo("gate", "--init", *SOURCE)
    second = repo.commit()
    (repo.folder / "below").mkdir()
    assert repo.json("gate", cwd=repo.folder / "below")["old"]["commit"] == first
    repo.git("checkout", "-qb", "topic")
    repo.commit(REPEATS=30)
    repo("gate", "--init", "--threshold", "150")
    repo.commit(REPEATS=30)
    found = repo.json("gate", code=1)
    assert (found["old"]["commit"], found["threshold_percent"]) == (second, 150)
    assert any("kbench-gate.json have changed" in note for note in found["notes"])
    assert repo.json("gate", "--threshold", "9000")["threshold_percent"] == 9000
    assert repo.json("gate", env={"CI_MERGE_REQUEST_DIFF_BASE_SHA": first}, code=1)["old"]["commit"] == first


def test_saved_options_may_be_edited_and_slips_are_named(repo):
    repo.commit()
    saved = '\ufeff{\r\n// mine\r\n"spec": "%s", "lib": ["mine.c"], "threshold": 200,\r\n' % CASE
    saved += '"strict": false,\r\n}'
    repo.write({"kbench-gate.json": saved})
    assert repo.json("gate", "HEAD", "--time", "60")["threshold_percent"] == 200
    for text, cause in [('{"treshold": 2}', 'did you mean "threshold"'), ('{"time": "soon"}', "not a time"),
                        ("[]", "an object")]:
        repo.write({"kbench-gate.json": text})
        said = repo("gate", code=2).stderr
        assert "kbench-gate.json" in said and cause in said


@pytest.mark.parametrize("options, cause", [
    (["--lib", "gone.c"], "no gone.c"), (["--lib", "mine.c", "-o", "a.md"], "for one run"),
    (["--lib", "mine.c", "--from", "https://me:secret@example.com/kbench"], "login")])
def test_a_bad_init_writes_nothing(repo, options, cause):
    repo.commit()
    assert cause in repo("gate", "--init", CASE, *options, code=2).stderr
    assert repo.git("status", "--porcelain") == ""


def fake_kbench(repo):
    """A repository that installs as kbench does, and counts how often."""
    source = Repository(repo.kbench, "it's: kbench")
    recipe = f'echo installed >>$$BUILDS; mkdir -p $(PREFIX)/bin; ln -s "{repo.kbench.path}" $(PREFIX)/bin'
    return source.folder, source.commit(files={"Makefile": f"deps clean:\ninstall:\n\t{recipe}\n"})


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("service", ["github", "gitlab"])
def test_the_workflows_commands_install_once_and_gate(repo, service):
    url, commit = fake_kbench(repo)
    repo.commit()
    repo.git("remote", "add", "origin", f"git@{service}.example.com:a/b")
    repo("gate", "--init", *SOURCE, "--from", url)
    repo.commit(REPEATS=30)
    home = repo.kbench.directory
    if service == "github":
        workflow = yaml.safe_load((repo.folder / ".github/workflows/kbench.yml").read_text())
        install, gate, summary = [step["run"] for step in workflow["jobs"]["gate"]["steps"] if "run" in step]
        variables, script = workflow[
            "env"], f'trap \'{summary}\' EXIT\n{install}\nPATH=$(cat "$GITHUB_PATH"):$PATH\n{gate}'
    else:
        job = yaml.safe_load((repo.folder / ".gitlab-ci.yml").read_text())["kbench"]
        variables, script = job["variables"], "\n".join(job["script"])
    env = {
        **os.environ, **repo.env, "HOME": str(home), "KBENCH_FROM": variables["KBENCH_FROM"], "KBENCH_COMMIT":
        commit, "GITHUB_PATH": str(home / "path"), "GITHUB_STEP_SUMMARY": str(home / "summary")
    }
    for _ in range(2):
        (home / "path").write_text("")
        done = subprocess.run(["bash", "-ec", script], cwd=repo.folder, env=env, capture_output=True,
                              text=True)
        assert done.returncode == 1 and "1 slower" in done.stdout, done.stderr
    assert repo.builds() == ["installed"]
    assert "slower" in (home / "summary" if service == "github" else repo.folder / "gate.xml").read_text()


def test_init_replaces_no_workflow(repo):
    repo.commit(files={".gitlab-ci.yml": "test: {script: make}\n"})
    assert "include: [.gitlab/kbench.yml]" in repo("gate", "--init", *SOURCE).stdout
    repo.write({".gitlab/kbench.yml": "edited"})
    assert "Kept" in repo("gate", "--init").stdout
    assert repo.git("diff") == "" and (repo.folder / ".gitlab/kbench.yml").read_text() == "edited"


def test_no_base_is_guessed_that_would_hide_the_change(repo):
    first = repo.commit()
    repo("gate", "--init", *SOURCE)
    repo.git("branch", "-m", "develop")
    repo.commit(REPEATS=30)
    clone = repo.kbench.directory / "clone"
    repo.git("clone", "-q", "--depth", "1", repo.folder.as_uri(), clone)
    assert "shallow clone" in repo("gate", cwd=clone, code=2).stderr
    repo.git("checkout", "-qb", "topic")
    assert "which branch" in repo("gate", code=2).stderr
    repo("gate", "--init", "develop")
    repo.git("update-ref", "refs/remotes/origin/develop", first)
    repo.git("branch", "-qD", "develop")
    assert repo.json("gate", code=1)["old"]["commit"] == first
    assert "both sides are the same commit" in repo.json("gate", repo.commit())["notes"]


def test_absolute_paths_into_the_checkout_mean_each_commits_own(repo):
    source = (repo.folder / "mine.c").read_text().replace('"knobs.h"', "<knobs.h>")
    repo.commit(files={"mine.c": source})
    options = [CASE, "--lib", repo.folder / "mine.c", "--cflags", f"'-I{repo.folder}'", *WIDE]
    repo.commit(REPEATS=30)
    repo("gate", "HEAD~1", *options, code=1)
    repo("gate", "--init", *options)
    assert "a repo" not in (repo.folder / "kbench-gate.json").read_text()
