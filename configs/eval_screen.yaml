defaults:
  - loop
  - escape: day2
  - _self_

trials: 10  # for each type; against the swatter, also for each direction
behaviour: null  # swatter screens the escape; null, the readout of a brain with no body
mode: null  # activate or silence; null is activate, or silence for a behaviour
types: null  # a selector; null activates the descending types, or silences all that fire
by: type  # the annotation that groups them
fdr: 0.05  # the false-discovery rate

# With no body.
readout: role:walk
rate_hz: 100  # for the activated type
duration_ms: 1000
stimulus: {neurons: null, rate_hz: null}  # in every trial; a silencing screen needs one

# Against the swatter.
speed_cm_s: null  # null finds one at which about half escape
directions: [above, left, right]
