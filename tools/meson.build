tool_dependencies = [libfastpkt_dep, jansson, cc.find_library('m')]
tools_common_dep = declare_dependency(
  link_with: static_library('tools-common',
    'common/diagnosis.c', 'common/options.c', 'common/output.c', 'common/progress.c',
    'common/run.c', 'common/values.c',
    dependencies: tool_dependencies),
  include_directories: 'common',
  dependencies: tool_dependencies)

completions = get_option('datadir') / 'bash-completion' / 'completions'
foreach tool : ['xdp-client', 'xdp-server']
  executable(tool, tool / 'main.c', tool / 'report.c', tool / 'settings.c',
    dependencies: tools_common_dep,
    # The tools then find the library under any prefix, without ldconfig.
    install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN/../' + get_option('libdir'),
    install: true)
  install_data('common/completion.bash', rename: tool, install_dir: completions)
endforeach
