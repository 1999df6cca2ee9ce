capture_sources += files('af_packet.c', 'file.c', 'libpcap.c', 'open.c', 'prefilter.c', 'run.c',
                         'xdp.c')
