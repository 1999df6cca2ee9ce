#!/bin/bash
# build.sh FOLDER [MESON OPTIONS]: sets up or updates a build, and speaks only if that fails.
set -euo pipefail

folder=$1
shift
setup=(meson setup "$folder" "$(dirname "$0")/.." "$@")
[[ ! -f $folder/build.ninja ]] || setup+=(--reconfigure)
if ! log=$("${setup[@]}" 2>&1 && ninja -C "$folder" 2>&1); then
	echo "$log" >&2
	exit 1
fi
