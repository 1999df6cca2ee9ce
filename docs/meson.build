if scdoc.found()
  meson.add_install_script(find_program('python3', native: true), files('man/from_headers.py'),
                           meson.project_source_root() / 'include' / 'fastpkt', get_option('mandir'),
                           install_tag: 'man')
  install_subdir('.', strip_directory: true, install_dir: get_option('datadir') / 'doc' / 'libfastpkt',
                 exclude_directories: 'man', exclude_files: 'meson.build', install_tag: 'doc')
  foreach page : ['xdp-client.1', 'xdp-server.1', 'xdp-loadtest.1', 'fastpkt-capture.1',
                  'fastpkt-collect.1', 'fastpkt-profile.5', 'libfastpkt.7']
    custom_target(input: 'man' / page + '.scd', output: page, command: scdoc, feed: true,
                  capture: true, install: true,
                  install_dir: get_option('mandir') / 'man' + page.split('.')[1])
  endforeach
endif

if cmocka.found()
  foreach example : ['bridge', 'game_server', 'receive', 'reuse_port', 'send', 'streams',
                     'udp_server']
    executable(example, 'examples' / example + '.c', dependencies: libfastpkt_dep)
  endforeach
  executable('dns_count', 'examples/dns_count.c', dependencies: libfastpkt_capture_dep)
  executable('test_path', 'examples/test_path.c', dependencies: libfastpkt_control_dep)
endif
