#!/usr/bin/env bash
# Usage: scripts/ratio.sh SPEC BASE_SPEC [KBENCH_OPTION...]
# Prints how many times as fast SPEC runs as BASE_SPEC, by their total times weighted by count. kbench interleaves
# only the variants of one case, so this alternates the two specs and takes the median ratio.
# KBENCH, VARIANT (avx2), BASE_VARIANT (the same) and its BASE_LIB, ROUNDS (10) and TIME (0.1 seconds a case) set the
# rest. MEASURE=bytes compares the time for each byte instead.
set -euo pipefail

[ $# -ge 2 ] || { echo "usage: $0 SPEC BASE_SPEC [KBENCH_OPTION...]" >&2 && exit 2; }
spec=$1 base_spec=$2
shift 2
options=("$@")
variant=${VARIANT:-avx2}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# total_time SPEC VARIANT [LIB]. Only the check on ordinary inputs is kept, so that the timings lie close together.
total_time() {
    "${KBENCH:-build/kbench}" run "$1" --variant "$2" ${3:+--lib "$3"} --time "${TIME:-0.1}" -o "$work/report.json" \
        --skip-check exact,special,bounds,state,repeat "${options[@]}" >"$work/log" 2>&1 ||
        { cat "$work/log" >&2 && exit 1; }
    jq --arg measure "${MEASURE:-time}" '.results
        | map((.time.median_ns // error("\(.variant) has no time on \(.case)")) as $ns
              | .count * (if $measure == "bytes" then 1 / .gbps else $ns end)) | add' "$work/report.json"
}

for _ in $(seq "${ROUNDS:-10}"); do
    total_time "$spec" "$variant"
    total_time "$base_spec" "${BASE_VARIANT:-$variant}" "${BASE_LIB:-}"
done >"$work/times"

jq -rs 'def shown: . * 1000 | round / 1000;
    [range(0; length; 2) as $i | .[$i + 1] / .[$i]] | sort
    | "\((.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2 | shown) (median of \(length), from \(.[0] | shown) to \(.[-1] | shown))"' \
    "$work/times"
