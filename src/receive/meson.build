library_sources += files(
  'receive_loop.c',
  'reflector.c',
  'relay.c',
  'sink.c',
  'sink_backlog.c',
  'sink_ports.c',
  'sink_stats.c',
  'verdict.c',
)
