subdir('compression')
subdir('decode')
subdir('file')
subdir('flows')
subdir('replay')
subdir('source')
subdir('store')

capture_libraries = [dependency('zlib'), dependency('libzstd', version: '>= 1.4.0'),
                     dependency('liblz4', version: '>= 1.9.0'), dependency('libxxhash'), openssl]
capture_dependencies = [libfastpkt_dep, libpcap, capture_libraries, dependency('threads')]
capture_symbol_map = meson.current_source_dir() / 'libfastpkt-capture.map'

# The core does not export src/base, so this library has its own copy.
libfastpkt_capture = library('fastpkt-capture', capture_sources, base_sources,
  objects: channel.extract_all_objects(recursive: false),
  include_directories: library_include,
  dependencies: capture_dependencies,
  c_args: '-fno-semantic-interposition',
  link_args: ['-Wl,--version-script=' + capture_symbol_map, '-Wl,-Bsymbolic-functions'],
  link_depends: capture_symbol_map,
  version: meson.project_version(),
  install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN',
  install: true)

libfastpkt_capture_dep = declare_dependency(link_with: libfastpkt_capture,
                                            dependencies: libfastpkt_dep)
meson.override_dependency('libfastpkt-capture', libfastpkt_capture_dep)

import('pkgconfig').generate(libfastpkt_capture, name: 'libfastpkt-capture',
                             filebase: 'libfastpkt-capture', requires: libfastpkt,
                             description: 'Capture, decode and store packets')

capture_internals_dep = declare_dependency(
  link_with: static_library('capture-internals', build_by_default: false,
                            objects: libfastpkt_capture.extract_all_objects(recursive: false)),
  dependencies: [channel_dep, capture_libraries])
