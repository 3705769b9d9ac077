#!/usr/bin/env bash
# Usage: scripts/peers.sh KBENCH
# Races every family against the peers that are installed, and prints the tables in docs/speed.md. VARIANT is ours:
# by default avx2, for which the targets were set, or else this CPU's nearest. JOBS picks rows of targets.sh.
# The three scripts that it runs list their other settings.
set -euo pipefail

export KBENCH=${1:?usage: peers.sh KBENCH}
here=$(dirname "$0")
command -v jq >/dev/null || { echo "peers: jq is not installed" >&2 && exit 2; }
info=$("$KBENCH" info --no-limits --format json)

# On a CPU with wider ISAs the other peers are capped, but NumPy and PyTorch aren't, so they meet our best.
python_variant=${VARIANT:-best}
VARIANT=${VARIANT:-$(jq -r '.machine.isas | map(select(IN("scalar", "sse42", "avx", "avx2", "neon"))) | last' <<<"$info")}
export VARIANT

# The first python3 on PATH may be a private one that can't see the distribution's packages.
find_python() {
    local module python
    for module in torch numpy; do
        for python in python3 /usr/bin/python3; do
            "$python" -c "import $module" 2>/dev/null && echo "$python" && return
        done
    done
}

# section TITLE COMMAND...: status 77 means that none of its peers is installed, and it has said so.
section() {
    printf '\n### %s\n\n' "$1"
    "${@:2}" || [ $? -eq 77 ] || failed+=("$1")
}

race_python() {
    PYTHON=${PYTHON:-$(find_python)}
    [ -n "$PYTHON" ] || { echo 'Not raced: no Python with NumPy was found. Set PYTHON to one.' && return; }
    PYTHON=$PYTHON VARIANT=$python_variant "$here/python-peers.sh"
}

jq -r --arg variant "$VARIANT" '"`\($variant)` on \(.machine.cpu), \(.machine.cores) cores, built with \(.build.compiler)."
    + " A figure in bold misses its target."' <<<"$info"
failed=()
section 'f32 GEMM against OpenBLAS and BLIS' "$here/gemm-peers.sh" "$KBENCH" "${PEERS_SPEC:-gemm-peers}"
section 'Against oneDNN, and across cases' "$here/targets.sh" "$KBENCH" "${JOBS:-*}"
section 'Against PyTorch and NumPy' race_python

for title in "${failed[@]}"; do
    echo "peers: \"$title\" did not finish" >&2
done
[ ${#failed[@]} -eq 0 ]
