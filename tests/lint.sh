#!/bin/bash
# lint.sh BUILD: the formatter and the linters. BUILD is a build by clang that has the libraries.
set -euo pipefail
build=$(realpath "$1")
cd "$(dirname "$0")/.."

list() {
	find include src bpf tools tests docs .ci -type f "$@" | sort
}

list -name '*.[ch]' | xargs clang-format --dry-run --Werror
list '(' -name '*.sh' -o -name '*.bash' -o -path .ci/run ')' | xargs shellcheck
list -name '*.py' | xargs flake8
MYPYPATH=tests/support mypy --strict --follow-imports silent --allow-untyped-calls \
	--cache-dir "$build/mypy" tests/{abi,bench,trials}/*.py tests/{areas,guest/boot,layers}.py \
	docs/man/from_headers.py docs/examples/*.py

# The fuzz targets are not part of that build.
includes=(--extra-arg=-I"$PWD"/{include,src} --extra-arg=-D_GNU_SOURCE)
list -name '*.c' ! -name '*.bpf.c' |
	xargs -P "$(nproc)" -n 4 clang-tidy --quiet -p "$build" "${includes[@]}" \
		2> >(grep -v ' generated\.$' >&2)
list -name '*.bpf.c' | xargs -I{} clang-tidy --quiet {} -- -target bpf -Isrc \
	-idirafter "/usr/include/$(cc -print-multiarch)" 2> >(grep -v ' generated\.$' >&2)
