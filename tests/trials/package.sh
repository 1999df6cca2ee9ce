#!/bin/bash
# Runs the demo, then builds the Debian package, installs it and runs the pair from it. It installs
# into /usr, so run it through fresh-root.sh.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ $PWD != /src/libfastpkt ]]; then
	echo "Run it as: sudo tests/trials/fresh-root.sh bookworm $0" >&2
	exit 2
fi
tools/demo.sh
tools/make-deb.sh
apt-get install -qq --no-install-recommends ./build-deb/*.deb >/dev/null
for example in docs/examples/{send,receive,bridge,dns_count}.c; do
	# shellcheck disable=SC2046
	cc -Wall -Werror -o /tmp/example "$example" $(pkg-config --cflags --libs libfastpkt libfastpkt-capture)
done
# The tests' tools are those in $FASTPKT_BUILD/tools.
mkdir /tmp/installed
ln -s /usr/bin /tmp/installed/tools
FASTPKT_BUILD=/tmp/installed tests/trials/long_run.py --frames 1000000
