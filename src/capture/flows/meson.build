capture_sources += files(
  'classifier.c',
  'flow_table.c',
  'host_names.c',
  'ranking.c',
  'tally.c',
)
