# A folder with the tables neurons and edges, an export of Codex or neuPrint, or a converted store.
defaults:
  - roles: tables
  - _self_

source: tables
path: null
columns:  # Name a column here if a table has several candidates or an unusual name for it.
  id: null
  type: null
  side: null
  transmitter: null
  superclass: null
  class: null
  subclass: null
  pre_id: null
  post_id: null
  synapses: null
