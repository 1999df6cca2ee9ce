capture_sources += files(
  'deletion.c',
  'deletion_log.c',
  'disk_limits.c',
  'disk_usage.c',
  'hook_queue.c',
  'kept_capture.c',
  'listing.c',
  'oldest_packet.c',
  'survey.c',
)
