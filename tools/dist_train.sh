#!/usr/bin/env bash
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 CONFIG GPUS [flags of mmvid train]" >&2; exit 2; }
exec bash "$(dirname "$0")/launch.sh" train.py "$2" "$1" "${@:3}"
