#!/usr/bin/env bash
# Measures how often the gate is wrong, and how steady `run` is, and prints the tables in docs/gate.md and
# docs/timing.md. Run it as `make gate-quality`. RUNS (20) is the number of runs on identical code under each of
# LOADS ("quiet bursty"). PARTS chooses among "identical rebuilt slowed small loaded surveys".
set -euo pipefail

build=${1:?usage: gate-quality.sh BUILD_FOLDER}
runs=${RUNS:-20} loads=${LOADS:-quiet bursty}
kbench=$build/kbench
out=$build/gate-quality
command -v jq >/dev/null || { echo "gate-quality: install jq, or run \`make test-deps\`" >&2 && exit 2; }
rm -rf "$out"
mkdir -p "$out"

neighbours=()
set_load() {
    [ ${#neighbours[@]} -eq 0 ] || kill "${neighbours[@]}"
    neighbours=()
    [ "$1" = bursty ] || return 0
    for cpu in $("$kbench" info --no-limits --format json | jq '.machine.allowed_cpus[]'); do
        taskset -c "$cpu" "$build/bench/bursts" "$cpu" &
        neighbours+=($!)
    done
}
trap 'set_load quiet' EXIT

# record NAME KBENCH_ARGUMENT...: writes NAME.json, with the command's exit code and seconds. Exit codes 1 and 3
# are verdicts, which are what is being counted. After a crash or an interrupt, going on would count a part.
record() {
    local code=0 start=$EPOCHREALTIME
    echo "gate-quality: $1" >&2
    "$kbench" "${@:2}" -o "$out/raw.json" >/dev/null 2>"$out/log" || code=$?
    [[ $code == [013] ]] || { cat "$out/log" >&2 && echo "gate-quality: exit $code from kbench ${*:2}" >&2 && exit "$code"; }
    jq ". + {exit: $code, wall: (${EPOCHREALTIME/,/.} - ${start/,/.})}" "$out/raw.json" >"$out/$1.json"
}

figures='def median: sort | .[length / 2 | floor]; def tenths: . * 10 | round / 10 + 0;
    def row: "| \(map(tostring) | join(" | ")) |";'

# verdicts LABEL LOAD NAME: one row, over the files whose names start so.
verdicts() {
    jq -rs --arg code "$1" --arg load "$2" "$figures"'
        [.[].comparisons[]] as $all | def count(verdict): $all | map(select(.verdict == verdict)) | length;
        [$code, $load, length, (map(select(.exit != 0)) | length), ($all | length), count("same"), count("slower"),
         count("faster"), count("unsure"), "\($all | map(.ratio // empty) | (median - 1) * 100 | tenths)%",
         "\(map(.wall) | median | tenths) s", "\(map(.wall) | max | tenths) s"] | row' "$out/$3"*.json >>"$out/verdicts"
}

identical() {
    cp "$kbench" "$out/kbench-copy"
    for load in $loads; do
        set_load "$load"
        for run in $(seq "$runs"); do
            record "identical, $load, run $run" ab --old "$out/kbench-copy"
        done
        verdicts Identical "$load" "identical, $load"
    done
}

# A copy of the tree gets a new function early in the link order, which moves every kernel.
rebuilt() {
    local tree=$out/edited
    mkdir "$tree"
    cp -R Makefile mk scripts src kernels configs tests "$tree"
    printf '%s\n' 'void kb_unrelated(void);' 'void kb_unrelated(void) {' \
        '    for (int i = 0; i < 9; i++) { kb_note("an unrelated edit %d", i); kb_note("to the harness"); }' '}' \
        >>"$tree/src/base/error.c"
    env -u MAKEFLAGS -u MAKELEVEL make -C "$tree" BUILD=build >/dev/null
    record rebuilt ab --old "$kbench" --new "$tree/build/kbench"
    verdicts 'Rebuilt after an unrelated edit' quiet rebuilt
}

# slow NAME SLOWDOWN AB_OPTION...: see tests/bench/extra_work.c.
slow() {
    cp "$build/bench/kbench-slowed" "$out/kbench-plain"
    SLOWDOWN=$2 record "$1" ab "${@:3}" --old "$out/kbench-plain" --new "$build/bench/kbench-slowed"
}

slowed() {
    for load in $loads; do
        set_load "$load"
        for kind in 'even 5:+5%, evenly' 'rare 10:+10%, as work in 1 call of 100' 'sleep 10:+10%, as a sleep in 1 of 100'; do
            slow "${kind%%:*}, $load" "${kind%%:*}"
            verdicts "${kind#*:}" "$load" "${kind%%:*}, $load"
        done
    done
}

# Each case of ci.json whose best variant takes under 100 microseconds on one thread, in a run of its own.
small() {
    record short run ci --variant best
    for name in $(jq -r '.results[] | select(.time.mean_ns < 1e5 and .params.threads == 1) | .name' "$out/short.json"); do
        for run in $(seq $(((runs + 3) / 4))); do
            slow "small, ${name#*/}, run $run" 'even 1' ci --match "$name" --variant best --threshold 0.5 --time 1
        done
    done
    verdicts '+1% at a 0.5% threshold, in 1 s' quiet small
}

loaded() {
    for run in 1 2 3; do
        for load in quiet bursty; do
            set_load $load
            record "times, $run, $load" run ci gemm:m=512,n=1024,k=1024,name=large --time 0.1
        done
    done
    # By name, each bursty run comes before its quiet one.
    jq -rs "$figures"' [range(0; length; 2) as $i | [.[$i, $i + 1].results] | transpose[] | select(.[0].time)
            | {name: "\(.[0].variant) on \(.[0].name)", change: ((.[0].time.mean_ns / .[1].time.mean_ns - 1) * 100)}]
        | "Under load, \(map(select(.change | fabs <= 10)) | length) of \(length) times are within 10% of the quiet run before."
          + " The median change is \(map(.change) | median | tenths)%, and the largest "
          + (max_by(.change | fabs) | "\(.change | tenths)% (\(.name)).")' "$out/times, "*.json >>"$out/steadiness"
}

surveys() {
    for run in 1 2 3 4 5; do
        record "survey $run" run
    done
    jq -rs "$figures"' (map(.wall) | median | tenths) as $wall | map(.results) | transpose | map(select(.[0].of_limit)
            | {name: "\(.[0].variant) on \(.[0].case)", range: (map(.of_limit * 100) | max - min)})
        | "In five surveys of \($wall) s, \(map(select(.range <= 5)) | length) of \(length) shares of the limit stay within 5 points."
          + " The median range is \(map(.range) | median | tenths), and the widest "
          + (max_by(.range) | "\(.range | tenths) (\(.name)).")' "$out/survey "*.json >>"$out/steadiness"
}

touch "$out/verdicts" "$out/steadiness"
for part in ${PARTS:-identical rebuilt slowed small loaded surveys}; do
    case $part in
    identical | rebuilt | slowed | small | loaded | surveys) "$part" ;;
    *) echo "gate-quality: PARTS has no \"$part\"" >&2 && exit 2 ;;
    esac
    set_load quiet
done

echo '| Code | Load | Runs | Failed | Comparisons | same | slower | faster | unsure | Median change | Median run | Longest |'
echo '|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|'
cat "$out/verdicts"
echo
cat "$out/steadiness"
# The table has no column for these, and there should be none.
jq -r '((.errors // [])[], ((.comparisons // [])[] | select(.ratio == null or .phase) | "\(.verdict): \(.variant) on \(.case) \(.phase // "")"))
    | "unexpected, in \(input_filename): \(.)"' "$out"/*.json
