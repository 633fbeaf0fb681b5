"""Senses turn a scene and the pose of the body into input rates for neurons."""

from fly.senses.channels import Channels, antenna_weights
from fly.senses.looming import Eye, EyeConfig
from fly.senses.senses import CombinedSenses, Input, Senses

__all__ = ["Channels", "CombinedSenses", "Eye", "EyeConfig", "Input", "Senses", "antenna_weights"]
