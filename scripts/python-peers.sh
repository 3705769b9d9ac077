#!/bin/sh
# Usage: scripts/python-peers.sh [CASE...]
exec "$(dirname "$0")/peers.sh" python "$@"
