channel_sources += files(
  'channel.c',
  'endpoint.c',
  'framing.c',
  'security.c',
  'tcp.c',
)
