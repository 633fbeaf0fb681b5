"""The decoder of `motor=cord`, which turns motor neurons' spikes into the commands of muscles."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from fly import clock
from fly.base.defaults import default
from fly.body import Body, wrapped
from fly.connectome import Connectome, has_role, select
from fly.errors import Checked, Range
from fly.experiments.cord.cord_pilot import MuscleIntent
from fly.experiments.cord.pools import FILTER_MS, LegPools, activation_of
from fly.experiments.cord.twitch import JumpMuscles, Tension, TwitchConfig
from fly.motor import Decoder, Moved, Rates, Readout
from fly.motor.feedback import Proprioception
from fly.motor.skills.flight import MAX_SPEED_CM_S
from fly.senses.correlators import low_pass

TIMED = 2  # The readout's first groups, TTMn and the giant fiber, are also given step by step.
# With no foot down, the wings start above this activation of the power pools (the tarsal reflex).
# They go on down to the second.
STARTS_ALOFT, STOPS = 0.35, 0.25
# A fly that starts in flight is left to its policy for this long, while its cord begins to fire.
SETTLING_TICKS = clock.ticks_covering(0.2)
SWERVE_RAD_S = 4.0  # A turn counts as a move once it is this fast.
# The amplitude with no activation and with all. Power muscles beat at nearly full size or not at
# all, and a hover takes 1.155 rad.
AMPLITUDES_RAD = 1.0, 1.3
STEERING_FILTER_MS = 20.0  # Steering muscles follow single spikes.
LEAST_FORCE = 0.02  # A twitch has ended below this fraction of its peak.
Scale = Annotated[float, Range(0.001, 10_000)]


@dataclass(frozen=True)
class CordMotor(Checked, group="motor"):
    """The settings of `motor=cord`. All but the twitch's are engineered."""

    model: Literal["cord"] = "cord"
    junction: bool = True  # The giant fiber has a gap junction to the TTMn of its side.
    feedback: bool = True  # Legs, wings and halteres drive their sensory neurons.
    twitch: TwitchConfig = default(TwitchConfig())
    twitch_delay_ms: Annotated[float, Range(0, 100)] = 0.8  # from a TTMn spike to its twitch
    # A pool's activation is 1 - exp(-its mean rate / its scale).
    power_hz: Scale = 40.0
    steering_hz: Scale = 40.0
    legs_hz: Scale = 4.0
    # A standing fly's wings start once the power pools' activation, filtered over this time, passes
    # this level. The brief burst that a loom gives them then starts no flight.
    wings_start_ms: Annotated[float, Range(0, 10_000)] = 300.0
    wings_start: Annotated[float, Range(STOPS, 1)] = 0.6
    # The fly turns this fast if one wing's steering pool is fully active.
    turn_rad_s: Annotated[float, Range(0, 50)] = 20.0
    cruise_cm_s: Annotated[float, Range(0, MAX_SPEED_CM_S)] = 14.0  # No neuron sets this speed.

    def __post_init__(self) -> None:
        super().__post_init__()
        clock.whole_steps("motor.twitch_delay_ms", self.twitch_delay_ms)


class TimedReadout(Readout):
    """The usual rates, after a row for each step of each `TIMED` group with its spikes."""

    by_step: ClassVar[bool] = True

    def init(self) -> Array:
        return jnp.zeros((TIMED * clock.STEPS_PER_TICK + len(self.names), 2))

    def update(self, rates_hz: Array, spikes: Float[Array, "step watched"]) -> Array:
        timed = jnp.einsum("gsw,tw->gts", 1.0 * (self.weights[:TIMED] > 0), spikes * 1.0)
        rates_hz = super().update(self.by_group(rates_hz), spikes.sum(axis=0))
        return jnp.concatenate([timed.reshape(-1, 2), rates_hz])

    def by_group(self, rates_hz: Array) -> Rates:
        return rates_hz[TIMED * clock.STEPS_PER_TICK :]


class Muscles(struct.PyTreeNode):
    tension: Tension
    on_their_way: Float[Array, "step side=2"]  # TTMn's spikes that have yet to start a twitch
    rates_hz: Rates  # A pool acts on the spikes of earlier ticks.
    primed: Float[Array, ""]  # the power pools' slowly filtered activation
    ticks: Int[Array, ""]
    swerving: Bool[Array, ""]
    # The first spike of a giant fiber, the first twitch and the wings' first start. NaN is never.
    first_ms: Float[Array, "3"]


class MotorNeurons(Decoder[Proprioception, MuscleIntent, Muscles]):
    """Its moves are jumps, wing starts and swerves. It reads the giant fiber only to time it."""

    jump: JumpMuscles
    legs: LegPools
    config: CordMotor = struct.field(pytree_node=False)

    @classmethod
    def build(cls, connectome: Connectome, body: Body, config: CordMotor) -> Self:
        power, steering = (select(connectome, f"role:{x}") for x in ("wing_power", "wing_steering"))
        narrows = has_role(connectome, steering, "wing_narrowing")
        fibers = np.flatnonzero(has_role(connectome, np.arange(connectome.size), "giant_fiber"))
        jump = JumpMuscles.build(connectome, body, config.twitch)
        legs = LegPools.build(connectome, config.legs_hz)
        timed = {"jump": np.asarray(jump.readout.neurons), "giant fiber": fibers}
        sides = {"wing_widening": steering[~narrows], "wing_narrowing": steering[narrows]}
        readout = TimedReadout.joined(
            Readout.of(connectome, timed, filter_ms=0),
            Readout.of(connectome, {"wing_power": power}, FILTER_MS),
            Readout.of(connectome, sides, STEERING_FILTER_MS),
            legs.readout,
        )
        return cls(readout, jump, legs, config)

    def init(self) -> Muscles:
        delayed = jnp.zeros((round(self.config.twitch_delay_ms / clock.STEP_MS), 2))
        silent = jnp.zeros((len(self.readout.names), 2))
        idle = jnp.float32(0), jnp.int32(0), jnp.array(False), jnp.full(3, jnp.nan)
        return Muscles(self.jump.init(), delayed, silent, *idle)

    def decode(
        self, state: Muscles, rates_hz: Array, feedback: Proprioception, intent: MuscleIntent
    ) -> tuple[Muscles, MuscleIntent, Moved]:
        config, steps = self.config, clock.STEPS_PER_TICK
        jump, fibers, rates_hz = jnp.split(rates_hz, [steps, TIMED * steps])
        due, later = jnp.split(jnp.concatenate([state.on_their_way, jump]), [steps])
        tension, force = self.jump.twitched(state.tension, due)

        power_hz, widening_hz, narrowing_hz, legs_hz = state.rates_hz[TIMED:]
        power = activation_of(power_hz, config.power_hz).mean()
        settling = intent.airborne & jnp.isnan(state.first_ms[2]) & (state.ticks < SETTLING_TICKS)
        primed = state.primed + low_pass(config.wings_start_ms) * (power - state.primed)
        aloft = ~(feedback.feet_down.any() | feedback.body_contact)
        starts = (power > STARTS_ALOFT) & (aloft | (primed > config.wings_start))
        powered = jnp.where(intent.airborne, power > STOPS, starts) & ~settling
        beats = powered | settling
        wider = activation_of(widening_hz, config.steering_hz)
        wider -= activation_of(narrowing_hz, config.steering_hz)
        turn_rad = config.turn_rad_s * clock.TICK_S * self.steering.turn(wider[1] - wider[0])
        # The policy turns the fly to this heading, which can't run more than a right angle ahead.
        ahead_rad = wrapped(intent.heading_rad + turn_rad - feedback.heading_rad)
        ahead_rad = feedback.strokes.any() * jnp.clip(ahead_rad, -math.pi / 2, math.pi / 2)
        afoot = self.legs.decode(jnp.array(False), legs_hz[None], feedback, intent)[1]
        wanted = intent.replace(
            airborne=beats,
            heading_rad=feedback.heading_rad + ahead_rad,
            speed_cm_s=jnp.where(beats, config.cruise_cm_s, afoot.speed_cm_s),
            turn_rad_s=afoot.turn_rad_s,
            torques=self.jump.torques(force * (force > LEAST_FORCE)),
            amplitude_rad=powered * jnp.interp(power, jnp.arange(2), jnp.array(AMPLITUDES_RAD)),
        )

        events = jnp.array([fibers.any(axis=1), due.any(axis=1), jnp.full(steps, powered)])
        now_ms = clock.STEP_MS * (steps * state.ticks + events.argmax(axis=1))
        first_ms = jnp.fmin(state.first_ms, jnp.where(events.any(axis=1), now_ms, jnp.nan))
        throws = due.any() & ~aloft & ~jnp.asarray(intent.torques).any()
        swerving = beats & (jnp.abs(turn_rad) > SWERVE_RAD_S * clock.TICK_S)
        moved = throws | (beats & ~jnp.asarray(intent.airborne)) | (swerving & ~state.swerving)
        state = Muscles(tension, later, rates_hz, primed, state.ticks + 1, swerving, first_ms)
        return state, wanted, moved
