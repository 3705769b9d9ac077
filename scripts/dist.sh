#!/usr/bin/env bash
# Usage: dist.sh BUILD NAME COMMIT
# Packs the sources as BUILD/NAME.tar.gz. The same files and commit give the same bytes, whoever packs them and when.
set -euo pipefail
build=$1 name=$2 commit=$3
export LC_ALL=C
unset GZIP TAR_OPTIONS

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

list_files() {
    if [ -e .git ]; then
        git ls-files -z | grep -zvxFf <(git ls-files --deleted)
    else
        # An unpacked tarball: all but what building, testing and `kbench run` leave behind.
        find . \( -path ./build -o -path "./$(realpath -m --relative-to=. "$build")" -o -name __pycache__ \
            -o -name .pytest_cache -o -path './results/*-????????-??????-*' \) -prune -o ! -type d -print0
    fi
}

if [ -e .git ]; then
    time=$(git log -1 --no-show-signature --format=%ct)
else
    time=$(stat --format=%Y Makefile)
fi

mkdir -p "$scratch/$name" "$build"
list_files | xargs -0 cp --parents --no-dereference --preserve=mode --target-directory="$scratch/$name" --
# mk/compile.mk reads this where there is no git to ask.
echo "$commit" >"$scratch/$name/.commit"
tar --create --directory="$scratch" --format=ustar --sort=name --mtime="@${SOURCE_DATE_EPOCH:-$time}" \
    --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX,a-s "$name" | gzip --no-name >"$scratch/tarball"
mv "$scratch/tarball" "$build/$name.tar.gz"
[[ $commit != *-dirty ]] || echo "warning: the tarball holds changes that aren't committed" >&2
echo "$build/$name.tar.gz"
