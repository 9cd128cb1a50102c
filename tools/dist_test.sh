#!/usr/bin/env bash
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 CONFIG CHECKPOINT GPUS [flags of mmvid test]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch.sh" test.py "$3" "$1" "$2" "${@:4}"
