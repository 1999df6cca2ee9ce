if scdoc.found()
  foreach page : ['xdp-client.1', 'xdp-server.1', 'xdp-loadtest.1', 'fastpkt-capture.1', 'fastpkt-collect.1', 'libfastpkt.7']
    custom_target(input: 'man' / page + '.scd', output: page, command: scdoc, feed: true,
                  capture: true, install: true,
                  install_dir: get_option('mandir') / 'man' + page.split('.')[1])
  endforeach
endif

if cmocka.found()
  foreach example : ['bridge', 'receive', 'send']
    executable(example, 'examples' / example + '.c', dependencies: libfastpkt_dep)
  endforeach
endif
