#!/usr/bin/env bash
# Builds a base revision beside the checkout, and races the checkout against it. docs/gate.md has examples.
set -euo pipefail

usage() {
    cat <<'END'
Usage: ci-gate.sh BASE_REF [OPTION...] [-- OPTION FOR kbench ab...]

Run it inside a git checkout. Paths are relative to the top of that checkout.

  --build COMMAND   builds one side, in a shell, from its top (make)
  --target PATH     what that builds: a kbench binary, a plugin or a CBLAS library (build/kbench)
  --kbench PATH     the kbench that judges (the target, if it is named kbench; else the one on PATH)
  --spec FILE       the cases (configs/ci.json)
  --accept FILE     intended changes; only entries added since the base count (perf-accept.json)

The exit code is that of kbench ab, or 2 if a side can't be built.
END
}

fail() {
    echo "ci-gate: $*" >&2
    exit 2
}

base_ref='' build=make target=build/kbench kbench='' spec=configs/ci.json accept=''
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --) shift && break ;;
    --build | --target | --kbench | --spec | --accept)
        [ $# -gt 1 ] || fail "$1 needs a value"
        printf -v "${1#--}" %s "$2"
        shift
        ;;
    -*) fail "unknown option $1; options for kbench ab go after --" ;;
    *) [ -z "$base_ref" ] || fail "one BASE_REF is enough, and \"$1\" is a second" && base_ref=$1 ;;
    esac
    shift
done
[ -n "$base_ref" ] || { usage >&2 && exit 2; }

top=$(git rev-parse --show-toplevel) || fail "run it inside a git checkout"
cd "$top"
commit=$(git rev-parse --verify --quiet "$base_ref^{commit}") ||
    fail "there is no revision \"$base_ref\" here; a shallow clone must fetch it first"
[ -f "$spec" ] || fail "there is no spec $spec; name one with --spec"
# Not an error: a workflow may name the file before anyone has needed an entry.
[ -z "$accept" ] || [ -f "$accept" ] || echo "ci-gate: there is no $accept, so no change is accepted" >&2
accept=${accept:-perf-accept.json}
if [ -z "$kbench" ]; then
    [ "${target##*/}" = kbench ] && kbench=./$target || kbench=kbench
fi

scratch=$(mktemp -d)
base=$scratch/base
trap 'git worktree remove --force "$base" 2>/dev/null || true; rm -rf "$scratch"' EXIT
git worktree add --quiet --detach "$base" "$commit"
[ ! -f "$base/.gitmodules" ] || git -C "$base" submodule --quiet update --init --recursive

build_side() {
    echo "ci-gate: building $1" >&2
    if ! (cd "$2" && sh -c "$build") >"$scratch/log" 2>&1; then
        tail -n 40 "$scratch/log" >&2
        fail "\"$build\" failed for $1"
    fi
    [ -f "$2/$target" ] || fail "\"$build\" made no $target for $1"
}
build_side "the base, $base_ref" "$base"
build_side "the checkout" "$top"
found=$(command -v "$kbench") || fail "can't find $kbench; name the judge with --kbench"
judge=$(realpath "$found")

# Deleting a case is the other way to get a slowdown past the gate, so reviewers should see it.
list_removed_cases() {
    local removed
    if ! (cd "$base" && "$judge" list "$spec") >"$scratch/before"; then
        echo "ci-gate: can't tell which cases were removed, as the base's $spec can't be read" >&2
        return
    fi
    "$kbench" list "$spec" >"$scratch/after"
    removed=$(grep -vxFf "$scratch/after" "$scratch/before") || return 0
    printf 'ci-gate: cases removed from %s since %s:\n  %s\n' "$spec" "$base_ref" "${removed//$'\n'/$'\n'  }" >&2
}
[ ! -f "$base/$spec" ] || list_removed_cases

accepted=()
if [ -f "$accept" ]; then
    accepted=(--accept "$accept")
    [ ! -f "$base/$accept" ] || accepted+=(--spent "$base/$accept")
fi
code=0
"$kbench" ab "$spec" --old "$base/$target" --new "./$target" "${accepted[@]}" "$@" || code=$?
if [ "$code" -eq 1 ]; then
    echo "ci-gate: to accept a change, add its entry to $accept; those already in $base_ref don't count" >&2
fi
exit "$code"
