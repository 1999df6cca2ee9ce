#!/bin/bash
# Cross-compiles everything for arm64, and runs the unit tests under qemu-user. It gives dpkg a
# second architecture, so run it through fresh-root.sh.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ $PWD != /src/libfastpkt ]]; then
	echo "Run it as: sudo tests/trials/fresh-root.sh bookworm $0" >&2
	exit 2
fi
dpkg --add-architecture arm64
tools/install-packages.sh gcc-aarch64-linux-gnu qemu-user \
	{pkgconf,lib{c6,xdp,bpf,elf,mnl,jansson,pcap,ssl,cmocka,zstd,lz4,xxhash}-dev,zlib1g-dev}:arm64
cat >arm64.ini <<'END'
[binaries]
c = 'aarch64-linux-gnu-gcc'
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'aarch64-linux-gnu-pkg-config'
exe_wrapper = 'qemu-aarch64'

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
tools/build.sh build-arm64 --cross-file arm64.ini --werror --auto-features enabled
meson test -C build-arm64 --print-errorlogs --timeout-multiplier 10
