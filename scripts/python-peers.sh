#!/usr/bin/env bash
# Usage: scripts/python-peers.sh [CASE...]
# Races embedding_bag, compare and minmax cases against PyTorch and NumPy on one thread, and prints Markdown. Those
# can't be loaded as libraries, so they take turns with kbench, on the same CPU, and the ratio is the median turn's.
# Without a CASE, it takes those in CASES, or else its own list. PYTHON is an interpreter that has NumPy, and for
# embedding_bag PyTorch. KBENCH, VARIANT (best), ROUNDS (11) and TIME (0.1 seconds a turn) set the rest.
set -euo pipefail

fail() {
    echo "python-peers: $1" >&2
    exit 2
}

usual_cases() {
    local dim dtype length
    # A million rows, then as many as fill 256 KiB.
    for dim in 64 128; do
        [[ $versions != *"no PyTorch"* ]] || break
        printf "embedding_bag:dtype=%s,rows=%d,dim=$dim,bags=2048,bag_size=100\n" f32 1000000 u8_fused 1000000 \
            f32 $((262144 / (4 * dim))) u8_fused $((262144 / (dim + 8)))
    done
    for dtype in f32 s8; do
        for length in $((1 << 20)) $((32 << 20)); do
            echo "compare:op=lt,dtype=$dtype,shape=$length minmax:op=max,dtype=$dtype,shape=$length"
        done
    done
}

seconds=${TIME:-0.1} rounds=${ROUNDS:-11}
[[ $rounds =~ ^[1-9][0-9]*$ ]] || fail "ROUNDS is \"$rounds\", not a whole number above 0"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# One process serves every turn, since importing PyTorch takes seconds. It sleeps while kbench runs. PyTorch's
# embedding operators allocate their result, so malloc is told to keep freed pages.
mkfifo "$work/requests" "$work/replies"
OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
    MALLOC_MMAP_THRESHOLD_=$((32 << 20)) MALLOC_TRIM_THRESHOLD_=$((1 << 30)) \
    "${PYTHON:-python3}" "$(dirname "$0")/../tests/bench/python_peers.py" "$seconds" \
    <"$work/requests" >"$work/replies" &
exec 3>"$work/requests" 4<"$work/replies"
read -r versions <&4 || fail "${PYTHON:-python3} can't run the peers; set PYTHON to an interpreter that has NumPy"
cases=("$@")
[ $# -gt 0 ] || read -ra cases <<<"$(echo "${CASES:-$(usual_cases)}" | tr '\n' ' ')"

for case in "${cases[@]}"; do
    for _ in $(seq "$rounds"); do
        # Only the check on ordinary inputs is kept, so that the turns lie close together.
        "${KBENCH:-build/kbench}" run "$case" --variant "${VARIANT:-best}" --time "$seconds" -o "$work/report.json" \
            --skip-check exact,special,bounds,state,repeat >"$work/log" 2>&1 ||
            fail "kbench did not pass $case: $(cat "$work/log")"
        echo "$work/report.json" >&3
        read -r turn <&4 || fail "the peers did not run $case"
        echo "$turn"
    done
done >"$work/turns"

jq -rs --arg versions "$versions" --arg rounds "$rounds" '
    def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
    def fixed: . * 100 | round | "\(. / 100 | floor).\(. % 100 + 100 | tostring | .[1:])";
    def judged: if . < 1 then "**\(fixed)**" else fixed end;
    def time(side): map(side | values) | if length > 0 then median / 1000 | fixed else "" end;
    def ratios(peer): map((peer | values) / .kbench) | select(length > 0);
    "| Case | Variant | kbench, µs | NumPy | PyTorch | Faster peer / kbench | Range |",
    "|---|---|--:|--:|--:|--:|--:|",
    (($rounds | tonumber) as $n | range(0; length; $n) as $first | .[$first:$first + $n]
        | ([ratios(.numpy), ratios(.torch)] | min_by(median)) as $ratios
        | "| `\(.[0].case)` | \(.[0].variant) | \(time(.kbench)) | \(time(.numpy)) | \(time(.torch)) | \(
            $ratios | median | judged) | \($ratios | min | fixed) to \($ratios | max | fixed) |"),
    "\nMedians of \($rounds) turns. The target is 1.0. \($versions)."' "$work/turns"
