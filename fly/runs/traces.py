"""Chosen trials in full: the pose at every step, the rates at every tick, and every spike."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from numpy.typing import NDArray

from fly import clock
from fly.backend import BATCH_AXIS, full_precision
from fly.body import Body
from fly.body.model import GRAVITY_CM_S2
from fly.body.replay import steps_of
from fly.body.rig import JOINTS, SIDES
from fly.brain import LIF, Interventions
from fly.connectome.positions import positions_of
from fly.loop import Loop
from fly.protocols.category import on_host
from fly.runs.batching import Play, chunks, once
from fly.runs.compilation import program_of
from fly.tap import Tap

if TYPE_CHECKING:
    from xarray import Dataset

FORMAT_VERSION = 1
MAX_TRACES = 1000


def watched(
    trial: Callable,
    shared: Any,
    rows: Callable[[NDArray], Any],
    wanted: Sequence[int],
    backend: str,
    chunk: int,
    tap: Tap,
    play: Play = once,
) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Run the `wanted` trials with `tap` in `shared`. Yields each one, its row and its results.

    On `native` the chunk is as wide as the run's own, so that floats round alike.
    """
    size = chunk if backend == "native" else min(chunk, len(wanted))
    batch = program_of(jax.vmap(full_precision(trial), (None, 0, 0), axis_name=BATCH_AXIS), backend)

    def call(active: NDArray, given: Any) -> Any:
        tap.clear()
        return on_host(batch(shared, given, active))

    for places, active in chunks(len(wanted), size):
        numbers = np.array(wanted, np.int32)[places]
        results = play(functools.partial(call, active), rows(numbers))
        for row in np.flatnonzero(active).tolist():
            scalars = {name: x[row].item() for name, x in results.items() if x.ndim == 1}
            yield int(numbers[row]), row, scalars


def body_trace(body: Body, tap: Tap, row: int, last_ticks: int | None = None) -> "Dataset":
    """Ticks before the `last_ticks` only made the trial's start, and are left out."""
    import xarray  # slow to import, and few runs need it

    starts, targets = jax.tree.map(lambda x: x[-(last_ticks or 0) :], tap.take("body", row))
    qpos, force = steps_of(body, starts, targets)
    weight = body.model.body("thorax").subtreemass[0] * (1 + starts.load[0]) * GRAVITY_CM_S2
    variables = {
        "position_cm": (("time_us", "axis"), qpos[:, :3]),
        "attitude": (("time_us", "quaternion"), qpos[:, 3:7]),
        "angles_rad": (("time_us", "joint"), qpos[:, body.angle_places]),
        "air_force_weights": (("time_us", "axis"), np.float32(force / weight)),
    }
    coordinates = {
        "time_us": clock.STEP_US * np.arange(len(qpos)),
        "axis": [*"xyz"],
        "quaternion": [*"wxyz"],
        "joint": [*JOINTS],
    }
    return xarray.Dataset(variables, coordinates, {"format_version": FORMAT_VERSION})


class LoopTracer:
    """A loop watches few neurons. The others' spikes come from playing its input again."""

    def __init__(self, loop: Loop, tap: Tap) -> None:
        self._loop, self._tap, self._connectome = loop, tap, loop.treatments.connectome
        self._spiking = isinstance(loop.neuron, LIF)
        if self._spiking:
            census = loop.under(Interventions(), census=True)
            self._census, self._treatments = census.replace(treatments=None), census.treatments
            think = functools.partial(Loop.think, active=True, raster=True)
            self._think = jax.jit(think, donate_argnums=1)
            self._places = positions_of(self._connectome)

    def trace(self, row: int, variant: int) -> "Dataset":
        import xarray

        loop, readout = self._loop, self._loop.reflex.readout
        sight, input_hz, counts, rates_hz, moves = self._tap.take("loop", row)
        trace = xarray.Dataset(attrs={"format_version": FORMAT_VERSION})
        if (body := loop.pilot.rig_body) is not None:
            trace = body_trace(body, self._tap, row, len(counts))
        trace = trace.assign_coords(
            tick_us=clock.STEP_US * loop.pilot.tick_steps * np.arange(len(counts)),
            side=[*SIDES],
            tuning=np.array(loop.senses.tunings, str),
            group=[*readout.names],
        ).assign(
            input_hz=(("tick_us", "tuning", "side"), input_hz),
            rates_hz=(("tick_us", "group", "side"), rates_hz),
            moves=("tick_us", moves),
        )
        if sight is not None:
            trace["object_cm"] = ("tick_us", "axis"), sight.centre_cm
            shape, radius_cm = "disc" if sight.is_disc else "sphere", float(sight.radius_cm.max())
            trace = trace.assign_attrs(object=shape, object_radius_cm=radius_cm)
        key = jax.random.wrap_key_data(self._tap.take("brain", row)[0])
        return self._with_spikes(trace, variant, key, counts) if self._spiking else trace

    def _with_spikes(
        self, trace: "Dataset", variant: int, key: jax.Array, counts: NDArray
    ) -> "Dataset":
        steps, neurons = self._spikes(variant, key, trace["input_hz"].values)
        readout, connectome = np.asarray(self._loop.reflex.readout.neurons), self._connectome
        for place, neuron in enumerate(readout):
            ticks = steps[neurons == neuron] // self._loop.pilot.tick_steps
            if (np.bincount(ticks, minlength=len(counts)) != counts[:, place]).any():
                raise RuntimeError("Played again, the recorded input gave other spikes.")
        known = np.union1d(neurons, readout)
        trace = trace.assign_coords(neuron_id=connectome.ids[known]).assign(
            spike_time_us=("spike", clock.STEP_US * steps),
            spike_neuron_id=("spike", connectome.ids[neurons]),
            neuron_type=("neuron_id", connectome.annotation("type")[known].astype(str)),
            neuron_side=("neuron_id", connectome.annotation("side")[known].astype(str)),
            in_readout=("neuron_id", np.isin(known, readout)),
        )
        if self._places is not None:
            trace["neuron_position"] = ("neuron_id", "axis"), self._places[known]
        return trace

    def _spikes(self, variant: int, key: jax.Array, input_hz: NDArray) -> NDArray[np.int64]:
        """Each one's step and neuron, in order of time."""
        loop = self._census.replace(treatment=jax.device_put(self._treatments[variant]))
        brain, found = jax.jit(_at_rest)(loop, key), []
        line = loop.latency.no_input(loop.input_shape, loop.pilot.tick_steps)
        for tick, given_hz in enumerate(input_hz):
            brain, line, spikes = self._think(loop, brain, line, given_hz)
            steps, neurons = spikes.listed()
            found.append([tick * loop.pilot.tick_steps + steps, neurons])
        spikes = np.hstack(found)
        return spikes[:, np.lexsort(spikes[::-1])]


def _at_rest(loop: Loop, key: jax.Array) -> Any:
    return loop.treatment.init(loop.brain, key)


def labelled(trace: "Dataset", columns: dict[str, Any]) -> "Dataset":
    """With the trial's row as attributes. NetCDF has no booleans."""
    return trace.assign_attrs({k: int(x) if isinstance(x, bool) else x for k, x in columns.items()})
