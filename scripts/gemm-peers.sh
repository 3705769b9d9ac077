#!/bin/sh
# Races our GEMM against OpenBLAS and BLIS on one thread, then two threads against one, and prints Markdown, with
# missed targets in bold. It exits 77 if neither is installed.
# Usage: scripts/gemm-peers.sh KBENCH [SPEC]
# OPENBLAS and BLIS may name the libraries, and VARIANT ours (avx2). TIME is the seconds for each case and variant.
# THREADS_CASE is the case for two threads against one; ROUNDS=0 leaves that out.
set -eu

fail() {
    echo "gemm-peers: $1" >&2
    exit 2
}

[ $# -eq 1 ] || [ $# -eq 2 ] || fail "usage: $0 KBENCH [SPEC]"
kbench=$1
spec=${2:-gemm-peers}
ours=${VARIANT:-avx2}
seconds=${TIME:-1}
threads_case=${THREADS_CASE:-gemm:m=2048,n=2048,k=2048}
export LC_ALL=C

first_file() {
    for file in "$@"; do
        if [ -f "$file" ]; then
            echo "$file"
            return
        fi
    done
}

openblas=${OPENBLAS:-$(first_file /usr/lib/*/openblas-pthread/libopenblas.so.0 /usr/lib64/libopenblasp.so.0)}
blis=${BLIS:-$(first_file /usr/lib/*/blis-openmp/libblis.so.4 /usr/lib64/libbliso.so.*)}
[ -z "$openblas" ] || [ -f "$openblas" ] || fail "no OpenBLAS at $openblas"
[ -z "$blis" ] || [ -f "$blis" ] || fail "no BLIS at $blis"
[ -n "$openblas" ] || echo "OpenBLAS is not raced: install libopenblas0-pthread or openblas-threads, or set OPENBLAS."
[ -n "$blis" ] || echo "BLIS is not raced: install libblis4-openmp or blis-openmp, or set BLIS."
[ -n "$openblas$blis" ] || exit 77
[ -n "$openblas" ] && [ -n "$blis" ] || echo

if [ "$ours" = avx2 ] && grep -qw avx512f /proc/cpuinfo; then
    # BLIS 0.9 takes only a number here. 3 is its haswell configuration.
    export OPENBLAS_CORETYPE=Haswell BLIS_ARCH_TYPE=3
    echo "gemm-peers: the peers are capped to AVX2" >&2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# Runs kbench, and prints each result as "case variant status gflops". A peer may fail a check and
# still be timed, as BLIS 0.9 does by reading past the end of C, so status 1 is left for the reader to judge.
# The checks that are left out need references of their own, which would take most of the run at these sizes.
measure() {
    "$kbench" run "$@" --skip-check exact,special --format csv -o "$work/report.json" >"$work/results.csv" || [ $? -eq 1 ]
    awk -F, '
        # Commas inside quotes become semicolons, so that the others separate the columns.
        {
            parts = split($0, part, "\"")
            line = ""
            for (i = 1; i <= parts; i++) {
                if (i % 2 == 0) gsub(/,/, ";", part[i])
                line = line part[i]
            }
            $0 = line
        }
        NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
        {
            gsub(/;/, ",", $column["case"])
            print $column["case"], $column["variant"], $column["status"], $column["gflops"] + 0
        }' "$work/results.csv"
}

measure "$spec" --variant "$ours${openblas:+,openblas}${blis:+,blis}" --time "$seconds" \
    ${openblas:+--lib "openblas=$openblas"} ${blis:+--lib "blis=$blis"} >"$work/peers"
judged='function judged(ratio, target) { return sprintf(ratio < target ? "**%.2f**" : "%.2f", ratio) }'
awk -v ours="$ours" "$judged"'
    $4 == 0 || ($2 == ours && $3 != "pass") {
        print "gemm-peers: " $2 " has status " $3 " on " $1 >"/dev/stderr"
        broken = 1
    }
    !($1 in seen) { seen[$1]; cases[++count] = $1 }
    { rate[$1, $2] = sprintf("%.1f", $4) }
    $2 == ours { own[$1] = $4 }
    $2 != ours && $4 > fastest[$1] { fastest[$1] = $4 }
    END {
        if (broken || count == 0) exit 1
        print "| Case | " ours ", GFLOP/s | OpenBLAS | BLIS | Times as fast as the faster |"
        print "|---|--:|--:|--:|--:|"
        for (i = 1; i <= count; i++) {
            id = cases[i]
            ratio = own[id] / fastest[id]
            logs += log(ratio)
            if (i == 1 || ratio < lowest) lowest = ratio
            printf "| `%s` | %s | %s | %s | %s |\n", id, rate[id, ours], rate[id, "openblas"], rate[id, "blis"],
                judged(ratio, 0.9)
        }
        printf "\nGeometric mean %s, lowest %s. The targets are 1.0 and 0.9.\n",
            judged(exp(logs / count), 1), judged(lowest, 0.9)
    }' "$work/peers"

[ "${ROUNDS:-1}" -gt 0 ] || exit 0
measure "$threads_case" "$threads_case,threads=2" --variant "$ours" --time "$seconds" >"$work/threads"
awk -v id="$threads_case" "$judged"'
    $3 != "pass" { exit 1 }
    NR == 1 { one = $4 }
    NR == 2 { printf "Two threads are %s times as fast as one on `%s`. The target is 1.8.\n", judged($4 / one, 1.8), id }
    ' "$work/threads" || fail "$ours did not pass on $threads_case"
