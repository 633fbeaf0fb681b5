# Other ways to calm FlyWire. "Local" cells are the antennal lobe's excitatory local neurons.
defaults:
  - calm
  - _self_

settings:
  lLN1_bc alone inhibits: {sign: [{neurons: lLN1_bc, value: -1}]}
  lLN1 has no output: {sign: [{neurons: "role:runaway", value: 0}]}
  local output x 0.2: {scale: [{pre: &local "role:odour_local@sign:1", by: 0.2}]}
  local output x 0.15: {scale: [{pre: *local, by: 0.15}]}
  no local to local: {scale: [{pre: *local, post: *local, by: 0}]}
  local adaptation 2 mV: {adaptation: [{neurons: *local, rise_mv: 2}]}
  local inhibition x 2: {scale: [{pre: "role:odour_local@sign:-1", by: 2}]}
  all adaptation 2 mV: {adaptation: [{rise_mv: 2}]}
  all weights x 0.5: {scale: [{by: 0.5}]}
  day2: {sign: [{neurons: "transmitter:serotonin", value: 0}], adaptation: [{rise_mv: 0.05}]}
