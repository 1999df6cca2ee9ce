base_sources += files(
  'base.c',
  'clock.c',
  'crc32c.c',
  'error.c',
  'fork.c',
  'random.c',
  'run.c',
  'sysfs.c',
  'worker_pool.c',
)
