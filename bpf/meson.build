clang = find_program('clang', native: true)
# Debian keeps it in sbin, which is not on a user's PATH.
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)
libbpf = dependency('libbpf', version: '>= 1.1')

# linux/types.h needs asm/, which Debian keeps in a folder named after the target.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
compile_bpf = [
  clang, '-target', host_machine.endian() == 'big' ? 'bpfeb' : 'bpfel', '-O2', '-g',
  '-Wall', '-Wextra', '-Wno-unused-parameter', get_option('werror') ? '-Werror' : [],
  '-ffile-prefix-map=@SOURCE_ROOT@=.', '-fdebug-compilation-dir=.',
  '-I', meson.project_source_root() / 'src',
  '-idirafter', libbpf.get_variable('includedir'), '-idirafter', '/usr/include' / multiarch,
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]

skeletons = []
foreach name : ['lab', 'steer', 'tap', 'tx_failures']
  object = custom_target(input: name + '.bpf.c', output: name + '.bpf.o', depfile: name + '.bpf.d',
                         command: compile_bpf)
  skeletons += custom_target(input: object, output: name + '.skel.h', capture: true,
                             command: [bpftool, 'gen', 'skeleton', '@INPUT@'])
endforeach
# As a system folder, so that the generated code is not held to this project's warnings.
bpf_include = include_directories('.', is_system: true)
