base_sources = []
subdir('base')
library_sources = base_sources
subdir('units')
subdir('frame')
subdir('nic')
subdir('filter')
subdir('xsk')
subdir('advise')
subdir('measure')
subdir('send')
subdir('receive')
subdir('datagram')
subdir('tester')
subdir('bench')
subdir('loadtest')
library_include = [public_include, include_directories('.'), bpf_include]
# Not by pkg-config, whose static flags for it name libraries that Debian does not install with it.
libpcap = cc.find_library('pcap', has_headers: 'pcap/pcap.h')
library_dependencies = [dependency('libxdp', version: '>= 1.3'), libbpf, dependency('libmnl'),
                        libpcap, cc.find_library('m'), dependency('threads')]
symbol_map = meson.current_source_dir() / 'libfastpkt.map'

libfastpkt = library('fastpkt', library_sources, skeletons,
  include_directories: library_include,
  dependencies: library_dependencies,
  # The builder relies on vector instructions, which gcc 11 does not use at -O2.
  c_args: ['-fno-semantic-interposition', '-ftree-vectorize'],
  link_args: ['-Wl,--version-script=' + symbol_map, '-Wl,-Bsymbolic-functions'],
  link_depends: symbol_map,
  version: meson.project_version(),
  install: true)

libfastpkt_dep = declare_dependency(link_with: libfastpkt, include_directories: public_include)
meson.override_dependency('libfastpkt', libfastpkt_dep)

import('pkgconfig').generate(libfastpkt, name: 'libfastpkt', filebase: 'libfastpkt',
                             description: 'Send and receive Ethernet frames through AF_XDP')

# For tests and benchmarks of what the shared library hides.
internals_dep = declare_dependency(
  link_with: static_library('internals', objects: libfastpkt.extract_all_objects(recursive: false),
                            build_by_default: false),
  include_directories: library_include,
  dependencies: library_dependencies)

channel_sources = []
subdir('channel')
# It is built by itself, so that a library can have a channel without the rest of the capture code.
openssl = dependency('openssl', version: '>= 3.0')
channel = static_library('channel', channel_sources, include_directories: library_include,
                         dependencies: openssl, c_args: '-fno-semantic-interposition', pic: true)
channel_dep = declare_dependency(link_with: channel, dependencies: [internals_dep, openssl])

subdir('control')

capture_sources = []
subdir('kafka')
subdir('ship')
subdir('collect')
subdir('capture')
subdir('profile')
