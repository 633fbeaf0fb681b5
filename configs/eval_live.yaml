# A scene brings the settings of its experiment. docs/live.md explains the page.
defaults:
  - scene: swatter  # or flight, table, arena or robot
  - _self_

host: 127.0.0.1  # Anyone who can reach another address can control the flies.
port: 8080  # 0 takes any free port.
flies: 1  # up to 64
# The flies take turns among this many groups, each with its own interventions. null gives a batch
# two groups, or one more than it has lines.
groups: null
lines: []  # Each selector is silenced in one group from the start. The first group stays intact.
slots: 1024  # Up to this many neurons can be activated from the page.
run: null  # the folder of a stored run to open
trial: null  # a row of its trials.parquet; null is row 0, or the whole of a live session
export: false  # With run=, write the 3D scene to scene.html in `out`, and serve no page.
replay: null  # A saved session keeps its actions here, so that eval.rerun can repeat it.

hydra:
  # The scenes are kept apart, so that `scene=` remains free for the settings of other commands.
  searchpath: [pkg://configs._live]
