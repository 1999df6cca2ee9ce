capture_sources += files(
  'handshake.c',
  'listener.c',
  'session.c',
)
