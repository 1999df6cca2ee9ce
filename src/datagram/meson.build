library_sources += files(
  'destination.c',
  'find_peer.c',
  'host.c',
  'ip_options.c',
  'open.c',
  'parse.c',
  'payload_sum.c',
  'peer.c',
  'receive.c',
  'send.c',
)
