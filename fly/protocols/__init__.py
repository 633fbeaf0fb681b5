"""How a skill or an experiment is tried and judged, for one fly."""
