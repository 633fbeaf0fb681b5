# A folder with the tables neurons and edges, a FlyWire Codex download, or a converted store.
defaults:
  - roles: tables
  - _self_

source: tables
path: null
