#!/bin/bash
# The unit and system tests under ThreadSanitizer. Needs root, and the packages of tests/run.sh.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly build=build-test/threads
# Its shadow memory does not fit beside the widest address randomisation.
without_aslr=(setarch --addr-no-randomize)

CC=gcc tools/build.sh $build --auto-features enabled -Db_sanitize=thread
"${without_aslr[@]}" meson test -C $build --print-errorlogs --timeout-multiplier 10
FASTPKT_BUILD=$build "${without_aslr[@]}" /usr/bin/python3 -B -m pytest -q -m 'not plain_only' \
	"${@:-tests/system}"
