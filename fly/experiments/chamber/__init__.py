"""Flies move freely in a closed chamber with obstacles.

`roamer` is the decoder, `trial` has the chamber and what is measured, and `experiment` the settings
and the report.
"""
