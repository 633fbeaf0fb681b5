# A folder with the tables neurons and edges, as Parquet or CSV.
defaults:
  - roles: flywire
  - _self_

source: tables
path: null
