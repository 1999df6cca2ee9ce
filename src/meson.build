base_sources = files('base/base.c', 'base/sysfs.c')
library_sources = base_sources + files(
  'frame/address.c',
  'frame/echo.c',
  'frame/frame.c',
  'frame/patch.c',
  'frame/rss.c',
  'frame/rss_text.c',
  'frame/sizes.c',
  'frame/spread.c',
  'frame/template.c',
  'filter/filter.c',
  'filter/translate.c',
  'nic/carrier.c',
  'nic/counters.c',
  'nic/ethtool.c',
  'nic/interrupts.c',
  'nic/netlink.c',
  'nic/nic.c',
  'nic/resolve.c',
  'nic/route.c',
  'xsk/bpf_log.c',
  'xsk/gate.c',
  'xsk/layout.c',
  'xsk/open.c',
  'xsk/port.c',
  'xsk/queue.c',
  'xsk/segments.c',
  'xsk/siblings.c',
  'xsk/socket.c',
  'xsk/steering.c',
  'xsk/times.c',
  'xsk/transmit.c',
  'xsk/umem.c',
  'traffic/bracket.c',
  'traffic/cpus.c',
  'traffic/crew.c',
  'traffic/facts.c',
  'traffic/feed.c',
  'traffic/findings.c',
  'traffic/histogram.c',
  'traffic/latency.c',
  'traffic/ledger.c',
  'traffic/pacer.c',
  'traffic/plan.c',
  'traffic/receive_loop.c',
  'traffic/relay.c',
  'traffic/round_trips.c',
  'traffic/search.c',
  'traffic/send_loop.c',
  'traffic/sender.c',
  'traffic/sender_open.c',
  'traffic/sender_stats.c',
  'traffic/sink.c',
  'traffic/sink_stats.c',
  'traffic/verifier.c',
)
subdir('traffic/method')
subdir('loadtest')
library_include = [public_include, include_directories('.'), bpf_include]
# Not by pkg-config, whose static flags for it name libraries that Debian does not install with it.
libpcap = cc.find_library('pcap', has_headers: 'pcap/pcap.h')
library_dependencies = [dependency('libxdp', version: '>= 1.3'), libbpf, dependency('libmnl'),
                        libpcap, dependency('threads')]
symbol_map = meson.current_source_dir() / 'libfastpkt.map'

libfastpkt = library('fastpkt', library_sources, skeletons,
  include_directories: library_include,
  dependencies: library_dependencies,
  c_args: '-fno-semantic-interposition',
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

capture_sources = []
subdir('stream')
subdir('capture')
