"""gate --record, and kbench history."""
import json
import random
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import numpy as np
import pytest
from pytest import approx
from records import chain, change, commit_id, race, save
from repository import CASE, WIDE, Repository

RECORD = [CASE, "--lib", "mine.c", *WIDE, "--record", "runs"]


def only_series(kbench, races, *options, code=0):
    [series] = kbench.json("history", save(kbench, races), *options, code=code)["series"]
    return series


def test_creep_fails_the_drift_check(kbench):
    series = only_series(kbench, chain([1.015] * 10), "--threshold", "5", code=1)
    assert series["steps"] == [] and series["verdict"] == "slower"
    assert series["drift"]["ratio"] == series["creep"]["ratio"] == approx(1.015 ** 10, abs=1e-4)
    said = kbench("history", "runs", "--since", "c8", "--threshold", "5").stdout
    assert "+3.0%" in said and said.endswith("Passed: nothing drifted more than 5% slower\n")
    assert "may have drifted" in kbench("history", "runs", "--since", "c8", "--threshold", "2.9",
                                        code=3).stdout
    assert "creep +16.1%" in kbench("history", "runs").stdout


def test_a_step_is_named_and_an_accepted_one_is_no_drift(kbench):
    races = chain([1, 1.2, 1, 0.95, 1])
    series = only_series(kbench, races, "--threshold", "5", code=1)
    assert [(step["at"], step["ratio"]) for step in series["steps"]] == [(2, 1.2), (4, 0.95)]
    assert "creep" not in series and f"at {commit_id(2)[:7]} (c2) Change 2" in kbench("history",
                                                                                      "runs").stdout
    races[1]["comparisons"][0].update(accepted=True, reason="safer")
    assert only_series(kbench, races, "--threshold", "5")["steps"][0]["accepted"]


@pytest.mark.parametrize("seed", range(8))
def test_levels_are_those_of_least_squares(kbench, seed):
    dice = random.Random(seed)
    count, since = 14, dice.randrange(6)
    pairs = [(dice.randrange(i), i)
             for i in range(1, count)] + [dice.sample(range(count), 2) for _ in range(seed * 2)]
    truth = np.cumsum([dice.gauss(0, 0.05) for _ in range(count)])
    errors = np.array([dice.uniform(0.001, 0.02) for _ in pairs])
    rises = np.array([truth[b] - truth[a] + dice.gauss(0, 1.5 * e) for (a, b), e in zip(pairs, errors)])
    design = np.delete(np.array([np.eye(count)[b] - np.eye(count)[a]
                                 for a, b in pairs]), since, 1) / errors[:, None]
    covariance = np.linalg.inv(design.T @ design)
    levels = covariance @ design.T @ (rises / errors)
    scale = max(1, np.sum((design @ levels - rises / errors) ** 2) / (2 * seed)) if seed else 1
    half = 1.96 * np.sqrt(scale * np.diag(covariance))
    races = [race(a, b, change(np.exp(rise), error)) for (a, b), rise, error in zip(pairs, rises, errors)]
    points = np.array(only_series(kbench, races, "--since", f"c{since}")["points"])
    assert points[0].tolist() == [0, 1, 1, 1]
    assert points[1:, 1:] == approx(np.exp([levels, levels - half, levels + half]).T[since:], abs=2e-5)


def test_an_anchor_keeps_errors_from_adding_up(kbench):
    races = chain([1.002] * 100, error=0.005)
    assert only_series(kbench, races)["drift"]["low"] > 1.1
    for i in range(10, 101, 10):
        races[i - 1]["anchor"] = race(0, i, change(1, 0.005))
    drift = only_series(kbench, races)["drift"]
    assert 0.98 < drift["low"] < 1 < drift["high"] < 1.02


def test_a_gap_is_not_vouched_for(kbench):
    races = chain([1] * 6)
    del races[3]
    assert only_series(kbench, races, "--threshold", "5", code=3)["gaps"] == [4]
    assert f"no race joins {commit_id(4)[:7]}" in kbench("history", "runs").stdout
    kbench("history", "runs", "--since", "c4", "--threshold", "5")
    assert only_series(kbench, [*races, race(0, 6, change(1.3))], "--threshold", "5", code=1)["gaps"] == []


def test_a_variant_that_some_runners_lack_has_a_line_with_gaps(kbench):
    races = [
        race(i, i + 1, change(1), *[change(1.05, variant="wide")] * (i % 2), cpu=f"CPU {i % 2}")
        for i in range(6)
    ]
    found = kbench.json("history", save(kbench, races), "--threshold", "10", code=1)
    assert found["cpus"] == ["CPU 0", "CPU 1"] and found["series"][1]["gaps"] == [3, 5]


def test_bad_files_cost_only_themselves(kbench):
    save(kbench, chain([1.1, 1]), "runs/from an artifact")
    (kbench.directory / "runs/cut.json").write_text('{"format": "kbench-comp')
    (kbench.directory / "runs/notes.txt").write_text("mine")
    found = kbench.json("history", "runs")
    assert found["runs"] == 2 and [note
                                   for note in found["notes"] if "cut.json" in note] == found["notes"] != []
    (kbench.directory / "empty").mkdir()
    for arguments, cause in [(["empty"], "has no run"), (["gone"], "can't read gone"), ([], "needs the DIR"),
                             (["runs", "--since", "v9"], "v9"), (["runs", "-o", "a.csv"], "writes only"),
                             (["runs", "-o", "runs/from an artifact/0000.json"], "an input")]:
        assert cause in kbench("history", *arguments, code=2).stderr


def test_recorded_runs_make_a_trend_of_this_branch(kbench):
    repo = Repository(kbench)
    ids = [repo.commit()]
    for repeats in [1, 30, 30]:
        ids.append(repo.commit(REPEATS=repeats))
        repo("gate", "HEAD~1", *RECORD, code=int(len(ids) == 3))
    repo.git("tag", "v1", ids[1])
    repo.git("checkout", "-qb", "topic")
    repo.commit()
    repo("gate", "main", *RECORD)
    repo.git("checkout", "-q", "main")
    repo.write({"knobs.h": ""})
    repo("gate", "HEAD", *RECORD)
    schema = json.loads(kbench("schema", "comparison").stdout)
    for path in (repo.folder / "runs").iterdir():
        jsonschema.validate(json.loads(path.read_text()), schema)
    found = repo.json("history", "runs", "--since", "v1", "--threshold", "200", code=1)
    assert [commit["commit"] for commit in found["commits"]] == ids[1:] and found["runs"] == 5
    assert [step["at"] for step in found["series"][0]["steps"]] == [1] and len(found["notes"]) == 2
    assert len(repo.json("history", "runs", "--until", "topic")["commits"]) == 5


def test_the_drift_check_needs_both_of_its_ends(kbench):
    repo = Repository(kbench)
    ids = [repo.commit() for _ in range(4)]
    run = race(0, 2, change(1))
    run["old"]["commit"], run["new"]["commit"] = ids[0], ids[2]
    check = ["history", "../" + save(kbench, [run]), "--threshold", "5"]
    assert "have no run yet" in repo(*check, code=3).stdout
    assert "commit of --since" in repo(*check, "--since", ids[1], "--until", ids[2], code=3).stdout
    repo(*check, "--since", ids[0], "--until", ids[2])


def test_nightly_runs_against_a_release_make_a_trend(kbench):
    accepted = {"accepted": True, "reason": "safer"}
    races = [race(0, 1, change(1)), race(0, 2, change(1.2, **accepted)), race(0, 3, change(1.2, **accepted))]
    series = only_series(kbench, races, "--threshold", "5")
    assert [(step["at"], step["accepted"]) for step in series["steps"]] == [(2, True)]


def test_the_anchor_is_raced_after_ten_links_or_a_missed_run(kbench):
    repo = Repository(kbench)
    ids = [repo.commit() for _ in range(10)]
    races = chain([1] * 9)
    for i, one in enumerate(races):
        one["old"]["commit"], one["new"]["commit"] = ids[i:i + 2]
    save(kbench, races, "a repo/runs")

    def anchor(*options):
        repo.commit()
        repo("gate", "HEAD~1", *RECORD, *options)
        return json.loads(max(
            (repo.folder / "runs").iterdir()).read_text()).get("anchor", {}).get("old", {}).get("commit")

    assert [anchor(), anchor(), anchor()] == [None, ids[0], None]
    repo.commit()
    assert anchor("--anchor", ids[3]) == ids[3]
    assert repo.json("history", "runs", "--threshold", "200")["series"][0]["gaps"] == []


def test_jobs_may_share_the_folder(kbench):
    repo = Repository(kbench)
    repo.commit()
    repo.commit()
    with ThreadPoolExecutor() as jobs:
        list(jobs.map(lambda _: kbench("gate", "HEAD~1", *RECORD, cwd=repo.folder, env=repo.env), range(4)))
    repo.assert_clean()
    assert repo.json("history", "runs")["runs"] == 4
