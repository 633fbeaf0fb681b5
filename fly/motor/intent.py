"""The intent, which is what a decoder or a test protocol asks a fly to do."""

import numpy as np
from flax import struct

from fly.motor.state import Scalar

CRUISE_HEIGHT_CM = 2.0


class Intent(struct.PyTreeNode):
    """A command to the pilot, which takes off or lands as needed to match `airborne`."""

    airborne: Scalar = np.False_
    heading_rad: Scalar = np.float32(0)  # the heading to fly in, in the world's frame
    speed_cm_s: Scalar = np.float32(0)
    turn_rad_s: Scalar = np.float32(0)  # the rate of turn while walking
    height_cm: Scalar = np.float32(CRUISE_HEIGHT_CM)
    urgency: Scalar = np.float32(0)
    touchdown_cm_s: Scalar = np.float32(4)
    skill: Scalar = np.int32(0)  # the `code` of the added skill to run, or 0 for none
    proboscis: Scalar = np.float32(0)  # the extension that its muscles ask of the rostrum, 0 to 1
    pump: Scalar = np.float32(0)  # the activation of the pump's muscles, from 0 to 1
    haustellum: Scalar = np.float32(0)  # as `proboscis`, for the next joint
    labellum: Scalar = np.float32(0)  # the same for the spread of its two lobes
