#!/bin/bash
# Installs the Debian packages that are missing: those that building needs, and any named.
set -euo pipefail

# Without dpkg-dev, meson installs into lib64, where Debian does not look.
build=(dpkg-dev gcc libc6-dev clang bpftool meson ninja-build pkg-config scdoc iproute2
	libxdp-dev libbpf-dev libelf-dev zlib1g-dev libmnl-dev libjansson-dev libpcap-dev libssl-dev
	libyaml-dev libzstd-dev liblz4-dev libxxhash-dev librdkafka-dev)

if ! command -v apt-get >/dev/null; then
	echo "This is not Debian. Make sure that you have the like of: ${build[*]} $*" >&2
	exit 0
fi
missing=()
for package in "${build[@]}" "$@"; do
	status=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null || true)
	[[ $status == installed* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0
if ((EUID)); then
	echo "Installing needs root: run this with sudo. Missing: ${missing[*]}" >&2
	exit 1
fi
echo "Installing ${missing[*]}"
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
