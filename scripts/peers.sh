#!/usr/bin/env bash
# Usage: scripts/peers.sh [SPEC...]
# Races our fastest kernel against the fastest peer that passes, and prints Markdown: a row for each job of
# peers.txt, with missed targets in bold, or for each case of the SPECs. These variables set the rest:
#   KBENCH           build/kbench
#   REPORTS          the folder for each job's report: bench, beside KBENCH
#   PEERS_PREFIX     where `make peers-install` put the peers. Without it, the system's are raced
#   OPENBLAS, BLIS   other builds of those libraries
#   JOBS             a glob that picks jobs
#   VARIANT, ISA     ours (best), and a cap for the peers (none)
#   TIME             seconds for each case and variant (0.3)
# shellcheck disable=SC2016 # jq's variables
set -euo pipefail
shopt -s extglob
export MKL_THREADING_LAYER=GNU

here=$(dirname "$0") kbench=${KBENCH:-build/kbench}
build=$(dirname "$kbench")
prefix=${PEERS_PREFIX:-$build/peers} reports=${REPORTS:-$build/bench}
libraries=() names=() peers='' status=0

fail() {
    echo "peers: $1" >&2
    exit 2
}

# add_peer NAME PATH...: the first of them that exists.
add_peer() {
    local path label=
    [[ $1 =~ ^(mkl|openblas|blis)$ ]] && label=$1=
    for path in "${@:2}"; do
        [[ -f $path ]] && libraries+=("$label$path") && names+=(",$1") && peers+=,$1 && return
    done
    echo "peers: $1 is not raced; see docs/peers.md" >&2
}

# spec_of CELL NUMBER: JSON, or CONFIG/PREFIX+FIELD=VALUE..., becomes a file.
spec_of() {
    [[ $1 == '{'* || $1 != *:* ]] || { echo "$1" && return; }
    case $1 in
    '{'*) echo "$1" ;;
    *) jq --arg more "$1" '.defaults += ([$more | split("+")[1:][] | split("=")
           | {(.[0]): (.[1] as $text | try ($text | fromjson) catch $text)}] | add // {})
           | .problems |= map(select(.name // "" | startswith($more | split("+")[0] | split("/")[1] // "")))' \
           "$here/../configs/${1%%[/+]*}.json" ;;
    esac >"$reports/spec$2.json"
    echo "$reports/spec$2.json"
}

# race KIND TARGETS JOB SPEC...: one interleaved run, and its rows.
race() {
    local report=$reports/${3//[^[:alnum:]]/-}.json idle=() chosen=$peers rivals i refusal
    [[ $1 != time && $1 != bytes ]] || chosen=''
    # Without this, conda's PyTorch nests its own OpenMP in kbench's, and declines attention on several threads.
    [[ $3 != attention* || ! -f $prefix/lib/libomp.so ]] || local -x LD_PRELOAD=$prefix/lib/libomp.so
    # kbench refuses a peer that takes no case, so it goes again without that one.
    while :; do
        rivals=()
        for i in "${!libraries[@]}"; do
            [[ ! $chosen || ${idle[i]-} ]] || rivals+=(--lib "${libraries[i]}")
        done
        [[ ! $chosen ]] || rivals+=(${ISA:+--isa "$ISA"} --variant "${chosen#,}")
        rm -f "$report"
        # A peer may fail. The other checks would take most of the run at these sizes.
        "$kbench" run "${@:4}" --variant "${VARIANT:-best}" "${rivals[@]}" --time "${TIME:-0.3}" \
            --skip-check exact,special,bounds,state,repeat -o "$report" >/dev/null 2>"$reports/log" ||
            [[ -f $report ]] || fail "$(cat "$reports/log")"
        refusal=$(sed -En 's/^kbench: (library |--variant )(.*) ran no case: .*/\2/p' "$reports/log")
        for i in "${!libraries[@]}"; do
            [[ $refusal != "${libraries[i]}" ]] || idle[i]=yes refusal=${names[i]#,}
        done
        [[ $refusal && $chosen, == *",$refusal,"* ]] || break
        chosen=$chosen, chosen=${chosen/",$refusal,"/,} chosen=${chosen%,}
    done
    jq -r --arg kind "$1" --arg targets "$2" --arg job "$3" -f "$here/peers.jq" "$report" || status=1
}

command -v jq >/dev/null || fail "jq is not installed"
for path in "${OPENBLAS-}" "${BLIS-}"; do
    [[ ! $path || -f $path ]] || fail "there is no library $path"
done
versions=$(find "$prefix/conda-meta" -printf '%f\n' 2>/dev/null | sort |
    sed -En 's/^(onednn|mkl|openblas|blis|numpy|pytorch)-([0-9.]+)-.*/\1 \2,/p' | xargs) || true
# The heading has only the versions of what is raced.
[[ ! ${OPENBLAS-} ]] || versions=${versions/openblas [0-9]*([0-9.])/your OpenBLAS}
[[ ! ${BLIS-} ]] || versions=${versions/blis [0-9]*([0-9.])/your BLIS}
[[ -f $build/bench/onednn.so ]] || versions=${versions/onednn [0-9]*([0-9.])/the installed oneDNN}
add_peer onednn "${versions:+$build/bench/onednn.so}" "$build/plugins/onednn.so"
add_peer mkl "$prefix"/lib/libmkl_rt.so
add_peer openblas "${OPENBLAS-}" {"$prefix"/lib,/usr/lib/*/openblas-pthread}/libopenblas.so.0 \
    /usr/lib64/libopenblasp.so.0
add_peer blis "${BLIS-}" {"$prefix"/lib,/usr/lib/*/blis-openmp}/libblis.so.4 /usr/lib64/libbliso.so.*
add_peer libxsmm "$build/plugins/libxsmm.so"
add_peer ggml "$build/plugins/ggml.so"
add_peer numpy,torch "$build/bench/python.so"
mkdir -p "$reports"

"$kbench" info --no-limits --format json | jq -r --arg peers "${versions:-"the system's libraries,"}" \
    '"Times as fast as \($peers) on \(.machine.cpu), built with \(.build.compiler).\n"'
printf '| Job | Against | Mean | Worst | Total | Worst case |\n|---|---|--:|--:|--:|---|\n'

(($# == 0)) || race each 1.0 all "$@"
while (($# == 0)) && IFS='|' read -r -u 3 kind targets job ours theirs; do
    # shellcheck disable=SC2053 # a glob on purpose
    [[ $job != ${JOBS:-*} || ($kind == ggml && $peers != *ggml*) ]] ||
        race "$kind" "$targets" "$job" "$(spec_of "$ours" 1)" ${theirs:+"$(spec_of "$theirs" 2)"}
done 3< <(sed -En 's/ *\| */|/g; /^[a-z]/p' "$here/peers.txt")
exit $status
