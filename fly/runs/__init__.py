"""Batches of trials, run folders, statistics, figures and logging."""
