#!/bin/bash
# Usage: scripts/lint-layers.sh [ROOT]
# Fails on an #include that runs against the order of docs/architecture.md, which also rules out cycles of folders.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

LAYERS="base compile machine tensor family spec model protocol worker target supervisor check measure analysis format run ci cli"
FAMILIES=$(for file in kernels/*/family.c; do basename "$(dirname "$file")"; done | xargs)

# shellcheck disable=SC2016
RULES='
function refuse(why) { print $1 ":" $2 ": includes " header ", but " why; failed = 1 }
BEGIN {
    for (i = split(layers, names, " "); i > 0; i--) rank[names[i]] = i
    for (i = split(families, names, " "); i > 0; i--) family[names[i]] = 1
}
{
    split($1, from, "/"); split($3, quoted, /["<>]/); header = quoted[2]; split(header, to, "/")
    if (to[1] == "src" || to[1] == "kernels" || (to[1] == ".." && header != "../kbench.h"))
        refuse("paths start inside src/ or kernels/")
    else if (from[1] != "src" && to[1] in rank) refuse(from[1] "/ takes nothing from src/")
    else if (from[1] == "kernels" && to[1] == "plugins") refuse("kernels/ takes nothing from plugins/")
    else if (from[1] == "src" && !(from[2] in rank)) refuse("src/" from[2] " is no layer")
    else if (from[1] == "src" && to[1] in rank && rank[to[1]] > rank[from[2]]) refuse(to[1] " builds on " from[2])
    else if ((from[1] == "src" || from[2] == "simd") && to[1] in family) refuse("it may name no family")
}
END { exit failed }'

includes=$(grep -rnE '^\s*#\s*include\s*["<]' src kernels plugins)
awk -F : -v layers="$LAYERS" -v families="$FAMILIES" "$RULES" <<<"$includes"

# Within a folder, no headers include each other. tsort names those that do.
sed -E 's|^(src/\|kernels/)?([^:]*):[^"<]*["<]([^">]*).*|\2 \3|' <<<"$includes" | tsort >/dev/null
