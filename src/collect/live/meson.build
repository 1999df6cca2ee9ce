capture_sources += files(
  'admission.c',
  'blocks.c',
  'buffer.c',
  'destination.c',
  'live_hosts.c',
  'live_stream.c',
  'notices.c',
  'queue.c',
  'writer.c',
)
