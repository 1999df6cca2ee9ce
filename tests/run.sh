#!/bin/bash
# Installs what is missing, then runs the linters and every test, plain and under ASan and UBSan.
# With arguments it runs only some of the tests: see --help.
set -euo pipefail
if (($#)); then
	exec "$(dirname "$0")/areas.py" "$@"
fi
cd "$(dirname "$0")/.."

if ((EUID)); then
	echo "The system tests make network namespaces, which needs root: sudo $0" >&2
	echo "The unit tests do not: $0 quick --unit" >&2
	exit 1
fi

# The plain build lies as deep in the tree as a user's build does. The compiler then sees the same
# paths in both, so the builds of test_packaging.py find their objects in the compiler's cache.
readonly plain=build-test-plain sanitized=build-test/sanitized clang=build-test/clang
export CCACHE_DIR=$PWD/build-test/ccache CCACHE_MAXSIZE=500M CCACHE_DEPEND=1 CCACHE_NOHASHDIR=1 \
	CCACHE_IGNOREOPTIONS=-Werror

step() {
	printf '\n== %s (at %d s)\n' "$1" $SECONDS
}

unit_tests() {
	# With no capability, to show that they need none.
	setpriv --bounding-set -all --inh-caps -all \
		meson test -C "$1" --no-rebuild --print-errorlogs
}

# system_tests FOLDER MARKERS [PYTEST OPTIONS]
system_tests() {
	local markers=$2

	[[ $1 == "$plain" ]] || markers+=" and not plain_only"
	FASTPKT_BUILD=$1 /usr/bin/python3 -B -m pytest -q tests/system -m "$markers" "${@:3}"
}

# guest_tests KERNEL: the tests that tests/guest/KERNEL.txt lists, on that kernel in the guest.
guest_tests() {
	local tests

	mapfile -t tests < <(grep '^tests/' "tests/guest/$1.txt")
	FASTPKT_BUILD=$plain tests/guest/boot.py --kernel "$1" --seconds 1500 \
		python3 -B -m pytest -q "${tests[@]}"
}

# in_idle_time COMMAND...: it gives way at once to any test that wants its core.
in_idle_time() {
	chrt --idle 0 "$@"
}

# begin NAME COMMAND...: runs the command in the background, into build-test/NAME.log.
declare -A running
begin() {
	{
		TIMEFORMAT='(%0R s, and %0U + %0S s of CPU time)'
		time "${@:2}"
	} >"build-test/$1.log" 2>&1 &
	running[$1]=$!
}

# finish NAME...: waits for those commands and shows their logs. It fails if any of them failed.
finish() {
	local name result status=0

	for name; do
		result=passed
		wait "${running[$name]}" || result=FAILED status=1
		unset "running[$name]"
		echo "-- $name: $result"
		cat "build-test/$name.log"
	done
	return $status
}

step "Packages"
tools/install-packages.sh libcmocka-dev g++ git man-db clang-format clang-tidy shellcheck flake8 \
	mypy python3-pytest tcpdump tshark ethtool iputils-ping kmod debian-archive-keyring \
	libclang-rt-dev systemd python3-pytest-xdist procps libmsgpack-dev strace openssl \
	valgrind abigail-tools nftables zstd lz4 e2fsprogs mount util-linux-extra \
	kcat python3-confluent-kafka default-jre-headless maven ccache \
	python3-crc32c python3-lz4 python3-zstandard

step "Build: gcc"
options=(--werror --auto-features enabled)
CC="ccache gcc" tools/build.sh $plain "${options[@]}"

# If a step fails, what runs in the background still gets to end and to report.
trap 'find tests -name __pycache__ -prune -exec rm -r {} +; finish "${!running[@]}"' EXIT

step "Kafka, promtool, and the tests' bytecode"
tests/support/kafka/fetch.sh
/usr/bin/python3 -B tests/support/promtool.py
# Otherwise each worker of each step, and each guest, would compile the tests again.
FASTPKT_BUILD=$plain PYTHONDONTWRITEBYTECODE='' /usr/bin/python3 -m pytest -qq --collect-only \
	tests/system tests/guest >build-test/collection.log || { cat build-test/collection.log && false; }

step "Guest tests, begun: on the newest kernel, and on Linux 6.1"
begin guest-backports guest_tests backports
begin guest-stable guest_tests stable

step "Builds: gcc with sanitizers, clang"
# A sanitizer's report needs only line numbers, and nobody debugs the build by clang. That build is
# for the unit tests. clang-tidy gives clang's warnings about every other file.
CC=gcc in_idle_time tools/build.sh $sanitized "${options[@]}" \
	-Db_sanitize=address,undefined -Doptimization=1 -Dc_args=-g1
CC=clang in_idle_time tools/build.sh $clang "${options[@]}" -Dc_args=-g0 -- meson-test-prereq

step "The structure and the ABI"
tests/areas.py --check
tests/layers.py $plain
tests/abi/check.py $plain
tests/abi/glibc.py $plain

# The tests spend most of their time waiting, and these two fill the gaps.
step "Linters and fuzz targets, begun"
begin linters in_idle_time tests/lint.sh $clang
begin fuzz-targets in_idle_time tests/fuzz/run.sh fixed

step "System tests that need the kernel to themselves"
for build in $sanitized $plain; do
	system_tests "$build" 'alone and mostly_waits'
done

step "Guest tests, ended"
finish guest-backports guest-stable

step "Unit tests"
for build in $plain $sanitized $clang; do
	unit_tests "$build"
done

step "System tests under ASan and UBSan"
system_tests $sanitized 'not alone' -n 4 --dist loadgroup --durations 5

step "System tests"
CC="ccache gcc" system_tests $plain 'not alone' --after-sanitizers -n 4 --dist loadgroup \
	--durations 5

step "Linters and fuzz targets, ended"
finish linters fuzz-targets

step "System tests that need the cores to themselves"
system_tests $plain 'alone and not mostly_waits'

step "Passed"
