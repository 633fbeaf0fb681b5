"""The closed loop. One tick: sense -> brain -> read out -> act -> physics."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.body import BodyState, Motion
from fly.brain import LIF, Brain, BrainState, Interventions
from fly.brain.treatments import Treatment, Treatments
from fly.connectome import Connectome
from fly.motor.pilot import Intent, Pilot, PilotState
from fly.motor.readout import Rates, Reflex, Steering
from fly.motor.skill import Active
from fly.roles import Selector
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
    fired: Bool[Array, " neuron"]  # so far; empty unless the loop takes a census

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
    treatment: Treatment  # the first of `treatments`, until a sweep gives a fly another
    eye_places: Int[Array, " seeing"]  # among the driven neurons
    treatments: Treatments = struct.field(pytree_node=False)
    census: bool = struct.field(pytree_node=False)

    @classmethod
    def build(
        cls,
        connectome: Connectome,
        pilot: Pilot,
        reflex: Reflex,
        silence: Selector | None = None,
        neuron: LIF | None = None,
        eye: EyeConfig | None = None,
        interventions: Interventions | Sequence[Interventions] | None = None,
        census: bool = False,
    ) -> "Loop":
        """The brain runs on the body's backend. A sweep runs each of several `interventions`.

        A `census` notes which neurons fire, at a cost for every neuron and tick.
        """
        sense = Eye.build(connectome, eye or EyeConfig())
        if not isinstance(interventions, Sequence):
            interventions = [interventions or Interventions()]
        variants = [Interventions(silence) + each for each in interventions]
        treatments = Treatments(connectome, variants, np.asarray(sense.neurons))
        watched = None if census else np.asarray(reflex.readout.neurons)
        brain = treatments.make_brain(watched, neuron, pilot.motor.body.backend)
        places = jnp.asarray(np.searchsorted(treatments.driven, sense.neurons))
        first = jax.tree.map(jnp.asarray, treatments[0])
        return cls(sense, brain, reflex, pilot, first, places, treatments, census)

    def init(
        self, start: PilotState, intent: Intent, sight: Sight, key: PRNGKeyArray
    ) -> tuple[BrainState, FlyState]:
        """A fly whose brain is at rest."""
        brain_key, key = jax.random.split(key)
        size_rad, zero = sight.size_rad(start.motor.body.position_cm), jnp.int32(0)
        rates_hz, memory = self.reflex.readout.init(), self.reflex.init()
        fired = jnp.zeros(self.brain.size * self.census, bool)
        fly = FlyState(zero, size_rad, rates_hz, memory, zero, intent, start, key, fired)
        return self.treatment.init(self.brain, brain_key), fly

    def tick(
        self, brain: BrainState, fly: FlyState, sight: Sight, steering: Steering, active: Active
    ) -> tuple[BrainState, FlyState, Motion]:
        """The brain lives through the tick that the eye has just seen; the body, the next one."""
        size_rad, drive_hz = self.eye.look(fly.size_rad, sight, fly.body)
        treatment = self.treatment.with_input(self.eye_places, drive_hz)
        brain, spikes = treatment.advance(self.brain, brain, clock.STEPS_PER_TICK, active=active)
        readout, felt = self.reflex.readout, fly.pilot.motor.sensed
        counts, fired = spikes.counts, fly.fired
        if self.census:
            counts, fired = counts[readout.neurons], fired | (counts > 0)
        heard = counts * ~jnp.asarray(treatment.traits.silenced)[readout.neurons]
        rates_hz = readout.update(fly.rates_hz, heard)
        memory, intent, moved = self.reflex.react(fly.reflex, rates_hz, felt, fly.intent, steering)
        noise_key = jax.random.fold_in(fly.key, fly.tick)
        pilot, motion = self.pilot.step(fly.pilot, intent, noise_key, active)
        tick, moves = fly.tick + 1, fly.moves + moved
        after = FlyState(tick, size_rad, rates_hz, memory, moves, intent, pilot, fly.key, fired)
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
