support_dep = declare_dependency(
  link_with: static_library('support', 'support/memory_queue.c', dependencies: internals_dep),
  include_directories: 'support',
  dependencies: [internals_dep, cc.find_library('m')])

foreach name : ['address', 'base', 'bpf_log', 'bisection', 'builder', 'drain', 'field_engine',
                'findings', 'latency', 'nic', 'pacer', 'queue', 'relay', 'released_flows', 'rss',
                'scheduler', 'stream_verdict', 'transits', 'vector_code', 'verifier']
  test(name, executable('test-' + name, 'unit/test_' + name + '.c',
                        dependencies: [support_dep, cmocka],
                        link_args: name == 'queue' ? '-Wl,--wrap=sendto' : []))
endforeach
foreach name : ['api', 'batch', 'decode', 'filter', 'flows', 'interfaces', 'long_filters', 'reader',
                'reassembly', 'recorder', 'replay', 'retention', 'rotation', 'store']
  test(name, executable('test-' + name, 'unit/test_' + name + '.c',
                        dependencies: [capture_internals_dep, cmocka]))
endforeach
foreach name : ['compression', 'datagram', 'packet_gso', 'parallel_capture', 'reflector',
                'ring_size', 'writer']
  test(name, executable('test-' + name, 'unit/test_' + name + '.c',
                        dependencies: [capture_internals_dep, support_dep, cmocka]))
endforeach
test('benchmark', executable('test-benchmark', 'unit/test_benchmark.c', 'support/simulated_tester.c',
                             dependencies: [support_dep, cmocka],
                             link_args: '-Wl,--wrap=clock_gettime,--wrap=nanosleep'))
test('profile', executable('test-profile', 'unit/test_profile.c',
                           dependencies: [libfastpkt_profile_dep, cmocka]))
test('channel', executable('test-channel', 'unit/test_channel.c', dependencies: [channel_dep, cmocka]))
# These sync files, which takes long on a busy disk.
foreach name : ['backlog', 'collector_retention', 'file_store', 'journal', 'kafka_formats', 'spool']
  test(name, executable('test-' + name, 'unit/test_' + name + '.c',
                        dependencies: [capture_internals_dep, cmocka]), timeout: 120)
endforeach
if jansson.found()
  test('values', executable('test-values', 'unit/test_values.c',
                            dependencies: [tools_common_dep, cmocka]))
  executable('render-report', 'system/render_report.c', dependencies: reports['xdp-client'])
endif

# Users of the public API, for the system tests.
foreach name : ['allocations', 'borrow', 'cycles', 'forks', 'inject', 'reflect']
  executable(name, 'system' / name + '.c', dependencies: libfastpkt_dep)
endforeach
executable('calls', 'system/calls.c', dependencies: libfastpkt_capture_dep)
executable('udp-driver', 'system/udp_driver.c', dependencies: [libfastpkt_dep, dependency('threads')])
executable('trace', 'system/trace.c', dependencies: internals_dep)
executable('filter-run', 'system/filter_run.c', dependencies: capture_internals_dep)
foreach name : ['own_program', 'policer', 'subjects']
  custom_target(input: 'system' / name + '.bpf.c', output: name + '.bpf.o', depfile: name + '.bpf.d',
                command: compile_bpf, build_by_default: true)
endforeach

executable('bench-rings', 'bench/rings.c', dependencies: support_dep)
executable('bench-streams', 'bench/streams.c', dependencies: support_dep)
executable('bench-gso', 'bench/gso.c', dependencies: support_dep)
foreach name : ['datagrams', 'socket_server', 'writer']
  executable('bench-' + name, 'bench' / name + '.c', dependencies: [capture_internals_dep, support_dep])
endforeach
executable('bare-loop', 'bench/bare_loop.c', dependencies: library_dependencies)
msgpack = dependency('msgpack', 'msgpack-c', required: false)
if msgpack.found() and jansson.found()
  executable('bench-codec', 'bench/codec.c', dependencies: [capture_internals_dep, jansson, msgpack])
endif
executable('bench-decode', 'bench/decode.c', dependencies: capture_internals_dep)

fuzz_targets = ['decoder', 'filter', 'kafka', 'reader', 'reassembler', 'stream', 'template']
foreach name : get_option('fuzz') ? fuzz_targets : []
  executable('fuzz-' + name, 'fuzz/fuzz_' + name + '.c', dependencies: capture_internals_dep,
             link_args: '-fsanitize=fuzzer')
endforeach
if get_option('fuzz')
  executable('fuzz-control', 'fuzz/fuzz_control.c', dependencies: control_internals_dep,
             link_args: '-fsanitize=fuzzer')
  executable('fuzz-printer', 'fuzz/fuzz_printer.c', printer_sources,
             include_directories: '../tools/fastpkt-capture',
             dependencies: [capture_internals_dep, tools_common_dep], link_args: '-fsanitize=fuzzer')
  executable('fuzz-profile', 'fuzz/fuzz_profile.c', dependencies: libfastpkt_profile_dep,
             link_args: '-fsanitize=fuzzer')
endif
