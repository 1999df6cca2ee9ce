#!/bin/bash
# run.sh SECONDS [TARGET...]: builds the libFuzzer targets, and runs each that long from a fixed
# seed. A target's first inputs are what `fuzz_TARGET_seeds.py FOLDER` writes, if there is one.
#
# run.sh fixed [TARGET...] tries the same inputs every time, however fast the machine is. CI uses
# it, so that a failure there comes from a change to the code.
set -euo pipefail
cd "$(dirname "$0")/../.."

length=$1 build=build-test/fuzz
targets=("${@:2}")
((${#targets[@]})) ||
	targets=(decoder reassembler reader filter stream kafka profile template control printer)
# Each count takes about five seconds.
declare -A fixed_runs=([decoder]=500000 [reassembler]=30000 [reader]=8000 [filter]=15000
	[stream]=100000 [kafka]=300000 [profile]=60000 [template]=60000
	[control]=15000 [printer]=30000)

CC=clang tools/build.sh $build -Dtests=enabled -Dfuzz=true -Dtools=enabled -Dman=disabled \
	-Ddefault_library=static -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 \
	-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only' \
	-- "${targets[@]/#/tests/fuzz-}"

for target in "${targets[@]}"; do
	corpus=$build/corpus-$target log=$build/$target.log
	options=(-max_total_time="$length" -timeout=20)
	if [[ $length == fixed ]]; then
		corpus=$build/fixed-$target
		rm -rf "$corpus"
		# Compared values include addresses and times, so they must not steer the mutations.
		# The timeout is in real time, of which a busy machine leaves little to this process.
		options=(-runs="${fixed_runs[$target]}" -use_cmp=0 -use_memmem=0 -reload=0 -timeout=300)
	fi
	mkdir -p "$corpus"
	if [[ -f tests/fuzz/fuzz_${target}_seeds.py ]]; then
		PYTHONPATH=tests/support /usr/bin/python3 -B "tests/fuzz/fuzz_${target}_seeds.py" "$corpus"
	fi
	if ! "$build/tests/fuzz-$target" -seed=1 "${options[@]}" \
		-artifact_prefix="$build/" "$corpus" >"$log" 2>&1; then
		tail -n 60 "$log"
		exit 1
	fi
	echo "$target: $(grep '^Done' "$log")"
done
