defaults:
  - loop
  - escape: day2
  - _self_

trials: 10  # for each type; against the swatter, also for each direction
behaviour: null  # swatter screens the escape. null screens the readout of a brain with no body.
mode: null  # activate or silence. null means silence with a behaviour, and otherwise activate.
types: null  # A selector. null activates the descending types, or silences all types that fire.
by: type  # The annotation that groups the selected neurons into types.
fdr: 0.05  # the false-discovery rate

# These apply to a brain with no body.
readout: role:walk
rate_hz: 100  # for the activated type
duration_ms: 1000
# A stimulus that is given in every trial. A silencing screen needs one.
stimulus: {neurons: null, rate_hz: null}

# These apply with behaviour=swatter.
speed_cm_s: null  # null finds a speed at which about half of the flies escape.
directions: [above, left, right]
