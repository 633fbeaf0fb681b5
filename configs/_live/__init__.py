"""The group `scene`, which only eval.live looks for."""
