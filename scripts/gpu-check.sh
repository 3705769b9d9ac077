#!/usr/bin/env bash
# Usage: scripts/gpu-check.sh [cuda|opencl] [--device DEVICE]
# The whole check of a GPU plugin, for whoever has the GPU: the edge sweep, a sanitizer, and the targets for speed.
# Exits with 0 if all passed, 1 if anything failed or missed its target, 2 if nothing could run, and 3 if a step was
# left out for want of a tool.
#   KBENCH     the binary (build/kbench)
#   OUT        the folder for reports and logs (results/gpu-check)
#   STEPS      which to take (sweep sanitizer bandwidth gemm)
#   SWEEP      the cases of the first two (compare minmax gemm conv2d); the sanitizer's are at --level quick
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
read -ra steps <<<"${STEPS:-sweep sanitizer bandwidth gemm}"
verdicts=()

refuse() {
    echo "gpu-check: $1" >&2
    exit 2
}

# verdict passed|FAILED|MISSED|measured|'left out' TEXT
verdict() {
    verdicts+=("$(printf '%-9s %s' "$1" "$2")")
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
    local summary='(ERROR|RACECHECK) SUMMARY: 0 ' idle='Target application terminated before first instrumented'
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
    "$kbench" run "${@:2}" "${options[@]}" --time "${TIME:-0.5}" --skip-check exact,special,state -o "$out/$1.json" ||
        { verdict FAILED "$1: see $out/$1.json" && return 1; }
}

# judge NAME MEMBER TARGET OF_WHAT: holds that member of each of the plugin's results to the target, on a GPU.
judge() {
    local word text
    while IFS=$'\t' read -r word text; do
        verdict "$word" "$text"
    done < <(jq -r --arg plugin "$plugin" --arg member "$2" --argjson target "$3" --arg what "$4" '
        def percent: "\(. * 100 + 0.001 | floor)%";
        (.machine.devices | any(.variant == $plugin and .type == "gpu")) as $gpu
        | .results[] | select(.variant == $plugin) | .[$member] as $share
        | if $share == null then "FAILED\t\(.case): no figure (\(.reason // .status))"
          elif $gpu and $target > 0 then "\(if $share >= $target then "passed" else "MISSED" end)\t"
              + "\(.case): \($share | percent) of \($what), target \($target | percent)"
          else "measured\t\(.case): \($share | percent) of \($what)" end' "$out/$1.json" ||
        printf 'FAILED\t%s\n' "$1: $out/$1.json can't be read")
}

step_bandwidth() {
    jq -n --arg elements "${ELEMENTS:-67108864}" '{
        defaults: {shape: $elements, dtype: ["u8", "f16", "f32", "f64"]},
        problems: [{family: "compare", op: "lt"}, {family: "minmax", op: "max"},
                   {family: "compare", op: "gt", dtype: "f32", b_shape: 1},
                   {family: "minmax", op: "max", dtype: "f32", b_shape: 1}]}' >"$work/bandwidth.json"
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
command -v jq >/dev/null || refuse 'jq is not installed'
for step in "${steps[@]}"; do
    declare -F "step_$step" >/dev/null || refuse "there is no step \"$step\""
done
# Where there is no such device, kbench says so in one line.
"$kbench" info --no-limits "${options[@]}" >/dev/null || exit 2

mkdir -p "$out"
# --worker is split into words, so the paths in it must have no spaces.
work=$(mktemp -d /tmp/gpu-check.XXXXXX)
trap 'rm -rf "$work"' EXIT
ln -s "$(realpath "$(command -v "$kbench")")" "$work/kbench"
for step in "${steps[@]}"; do
    printf '\n=== %s\n' "$step"
    "step_$step"
done

printf '\n=== %s: the reports are in %s\n' "$plugin" "$out"
printf '%s\n' "${verdicts[@]}" | tee "$out/verdicts.txt"
! grep -qE '^(FAILED|MISSED)' "$out/verdicts.txt" || exit 1
! grep -q '^left out' "$out/verdicts.txt" || exit 3
