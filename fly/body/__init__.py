"""The rig, its wing aerodynamics and the physics kernels."""

from fly.body.body import Body
from fly.body.choice import make_body
from fly.body.rig import JOINTS, LEG_JOINTS, LEGS, SIDES, Rig
from fly.body.solids import Obstacle, Solids
from fly.body.state import BodyState, Motion, wrapped

__all__ = [
    "JOINTS", "LEGS", "LEG_JOINTS", "SIDES", "Body", "BodyState", "Motion", "Obstacle", "Rig",
    "Solids", "make_body", "wrapped",
]  # fmt: skip
