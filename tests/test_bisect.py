"""kbench bisect. scripts/bisect-quality.sh measures it on small steps."""
import os
import signal
import subprocess

import pytest
from harness import session_states, wait_until
from repository import BUILD, CASE, WIDE, Repository

SOURCE = [CASE, "--lib", "mine.c", *WIDE]


@pytest.fixture
def repo(kbench):
    return Repository(kbench)


def commits(findings):
    return [finding["commit"] for finding in findings]


def test_it_names_the_step_builds_each_commit_once_and_skips_a_broken_one(repo):
    ids = [repo.commit(**({"BROKEN": 1} if i == 4 else {"REPEATS": 30 if i >= 7 else 1})) for i in range(10)]
    repo.write({"knobs.h": "#error not committed\n"})
    said = repo("bisect", f"{ids[0]}..", CASE, "--build", BUILD, "--target", "mine.so", *WIDE, "-o",
                "../b.md").stdout
    assert f"Culprit: {ids[7][:7]} Change 8\n  against its parent {ids[6][:7]}" in said
    assert f"Skipped {ids[4][:7]}" in said and "Culprit" in (repo.kbench.directory / "b.md").read_text()
    assert len(set(repo.builds())) == len(repo.builds()) < 8
    assert repo.git("status", "--porcelain", "--ignored") == "M knobs.h"


def test_several_steps_are_all_named(repo):
    ids = [repo.commit(REPEATS=repeats) for repeats in [1, 1, 30, 30, 30, 900, 900]]
    found = repo.json("bisect", "HEAD~6..HEAD", *SOURCE)
    assert commits(found["culprits"]) == [ids[2], ids[5]] and found["slopes"] == []
    assert all(3 < step["low"] <= step["ratio"] <= step["high"] for step in found["culprits"])


def test_a_slope_is_no_culprit(repo):
    """Each doubling is well under a threshold of six times, and all seven far over it."""
    ids = [repo.commit(REPEATS=8 << min(max(i - 4, 0), 7)) for i in range(12)]
    found = repo.json("bisect", "HEAD~11..HEAD", *SOURCE, "--threshold", "500")
    [slope] = found["slopes"]
    assert found["culprits"] == [] and slope["commit"] in ids[10:] and slope["against"]["commit"] in ids[:6]


def test_with_no_change_it_names_none(repo):
    for _ in range(4):
        repo.commit()
    found = repo.json("bisect", "HEAD~3..HEAD", *SOURCE)
    assert (found["culprits"], found["slopes"], found["races"]) == ([], [], 1)


def test_it_finds_what_broke_and_what_went_missing(repo):
    ids = [repo.commit(**knobs) for knobs in [{"EXTRA": 1}] * 2 + [{}] * 3 + [{"WRONG": 1}] * 3]
    found = repo.json("bisect", "HEAD~7..HEAD", *SOURCE)
    assert [(step["commit"], step["verdict"]) for step in found["culprits"]] == [(ids[2], "missing"),
                                                                                 (ids[5], "broken")]
    assert " --lib ./mine.c " in found["culprits"][1]["changes"][0]["failure"]["repro"]
    said = repo("bisect", "HEAD~2..HEAD", *SOURCE, code=3).stdout
    assert "Culprit" not in said and "fails at both ends" in said


def test_a_culprit_after_commits_that_cant_be_timed_names_them_too(repo):
    ids = [
        repo.commit(**knobs)
        for knobs in [{}, {}, {"BROKEN": 1}, {"WRONG": 1}, {"REPEATS": 30}, {"REPEATS": 30}]
    ]
    [step] = repo.json("bisect", "HEAD~5..HEAD", *SOURCE)["culprits"]
    assert (step["commit"], step["or"], step["against"]["commit"]) == (ids[4], ids[2:4], ids[1])


def test_it_looks_inside_a_merge(repo):
    first = repo.commit()
    repo.git("checkout", "-qb", "topic")
    ids = [repo.commit(REPEATS=repeats) for repeats in [1, 30, 30]]
    repo.git("checkout", "-q", "main")
    repo.commit()
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    merge = repo.git("rev-parse", "HEAD")
    [step] = repo.json("bisect", f"{first}..main", *SOURCE)["culprits"]
    assert (step["commit"], step["merged_by"]["commit"]) == (ids[1], merge)


@pytest.mark.parametrize("range_, cause", [
    ("HEAD", "GOOD..BAD"), ("HEAD~1...HEAD", "GOOD..BAD"), ("HEAD..HEAD~1", "doesn't come before"),
    ("v9..HEAD", "no revision"), ("HEAD~2..HEAD", "doesn't compile")])
def test_bad_ranges(repo, range_, cause):
    for knobs in [{"BROKEN": 1}, {}, {}]:
        repo.commit(**knobs)
    assert cause in repo("bisect", range_, *SOURCE, code=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("during", ["build", "race"])
def test_it_cleans_up_when_stopped(repo, number, during):
    repo.commit()
    repo.commit()
    build = BUILD + ("; sleep 600 & sleep 600" if during == "build" else "")
    command = [repo.kbench.path, "bisect", "HEAD~1..", CASE, "--build", build, "--target", "mine.so",
               "--threshold", "0.0001", "--time", "600"]
    with subprocess.Popen(command, cwd=repo.folder, env={**os.environ, **repo.env},
                          start_new_session=True) as process:
        wait_until(lambda: len(repo.builds()) ==
                   (1 if during == "build" else 2) and len(session_states(process.pid)) >= 4)
        process.send_signal(number)
    assert process.returncode == 128 + number
    repo.assert_clean()
    wait_until(lambda: not session_states(process.pid))


def test_it_goes_on_after_a_revert(repo):
    first = repo.commit()
    slow = repo.commit(REPEATS=30)
    for _ in range(3):
        repo.commit(REPEATS=30)
    repo.git("revert", "--no-edit", slow)
    revert, again = repo.git("rev-parse", "HEAD"), repo.commit(REPEATS=30)
    found = repo.json("bisect", f"{first}..", *SOURCE)["culprits"]
    assert commits(found) == [slow, again] and found[0]["reverted_by"]["commit"] == revert
