"""Wingbeats, stances, policies and readouts of neurons: all between a decision and the servos."""
