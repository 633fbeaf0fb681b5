"""Screens activate or silence each of many cell types, and rank them by their effects."""
