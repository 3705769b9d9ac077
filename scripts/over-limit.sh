#!/usr/bin/env bash
# Usage: scripts/over-limit.sh KBENCH [SPEC or KBENCH_OPTION...]
# Times the specs and lists each result above 1.05 of its limit, which is a bug in the model of that limit. Exits
# with 1 if there is one. With no argument, it takes the shipped configs that are quick, and cases that lie at the
# model's edges.
set -euo pipefail

kbench=${1:?usage: over-limit.sh KBENCH [SPEC or KBENCH_OPTION...]}
shift
[ $# -gt 0 ] || set -- survey smoke gemm-odd mobilenetv2 "$(dirname "$0")/../tests/bench/limits.json" --time 0.02
report=$(mktemp --suffix=.json)
trap 'rm -f "$report"' EXIT

# A variant that fails has no time, and is no concern here.
"$kbench" run "$@" --skip-check exact,special,bounds,state,repeat -o "$report" >/dev/null || [ $? -eq 1 ]

jq -r '[.results[] | select(.time)] as $timed | [$timed[] | select(.of_limit)] | sort_by(-.of_limit)
    | def line: "\(.of_limit * 1000 | round / 1000)  \(.bound_by)  \(.variant)  \(.case)";
    (.[] | select(.of_limit > 1.05) | "over: \(line)"),
    (first(.[]) | "highest: \(line)"),
    "\(length) of \($timed | length) timed results have a limit"' "$report"
jq -e 'all(.results[]; (.of_limit // 0) <= 1.05)' "$report" >/dev/null
