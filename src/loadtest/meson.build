library_sources += files('copies.c', 'fixtures.c', 'lab.c', 'live.c', 'loadtest.c', 'object.c', 'offline.c',
                         'open.c', 'rounds.c', 'setup.c', 'subject.c', 'tail_calls.c')
