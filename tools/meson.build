subdir('common')

# The reports' tables of fields leave out the members that keep their default.
report_sources = []
foreach name : ['csv', 'format', 'html', 'markdown', 'record', 'svg', 'values', 'writer']
  report_sources += 'common/report/report_' + name + '.c'
endforeach
report_dep = declare_dependency(
  link_with: static_library('report', report_sources,
    c_args: '-Wno-missing-field-initializers', dependencies: tools_common_dep),
  include_directories: 'common/report',
  dependencies: tools_common_dep)

# Each tool's report is a library, so that a test can render any document with it.
reports = {}
foreach tool, names : {
  'xdp-client': ['content', 'file', 'intervals', 'rfc2544', 'setup', 'throughput', 'traffic'],
  'xdp-loadtest': ['content', 'costs', 'file', 'junit', 'program'],
}
  report_sources = []
  foreach name : names
    report_sources += tool / 'report/report_' + name + '.c'
  endforeach
  reports += {tool: declare_dependency(
    link_with: static_library(tool + '-report', report_sources,
      c_args: '-Wno-missing-field-initializers', dependencies: report_dep),
    include_directories: tool / 'report',
    dependencies: report_dep)}
endforeach

# The printer's fuzz target is built from these too.
printer_sources = []
foreach folder, names : {
  'print': ['digits', 'dump', 'json', 'json_members', 'line', 'place', 'printer', 'remarks',
            'timestamp', 'view'],
  'print/lower': ['arp', 'checksum', 'connections', 'cooked', 'ethernet', 'ip', 'ipv4',
                  'ipv4_options', 'ipv6', 'ipv6_headers', 'link', 'llc', 'mptcp', 'ppp', 'tables',
                  'tcp', 'tcp_options', 'udp'],
  'print/upper': ['dhcp', 'dhcp_options', 'dns', 'dns_edns', 'dns_name', 'dns_record', 'fields',
                  'geneve', 'gre', 'http', 'icmp', 'icmpv6', 'icmpv6_discovery',
                  'icmpv6_listeners', 'ntp', 'ports', 'vxlan'],
}
  foreach name : names
    printer_sources += files('fastpkt-capture' / folder / name + '.c')
  endforeach
endforeach

tools = {
  'xdp-client': ['benchmark.c', 'combination.c', 'compare.c', 'gates.c', 'latency.c', 'main.c',
                 'path_json.c', 'path_text.c', 'record.c', 'report.c', 'rfc2544.c', 'search.c',
                 'settings.c', 'tester_progress.c', 'tester_ready.c', 'tester_run.c',
                 'throughput.c'],
  'xdp-server': ['listen.c', 'main.c', 'report.c', 'settings.c', 'streams.c'],
  'xdp-loadtest': ['gates.c', 'lab/lab.c', 'lines/findings.c', 'lines/lines.c', 'lines/sources.c',
                   'lines/summary.c', 'main.c', 'maps/dumps.c', 'maps/maps.c', 'outcomes/changes.c',
                   'outcomes/changes_report.c', 'outcomes/expectations.c', 'outcomes/outcomes.c',
                   'outcomes/saved_output.c', 'record.c', 'settings.c', 'stdio_relay.c',
                   'summary_json.c', 'summary_text.c'],
  'fastpkt-collect': ['figures.c', 'main.c', 'metrics.c', 'settings.c', 'view.c', 'view_json.c'],
  'fastpkt-capture': ['command_line.c', 'conflicts.c', 'filter_text.c', 'flows/flow_json.c',
                      'flows/flow_text.c', 'flows/flows.c', 'handler.c', 'interfaces.c',
                      'listings.c', 'main.c', 'outputs.c', 'privileges.c', 'report.c',
                      'search/search.c', 'search/search_report.c', 'settings.c', 'waiting.c'],
}

foreach tool, names : tools
  sources = tool == 'fastpkt-capture' ? printer_sources : []
  foreach name : names
    sources += tool / name
  endforeach
  executable(tool, sources, include_directories: tool,
    dependencies: [tools_common_dep, libfastpkt_capture_dep, libfastpkt_profile_dep,
                   libfastpkt_control_dep] + [reports.get(tool, [])],
    # The tools then find the library under any prefix, without ldconfig.
    install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN/../' + get_option('libdir'),
    install: true)
  install_data('common/completion.bash', rename: tool,
               install_dir: get_option('datadir') / 'bash-completion' / 'completions')
endforeach

foreach unit : ['fastpkt-capture/fastpkt-capture@.service.in',
                'fastpkt-collect/fastpkt-collect.service.in',
                'xdp-server/xdp-server@.service.in']
  configure_file(input: unit, output: '@BASENAME@', install_dir: 'lib/systemd/system',
                 configuration: {'bindir': get_option('prefix') / get_option('bindir')})
endforeach
