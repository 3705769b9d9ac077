#!/usr/bin/env bash
# Usage: scripts/gpu-check.sh [cuda|opencl] [--device DEVICE]
# The whole check of a GPU plugin, for whoever has the GPU: the edge sweep, a sanitizer, and the targets for speed.
# Exits with 0 if all passed, 1 if anything failed or missed its target, 2 if nothing could run, and 3 if a step was
# left out for want of a tool.
#   KBENCH     the binary (build/kbench)
#   OUT        the folder for reports and logs (results/gpu-check)
#   STEPS      which to take, in order (sweep bandwidth gemm sanitizer)
#   SWEEP      the sweep's cases (compare minmax gemm conv2d), which the sanitizer takes at --level quick
#   ELEMENTS   of compare and minmax (67108864)
#   GEMM_SIZE  m, n and k (4096)
#   TIME       seconds of timing for each case and variant (0.5)
set -euo pipefail

readonly BANDWIDTH_TARGET=0.85 GEMM_TARGET=0.70
plugin=cuda
if [[ ${1:-} == [!-]* ]]; then
    plugin=$1
    shift
fi
options=(--lib "$plugin" "$@")
kbench=${KBENCH:-build/kbench}
out=${OUT:-results/gpu-check}
read -ra sweep <<<"${SWEEP:-compare minmax gemm conv2d}"
read -ra steps <<<"${STEPS:-sweep bandwidth gemm sanitizer}"

refuse() {
    echo "gpu-check: $1" >&2
    exit 2
}

# verdict passed|FAILED|MISSED|measured|'left out' TEXT: it is saved at once, in case the run is cut short.
verdict() {
    printf '%-9s %s\n' "$1" "$2" >>"$out/verdicts.txt"
}

step_sweep() {
    if "$kbench" check "${sweep[@]}" "${options[@]}" --variant "$plugin" -o "$out/sweep.json"; then
        verdict passed 'the edge sweep'
    else
        verdict FAILED "the edge sweep: see $out/sweep.json"
    fi
}

# compute-sanitizer exits with 0 whatever it finds, even if it couldn't start. So it must sum up, and say nothing else.
# The worker of the built-in kernels never calls CUDA.
is_clean() {
    local summary='(ERROR|RACECHECK) SUMMARY: 0 ' idle='(Error: )?Target application terminated before first instrumented'
    if [ "$plugin" = opencl ]; then
        [ ! -s "$1" ]
    else
        grep -qE "$summary" "$1" && ! grep -qvE "^=+ (COMPUTE-SANITIZER|$summary|$idle)" "$1"
    fi
}

# sanitize NAME COMMAND...: the command starts each worker, and logs to $work/log*. Without margins, a tensor's ends
# are those of its allocation, which the tool knows.
sanitize() {
    local status=0
    rm -f "$work"/log*
    KBENCH_GPU_MARGINS=off "$kbench" check "${sweep[@]}" --level quick "${options[@]}" --variant "$plugin" \
        --worker "${*:2} $work/kbench" -o "$out/$1.json" || status=$?
    cat "$work"/log* >"$out/$1.log" || status=1
    if [ "$status" -eq 0 ] && is_clean "$out/$1.log"; then
        verdict passed "$1"
    else
        verdict FAILED "$1: see $out/$1.log and $out/$1.json"
    fi
}

step_sanitizer() {
    local tool
    if [ "$plugin" = opencl ] && command -v oclgrind >/dev/null; then
        # A simulator, which stands in for the device whichever was chosen.
        local options=(--lib opencl)
        sanitize oclgrind oclgrind --check-api --data-races --log "$work/log"
    elif [ "$plugin" = cuda ] && command -v compute-sanitizer >/dev/null; then
        for tool in memcheck racecheck synccheck; do
            sanitize "$tool" compute-sanitizer --tool "$tool" --require-cuda-init no --launch-timeout 0 \
                --log-file "$work/log.%p"
        done
    else
        verdict 'left out' 'the sanitizer: cuda needs compute-sanitizer on the PATH, and opencl needs oclgrind'
    fi
}

# measure NAME KBENCH_ARGUMENT...: the sweep has made the other checks, which would take long at these sizes.
measure() {
    "$kbench" run "${@:2}" "${options[@]}" --time "${TIME:-0.5}" --skip-check exact,special,state \
        -o "$out/$1.json" -o "$work/figures.csv" ||
        { verdict FAILED "$1: see $out/$1.json" && return 1; }
}

# judge NAME COLUMN TARGET OF_WHAT: holds that column of each of the plugin's results to the target, on a GPU.
judge() {
    local target=0
    ! grep -qE '"type":[[:space:]]*"gpu"' "$out/$1.json" || target=$3
    LC_ALL=C awk -F , -v plugin="$plugin" -v column="$2" -v target="$target" -v what="$4" -v report="$out/$1.json" '
        NR == 1 { for (i = 1; i <= NF; i++) place[$i] = i; next }
        # The case comes first. Quoted cells are then dropped, since they hold commas.
        { split($0, quoted, "\""); id = /^"/ ? quoted[2] : $1; gsub(/"[^"]*"/, "") }
        $place["variant"] != plugin { next }
        { rows++; share = $place[column]; figure = id ": " int(share * 100 + 0.001) "% of " what }
        share == "" { print "FAILED\t" id ": no figure; see " report; next }
        target == 0 { print "measured\t" figure; next }
        { print (share >= target ? "passed\t" : "MISSED\t") figure ", target " target * 100 "%" }
        END { if (!rows) print "FAILED\t" report " has no result" }' "$work/figures.csv" |
        while IFS=$'\t' read -r word text; do
            verdict "$word" "$text"
        done
}

step_bandwidth() {
    cat >"$work/bandwidth.json" <<SPEC
{"defaults": {"shape": "${ELEMENTS:-67108864}", "dtype": ["u8", "f16", "f32", "f64"]},
 "problems": [{"family": "compare", "op": "lt"}, {"family": "minmax", "op": "max"},
              {"family": "compare", "op": "gt", "dtype": "f32", "b_shape": 1},
              {"family": "minmax", "op": "max", "dtype": "f32", "b_shape": 1}]}
SPEC
    if measure bandwidth "$work/bandwidth.json" --variant "$plugin"; then
        judge bandwidth of_limit "$BANDWIDTH_TARGET" "a device-to-device copy's bandwidth"
    fi
}

step_gemm() {
    local size=${GEMM_SIZE:-4096}
    local id=gemm:m=$size,n=$size,k=$size
    if [ "$plugin" = cuda ] && "$kbench" list gemm --lib cublas >/dev/null; then
        # Whatever the environment says, cuBLAS must not round its inputs to TF32 or split them into bf16.
        export NVIDIA_TF32_OVERRIDE=0 CUBLAS_EMULATE_SINGLE_PRECISION=0
        if measure gemm "$id" --lib cublas --variant cuda,cublas --baseline cublas; then
            judge gemm speedup "$GEMM_TARGET" "cuBLAS's speed"
        fi
        return
    fi
    [ "$plugin" != cuda ] || verdict 'left out' "the race against cuBLAS: its plugin doesn't load"
    if measure gemm "$id" --variant "$plugin"; then
        judge gemm of_limit 0 "the device's limit"
    fi
}

[[ $plugin == cuda || $plugin == opencl ]] || refuse "the plugin is cuda or opencl, not \"$plugin\""
for step in "${steps[@]}"; do
    declare -F "step_$step" >/dev/null || refuse "there is no step \"$step\""
done
# A device that is missing, busy or not built for would fail every case in turn. A wrong kernel is left to the steps.
if ! said=$("$kbench" check gemm:m=1,n=1,k=1 "${options[@]}" --variant "$plugin" 2>&1 || [ $? -eq 1 ]); then
    printf '%s\n' "$said" >&2
    exit 2
fi

mkdir -p "$out"
: >"$out/verdicts.txt"
# --worker is split into words, so the paths in it must have no spaces.
work=$(mktemp -d /tmp/gpu-check.XXXXXX)
trap 'rm -rf "$work"' EXIT
ln -s "$(realpath "$(command -v "$kbench")")" "$work/kbench"
for step in "${steps[@]}"; do
    printf '\n=== %s\n' "$step"
    "step_$step"
done

printf '\n=== %s: the reports are in %s\n' "$plugin" "$out"
cat "$out/verdicts.txt"
! grep -qE '^(FAILED|MISSED)' "$out/verdicts.txt" || exit 1
! grep -q '^left out' "$out/verdicts.txt" || exit 3
