"""Walls, a ceiling and obstacles, as the body and the eye meet them. MuJoCo is the truth."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from fly.benchmarks import parity
from fly.benchmarks.body import pose
from fly.body import Obstacle, Solids, make_body
from fly.errors import InputError
from fly.scene import Backdrop, Furnished

BALL, PILLAR = Obstacle((-3, 3), 1, luminance=0.9), Obstacle((0, -3), 1, 4, luminance=0.2)
SOLIDS = Solids((5, 6), 7, (BALL, PILLAR))
# Each throw begins at a place and with a velocity, and is aimed at one of the solids in turn.
THROWS = np.float32(
    [
        [[4.3, 0, 3], [40, 0, 0]],
        [[-4.3, 0, 3], [-40, 0, 0]],
        [[2, 5.3, 3], [0, 40, 0]],
        [[3, -5.3, 3], [0, -40, 0]],
        [[0, 0, 6.4], [0, 0, 60]],
        [[-1.4, 3, 1.2], [-40, 0, 0]],
        [[0, -1.3, 3], [0, -40, 0]],
    ]
)


@pytest.fixture(scope="module")
def truth():
    model = make_body("mujoco", solids=SOLIDS).model
    return model, mujoco.MjData(model)


def outside(count, seed=0):
    points = np.random.default_rng(seed).uniform([-5, -6, 0.1], [5, 6, 7], (count, 3))
    return points[SOLIDS.distances_cm(points).min(axis=1) > 0.1]


def test_distances_are_mujocos(truth):
    (model, data), hull = truth, truth[0].geom("thorax_hull")
    for point in outside(40):
        data.qpos[:3] = point - hull.pos
        mujoco.mj_kinematics(model, data)
        solids = [model.geom(f"solid_{n}").id for n in range(len(SOLIDS))]
        gaps = [mujoco.mj_geomDistance(model, data, x, hull.id, 99, None) for x in solids]
        np.testing.assert_allclose(SOLIDS.distances_cm(point), gaps + hull.size[0], atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_eye_sees_what_mujocos_rays_hit(truth, seed):
    model, data = truth
    data.qpos[:3] = 0, 0, -50  # The fly is out of the way.
    mujoco.mj_kinematics(model, data)
    shades = dict.fromkeys([f"solid_{n}" for n in range(4)], 0) | {"floor": 0.5, "solid_4": 0.5}
    shades |= {"solid_5": BALL.luminance, "solid_6": PILLAR.luminance}
    eye = [*outside(9, seed)[:1], np.array([0.3, -3, 5.5])][seed == 0]  # One is over the pillar.
    rays = np.random.default_rng(seed).normal(size=(3000, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    expected, hit = [], np.zeros(1, np.int32)
    for ray in rays:
        mujoco.mj_ray(model, data, eye, ray, None, True, -1, hit)
        expected.append(shades[model.geom(hit[0]).name])
    seen = Furnished(Backdrop(), SOLIDS).luminance(jnp.float32(eye), jnp.float32(rays.T), 1e-4)
    assert len({*expected}) >= 3
    assert np.mean(np.abs(seen - np.array(expected)) > 0.01) < 0.003


def thrown(throws, **parts):
    body = make_body("mujoco", **parts)
    start, targets = pose(make_body("mujoco"), True, 5.0)

    def fly(throw):
        place, velocity = throw
        first = start.replace(
            qpos=start.qpos.at[:3].set(place), qvel=start.qvel.at[:3].set(velocity)
        )
        return jax.lax.scan(lambda x, _: body.advance(x, targets), first, length=8)[1]

    return jax.device_get(jax.jit(jax.vmap(fly))(throws))


@pytest.mark.parametrize("shortcuts", [False, True])
def test_each_solid_stops_a_fly_and_reports_it(shortcuts):
    motion = thrown(THROWS, solids=SOLIDS, shortcuts=shortcuts)
    np.testing.assert_array_equal(motion.bumps.any(axis=(1, 2)), np.eye(7))
    assert SOLIDS.distances_cm(motion.com_cm).min() > 0.02
    through = SOLIDS.distances_cm(thrown(THROWS).com_cm)
    assert (through.min(axis=(1, 2)).diagonal() < -0.1).all()


def test_solids_that_are_not_touched_and_idle_muscles_change_nothing():
    clear = np.float32([[[0, 0, 3], [9, 0, 0]], [[0, 0, 0.2], [0, 0, -9]]])
    furnished, plain = thrown(clear, solids=SOLIDS, jump_muscles=True), thrown(clear)
    assert plain.feet_down[1].any()
    assert not furnished.bumps.any()
    np.testing.assert_allclose(furnished.com_cm, plain.com_cm, atol=1e-5)


@pytest.mark.slow
def test_mjx_bounces_and_twitches_as_c_mujoco_does():
    found_cm, expected_cm = map(parity.bounces_cm, ("mjx", "mujoco"))
    assert 10 * np.linalg.norm(found_cm - expected_cm, axis=1).max() < parity.MOST_THROWN_MM
    assert parity.SOLIDS.distances_cm(expected_cm).min() > 0
    assert expected_cm[-1, 2] > 0.4


def test_a_free_place_is_clear_and_solids_are_stored_whole():
    keys = jax.random.split(jax.random.key(0), 200)
    places_cm = np.asarray(jax.vmap(lambda x: SOLIDS.free_place(x, (5, 6), 1.0))(keys))
    assert SOLIDS.clearances_cm(places_cm).min() >= 1
    assert (np.ptp(places_cm, axis=0) > 7).all()
    assert Solids.from_json(SOLIDS.to_json()) == SOLIDS
    with pytest.raises(InputError, match="outside the walls"):
        Solids((2, 2), 7, (BALL,))
