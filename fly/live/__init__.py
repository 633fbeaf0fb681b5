"""The live view, which `eval.live` serves.

A `Session` steps the closed loop and takes a person's actions. A `Player` paces it, or plays what
it has recorded. Only the package `page` needs viser.
"""
