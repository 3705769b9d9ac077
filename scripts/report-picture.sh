#!/bin/sh
# Usage: scripts/report-picture.sh REPORT.json PICTURE.png
# Photographs the top of a stored report's HTML page with headless Chromium. THEME (light or dark), SIZE (1200x900),
# SCALE (2 pixels a point), KBENCH and CHROMIUM set the rest.
set -eu

[ $# = 2 ] || { echo "usage: $0 REPORT.json PICTURE.png" >&2 && exit 2; }
case ${THEME:-light} in
dark) scheme=0 ;;
light) scheme=1 ;;
*) echo "$0: THEME is light or dark" >&2 && exit 2 ;;
esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${KBENCH:-build/kbench}" report "$1" --format html >"$work/page.html"
# The page is our own, and the sandbox needs privileges that containers lack. No name resolves, so Chromium stays offline.
if ! "${CHROMIUM:-chromium}" --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --hide-scrollbars \
    --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$work/profile" \
    --blink-settings=preferredColorScheme="$scheme" --force-device-scale-factor="${SCALE:-2}" \
    --window-size="$(echo "${SIZE:-1200x900}" | tr x ,)" --screenshot="$work/picture.png" "file://$work/page.html" \
    >"$work/log" 2>&1 || [ ! -s "$work/picture.png" ]; then
    cat "$work/log" >&2
    echo "$0: Chromium took no picture" >&2
    exit 1
fi
cp "$work/picture.png" "$2"
