capture_sources += files()
