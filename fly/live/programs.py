"""A live batch on the device, and the compiled programs that start it, step it and act on it."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike
from numpy.typing import NDArray

from fly.batch.chunks import stream, trial_key
from fly.batch.compilation import program_of
from fly.batch.devices import on_one_device
from fly.live.actions import Action
from fly.live.frames import Circuit
from fly.live.interventions import Treatment
from fly.live.scenes.scene import Life, LiveScene
from fly.live.signals import gauges_of, readings
from fly.loop import Loop
from fly.loop.category import on_host
from fly.loop.controls import Control
from fly.recorder import TickRecorder
from fly.trees import choose, converted, strongly_typed

PROBES = 8


class Shared(NamedTuple):
    """What all the flies get."""

    loop: Loop
    parameters: Any  # the scene's
    probes: ArrayLike


@jax.tree_util.register_pytree_node_class
class Packed:
    """A pytree that is kept as its leaves.

    Taking a loop and a fly apart at each call of a program would take as long as the tick itself.
    """

    def __init__(self, structure: Any, leaves: Any) -> None:
        self._structure, self._leaves = structure, leaves

    @classmethod
    def of(cls, tree: Any) -> "Packed":
        leaves, structure = jax.tree.flatten(tree)
        return cls(_Structure(structure), leaves)

    @property
    def tree(self) -> Any:
        return jax.tree.unflatten(self._structure.definition, self._leaves)

    def like(self, tree: Any) -> "Packed":
        """Another tree of this structure, with its leaves cast to the same types."""
        leaves = self._structure.definition.flatten_up_to(tree)
        return Packed(self._structure, [*map(converted, leaves, self._leaves)])

    def holding(self, tree: Any) -> "Packed":
        """Another tree of this structure on the device, which the same programs can take."""
        return jax.device_put(
            Packed(self._structure, self._structure.definition.flatten_up_to(tree))
        )

    def tree_flatten(self) -> tuple[Any, Any]:
        return self._leaves, self._structure

    @classmethod
    def tree_unflatten(cls, structure: Any, leaves: Any) -> "Packed":
        return cls(structure, leaves)


class _Structure:
    """A tree's structure that is compared by identity, which takes no time."""

    def __init__(self, definition: Any) -> None:
        self.definition = definition


class Batch:
    """The flies of a scene. Nothing is compiled after the first call of each method and action."""

    def __init__(
        self, scene: LiveScene, loop: Loop, circuit: Circuit, treatments: Treatment, seed: int
    ) -> None:
        self._scene, self._circuit, self._seed = scene, circuit, np.uint32(seed)
        shared = Shared(loop.replace(variants=None), scene.parameters, np.full(PROBES, -1, "i4"))
        self._shared = jax.device_put(Packed.of(shared))
        self._treatments = jax.device_put(Packed.of(treatments))
        self._treatments_changed = False
        self._backend = loop.controller.backend
        self._start = self._compiled(self._start_all)
        self._tick = self._compiled(self._tick_all, donate_argnums=2)
        self._act = self._compiled(self._act_on_all, static_argnums=0)
        self._results = self._compiled(self._results_of_all)

    def _compiled(self, function: Callable, **options: Any) -> Any:
        return program_of(function, self._backend, **options)

    @property
    def lives(self) -> Life:
        return self._lives.tree

    def start(self, numbers: NDArray) -> None:
        """Replace the flies. Two that have the same number get the same random draws."""
        self._brain = None  # There may be no room for two.
        given = self._shared, self._treatments, self._seed, numbers.astype(np.int32)
        self._brain, self._lives = self._start(*given)

    def share(self, **changes: Any) -> None:
        """Change some fields of `Shared`."""
        self._shared = self._shared.holding(self._shared.tree._replace(**changes))

    def treat(self, treatments: Treatment) -> None:
        self._treatments, self._treatments_changed = self._treatments.holding(treatments), True

    def act(self, action: Action) -> None:
        given = jax.tree.map(np.asarray, action.plan()), self._shared, self._treatments
        self._lives = self._act(type(action), *given, self._lives)

    def tick(self, active: NDArray, focus: int) -> tuple[dict[str, Any], dict[str, NDArray]]:
        """Advance by a tick. Give values with a row for each fly, and those of one fly's brain."""
        state = self._shared, self._treatments, self._brain, self._lives
        flags = active, np.bool_(self._treatments_changed), np.int32(focus)
        self._brain, self._lives, values, own = self._tick(*state, *flags)
        self._treatments_changed = False
        return jax.tree.map(np.array, values), jax.tree.map(np.asarray, own)

    def results(self) -> dict[str, NDArray]:
        """The scalar columns of the flies' trials, if they were to end now."""
        return on_host(self._results(self._lives))

    def _loop(self, shared: Shared, own: Treatment, changed: Any = None) -> Loop:
        loop = shared.loop.replace(interventions=own.arrays)
        if own.adjustments is None:
            control = Control(new_variant=changed, slots=own.slots, probes=shared.probes)
            loop = loop.replace(control=control)
        else:
            loop = loop.replace(brain=loop.brain.replace(adjustments=own.adjustments))
        return self._scene.configure(loop, shared.parameters)

    def _start_all(self, shared: Packed, treatments: Packed, seed: Array, numbers: Array) -> tuple:
        def start(shared: Shared, own: Treatment, number: Array) -> tuple:
            loop, key = self._loop(shared, own), trial_key(seed, stream("live"), number)
            first = self._scene.start(loop, shared.parameters, key, number >= 0)
            brain, fly, record = loop.begin(first)
            return strongly_typed((brain, Life(fly, record, first.key)))

        brain, lives = on_one_device(start, (None, 0, 0))(shared.tree, treatments.tree, numbers)
        return brain, Packed.of(lives)

    def _act_on_all(
        self, kind: type[Action], plan: Any, shared: Packed, treatments: Packed, lives: Packed
    ) -> Packed:
        def act(shared: Shared, own: Treatment, life: Life) -> Life:
            return self._scene.act(kind, plan, self._loop(shared, own), life)

        return lives.like(
            on_one_device(act, (None, 0, 0))(shared.tree, treatments.tree, lives.tree)
        )

    def _tick_all(
        self, shared: Packed, treatments: Packed, brain: Any, lives: Packed, *flags: Array
    ) -> tuple:
        active, changed, focus = flags
        given = shared.tree, treatments.tree, brain, lives.tree, active, changed
        brain, after, values, own = on_one_device(self._tick_one, (None, 0, 0, 0, 0, None))(*given)
        return brain, lives.like(after), values, jax.tree.map(lambda x: x[focus], own)

    def _tick_one(
        self, shared: Shared, own: Treatment, brain: Any, life: Life, active: Array, changed: Array
    ) -> tuple:
        scene, recorder, before = self._scene, TickRecorder(), life.fly
        loop = self._loop(shared, own, changed).with_recorder(recorder)
        brain, fly, motion = loop.tick(brain, before, active)
        fly = fly.replace(fired=before.fired)  # The raster says more, so this is not computed.
        record, over = scene.update(life.record, before, fly, motion)
        record = choose(active, record, life.record)
        spikes, (_, light, input_hz, *_) = recorder.values["spikes"], recorder.values["loop"]
        driven_hz = loop.senses.spread(input_hz).sum() + own.arrays.rates_hz.sum()
        values = {
            **scene.seen(before, fly),
            **readings(gauges_of(loop.decoder), fly.rates_hz),
            "inputs": self._circuit.channels.pooled(loop.senses, input_hz) * active,
            "status": OrderedDict(scene.status(record, fly)),  # JAX would sort a dict.
            "over": over,
            "frozen": scene.frozen(record, fly),
            "spikes": spikes.counts.sum(),
            "driven_hz": driven_hz + (0 if own.slots is None else jnp.sum(own.slots.rates_hz)),
        }
        if "body" in recorder.values:
            body, targets = recorder.values["body"]
            flapping = active & fly.controller.motor.wings_open
            values |= {"qvel": body.qvel, "load": body.load, "targets": targets}
            values |= {"flapping": flapping, "stepped": active & ~fly.controller.rest.holds}
        firing = {"raster": spikes.raster, "v_mv": spikes.v_mv, "light": light}
        return brain, Life(fly, record, life.key), values, firing

    def _results_of_all(self, lives: Packed) -> Any:
        def result(life: Life) -> Any:
            row = self._scene.result(life.record, life.fly)
            return {name: x for name, x in row.items() if not getattr(x, "ndim", 0)}

        return on_one_device(result, (0,))(lives.tree)
