#!/usr/bin/env bash
# `kbench gate`, from a source tree. It starts the kbench of --kbench, or the one on PATH, or else this tree's.
set -euo pipefail

tree=$(realpath "$(dirname "$0")/..")
top=$(git rev-parse --show-toplevel) || exit 2
cd "$top"
kbench=kbench previous=''
for word in "$@"; do
    [ "$previous" != --kbench ] || kbench=$word
    previous=$word
done
# An installed kbench may be older than a tree that gates itself.
if [ "$tree" = "$top" ] || ! "$kbench" gate --help >/dev/null 2>&1; then
    make -C "$tree" BUILD=build >&2 || exit 2
    kbench=$tree/build/kbench
fi
exec "$kbench" gate "$@"
