"""The closed loop. One tick: sense -> brain -> read out -> act -> physics."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.body import Body, Motion
from fly.brain import LIF, Brain, BrainState, make_brain
from fly.connectome import Connectome
from fly.connectome.graph import Selector
from fly.connectome.selectors import mask_of
from fly.motor.escape import EscapeConfig, EscapeReadout, Rates
from fly.motor.policy import Policy
from fly.motor.stance import Stance
from fly.motor.takeoff import Takeoff, TakeoffState, observe
from fly.senses.looming import Eye, EyeConfig, Sight
from fly.trees import choose

BATCH_AXIS = "flies"  # name the `vmap` over `Loop.run` so
Record = TypeVar("Record")


class FlyState(struct.PyTreeNode):
    """All of a fly but its brain, whose state must never be copied."""

    tick: Int[Array, ""]
    size_rad: Float[Array, ""]  # of the object, when the eye last looked
    readout_hz: Rates
    motor: TakeoffState
    key: PRNGKeyArray

    @property
    def time_s(self) -> Float[Array, ""]:
        return self.tick * clock.TICK_S


class Loop(struct.PyTreeNode):
    """What a batch of flies shares. The world reaches the motor side through `brain` alone."""

    eye: Eye
    brain: Brain
    readout: EscapeReadout
    policy: Policy
    silenced: Bool[Array, " neuron"]
    skill: Takeoff = struct.field(pytree_node=False)

    @classmethod
    def build(
        cls,
        connectome: Connectome,
        body: Body,
        policy: Policy,
        silence: Selector | None = None,
        neuron: LIF | None = None,
        eye: EyeConfig | None = None,
        readout: EscapeConfig | None = None,
    ) -> "Loop":
        """The brain runs on the body's backend."""
        sense = Eye.build(connectome, eye or EyeConfig())
        reader = EscapeReadout.build(connectome, readout or EscapeConfig())
        driven, watched = np.asarray(sense.neurons), np.asarray(reader.neurons)
        brain = make_brain(connectome, driven, watched, neuron, body.backend)
        silenced = jnp.asarray(mask_of(connectome, silence))
        return cls(sense, brain, reader, policy, silenced, Takeoff(body))

    def init(self, stance: Stance, sight: Sight, key: PRNGKeyArray) -> tuple[BrainState, FlyState]:
        """A standing fly, its brain at rest."""
        brain_key, sensor_key, key = jax.random.split(key, 3)
        size_rad = sight.size_rad(stance.body.position_cm)
        motor = self.skill.init(stance, sensor_key)
        fly = FlyState(jnp.int32(0), size_rad, self.readout.init(), motor, key)
        return self.brain.init(brain_key, self.silenced), fly

    def tick(
        self,
        brain: BrainState,
        fly: FlyState,
        sight: Sight,
        connected: Bool[Array, ""] | bool = True,
        active: Bool[Array, ""] | bool = True,
    ) -> tuple[BrainState, FlyState, Motion]:
        """The brain lives through the tick that the eye has just seen; the body, the next one.

        A fly that is not `connected` gets no command. One that is not `active` stays as it is.
        """
        size_rad, rates_hz = self.eye.look(fly.size_rad, sight, fly.motor.body)
        brain, spikes = self.brain.advance(brain, clock.STEPS_PER_TICK, rates_hz, active=active)
        heard = spikes.counts * ~self.silenced[self.readout.neurons]
        readout_hz = self.readout.update(fly.readout_hz, heard)
        go, command = self.readout.decide(readout_hz)
        motor = fly.motor.launch(command, go & connected)
        action = self.policy(observe(motor, motor.sensed))
        noise_key = jax.random.fold_in(fly.key, fly.tick)
        motor, motion = self.skill.step(motor, action, noise_key, active)
        after = FlyState(fly.tick + 1, size_rad, readout_hz, motor, fly.key)
        return brain, choose(jnp.asarray(active), after, fly), motion

    def run(
        self,
        stance: Stance,
        sight_at: Callable[[Float[Array, ""]], Sight],
        record: Record,
        watch: Callable[[Record, FlyState, FlyState, Motion], tuple[Record, Bool[Array, ""]]],
        key: PRNGKeyArray,
        connected: Bool[Array, ""],
        active: Bool[Array, ""],
    ) -> tuple[FlyState, Record]:
        """Tick until `watch(record, before, after, motion)` says that the trial is over.

        Call it under `vmap(axis_name=BATCH_AXIS)`. The batch shares one stopping test, because a
        test for each fly would make `vmap` copy every brain at every tick.
        """

        def advance(carry: tuple) -> tuple:
            brain, fly, record, active = carry
            brain, after, motion = self.tick(brain, fly, sight_at(fly.time_s), connected, active)
            updated, over = watch(record, fly, after, motion)
            return brain, after, choose(active, updated, record), active & ~over

        def any_active(carry: tuple) -> Array:
            return jax.lax.psum(carry[-1].astype(jnp.int32), BATCH_AXIS) > 0

        start = *self.init(stance, sight_at(jnp.float32(0)), key), record, active
        _, fly, record, _ = jax.lax.while_loop(any_active, advance, start)
        return fly, record
