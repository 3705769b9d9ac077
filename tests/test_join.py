"""kbench report and compare, on stored shards."""
import itertools
import json
import random

import pytest
from reports import failed, report, result, save, skipped

FORMATS = ["table", "json", "csv", "md", "junit", "gbench", "html"]
RESULTS = [{**result(f"gemm:m={case % 5 + 1},n=8,k=8", variant, 1000 + case), "case_index": case}
           for case in range(6) for variant in ("scalar", "fast")]


def shard(index, count=3, label="box", cpu="Some CPU", fingerprint="f00d", results=None, **members):
    own = [each for each in RESULTS if each["case_index"] % count == index - 1]
    return report(own if results is None else results, machine={"label": label, "cpu": cpu},
                  shard={"index": index, "count": count, "cases": 6, "fingerprint": fingerprint}, **members)


@pytest.fixture
def join(kbench):
    def call(*documents, form="json", args=(), code=0):
        names = [save(kbench, f"{i}.json", document) for i, document in enumerate(documents)]
        done = kbench("report", *names, "--format", form, *args, code=code)
        call.notes = done.stderr
        return json.loads(done.stdout) if form == "json" else done.stdout
    return call


@pytest.mark.parametrize("form", FORMATS)
def test_shards_in_any_order_equal_the_whole_in_every_format(join, form):
    whole = join(report(RESULTS), form=form)
    for order in itertools.permutations([1, 2, 3]):
        assert join(*map(shard, order), form=form) == whole and join.notes == ""


def test_missing_and_stopped_shards_are_named(join):
    given = [shard(index, 8, complete=index != 3) for index in (8, 3, 1, 4)]
    why = "shards 2, 5-7 of 8 are missing; shard 3 of 8 was stopped early"
    joined = join(*given)
    assert not joined["complete"] and why in join.notes
    assert (joined["shard"]["missing"], joined["shard"]["incomplete"]) == ([2, 5, 6, 7], [3])
    for form in "table", "md", "junit", "html":
        assert why in join(*given, form=form) and why in join(joined, form=form)
    assert join(joined) == joined
    assert not join(shard(1))["complete"] and "shards 2-3 of 3 are missing" in join.notes


def test_joining_in_steps_equals_joining_at_once(join):
    chance = random.Random(9)
    for _ in range(8):
        documents = [shard(index, 5, label=chance.choice("ab")) for index in range(1, 6)]
        expected = join(*documents)
        documents.append(shard(2, 5, label="lost", complete=False, results=[]))
        while len(documents) > 3:
            chance.shuffle(documents)
            documents = [join(*documents[:2]), *documents[2:]]
        assert join(*documents) == expected


def test_a_shard_given_twice_counts_once(join):
    assert join(shard(1), shard(2), shard(2), shard(3)) == join(report(RESULTS))
    join(shard(1), shard(1))
    assert "1 shard was given again" in join.notes


def test_a_second_try_mends_an_error_but_hides_no_failure(join):
    def statuses(*tries):
        joined = join(*(shard(1, 1, results=[each]) for each in tries))
        return [(each["status"], each.get("time", {}).get("median_ns")) for each in joined["results"]]
    error = skipped(status="error")
    assert statuses(error, result()) == statuses(result(), error) == [("pass", 1000)]
    assert statuses(failed(), result()) == statuses(result(), failed()) == [("fail", None)]
    assert statuses(result(ns=5), result(ns=7)) == [("pass", 7)]


def test_a_second_try_hides_no_warning_that_strict_fails(join):
    warned, clean = (shard(1, 1, results=[result(warnings=texts)], options={"strict": True})
                     for texts in (["the bits differ from call to call"], []))
    assert join(warned, clean, args=["--exit-code"], code=1)["results"] == warned["results"]


@pytest.mark.parametrize("labels", ["aaa", "abc"])
def test_a_joined_report_beside_its_shards_is_shown_once(join, labels):
    given = [shard(index, label=label) for index, label in enumerate(labels, 1)]
    joined = join(*given)
    assert join(joined, *given) == joined and join(joined, joined) == [joined, joined]


def library(build_id, path="/opt/mine.so"):
    return [{"provider": "mine", "path": path, "build_id": build_id}]


@pytest.mark.parametrize("other, cause", [
    ({"fingerprint": "beef"}, "different specs"), ({"count": 4}, "the number of shards is 2 in one and 4"),
    ({"options": {"command": "run", "baseline": "scalar", "seed": 2}}, '"seed" is not set in one and 2'),
    ({"build": {"version": "1", "commit": "def"}}, "--allow-different-build"),
    ({"libraries": library("22", "/tmp/mine.so")}, "different builds of mine.so"),
    ({"cpu": "Another CPU"}, '"Another CPU" in another; --allow-different-cpu')])
def test_shards_of_different_runs_are_kept_apart(join, other, cause):
    given = shard(1, 2, libraries=library("11")), shard(2, **{"count": 2, **other})
    first, second = join(*given)
    assert not first["complete"] and not second["complete"] and cause in join.notes
    assert first["results"] == join(given[0])["results"] and second["results"] == join(given[1])["results"]


def test_shards_of_different_devices_are_kept_apart(join):
    given = shard(1, 2), shard(2, 2)
    for each, name in zip(given, ["Small GPU", "Large GPU"]):
        each["machine"]["devices"] = [{"variant": "fast", "name": name}]
    assert len(join(*given)) == 2 and '"Large GPU" in another' in join.notes


def test_what_may_differ_between_nodes_is_gathered(join):
    first, second = shard(1, 2, "n1", libraries=library("11")), shard(2, 2, "n2")
    second["libraries"] = library("11", "/scratch/mine.so") + library("33", "/lib/lazy.so")
    second["options"].update(timeout=60, device="1")
    second["machine"]["noise"] = [{"source": "steal", "message": "5% stolen"}]
    for each, threads in (first, [1]), (second, [1, 2]):
        each["machine"]["limits"] = {"arithmetic": [
            {"isa": "avx2", "type": "f32", "threads": n, "gflops": 90 + len(threads)} for n in threads]}
    joined = join(second, first)
    assert joined["complete"] and joined["machine"]["label"] == "n1, n2" and join.notes == ""
    assert [part["label"] for part in joined["shard"]["parts"]] == ["n1", "n2"]
    assert [each["build_id"] for each in joined["libraries"]] == ["11", "33"]
    assert joined["machine"]["noise"] == second["machine"]["noise"]
    assert [row["gflops"] for row in joined["machine"]["limits"]["arithmetic"]] == [91, 92]
    assert join(*(shard(i, 5, f"n{i}") for i in range(1, 6)))["machine"]["label"] == "n1 and 4 more"


def test_a_source_of_noise_is_told_once(join):
    given = [shard(index) for index in (1, 2, 3)]
    for percent, each in enumerate(given, 5):
        each["machine"]["noise"] = [{"source": "steal", "message": f"{percent}% was stolen."},
                                    {"source": "governor", "message": "It saves power."}]
    assert [each["message"] for each in join(*given)["machine"]["noise"]] == [
        "5% was stolen. Other shards had more or less of it.", "It saves power."]


def test_unlike_shards_are_joined_only_on_request_and_say_so(join, kbench):
    given = shard(1, 2), shard(2, 2, cpu="Another CPU")
    joined = join(*given, args=["--allow-different-cpu"])
    assert joined["complete"] and joined["machine"]["cpu"] == "Some CPU + Another CPU"
    assert "Unlike shards" in join.notes and "Unlike shards" in join(joined, form="table")
    name = save(kbench, "mixed.json", joined)
    assert "Unlike shards" in kbench("compare", name, name).stdout
    given = shard(1, 2), shard(2, 2, build={"commit": "def"})
    assert len(join(*given, args=["--allow-different-cpu"])) == 2
    assert join(*given, args=["--allow-different-build"])["shard"]["mixed"]


@pytest.mark.parametrize("other", [{"cpu": "Another CPU"}, {"label": "twin"}])
def test_two_machines_that_each_ran_every_shard_stay_two(join, other):
    given = [each for index in (1, 2, 3) for each in (shard(index), shard(index, **other))]
    assert [(each["complete"], len(each["results"])) for each in join(*given)] == [(True, 12)] * 2
    assert join.notes == "" and "side by side" in join(*given, form="table")


def test_unrelated_documents_keep_their_places(join):
    first, last = report([result("gelu:n=1")]), report([result("gelu:n=2")])
    assert join(first, shard(2), last, shard(1), shard(3)) == join(first, report(RESULTS), last)


def test_the_exit_code_is_the_runs_only_on_request(join):
    for results, code in ([result()], 0), ([failed()], 1), ([skipped(status="error")], 3):
        join(shard(1, 1, results=results))
        join(shard(1, 1, results=results), args=["--exit-code"], code=code)
    join(shard(1), args=["--exit-code"], code=3)
    join(shard(1, results=[failed()]), args=["--exit-code"], code=1)


@pytest.mark.parametrize("results", [[], [skipped()]])
def test_a_stored_report_in_which_nothing_ran_does_not_pass(join, results):
    join(report(results), args=["--exit-code"], code=2)
    assert "nothing ran" in join.notes


@pytest.mark.parametrize("damage", [
    {"index": 0, "count": 2}, {"index": 3, "count": 2}, {"index": 1}, {"count": 2}, [],
    {"index": "1", "count": 2}, {"index": 1, "count": 1e15}, {"count": 2, "parts": []},
    {"count": 2, "parts": [{"index": 9}]}, {"count": 2, "parts": [7]}])
def test_a_damaged_shard_is_refused(join, damage):
    join({**shard(1), "shard": damage}, form="table", code=2)
    assert "0.json" in join.notes and "shard" in join.notes


def test_compare_warns_of_what_is_partial(join, kbench):
    def compare(old, new, code):
        return kbench.json("compare", save(kbench, "old.json", old), save(kbench, "new.json", new), code=code)
    whole = report(RESULTS)
    partial = compare(whole, join(shard(1), shard(3)), 1)
    assert partial["warnings"] == ["new.json is incomplete: shard 2 of 3 is missing"]
    assert not partial["complete"] and "or lacks shards" in join(partial, form="table")
    assert "old.json is only shard 1 of 3" in compare(shard(1), whole, 0)["warnings"][0]
    assert compare(shard(2), shard(2), 0)["warnings"] == []
    assert compare(whole, [shard(2), shard(1), shard(3)], 0)["warnings"] == []
