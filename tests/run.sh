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

step() {
	printf '\n== %s (at %d s)\n' "$1" $SECONDS
}

unit_tests() {
	# With no capability, to show that they need none.
	setpriv --bounding-set -all --inh-caps -all \
		meson test -C "$1" --no-rebuild --print-errorlogs
}

# system_tests BUILD MARKERS [PYTEST OPTIONS]
system_tests() {
	local markers=$2

	[[ $1 == plain ]] || markers+=" and not plain_only"
	FASTPKT_BUILD=build-test/$1 /usr/bin/python3 -B -m pytest -q tests/system -m "$markers" "${@:3}"
}

# guest_tests KERNEL: the tests that tests/guest/KERNEL.txt lists, on that kernel in the guest.
guest_tests() {
	local tests

	mapfile -t tests < <(grep '^tests/' "tests/guest/$1.txt")
	FASTPKT_BUILD=build-test/plain tests/guest/boot.py --kernel "$1" --seconds 1500 \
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
	kcat python3-confluent-kafka default-jre-headless maven

step "Build: gcc"
options=(--werror --auto-features enabled)
CC=gcc tools/build.sh build-test/plain "${options[@]}"

# If a step fails, what runs in the background still gets to end and to report.
trap 'finish "${!running[@]}"' EXIT

step "Guest tests, begun: on the newest kernel, and on Linux 6.1"
begin guest-backports guest_tests backports
begin guest-stable guest_tests stable

step "Builds: gcc with sanitizers, clang"
# A sanitizer's report needs only line numbers, and nobody debugs the build by clang.
CC=gcc in_idle_time tools/build.sh build-test/sanitized "${options[@]}" \
	-Db_sanitize=address,undefined -Dc_args=-g1
CC=clang in_idle_time tools/build.sh build-test/clang "${options[@]}" -Dc_args=-g0

step "The structure and the ABI"
tests/areas.py --check
tests/layers.py build-test/plain
tests/abi/check.py build-test/plain
tests/abi/glibc.py build-test/plain

# The tests spend most of their time waiting, and these two fill the gaps.
step "Linters and fuzz targets, begun"
begin linters in_idle_time tests/lint.sh build-test/clang
begin fuzz-targets in_idle_time tests/fuzz/run.sh fixed

step "System tests that need the kernel to themselves"
for build in sanitized plain; do
	system_tests $build 'alone and mostly_waits'
done

step "Guest tests, ended"
finish guest-backports guest-stable

step "Unit tests"
for build in plain sanitized clang; do
	unit_tests build-test/$build
done

step "System tests under ASan and UBSan"
system_tests sanitized 'not alone' -n 4 --dist loadgroup --durations 5

step "System tests"
system_tests plain 'not alone' --after-sanitizers -n 4 --dist loadgroup --durations 5

step "Linters and fuzz targets, ended"
finish linters fuzz-targets

step "System tests that need the cores to themselves"
for build in sanitized plain; do
	system_tests $build 'alone and not mostly_waits'
done

step "Passed"
