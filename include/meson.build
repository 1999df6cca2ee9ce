public_include = include_directories('.')
install_subdir('fastpkt', install_dir: get_option('includedir'))
