"""Experiments, a module each: `python -m eval.swatter`."""

from configs.command import answer_help

answer_help()
