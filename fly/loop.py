"""The closed loop. One tick: sense -> brain -> read out -> act -> physics."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.body import BodyState, Motion
from fly.brain import LIF, Brain, BrainState, make_brain
from fly.connectome import Connectome
from fly.connectome.graph import Selector
from fly.connectome.selectors import mask_of
from fly.motor.pilot import Intent, Pilot, PilotState
from fly.motor.readout import Rates, Reflex, Steering
from fly.motor.skill import Active
from fly.senses.looming import Eye, EyeConfig, Sight
from fly.trees import choose, while_any

Record = TypeVar("Record")


class FlyState(struct.PyTreeNode):
    """All of a fly but its brain, whose state must never be copied."""

    tick: Int[Array, ""]
    size_rad: Float[Array, ""]  # of the object, when the eye last looked
    rates_hz: Rates
    reflex: Any
    moves: Int[Array, ""]  # that the reflex has begun
    intent: Intent
    pilot: PilotState
    key: PRNGKeyArray

    @property
    def time_s(self) -> Float[Array, ""]:
        return self.tick * clock.TICK_S

    @property
    def body(self) -> BodyState:
        return self.pilot.motor.body


class Loop(struct.PyTreeNode):
    """What a batch of flies shares. The world reaches the motor side through `brain` alone."""

    eye: Eye
    brain: Brain
    reflex: Reflex
    pilot: Pilot
    silenced: Bool[Array, " neuron"]

    @classmethod
    def build(
        cls,
        connectome: Connectome,
        pilot: Pilot,
        reflex: Reflex,
        silence: Selector | None = None,
        neuron: LIF | None = None,
        eye: EyeConfig | None = None,
    ) -> "Loop":
        """The brain runs on the body's backend."""
        sense = Eye.build(connectome, eye or EyeConfig())
        driven, watched = np.asarray(sense.neurons), np.asarray(reflex.readout.neurons)
        brain = make_brain(connectome, driven, watched, neuron, pilot.motor.body.backend)
        return cls(sense, brain, reflex, pilot, jnp.asarray(mask_of(connectome, silence)))

    def init(
        self, start: PilotState, intent: Intent, sight: Sight, key: PRNGKeyArray
    ) -> tuple[BrainState, FlyState]:
        """A fly whose brain is at rest."""
        brain_key, key = jax.random.split(key)
        size_rad, zero = sight.size_rad(start.motor.body.position_cm), jnp.int32(0)
        rates_hz, memory = self.reflex.readout.init(), self.reflex.init()
        fly = FlyState(zero, size_rad, rates_hz, memory, zero, intent, start, key)
        return self.brain.init(brain_key, self.silenced), fly

    def tick(
        self, brain: BrainState, fly: FlyState, sight: Sight, steering: Steering, active: Active
    ) -> tuple[BrainState, FlyState, Motion]:
        """The brain lives through the tick that the eye has just seen; the body, the next one."""
        size_rad, drive_hz = self.eye.look(fly.size_rad, sight, fly.body)
        brain, spikes = self.brain.advance(brain, clock.STEPS_PER_TICK, drive_hz, active=active)
        readout, felt = self.reflex.readout, fly.pilot.motor.sensed
        rates_hz = readout.update(fly.rates_hz, spikes.counts * ~self.silenced[readout.neurons])
        memory, intent, moved = self.reflex.react(fly.reflex, rates_hz, felt, fly.intent, steering)
        noise_key = jax.random.fold_in(fly.key, fly.tick)
        pilot, motion = self.pilot.step(fly.pilot, intent, noise_key, active)
        after = FlyState(
            fly.tick + 1, size_rad, rates_hz, memory, fly.moves + moved, intent, pilot, fly.key
        )
        return brain, choose(jnp.asarray(active), after, fly), motion

    def run(
        self,
        start: PilotState,
        intent: Intent,
        sight_at: Callable[[Float[Array, ""]], Sight],
        record: Record,
        watch: Callable[[Record, FlyState, FlyState, Motion], tuple[Record, Bool[Array, ""]]],
        key: PRNGKeyArray,
        steering: Steering,
        active: Bool[Array, ""],
    ) -> tuple[FlyState, Record]:
        """Tick until `watch(record, before, after, motion)` says that the trial is over.

        Call it under `vmap(axis_name=BATCH_AXIS)`.
        """

        def advance(carry: tuple, active: Array) -> tuple[tuple, Array]:
            brain, fly, record = carry
            brain, after, motion = self.tick(brain, fly, sight_at(fly.time_s), steering, active)
            updated, over = watch(record, fly, after, motion)
            return (brain, after, choose(active, updated, record)), over

        first = *self.init(start, intent, sight_at(jnp.float32(0)), key), record
        _, fly, record = while_any(advance, first, active)
        return fly, record
