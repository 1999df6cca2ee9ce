capture_sources += files(
  'codec.c',
  'compressor.c',
  'decompressor.c',
)
