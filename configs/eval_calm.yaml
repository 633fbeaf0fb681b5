defaults:
  - run
  - brain
  - compare: calm  # Or none, or tried, which adds the other settings that were tried.
  - _self_

trials: 10
duration_ms: 1000  # The length of each stimulus.
wait_ms: 500  # The brain should be silent this long after the stimulus ends.
watch_ms: 500  # Any spike in this further period counts as persistent activity.
stimuli:  # Set a stimulus to null to leave it out.
  odour: {neurons: "role:odour", rate_hz: 30, readout: ["role:odour_projection"]}
  looming: {neurons: "role:looming", rate_hz: 100, readout: ["role:giant_fiber", "role:escape", "role:saccade"]}
  sugar: {neurons: "role:sugar", rate_hz: 150, readout: ["role:feeding"]}
  bitter: {neurons: "role:bitter", rate_hz: 150, readout: []}
  p9: {neurons: "role:p9", rate_hz: 150, readout: ["role:walk"]}
