library_sources += files(
  'histogram.c',
  'loss_tracker.c',
  'round_trips.c',
  'smallest_frames.c',
  'time_samples.c',
  'transits.c',
  'verifier.c',
)
