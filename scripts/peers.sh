#!/usr/bin/env bash
# Usage: scripts/peers.sh [blas [SPEC] | targets [GLOB] | python [CASE...]]
# Runs the races of peers.txt against the peers that are installed. It prints Markdown, with missed targets in bold:
# all three tables, or the one that is named. These variables set the rest:
#   KBENCH           build/kbench
#   VARIANT          ours: avx2, for which the targets were set, or else this CPU's nearest. NumPy and PyTorch can't
#                    be capped to that, so they meet our best
#   TIME             seconds for each case and variant
#   OPENBLAS, BLIS   the libraries. PEERS_SPEC stands for SPEC, and THREADS_CASE is raced on two threads against one
#   JOBS             stands for GLOB, which picks the second table's rows by their job
#   PYTHON           an interpreter with NumPy, and for embedding_bag PyTorch. CASES stands for CASE...
#   ROUNDS           turns for each of those cases. 0 leaves THREADS_CASE out
# shellcheck disable=SC2016 # jq's variables
set -euo pipefail
export LC_NUMERIC=C

here=$(dirname "$0") kbench=${KBENCH:-build/kbench}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
report=$work/report.json

# The other checks need references of their own, which would take most of the run at these sizes.
ONE_CHECK=(--skip-check "exact,special,bounds,state,repeat")
FIGURES='
    def fixed($digits): pow(10; $digits) as $unit | . * $unit | round
        | "\(. / $unit | floor).\(. % $unit + $unit | tostring | .[1:])";
    def judged($target): fixed(if ($target | length) > 4 then 3 else 2 end) as $shown
        | if . < ($target | tonumber) then "**\($shown)**" else $shown end;'

fail() {
    echo "peers: $1" >&2
    exit 2
}

# rows RACE...: those rows of the table, without spaces around their bars.
rows() {
    sed -E 's/ *\| */|/g' "$here/peers.txt" | grep -E "^($(IFS='|' && echo "$*"))\|"
}

# measure KBENCH_ARGUMENT...: one interleaved run, into $report.
measure() {
    "$kbench" run "$@" -o "$report" >"$work/log" 2>&1
}

must_pass() {
    measure "$@" || fail "kbench did not pass $1: $(cat "$work/log")"
}

# find_library NAME VARIABLE PACKAGES USUAL_PATH...: adds it to `peers` and `libraries`, or says how to get it.
find_library() {
    local path
    [[ ! ${!2-} || -f ${!2} ]] || fail "no $1 at ${!2}"
    for path in "${!2-}" "${@:4}"; do
        [[ -f $path ]] && peers+=,${1,,} && libraries+=(--lib "${1,,}=$path") && return
    done
    printf '%s is not raced: install %s, or set %s.\n\n' "$1" "$3" "$2"
}

race_blas() {
    local targets spec peers='' libraries=() options=(--time "${TIME:-1}" --skip-check "exact,special")
    local threads_case=${THREADS_CASE:-gemm:m=2048,n=2048,k=2048}
    IFS='|' read -r _ targets spec < <(rows blas)
    find_library OpenBLAS OPENBLAS 'libopenblas0-pthread or openblas-threads' \
        /usr/lib/*/openblas-pthread/libopenblas.so.0 /usr/lib64/libopenblasp.so.0
    find_library BLIS BLIS 'libblis4-openmp or blis-openmp' /usr/lib/*/blis-openmp/libblis.so.4 /usr/lib64/libbliso.so.*
    [[ $peers ]] || return 0
    if [[ $ours == avx2 ]] && grep -qw avx512f /proc/cpuinfo; then
        # BLIS 0.9 takes only a number here. 3 is its haswell configuration.
        export OPENBLAS_CORETYPE=Haswell BLIS_ARCH_TYPE=3
        echo "peers: OpenBLAS and BLIS are capped to AVX2" >&2
    fi

    # A peer may fail a check and still be timed, as BLIS 0.9 does by reading past the end of C.
    measure "${1:-${PEERS_SPEC:-$spec}}" --variant "$ours$peers" "${libraries[@]}" "${options[@]}" ||
        (($? == 1)) || fail "$(cat "$work/log")"
    jq -r --arg ours "$ours" --arg mean "${targets% *}" --arg lowest "${targets#* }" "$FIGURES"'
        def rate: if (.gflops // 0) == 0 or (.variant == $ours and .status != "pass")
            then error("\(.variant) has status \(.status) on \(.case)") else .gflops end;
        [.results | group_by(.case_index)[] | (map({(.variant): rate}) | add) + {id: .[0].case}
            | .ratio = .[$ours] / ([.openblas, .blis] | max)]
        | "| Case | \($ours), GFLOP/s | OpenBLAS | BLIS | Times as fast as the faster |", "|---|--:|--:|--:|--:|",
        (.[] | "| `\(.id)` | \([.[$ours], .openblas, .blis | (values | fixed(1)) // ""] | join(" | ")) | \(
            .ratio | judged($lowest)) |"),
        (map(.ratio) | "\nGeometric mean \(map(log) | add / length | exp | judged($mean)), lowest \(
            min | judged($lowest)). The targets are \($mean) and \($lowest).")' "$report"

    [[ ${ROUNDS-} != 0 ]] || return 0
    must_pass "$threads_case" "$threads_case,threads=2" --variant "$ours" "${options[@]}"
    jq -r --arg id "$threads_case" "$FIGURES"'.results | "Two threads are \(
        .[1].gflops / .[0].gflops | judged("1.8")) times as fast as one on `\($id)`. The target is 1.8."' "$report"
}

# The table's CONFIG+FIELD=VALUE becomes a file.
spec_of() {
    [[ $1 =~ ^([^:+]+)\+(.*)=(.*) ]] || { echo "$1" && return; }
    jq --arg field "${BASH_REMATCH[2]}" --arg value "${BASH_REMATCH[3]}" \
        '.defaults[$field] = ($value | tonumber? // $value)' "$here/../configs/${BASH_REMATCH[1]}.json" >"$work/$1.json"
    echo "$work/$1.json"
}

race_targets() {
    local onednn race targets our_cases job against their_cases theirs options
    [[ $ours != avx2 ]] || export ONEDNN_MAX_CPU_ISA=AVX2
    # The name of oneDNN's file has its version. This is empty if the plugin doesn't load.
    onednn=$("$kbench" check gelu:n=1 --lib onednn --variant onednn --format json 2>/dev/null |
        jq -r 'first(.libraries[].path | select(test("libdnnl")))') || true
    [[ $onednn ]] || printf 'oneDNN is not raced: install libdnnl-dev, or set DNNL_PREFIX, and run make plugins.\n\n'
    printf '| Job | Against | Target | Times as fast |\n|---|---|--:|--:|\n'

    while IFS='|' read -r -u 3 race targets our_cases job against their_cases; do
        # shellcheck disable=SC2053 # a glob on purpose
        [[ $job == ${1:-${JOBS:-*}} ]] || continue
        theirs=$ours options=(--time "${TIME:-0.3}")
        [[ $race != network ]] || options=(--time "${TIME:-0.1}")
        if [[ $race == onednn ]]; then
            [[ $onednn ]] || continue
            theirs=onednn against="oneDNN ${onednn##*libdnnl.so.}${against:+"'s $against"}" options+=(--lib onednn)
        fi
        must_pass "$(spec_of "$our_cases")" ${their_cases:+"$their_cases"} --variant "$ours,$theirs" \
            "${options[@]}" "${ONE_CHECK[@]}"
        jq -r --arg ours "$ours" --arg theirs "$theirs" --arg race "$race" --arg job "$job" --arg against "$against" \
            --arg targets "$targets" --arg their_cases "$their_cases" "$FIGURES"'
            def total(variant): map(select(.variant == variant)
                | (.time.mean_ns // error("\(.variant) has no time on \(.case)")) as $ns
                | .count * (if $race == "bytes" then 1 / .gbps else $ns end)) | add;
            def ratio: if $their_cases == "" then total($theirs) / total($ours) else (last.case_index / 2) as $middle
                | (map(select(.case_index > $middle)) | total($theirs))
                / (map(select(.case_index < $middle)) | total($ours)) end;
            def row(job; $target): "| \(job) | \($against) | \($target) | \(judged($target)) |";
            ($targets | split(" ")) as [$target, $worst] | .results | (ratio | row($job; $target)),
            (select($worst) | group_by(.case) | map(ratio) | min | row("\($job), its worst layer"; $worst))' "$report"
    done 3< <(rows time network bytes onednn)
}

# The first python3 on PATH may be a private one that can't see the distribution's packages.
find_python() {
    local module python
    for module in torch numpy; do
        for python in python3 /usr/bin/python3; do
            "$python" -c "import $module" 2>/dev/null && echo "$python" && return
        done
    done
    return 0
}

# NumPy and PyTorch can't be loaded as libraries, so they take turns with kbench on one CPU, and the ratio is the
# median turn's. One process serves every turn, since importing PyTorch takes seconds.
race_python() {
    local python=${PYTHON:-$(find_python)} seconds=${TIME:-0.1} rounds=${ROUNDS:-11} cases=${*:-${CASES-}}
    local versions races=(numpy torch) case turn
    [[ $python ]] || { echo 'Not raced: no Python with NumPy was found. Set PYTHON to one.' && return; }
    [[ $rounds =~ ^[1-9][0-9]*$ ]] || fail "ROUNDS is \"$rounds\", not a whole number above 0"

    # PyTorch's embedding operators allocate their result, so malloc is told to keep freed pages.
    mkfifo "$work/requests" "$work/replies"
    OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
        MALLOC_MMAP_THRESHOLD_=$((32 << 20)) MALLOC_TRIM_THRESHOLD_=$((1 << 30)) \
        "$python" "$here/../tests/bench/python_peers.py" "$seconds" <"$work/requests" >"$work/replies" &
    exec 3>"$work/requests" 4<"$work/replies"
    read -r versions <&4 || fail "$python can't run the peers; set PYTHON to an interpreter that has NumPy"
    [[ $versions != *"no PyTorch"* ]] || races=(numpy)

    for case in ${cases:-$(rows "${races[@]}" | cut -d '|' -f 3)}; do
        for _ in $(seq "$rounds"); do
            must_pass "$case" --variant "${VARIANT:-best}" --time "$seconds" "${ONE_CHECK[@]}"
            echo "$report" >&3
            read -r turn <&4 || fail "the peers did not run $case"
            echo "$turn"
        done
    done >"$work/turns"

    jq -rs --arg versions "$versions" --argjson rounds "$rounds" "$FIGURES"'
        def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
        def time(side): map(side | values) | if length > 0 then median / 1000 | fixed(2) else "" end;
        def ratios(peer): map((peer | values) / .kbench) | select(length > 0);
        "| Case | Variant | kbench, µs | NumPy | PyTorch | Faster peer / kbench | Range |",
        "|---|---|--:|--:|--:|--:|--:|",
        (range(0; length; $rounds) as $first | .[$first:$first + $rounds]
            | ([ratios(.numpy), ratios(.torch)] | min_by(median)) as $ratios
            | "| `\(.[0].case)` | \(.[0].variant) | \(time(.kbench)) | \(time(.numpy)) | \(time(.torch)) | \(
                $ratios | median | judged("1.0")) | \($ratios | min | fixed(2)) to \($ratios | max | fixed(2)) |"),
        "\nMedians of \($rounds) turns. The target is 1.0. \($versions)."' "$work/turns"
}

# Each table gets a process of its own, so that one that fails doesn't stop the others.
race_all() {
    local table status=0
    jq -r --arg ours "$ours" '"`\($ours)` on \(.machine.cpu), \(.machine.cores) cores, built with \(.build.compiler)."
        + " A figure in bold misses its target."' <<<"$info"
    for table in 'blas f32 GEMM against OpenBLAS and BLIS' 'targets Against oneDNN, and across cases' \
        'python Against PyTorch and NumPy'; do
        printf '\n### %s\n\n' "${table#* }"
        "$0" "${table%% *}" || { echo "peers: \"${table#* }\" did not finish" >&2 && status=1; }
    done
    return $status
}

[[ ${1:-all} =~ ^(all|blas|targets|python)$ ]] || fail "there is no table $1; there are blas, targets and python"
command -v jq >/dev/null || fail "jq is not installed"
info=$("$kbench" info --no-limits --format json)
ours=${VARIANT:-$(jq -r '.machine.isas | map(select(IN("scalar", "sse42", "avx", "avx2", "neon"))) | last' <<<"$info")}
"race_${1:-all}" "${@:2}"
