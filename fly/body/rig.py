"""The rig: flybody reduced to 21 segments, as a table of parameters in cm, g and s."""

import dataclasses
import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fly.errors import InputError

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("rig.json")
CREDIT = "Computed from flybody (Vaxenburg et al. 2025, Apache-2.0) by fly.body.reduce."

SIDES = ("left", "right")
PAIRS_OF_LEGS, LEG_AXES = ("T1", "T2", "T3"), ("coxa", "coxa_twist", "femur", "tibia")
LEGS = tuple(f"{pair}_{side}" for side in SIDES for pair in PAIRS_OF_LEGS)
WING_JOINTS = tuple(f"wing_{axis}_{side}" for side in SIDES for axis in ("yaw", "roll", "pitch"))
LEG_JOINTS = tuple(f"{joint}_{leg}" for leg in LEGS for joint in LEG_AXES)
JOINTS = WING_JOINTS + LEG_JOINTS  # the order of servo targets

Vector = tuple[float, ...]


@dataclass(frozen=True)
class Joint:
    """A hinge at its segment's origin, with the position servo that drives it."""

    name: str
    axis: Vector
    range_rad: Vector
    spring_rest_rad: float
    stiffness: float  # dyn cm / rad
    damping: float  # dyn cm s / rad
    armature: float  # g cm^2
    gain: float  # dyn cm / rad
    max_torque: float  # dyn cm


@dataclass(frozen=True)
class Shape:
    """A sphere or an ellipsoid.

    One whose role is `foot` or `solid` collides with the floor. An `airfoil` only feels the air.
    """

    name: str
    role: str
    radii_cm: Vector
    pos_cm: Vector
    quat: Vector


@dataclass(frozen=True)
class Segment:
    """A rigid part. Its pose is in the parent's frame; all else is in its own."""

    name: str
    parent: str
    pos_cm: Vector
    quat: Vector
    mass_g: float
    com_cm: Vector
    inertia: Vector  # principal moments, g cm^2
    inertia_quat: Vector
    joints: tuple[Joint, ...]
    shapes: tuple[Shape, ...]


@dataclass(frozen=True)
class Rig:
    """The reduced body: its segments in tree order, with the thorax first."""

    segments: tuple[Segment, ...]

    @property
    def joints(self) -> dict[str, Joint]:
        return {joint.name: joint for segment in self.segments for joint in segment.joints}

    def to_json(self) -> str:
        """The table as text, a segment to a line."""
        rows = ",\n".join(json.dumps(dataclasses.asdict(segment)) for segment in self.segments)
        head = f'"format_version": {FORMAT_VERSION}, "credit": {json.dumps(CREDIT)}'
        return f'{{{head}, "segments": [\n{rows}\n]}}\n'

    def digest(self) -> str:
        """The SHA-256 of all the rig's parameters."""
        return hashlib.sha256(json.dumps(dataclasses.astuple(self)).encode()).hexdigest()


def _frozen(row: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in row.items()}


@functools.cache
def load_rig(path: Path = SHIPPED) -> Rig:
    """Read a rig's table; by default, the one that flyloop ships."""
    table = json.loads(path.read_text(encoding="utf-8"))
    if table.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{path} is not a rig of format version {FORMAT_VERSION}.")
    segments = []
    for row in table["segments"]:
        row["joints"] = [Joint(**_frozen(joint)) for joint in row["joints"]]
        row["shapes"] = [Shape(**_frozen(shape)) for shape in row["shapes"]]
        segments.append(Segment(**_frozen(row)))
    return Rig(tuple(segments))
