"""Experiments, a module each: `python -m eval.swatter`."""
