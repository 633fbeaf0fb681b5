defaults:
  - run
  - _self_

run: ???  # a finished run of an experiment or of a skill's test
trial: 0  # a row of its trials.parquet
format: gif  # or mp4, which needs ffmpeg
start_ms: null  # null is shortly before the fly's first move
duration_ms: 70
slowdown: 80  # The seconds of video for each simulated second.
width: 960  # in pixels
trials: 1  # not used
