#!/bin/bash
# run.sh SECONDS [TARGET...]: builds the libFuzzer targets, and runs each that long from a fixed
# seed. A target's first inputs are what `fuzz_TARGET_seeds.py FOLDER` writes, if there is one.
set -euo pipefail
cd "$(dirname "$0")/../.."

seconds=$1 build=build-test/fuzz
targets=("${@:2}")
((${#targets[@]})) || targets=(decoder reassembler reader filter stream)

CC=clang tools/build.sh $build -Dtests=enabled -Dfuzz=true -Dtools=disabled -Dman=disabled \
	-Ddefault_library=static -Db_sanitize=address,undefined -Db_lundef=false \
	-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'

for target in "${targets[@]}"; do
	corpus=$build/corpus-$target log=$build/$target.log
	mkdir -p "$corpus"
	if [[ -f tests/fuzz/fuzz_${target}_seeds.py ]]; then
		PYTHONPATH=tests/support /usr/bin/python3 -B "tests/fuzz/fuzz_${target}_seeds.py" "$corpus"
	fi
	if ! "$build/tests/fuzz-$target" -seed=1 -max_total_time="$seconds" -timeout=20 \
		-artifact_prefix="$build/" "$corpus" >"$log" 2>&1; then
		tail -n 60 "$log"
		exit 1
	fi
	echo "$target: $(grep '^Done' "$log")"
done
