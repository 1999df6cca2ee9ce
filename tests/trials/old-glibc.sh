#!/bin/bash
# Builds everything against RHEL 9's glibc 2.34 and kernel headers, and runs the unit tests on that
# glibc. They come from conda-forge, so this needs micromamba. The other libraries are Debian's.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly folder=$PWD/build-test/old-glibc
readonly sysroot=$folder/conda/x86_64-conda-linux-gnu/sysroot
readonly search_path=$sysroot/lib64:/usr/lib/x86_64-linux-gnu
readonly libraries=(lib{xdp,bpf,elf,mnl,jansson,pcap0.8,ssl,cmocka,msgpack,zstd,lz4,xxhash}-dev zlib1g-dev)

# The compiler then sees no header of this machine's glibc or kernel.
make_sysroot() {
	micromamba create --quiet --yes --prefix "$folder/conda" --override-channels \
		--channel conda-forge sysroot_linux-64=2.34 kernel-headers_linux-64=5.14
	dpkg -L "${libraries[@]}" | grep '^/usr/include/.*\.h$' | xargs cp --parents -t "$sysroot"
}

tools/install-packages.sh "${libraries[@]}"
[[ -f $sysroot/usr/include/zstd.h ]] || make_sysroot
cat >"$folder/native.ini" <<END
[binaries]
c = ['gcc', '--sysroot=$sysroot', '-B$sysroot/usr/lib64', '-L$sysroot/usr/lib64']
clang = ['clang', '--sysroot=$sysroot']

[built-in options]
c_link_args = ['-Wl,--dynamic-linker=$sysroot/lib64/ld-linux-x86-64.so.2',
               '-Wl,--disable-new-dtags,-rpath=$search_path,-rpath-link=$search_path']
END
tools/build.sh "$folder/build" --native-file "$folder/native.ini" --werror --auto-features enabled
tests/abi/glibc.py "$folder/build"
meson test -C "$folder/build" --print-errorlogs
