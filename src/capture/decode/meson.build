capture_sources += files(
  'checksum.c',
  'datagram.c',
  'decode.c',
  'dns.c',
  'embedded.c',
  'icmp_error.c',
  'names.c',
  'rare_links.c',
  'reassembler.c',
  'tunnel.c',
  'walk.c',
)
