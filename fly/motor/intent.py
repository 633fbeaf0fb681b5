"""What a reflex or a protocol wants of a fly."""

import numpy as np
from flax import struct

from fly.motor.state import Scalar

CRUISE_HEIGHT_CM = 2.0


class Intent(struct.PyTreeNode):
    """The pilot takes off or lands to match `airborne`."""

    airborne: Scalar = np.False_
    heading_rad: Scalar = np.float32(0)  # in the air; in the world's frame
    speed_cm_s: Scalar = np.float32(0)
    turn_rad_s: Scalar = np.float32(0)  # on foot
    height_cm: Scalar = np.float32(CRUISE_HEIGHT_CM)
    urgency: Scalar = np.float32(0)
    touchdown_cm_s: Scalar = np.float32(4)
    skill: Scalar = np.int32(0)  # the `code` of an added skill that is wanted; 0 for none
    proboscis: Scalar = np.float32(0)  # the activation of its muscles, from 0 to 1
    pump: Scalar = np.float32(0)  # likewise
