capture_sources += files('bookmark.c', 'position.c')

if has_kafka
  capture_sources += files(
    'assignment.c',
    'health.c',
    'hold.c',
    'locate.c',
    'message.c',
    'open_hosts.c',
    'reader.c',
    'requests.c',
    'sync_pool.c',
    'transport.c',
  )
else
  capture_sources += files('absent.c')
endif
