channel_sources += files(
  'channel.c',
  'endpoint.c',
  'framing.c',
  'key_file.c',
  'security.c',
  'tcp.c',
)
