#!/bin/bash
# The unit and system tests under ThreadSanitizer. Needs root, and the packages of tests/run.sh.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly build=build-test/threads
# Its shadow memory does not fit beside the widest address randomisation.
without_aslr=(setarch --addr-no-randomize)
# These count threads, replace malloc, or need a signal's handler to run inside a restarted write.
# The sanitizer adds a thread, has its own malloc, and puts handlers off.
disturbed='threads_share_the_packets or while_the_output_is_stuck or allocate_nothing'
disturbed+=' or a_stalled_one_can_be_left'

CC=gcc tools/build.sh $build --auto-features enabled -Db_sanitize=thread
"${without_aslr[@]}" meson test -C $build --print-errorlogs --timeout-multiplier 10
FASTPKT_BUILD=$build "${without_aslr[@]}" /usr/bin/python3 -B -m pytest -q tests/system -n 3 \
	--dist loadgroup -m 'not plain_only and not alone' -k "not ($disturbed)"
