library_sources += files(
  'assembler.c',
  'compose.c',
  'diagram.c',
  'filter.c',
  'terms.c',
  'translate.c',
  'wrapped_links.c',
)
