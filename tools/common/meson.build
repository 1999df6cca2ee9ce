tool_dependencies = [libfastpkt_dep, jansson, libpcap, cc.find_library('m'),
                     dependency('threads')]
tools_common_dep = declare_dependency(
  link_with: static_library('tools-common',
    'diagnosis.c', 'new_key.c', 'options.c', 'output.c', 'port_facts.c', 'progress.c', 'replay.c', 'run.c',
    'signals.c', 'stdio_queue.c', 'stream_options.c', 'stream_report.c', 'traffic.c', 'values.c',
    'html.c', 'plot.c', 'report_path.c', 'write_frames.c',
    dependencies: tool_dependencies),
  include_directories: '.',
  dependencies: tool_dependencies)
