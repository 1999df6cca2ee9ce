#!/bin/bash
# Builds build-deb/libfastpkt_VERSION_ARCH.deb, with the libraries, headers, tools and man pages.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

readonly build=build-deb
root=$PWD/$build/debian/libfastpkt

tools/install-packages.sh
libdir=lib/$(dpkg-architecture -q DEB_HOST_MULTIARCH)
tools/build.sh $build --prefix /usr --libdir "$libdir" -Dtests=disabled -Dtools=enabled -Dman=enabled \
	-Db_pie=true
rm -rf "$root"
meson install -C $build --destdir "$root" --strip --quiet
install -D -m 644 LICENSE "$root/usr/share/doc/libfastpkt/copyright"
install -m 644 README.md "$root/usr/share/doc/libfastpkt"
find "$root/usr/share/man" -type f -exec gzip -9n {} +

version=$(pkg-config --modversion "$root/usr/$libdir/pkgconfig/libfastpkt.pc")
architecture=$(dpkg --print-architecture)
mkdir "$root/DEBIAN"
# dpkg-shlibdeps wants to be in a source package.
printf 'Source: libfastpkt\n\nPackage: libfastpkt\nArchitecture: any\n' >$build/debian/control
printf '%s %s libfastpkt\n' libfastpkt "${version%%.*}" libfastpkt-capture "${version%%.*}" \
	libfastpkt-profile "${version%%.*}" libfastpkt-control "${version%%.*}" \
	>"$root/DEBIAN/shlibs"
depends=$(cd $build && dpkg-shlibdeps -O -xlibfastpkt "$root"/usr/bin/* "$root/usr/$libdir"/*.so."$version")
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
cat >"$root/DEBIAN/control" <<END
Package: libfastpkt
Version: $version
Architecture: $architecture
Maintainer: ${DEBEMAIL:-whoever built it}
Section: net
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Suggests: librdkafka1, libxdp-dev, libbpf-dev, libmnl-dev, libssl-dev, libyaml-dev, zlib1g-dev, libzstd-dev, liblz4-dev, libxxhash-dev
Description: AF_XDP library, traffic generator, XDP load tester and capture tools
 xdp-client, xdp-server, xdp-loadtest, fastpkt-capture and fastpkt-collect, and
 the C libraries behind them. Building against those needs the suggested packages.
END
package=$build/libfastpkt_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "Install it with: sudo apt install ./$package"
