defaults:
  - run
  - brain
  - compare: calm  # or none; or tried: the settings that were tried on the way to it
  - _self_

trials: 10
duration_ms: 1000  # of each stimulus
wait_ms: 500  # after it, by when the brain should be silent
watch_ms: 500  # after that, in which any spike counts as unrest
stimuli:  # null drops one
  odour: {neurons: "role:odour", rate_hz: 30, readout: ["role:odour_projection"]}
  looming: {neurons: "role:looming", rate_hz: 100, readout: ["role:giant_fiber", "role:escape", "role:saccade"]}
  sugar: {neurons: "role:sugar", rate_hz: 150, readout: ["role:feeding"]}
  bitter: {neurons: "role:bitter", rate_hz: 150, readout: []}
  p9: {neurons: "role:p9", rate_hz: 150, readout: ["role:walk"]}
