"""A loop of a user's own parts, as commit 6347335 ran it. It must never be adapted."""

from dataclasses import dataclass

import jax.numpy as jnp
from flax import struct

from fly.brain import LIF
from fly.connectome import load_connectome, select
from fly.loop import Loop
from fly.motor.mover import PlainMover
from fly.motor.readout import Readout, Steering
from fly.parts import World
from fly.runs.sweeps import sweep
from fly.senses.channels import Channels


class Counter(struct.PyTreeNode):
    body: jnp.ndarray
    felt: tuple = ()


class Adder(PlainMover):
    tick_steps = 100

    def step(self, state, intent, key, active):
        return Counter(state.body + intent), None


class Light(World):
    """It shines from the fourth tick on, and counts its looks."""

    def begin(self, body):
        return jnp.int32(0)

    def sense(self, state, body, felt, tick):
        return state + 1, jnp.full((1, 2), 500.0) * (tick >= 3)


class Follow(struct.PyTreeNode):
    readout: Readout

    def init(self):
        return ()

    def react(self, memory, rates_hz, felt, intent, steering):
        go = rates_hz.max() > 0
        return memory, steering.turn(1.0 * go), go & (intent == 0)


@dataclass(frozen=True)
class Condition:
    arm: str

    def stimulus(self):
        return "light"

    def plan(self):
        return ()


def trial(loop, plan, key, active):
    def watch(record, before, after, motion):
        return record + (after.world > before.world), after.tick >= 10

    first = Counter(jnp.float32(0)), jnp.float32(0), jnp.int32(0)
    fly, looks = loop.live(Light(), *first, watch, key, active, Steering(sign=-1.0))
    return fly, {"sum": fly.pilot.body, "looks": looks, "moves": fly.moves}


connectome = load_connectome("synthetic")
cells = {"lit": select(connectome, "DNp04")}
parts = Channels.of(connectome, cells), LIF(), Follow(Readout.of(connectome, cells))
loop = Loop.assemble(connectome, *parts, Adder("native", None))
assert (loop.reflex.readout.names, loop.pilot.tick_steps) == (("lit",), 100)
trials = sweep(trial, loop, [Condition("intact"), Condition("disconnected")], 1)
assert -7 <= trials["sum"][0] <= -6
assert trials["sum"][1] == 0
assert (trials["looks"].tolist(), trials["moves"].tolist()) == ([10, 10], [1, 0])
