#!/usr/bin/env bash
# Measures how often `bisect` and `history` are right, and prints the table in docs/history.md. Run it as
# `make bisect-quality`. RUNS (10) is the number of runs of each row, under LOAD (bursty, or quiet).
# PARTS chooses among "step none slope creep".
set -euo pipefail

build=$(realpath "${1:?usage: bisect-quality.sh BUILD_FOLDER}")
source=$(realpath "$(dirname "$0")/../tests/plugins/tiled_matmul.c")
runs=${RUNS:-10} kbench=$build/kbench out=$build/bisect-quality
command -v jq >/dev/null || { echo "bisect-quality: install jq, or run \`make test-deps\`" >&2 && exit 2; }
rm -rf "$out"
mkdir "$out"
export GIT_{AUTHOR,COMMITTER}_NAME=kbench GIT_{AUTHOR,COMMITTER}_EMAIL=kbench@example.com
options=("gemm:m=160,n=160,k=32" --lib mm.c --call 'matmul(m, n, k, a, b, c)')

# repository NAME LAST EXTRA: commits c0 to cLAST. EXTRA is an expression of i, for the planted work in
# thousandths. Where it is negative, the commit doesn't compile.
repository() {
    local i
    git init --quiet "$out/$1"
    cd "$out/$1"
    for ((i = 0; i <= $2; i++)); do
        # As data, so that the compiler writes the same code for every amount.
        printf '%s\n' "static volatile int work = 1000 + $(($3)); /* $i */" '#define EXTRA ((work - 1000) / 10.0)' |
            cat - "$source" >mm.c
        ((($3) >= 0)) || echo '#error' >>mm.c
        git add mm.c && git commit --quiet -m "Change $i" && git tag "c$i"
    done
}

neighbours=()
trap '((${#neighbours[@]} == 0)) || kill "${neighbours[@]}"' EXIT
for cpu in $("$kbench" info --no-limits --format json | jq '.machine.allowed_cpus[]'); do
    [ "${LOAD:-bursty}" = bursty ] || break
    taskset -c "$cpu" "$build/bench/bursts" "$cpu" &
    neighbours+=($!)
done

# row LABEL COMMAND...: the command succeeds if a run is right.
row() {
    local right=0 start=$SECONDS
    for ((run = 0; run < runs; run++)); do
        if "${@:2}" 2>>"$out/log"; then right=$((right + 1)); fi
    done
    echo "| $1 | $right of $runs | $(((SECONDS - start + runs / 2) / runs)) s |"
}

# finds RANGE TEST
finds() {
    "$kbench" bisect "$1" "${options[@]}" -o "$run.json" >&2 && jq -e "$2" "$run.json" >&2
}

# A fresh repository each time, with the step elsewhere. The first commit that is tried doesn't compile.
finds_step() {
    local slow=$((1 + (run * 8 + 18) % 29))
    ((slow != 14 && slow != 15)) || slow=16
    repository "step $run" 29 "i == 14 ? -1 : i >= $slow ? 50 : 0"
    finds c0..c29 "[.culprits[].commit] == [\"$(git rev-parse "c$slow")\"] and .slopes == [] and .skipped != []"
}

# No gate calls its commit slower, and the drift check fails.
drifts() {
    local i code=0
    for ((i = 1; i <= 10; i++)); do
        git checkout --quiet "c$i"
        "$kbench" gate HEAD~1 "${options[@]}" --record "runs $run" >&2 || return
    done
    "$kbench" history "runs $run" --since c0 --threshold 5 >&2 || code=$?
    ((code == 1))
}

echo "| History | Right | A run takes |"
echo "|---|---|---|"
for part in ${PARTS:-step none slope creep}; do
    case $part in
    step) row "One of 30 commits is 5% slower, and one doesn't build: \`bisect\` names the first" finds_step ;;
    none)
        repository none 29 'i == 14 ? -1 : 0'
        row "None is slower: it names none" finds c0..c29 '.culprits == [] and .slopes == []'
        ;;
    slope)
        repository slope 29 'i < 10 ? 0 : i < 20 ? (i - 9) * 10 : 100'
        row "Ten add 1% each: it finds a slope, and no culprit" finds c0..c29 '.culprits == [] and .slopes != []'
        ;;
    creep)
        repository creep 10 'i * 15'
        row "Ten add 1.5% each: all pass the gate, and a 5% drift check fails" drifts
        ;;
    *) echo "bisect-quality: PARTS has no \"$part\"" >&2 && exit 2 ;;
    esac
done
