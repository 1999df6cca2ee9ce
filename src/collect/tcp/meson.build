capture_sources += files(
  'binder.c',
  'credential.c',
  'handshake.c',
  'key_search.c',
  'key_source.c',
  'key_watch.c',
  'keyring.c',
  'listener.c',
  'probe.c',
  'session.c',
)
