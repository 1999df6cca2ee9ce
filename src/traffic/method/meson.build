library_sources += files('af_xdp.c', 'methods.c')
