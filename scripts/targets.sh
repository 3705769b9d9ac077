#!/usr/bin/env bash
# Usage: scripts/targets.sh KBENCH [GLOB]
# Measures our kernels against oneDNN, if its plugin is built, and against one another. It prints Markdown, with
# missed targets in bold. GLOB picks rows by their label. VARIANT (avx2) and TIME (0.3 seconds) set the rest.
set -euo pipefail

export KBENCH=${1:?usage: targets.sh KBENCH [GLOB]} LC_NUMERIC=C
wanted=${2:-*} here=$(dirname "$0") ours=${VARIANT:-avx2}
[ "$ours" != avx2 ] || export ONEDNN_MAX_CPU_ISA=AVX2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The name of oneDNN's file, which has its version; empty if the plugin doesn't load.
onednn=$("$KBENCH" check gelu:n=1 --lib onednn --variant onednn --format json 2>/dev/null |
    jq -r 'first(.libraries[].path | select(test("libdnnl")))') || true
onednn=${onednn##*libdnnl.so.}

# shellcheck disable=SC2053 # a glob on purpose
is_wanted() { [[ $1 == $wanted ]]; }

# row LABEL AGAINST TARGET RATIO
row() {
    awk -v label="$1" -v against="$2" -v target="$3" -v ratio="$4" 'BEGIN {
        shown = sprintf(length(target) > 4 ? "%.3f" : "%.2f", ratio)
        printf "| %s | %s | %s | %s |\n", label, against, target, ratio < target ? "**" shown "**" : shown
    }'
}

# measure JQ_FILTER KBENCH_ARGUMENT...: one interleaved run. The filter gets its results.
measure() {
    "$KBENCH" run "${@:2}" --time "${TIME:-0.3}" --skip-check exact,special,bounds,state,repeat \
        -o "$work/report.json" >"$work/log" 2>&1 || { cat "$work/log" >&2 && exit 1; }
    jq -r --arg ours "$ours" --arg base "${BASE_VARIANT:-$ours}" --arg measure "${MEASURE:-time}" '
        def total(variant): map(select(.variant == variant)
            | (.time.mean_ns // error("\(.variant) has no time on \(.case)")) as $ns
            | .count * (if $measure == "bytes" then 1 / .gbps else $ns end)) | add;
        .results | '"$1" "$work/report.json"
}

# peer LABEL TARGET SPEC [WORST_CASE_TARGET]
peer() {
    is_wanted "$1" && [ -n "$onednn" ] || return 0
    local ratios
    # shellcheck disable=SC2016 # jq's variables
    ratios=$(measure 'def ratio: total("onednn") / total($ours); "\(ratio) \(group_by(.case) | map(ratio) | min)"' \
        "$3" --lib onednn --variant "$ours,onednn")
    row "$1" "oneDNN $onednn" "$2" "${ratios% *}"
    [ $# -lt 4 ] || row "$1, its worst layer" "oneDNN $onednn" "$4" "${ratios#* }"
}

# across LABEL BASE_LABEL TARGET SPEC BASE_SPEC: the two have equally many cases. BASE_VARIANT names a plugin.
across() {
    is_wanted "$1" || return 0
    local ratio
    # shellcheck disable=SC2016 # jq's variables
    ratio=$(measure '(last.case_index / 2) as $middle
        | (map(select(.case_index > $middle)) | total($base)) / (map(select(.case_index < $middle)) | total($ours))' \
        "$4" "$5" ${BASE_VARIANT:+--lib "$BASE_VARIANT"} --variant "$ours${BASE_VARIANT:+,$BASE_VARIANT}")
    row "$1" "$2" "$3" "$ratio"
}

# resnet FIELDS: the path of ResNet-50's spec with these defaults, given as a jq object's members.
resnet() {
    jq ".defaults += {$1}" "$here/../configs/resnet50.json" >"$work/resnet.json"
    echo "$work/resnet.json"
}

[ -n "$onednn" ] || printf 'oneDNN is not raced: install libdnnl-dev, or set DNNL_PREFIX, and run make plugins.\n\n'
echo '| Job | Against | Target | Times as fast |'
echo '|---|---|--:|--:|'

cube=gemm:m=1024,n=1024,k=1024 decode=gemm:m=1,n=14336,k=4096,packed=true up=gemm:m=128,n=3072,k=768,packed=true
for type in u8s8s32 s8s8s32; do
    across "gemm $type, 1024³" 'our f32' 1.35 "$cube,dtype=$type" $cube
    peer "gemm $type with 7-bit B, 1024³" 1.0 "$cube,dtype=$type,b_bits=7"
done
[ -z "$onednn" ] || BASE_VARIANT=onednn \
    across 'gemm u8s8s16, 1024³' "oneDNN $onednn's u8s8s32" 1.0 $cube,dtype=u8s8s16 $cube,dtype=u8s8s32,b_bits=7
across 'gemm bf16, 1024³' 'our f32' 0.95 $cube,dtype=bf16 $cube
across 'gemm bf16, 1 × 14336 × 4096, packed' 'our f32' 1.7 $decode,dtype=bf16 $decode
across 'gemm u8s8s32, 1 × 14336 × 4096, packed' 'our f32' 3 $decode,dtype=u8s8s32 $decode
across 'gemm with bias+gelu_erf, 128 × 3072 × 768, packed' 'no post-ops' 0.943 $up,post_ops=bias+gelu_erf $up

peer 'gelu tanh, 128 × 3072' 5 gelu:form=tanh,n=393216
peer 'gelu erf, 128 × 3072' 1.0 gelu:n=393216
peer 'softmax, 1536 × 128' 1.5 softmax:rows=1536,cols=128

# Bytes a second. Each pair of shapes has the same footprint: 1.1 MiB for compare, 1.5 for minmax.
rate() { MEASURE=bytes across "$1" 'our plain f32' 0.8 "$2" "$3"; }
plain=compare:op=lt,shape=131072
rate 'compare f16' compare:op=lt,dtype=f16,shape=235930 $plain
rate 'compare with a row' compare:op=lt,shape=922x256,b_shape=256 $plain
rate 'compare with a scalar' compare:op=lt,shape=235930,b_shape=1 $plain
plain=minmax:op=max,shape=131072
rate 'minmax f16' minmax:op=max,dtype=f16,shape=262144 $plain
rate 'minmax with a row' minmax:op=max,shape=768x256,b_shape=256 $plain
rate 'minmax with a scalar' minmax:op=max,shape=196608,b_shape=1 $plain

peer 'conv2d ResNet-50' 1.0 resnet50 0.85
peer 'conv2d MobileNetV2 depthwise' 1.0 mobilenetv2
peer 'conv2d ResNet-50 backward-data' 0.9 "$(resnet 'dir: "bwd_data"')"
export TIME=${TIME:-0.1}
across 'conv2d ResNet-50 in NCHW' 'our f32 NHWC' 0.8 "$(resnet 'layout: "nchw"')" resnet50
across 'conv2d ResNet-50 in f16' 'our f32 NHWC' 0.9 "$(resnet 'dtype: "f16"')" resnet50
across 'conv2d ResNet-50 in s8' 'our f32 NHWC' 1.25 "$(resnet 'dtype: "s8"')" resnet50
across 'conv2d ResNet-50 on two threads' 'one thread' 1.7 "$(resnet 'threads: 2')" resnet50
