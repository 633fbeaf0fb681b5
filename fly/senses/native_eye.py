"""Calling the compound eye's Numba loop from inside `jit` and `vmap`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array, ArrayLike, Bool, Float

from fly.base.backend import in_threads, source_stamp
from fly.scene import Backdrop, Furnished, Point, Room, Scene
from fly.senses import correlators, eye_kernel, radial_motion, retina
from fly.senses.correlators import Memory
from fly.senses.eye_kernel import Geometry, Tuning
from fly.senses.radial_motion import Flow


def nothing_drawn() -> Array:
    """The kernel's copy of the room's light, which spares a head that is still from drawing it."""
    return jnp.full(eye_kernel.OUTLINES - eye_kernel.POSITION + retina.DIRECTIONS.size // 3, -1.0)


def step(
    state: tuple[Memory, Flow, Array],
    tuning: Tuning,
    pools: Float[Array, "detector looming"],
    scene: Scene,
    backdrop: Backdrop,
    head: tuple[Point, Array],
    active: Bool[ArrayLike, ""],
) -> tuple[Memory, Flow, Array, Float[Array, " looming"]]:
    """The state after a tick, and the looming neurons' drive. An inactive eye stays as it is."""
    (memory, flow, drawn), (from_cm, rotation) = state, head
    bare, obstacles = backdrop, jnp.zeros(0)
    if type(backdrop) is Furnished and not backdrop.solids.planes:
        bare, obstacles = backdrop.room, backdrop.rows(from_cm).ravel()
    if type(bare) is Room and len(bare.phases) == eye_kernel.WAVES:  # type: ignore[arg-type]
        room = [bare.contrast, bare.floor_cm, jnp.ravel(bare.waves), bare.phases]
        behind = jnp.zeros(0)
    else:
        room = [jnp.zeros(eye_kernel.OUTLINES - eye_kernel.ROOM)]
        behind = retina.render((), backdrop, from_cm, rotation).ravel()
    outlines = retina.outlines_of(scene.objects, from_cm).ravel()
    numbers = jnp.hstack([*tuning, from_cm, rotation.ravel(), *room, outlines], dtype=jnp.float32)
    kept = [*jax.tree.leaves(memory), flow, drawn]
    results = [jax.ShapeDtypeStruct(x.shape, jnp.float32) for x in (*kept, pools[0])]
    aliases = {index: index for index in range(len(kept))}
    call = buffer_callback(_see, results, vmap_method="expand_dims", input_output_aliases=aliases)
    # The large `pools` stay shared, but each fly needs its own row of all that is changed in place.
    own = _with_rows((*kept, numbers, behind, obstacles, jnp.asarray(active)), pools[0, :1])
    *kept, flow, drawn, drive = call(*own, pools)
    return Memory(*kept), flow, drawn, drive


@jax.custom_batching.custom_vmap
def _with_rows(values: tuple, _other: Array) -> tuple:
    """The same values. A `vmap` of any of them, or of `_other`, gives rows to them all."""
    return values


@_with_rows.def_vmap
def _broadcast(size: int, batched: Any, values: tuple, other: Array) -> tuple[tuple, tuple]:
    pairs = zip(values, batched[0], strict=True)
    rows = tuple(x if has_rows else jax.lax.broadcast(x, (size,)) for x, has_rows in pairs)
    return _with_rows(rows, other), (True,) * len(rows)


def _see(_context: Any, results: Any, *given: Any) -> None:
    *own, active, pools = map(np.asarray, given[-5:])
    *filters, delayed, flow, drawn, drive = map(np.asarray, results)
    count, cells = active.size, retina.DIRECTIONS.size // 3
    found = (
        *(x.reshape(count, cells) for x in filters),
        delayed.reshape(count, 2, cells),
        flow.reshape(count, *flow.shape[-4:]),
        drawn.reshape(count, -1),
        drive.reshape(count, -1),
    )
    if pools.ndim == 2 or (each := np.prod(pools.shape[:-2])) == 1:
        pool_of = np.zeros(count, np.intp)
    else:
        pool_of = np.broadcast_to(np.arange(each).reshape(pools.shape[:-2]), active.shape).flatten()
    rows = (x.reshape(count, x.shape[-1]) for x in own)
    inputs = *rows, pools.reshape(-1, *pools.shape[-2:]), pool_of
    found[-1].fill(0)
    in_threads(
        functools.partial(eye_kernel.see, _geometry(), found, inputs), np.flatnonzero(active)
    )


@functools.cache
def _geometry() -> Geometry:
    shares, fits, means = radial_motion.weights()
    triangles = np.argsort(-shares.T, axis=1)[:, : np.count_nonzero(shares, axis=0).max()]
    corners = correlators.TRIANGLES  # The third corner follows the second.
    firsts = np.flatnonzero((np.diff(corners, prepend=-2) != 1).any(axis=0))
    runs = firsts, *corners[:2, firsts], np.diff(firsts, append=corners.shape[1])
    terms = fits.reshape(len(fits), 3, -1)
    numbers = {
        "directions": retina.DIRECTIONS.reshape(-1, 3).T,
        "shares": np.take_along_axis(shares.T, triangles, axis=1),
        "expansions": np.pad(terms[:, 0], [(0, 0), (0, -means.shape[1] % 32)]),
        "drifts": terms[:, 1:].T,
        "means": means.T,
        "wide_field": means.mean(axis=1).reshape(2, -1).mean(axis=0),
    }
    return Geometry(
        runs=np.stack(runs, axis=1).astype(np.uint16),
        triangles=np.ascontiguousarray(triangles, np.uint16),
        stamp=source_stamp(__file__, "correlators.py", "retina.py", "visual_fields.py"),
        **{name: np.ascontiguousarray(x, np.float32) for name, x in numbers.items()},
    )
