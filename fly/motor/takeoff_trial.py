"""The takeoff protocol: one commanded takeoff, and how it is judged."""

import math

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.body import BodyState, Motion
from fly.motor.policy import Policy
from fly.motor.stance import stand
from fly.motor.takeoff import Command, Takeoff, TakeoffState, observe
from fly.motor.wingbeat import tilt_from_hover_rad

MIN_HEIGHT_CM = 0.75
MAX_TILT_RAD = math.radians(30)
REACH_TICKS = int(0.28 / clock.TICK_S)
HOLD_TICKS = clock.ticks_covering(1.0)

SPEED_STEPS = 20  # lift-off speed is the mean over the first 2 ms in the air
AIM_STEP = 1000  # direction is that of the displacement at 100 ms
FAST_LIFT_OFF_MS = 10.0
FAST_SPEED_CM_S = 40.0
MAX_AIM_ERROR_DEG = 30.0


class Flight(struct.PyTreeNode):
    """The centre of mass at the moments that the protocol names, kept as the ticks go by."""

    steps: Int[Array, ""]  # since the command
    lift_off_step: Int[Array, ""]  # the step after the last touch of the floor, so far
    marks_cm: Float[Array, "4 3"]  # at the command, at lift-off, 2 ms later, and at 100 ms
    struck: Bool[Array, ""]

    @classmethod
    def start(cls) -> "Flight":
        return cls(jnp.int32(0), jnp.int32(0), jnp.zeros((4, 3)), jnp.array(False))

    def update(self, motion: Motion) -> "Flight":
        steps = self.steps + jnp.arange(clock.STEPS_PER_TICK)
        lift_off = jnp.where(motion.grounded, steps + 1, self.lift_off_step).max()
        offsets = jnp.array([0, lift_off, lift_off + SPEED_STEPS, AIM_STEP]) - self.steps
        now = (offsets >= 0) & (offsets < clock.STEPS_PER_TICK)
        marks = jnp.where(now[:, None], motion.com_cm[offsets * now], self.marks_cm)
        return Flight(steps[-1] + 1, lift_off, marks, self.struck | motion.struck.any())

    @property
    def airborne(self) -> Bool[Array, ""]:
        """In the air for long enough to have a lift-off speed."""
        return self.steps > self.lift_off_step + SPEED_STEPS

    @property
    def lift_off_ms(self) -> Float[Array, ""]:
        return self.lift_off_step / (1 / clock.STEP_MS)

    @property
    def speed_cm_s(self) -> Float[Array, ""]:
        return jnp.linalg.norm(self.marks_cm[2] - self.marks_cm[1]) / (SPEED_STEPS * clock.STEP_S)

    def aim_error_rad(self, course: Float[Array, "3"], at_cm: Float[Array, "3"]) -> Array:
        """The angle between `course` and the horizontal way from the start to `at_cm`."""
        x, y, _ = at_cm - self.marks_cm[0]
        return jnp.abs(jnp.arctan2(course[0] * y - course[1] * x, course[0] * x + course[1] * y))


class TakeoffResult(struct.PyTreeNode):
    """One trial. Lift-off time and speed are NaN for a fly that ends on the floor."""

    direction_deg: Float[Array, ""]
    urgency: Float[Array, ""]
    success: Bool[Array, ""]
    fast_and_aimed: Bool[Array, ""]  # success, an escape's lift-off and good aim, all at once
    lift_off_ms: Float[Array, ""]
    speed_cm_s: Float[Array, ""]
    aim_error_deg: Float[Array, ""]
    struck: Bool[Array, ""]
    diverged: Bool[Array, ""]


def in_flight_pose(body: BodyState) -> Bool[Array, ""]:
    upright = tilt_from_hover_rad(body.rotation) <= MAX_TILT_RAD
    return upright & (body.height_cm > MIN_HEIGHT_CM) & ~body.diverged


def reached_and_held(in_pose: Bool[Array, " tick"]) -> Bool[Array, ""]:
    """Whether a second in the flight pose begins by 0.28 s. `in_pose` is at each tick's end."""
    lapses = jnp.append(0, jnp.cumsum(~in_pose))
    return (lapses[HOLD_TICKS + 1 :][:REACH_TICKS] == lapses[:REACH_TICKS]).any()


def draw_command(key: PRNGKeyArray) -> Command:
    """Any direction. Half of the commands are urgent; the rest have any lesser urgency."""
    turn, urgency = jax.random.uniform(key, (2,))
    return Command(jnp.pi * (2 * turn - 1), jnp.minimum(2 * urgency, 1.0))


def takeoff_trial(
    skill: Takeoff, policy: Policy, key: PRNGKeyArray, active: Bool[Array, ""] | bool = True
) -> TakeoffResult:
    """Stand a fly, command a takeoff, and follow it for 1.28 s."""
    stance_key, sensor_key, command_key, noise_key = jax.random.split(key, 4)
    command = draw_command(command_key)
    start = skill.init(stand(skill.body, stance_key, active), sensor_key).launch(command)

    def tick(
        carry: tuple[TakeoffState, Flight], key: PRNGKeyArray
    ) -> tuple[tuple[TakeoffState, Flight], Array]:
        state, flight = carry
        state, motion = skill.step(state, policy(observe(state, state.sensed)), key, active)
        return (state, flight.update(motion)), in_flight_pose(state.body)

    keys = jax.random.split(noise_key, REACH_TICKS + HOLD_TICKS)
    (state, flight), in_pose = jax.lax.scan(tick, (start, Flight.start()), keys)

    success = reached_and_held(in_pose) & ~flight.struck & ~state.body.diverged
    flew = flight.airborne & ~state.body.diverged
    aim_error_deg = jnp.degrees(flight.aim_error_rad(state.course, flight.marks_cm[3]))
    fast = (flight.lift_off_ms <= FAST_LIFT_OFF_MS) & (flight.speed_cm_s >= FAST_SPEED_CM_S)
    return TakeoffResult(
        direction_deg=jnp.degrees(command.direction_rad),
        urgency=command.urgency,
        success=success,
        fast_and_aimed=success & fast & (aim_error_deg <= MAX_AIM_ERROR_DEG),
        lift_off_ms=jnp.where(flew, flight.lift_off_ms, jnp.nan),
        speed_cm_s=jnp.where(flew, flight.speed_cm_s, jnp.nan),
        aim_error_deg=aim_error_deg,
        struck=flight.struck,
        diverged=state.body.diverged,
    )
