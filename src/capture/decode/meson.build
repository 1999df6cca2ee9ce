capture_sources += files(
  'checksum.c',
  'datagram.c',
  'decode.c',
  'dns.c',
  'names.c',
  'reassembler.c',
  'walk.c',
)
