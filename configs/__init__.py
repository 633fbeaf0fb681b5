"""Hydra's configs, and `command`, which turns them into a command's typed settings."""
