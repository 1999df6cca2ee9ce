# The library is loaded when it is first needed, so only its header is required, and nothing links it.
has_kafka = cc.has_header('librdkafka/rdkafka.h', required: get_option('kafka'))
if has_kafka
  capture_sources += files(
    'address.c',
    'client.c',
    'config.c',
    'config_rules.c',
    'explain.c',
    'library.c',
    'trouble.c',
  )
endif
