capture_sources += files(
  'backlog.c',
  'batch.c',
  'collectors.c',
  'compress.c',
  'connection.c',
  'destination.c',
  'dialer.c',
  'exclusion.c',
  'failover.c',
  'folder.c',
  'kafka_message.c',
  'local_senders.c',
  'prober.c',
  'protocol.c',
  'sender_keys.c',
  'shipper.c',
  'shipper_open.c',
  'source_ports.c',
  'spool.c',
  'spool_inspect.c',
  'spool_notes.c',
  'transport.c',
)

if has_kafka
  capture_sources += files('kafka_link.c', 'kafka_producer.c', 'kafka_topic.c')
else
  capture_sources += files('kafka_absent.c')
endif
