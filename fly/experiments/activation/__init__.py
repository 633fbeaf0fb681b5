"""Experiments on a brain with no body: its response to input, and the return to rest."""
