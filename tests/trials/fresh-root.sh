#!/bin/bash
# fresh-root.sh SUITE COMMAND...: runs a command in a copy of the work tree, in a minimal Debian.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [[ ${1-} == --inside ]]; then
	root=$2
	shift 2
	mount --bind "$root" "$root"
	mount -t proc proc "$root/proc"
	mount --rbind /sys "$root/sys"
	mount --rbind /dev "$root/dev"
	exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8 \
		${DEBIAN_MIRROR:+DEBIAN_MIRROR="$DEBIAN_MIRROR"} \
		chroot "$root" env -C /src/libfastpkt "$@"
fi
if (($# < 2 || EUID)); then
	echo "Usage: sudo $0 bookworm|trixie COMMAND..." >&2
	exit 2
fi

tools/install-packages.sh debootstrap debian-archive-keyring git
root=$(mktemp -d /var/tmp/fastpkt-root.XXXXXX)
# The mounts are in the other namespace, so this meets none.
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
echo "Making a fresh $1"
debootstrap --variant=minbase "$1" "$root" "${DEBIAN_MIRROR:-http://deb.debian.org/debian}" >/dev/null
cp /etc/hosts "$root/etc"
mkdir -p "$root/src/libfastpkt"
git ls-files -z --cached --others --exclude-standard | tar -c --null -T - | tar -x -C "$root/src/libfastpkt"
unshare --mount --pid --fork --kill-child tests/trials/fresh-root.sh --inside "$root" "${@:2}"
