capture_sources += files(
  'codec.c',
  'compressor.c',
  'xxh64.c',
)
