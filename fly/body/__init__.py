"""The rig, its wing aerodynamics and the physics kernels."""

from fly.body.body import Body, make_body
from fly.body.state import BodyState, Motion

__all__ = ["Body", "BodyState", "Motion", "make_body"]
