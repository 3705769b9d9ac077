#!/usr/bin/env bash
# Measures how often the gate is wrong, and prints the table in docs/gate.md. Run it as `make gate-quality`.
# RUNS (20) is the number of runs on identical code; a quarter as many test the slowdown, since each run
# holds every variant. LOADS ("quiet bursty") chooses the conditions.
set -euo pipefail

build=${1:?usage: gate-quality.sh BUILD_FOLDER}
runs=${RUNS:-20}
slow_runs=$(((runs + 3) / 4))
kbench=$build/kbench
slowed=$build/bench/kbench-slowed
out=$build/gate-quality
command -v jq >/dev/null || { echo "gate-quality: install jq, or run \`make test-deps\`" >&2 && exit 2; }
rm -rf "$out"
mkdir -p "$out"
cp "$kbench" "$out/kbench-copy"

neighbours=()
start_load() {
    for cpu in $("$kbench" info --no-limits --format json | jq '.machine.allowed_cpus[]'); do
        taskset -c "$cpu" "$build/bench/bursts" "$cpu" &
        neighbours+=($!)
    done
}

stop_load() {
    [ ${#neighbours[@]} -eq 0 ] || kill "${neighbours[@]}"
    neighbours=()
}
trap stop_load EXIT

# Exit codes 1 and 3 are verdicts, which are what is being counted. After a crash or an interrupt, going on
# would count a partial report, or none.
verdicts() {
    local code=0
    "$@" >/dev/null 2>"$out/log" || code=$?
    case $code in
    0 | 1 | 3) ;;
    *) cat "$out/log" >&2 && echo "gate-quality: exit $code from $*" >&2 && exit "$code" ;;
    esac
}

# timed_run BINARY SPEC REPORT
timed_run() {
    verdicts "$1" run "$2" --time 0.05 --skip-check exact,special,bounds,state,repeat -o "$out/$3"
}

# live NAME RUN SPEC NEW_BINARY
live() {
    local start=$SECONDS
    verdicts "$kbench" ab "$3" --old "$out/kbench-copy" --new "$4" -o "$out/$1.live.$2.json"
    echo $((SECONDS - start)) >>"$out/$1.seconds"
}

# The usual way: one run after the other, judged at the same threshold on the samples within each.
# sequential NAME RUN SPEC NEW_BINARY; the old side's report is $out/old.json.
sequential() {
    timed_run "$4" "$3" new.json
    verdicts "$kbench" compare "$out/old.json" "$out/new.json" --threshold 2 --drift 0 -o "$out/$1.sequential.$2.json"
}

measure() {
    local load=$1 run
    timed_run "$kbench" ci old.json
    for run in $(seq "$runs"); do
        echo "gate-quality: $load, identical code, run $run of $runs" >&2
        sequential "$load.identical" "$run" ci "$kbench"
        mv "$out/new.json" "$out/old.json"
    done
    for run in $(seq "$runs"); do
        echo "gate-quality: $load, identical code, live run $run of $runs" >&2
        live "$load.identical" "$run" ci "$kbench"
    done
    for run in $(seq "$slow_runs"); do
        echo "gate-quality: $load, 5% more work, run $run of $slow_runs" >&2
        live "$load.slowed" "$run" tests/bench/slowdown.json "$slowed"
        timed_run "$kbench" tests/bench/slowdown.json old.json
        sequential "$load.slowed" "$run" tests/bench/slowdown.json "$slowed"
    done
}

# One row for each class of case: the part of its name before the slash.
rows() {
    jq -rs --arg lead "| $1 | $2 |" --argjson real "$([ "$1" = slowed ] && echo 1.05 || echo 1)" '
        def count(verdict): map(select(.verdict == verdict)) | length;
        def median: sort | .[length / 2 | floor];
        [.[].comparisons[]] as $all | ("compute", "cache", "memory") as $class
        | $all | map(select(.name | startswith($class + "/")))
        | [$class, length, count("same"), count("slower"), count("faster"), count("unsure"),
           (map(select(.ratio / $real | . > 1.02 or . < 1 / 1.02)) | length),
           "\(map(.ratio) | median - 1 | . * 1000 | round / 10 + 0)%",
           (map(.seconds // empty) | if length > 0 then "\(max * 10 | ceil / 10) s" else "" end)]
        | "\($lead) \(map(tostring) | join(" | ")) |"' "$out/$2.$1.$3".*.json
}

table() {
    printf '\n%s\n\n' "$2"
    echo '| Code | Load | Cases | Comparisons | same | slower | faster | unsure | Over 2% off | Median change | Longest |'
    echo '|---|---|---|--:|--:|--:|--:|--:|--:|--:|--:|'
    for code in identical slowed; do
        for load in $loads; do
            rows "$code" "$load" "$1"
        done
    done
}

# A copy of the tree gets a new function early in the link order, which moves every kernel.
rebuild_after_edit() {
    local tree=$out/edited
    mkdir "$tree"
    cp -R Makefile mk scripts src kernels configs tests "$tree"
    printf '%s\n' 'void kb_unrelated(void);' 'void kb_unrelated(void) {' \
        '    for (int i = 0; i < 9; i++) { kb_note("an unrelated edit %d", i); kb_note("to the harness"); }' '}' \
        >>"$tree/src/base/error.c"
    env -u MAKEFLAGS -u MAKELEVEL make -C "$tree" BUILD=build >/dev/null
}

loads=${LOADS:-quiet bursty}
rebuild_after_edit
for load in $loads; do
    [ "$load" = quiet ] || start_load
    measure "$load"
    live "$load.rebuilt" 1 ci "$out/edited/build/kbench"
    stop_load
done

table live 'kbench ab'
table sequential 'One run after the other'
echo
for load in $loads; do
    for method in live sequential; do
        jq -rs --arg lead "$load, $method" '"\($lead): \(map(select(any(.comparisons[]; .verdict | IN("slower", "broken", "missing")))) | length) of \(length) runs of identical code failed"' \
            "$out/$load.identical.$method".*.json
    done
    echo "$load: the longest run of ci.json took $(sort -n "$out/$load.identical.seconds" | tail -n 1) s"
    jq -r --arg load "$load" '"\($load), rebuilt after an unrelated edit: \(.comparisons | group_by(.verdict) | map("\(length) \(.[0].verdict)") | join(", "))"' \
        "$out/$load.rebuilt.live.1.json"
done
# The tables have no column for these, and there should be none.
jq -r '((.errors // [])[], (.comparisons[] | select(.ratio == null) | "\(.verdict): \(.variant) on \(.case)"))
    | "not timed, in \(input_filename): \(.)"' "$out"/*.live.*.json "$out"/*.sequential.*.json
