"""Experiments, a module each: `python -m eval.swatter`."""

from configs import process

process.begin(__name__)
