#!/bin/bash
# Usage: [SINCE=COMMIT] scripts/tidy.sh FILE COMPILER_FLAG...
# Runs clang-tidy, which is slow, and sees only one file and its headers. So it is left out if those, the checks and
# the flags are all as they were in SINCE.
set -euo pipefail

is_unchanged() {
    local rule files
    [[ ${SINCE-} ]] && rule=$(clang -MM -MT '' -w "$@") || return
    # The generated headers follow from the makefiles.
    mapfile -t files < <(tr -s ' :\n\134' '\n' <<<"$rule" | grep -v -e '^$' -e /gen/)
    git ls-files --error-unmatch -- "${files[@]}" >/dev/null 2>&1 &&
        git --no-optional-locks diff --quiet "$SINCE" -- "${files[@]}" .clang-tidy "$0" mk/{isa,compile,lint}.mk \
            "${1%/*}/family.mk"
}

is_unchanged "$@" || exec clang-tidy --quiet "$1" -- "${@:2}"
