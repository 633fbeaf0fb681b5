"""The compound eye, against closed forms, symmetries, and stimuli whose outcome is known."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from PIL import Image
from scipy.spatial.transform import Rotation
from test_visual_fields import optic_lobes

from fly import clock
from fly.batch import Sweep, chunks
from fly.body import BodyState, Solids
from fly.connectome import load_connectome, select
from fly.errors import InputError
from fly.experiments.escape import SwatterCondition, swat
from fly.experiments.escape.swatter_trial import OffCentreCondition
from fly.experiments.escape.swing import Swing
from fly.loop import Loop
from fly.motor import Escape
from fly.scene import Backdrop, Drum, Room, RoundObject, Scene
from fly.scene.table import FRUIT_AND_MUG
from fly.senses import CombinedSenses, CompoundEye, CompoundEyeConfig, Eye, EyeConfig, retina
from fly.senses.visual_fields import direction_of, visual_fields
from fly.viz.eye_view import BLIND

CONNECTOME = load_connectome()
RAYS = retina.DIRECTIONS.reshape(-1, 3)
TIMES_S = clock.TICK_S * np.arange(100)
PLAIN, TEXTURED = Room.textured(0), Room.textured(0.3, seed=3)


@functools.cache
def eye_with(**changes):
    return CompoundEye.build(CONNECTOME, CompoundEyeConfig(**changes))


def darkness(objects, rotation=None):
    rotation = jnp.eye(3) if rotation is None else rotation
    return 1 - 2 * np.ravel(retina.render(objects, Backdrop(), jnp.zeros(3), rotation))


@jax.jit
def _watch(eye, backdrop, frames):
    def shown(frame):
        pose, centre_cm, radius_cm, luminance = frame
        disc = RoundObject(centre_cm, radius_cm, True, luminance=luminance)
        return Scene((disc,), backdrop=backdrop), BodyState(pose, jnp.zeros(6), False, 0)

    first = eye.init(*shown(jax.tree.map(lambda x: x[0], frames)))
    return jax.lax.scan(lambda state, frame: eye.sense(state, *shown(frame)), first, frames)[1]


def watch(centres_cm, radius_cm=3, luminance=0, room=PLAIN, eye=None, at_cm=0, turned=None):
    """The eye's rates at each of `TIMES_S`."""
    attitude = (turned or Rotation.identity()).as_quat(scalar_first=True)
    at_cm, attitude = (
        np.broadcast_to(x, (len(TIMES_S), n)) for x, n in [(at_cm, 3), (attitude, 4)]
    )
    scalars = (np.broadcast_to(x, len(TIMES_S)) for x in (radius_cm, luminance))
    frames = np.hstack([at_cm, attitude]), np.broadcast_to(centres_cm, at_cm.shape), *scalars
    return np.asarray(_watch(eye or eye_with(), room, tuple(map(np.float32, frames))))


def path_of(azimuth_deg, elevation_deg, path="direct", speed_cm_s=60):
    swing = Swing.plan(f"{azimuth_deg}/{elevation_deg}", speed_cm_s, path)
    return swing.start_cm + TIMES_S[:, None] * swing.velocity_cm_s


def test_the_eyes_see_what_a_real_fly_sees():
    def gap_deg(azimuth_deg, elevation_deg):
        nearest = (retina.DIRECTIONS[0] @ direction_of(azimuth_deg, elevation_deg)).max()
        return np.degrees(np.arccos(nearest))

    assert max(gap_deg(*x) for x in [(-7, 0), (152, 0), (0, 90), (63, -67)]) < 3.5
    assert min(gap_deg(*x) for x in [(-25, 0), (170, 0), (0, -90)]) > 10
    np.testing.assert_array_equal(retina.DIRECTIONS[1], retina.DIRECTIONS[0] * [1, -1, 1])


@pytest.mark.parametrize("size_deg", [1, 5, 12, 40, 150])
def test_a_disc_covers_its_part_of_each_gaussian_field(size_deg):
    """In a plane, that part follows the non-central chi-squared distribution."""
    way, half_rad = RAYS[500], np.radians(size_deg / 2)
    found = darkness([RoundObject(jnp.array(20 * way), 20 * np.tan(half_rad), True)])
    apart = np.arccos(np.clip(RAYS @ way, -1, 1)) / retina.BLUR_RAD
    exact = scipy.stats.ncx2.cdf((half_rad / retina.BLUR_RAD) ** 2, 2, apart**2)
    np.testing.assert_allclose(found, exact, atol=0.1 * exact.max())
    sphere = darkness([RoundObject(jnp.array(20 * way), 20 * np.sin(half_rad))])
    np.testing.assert_allclose(sphere, found, atol=1e-4)


def test_nearer_objects_hide_farther_ones_and_tiny_ones_are_unseen():
    way = jnp.array(RAYS[500])
    near, far = RoundObject(10 * way, 2.0, luminance=1.0), RoundObject(20 * way, 10.0)
    for objects in ([near, far], [far, near]):
        assert darkness(objects)[500] == pytest.approx(-1, abs=1e-3)
        assert darkness(objects).max() == pytest.approx(1, abs=1e-3)
    assert not darkness([RoundObject(way, 1e-9), RoundObject(0 * way, 0.0)]).any()


@pytest.mark.parametrize(
    "backdrop", [TEXTURED, Drum(np.eye(3, dtype="f4"), 12.0, 1.0, 0.3)], ids=["room", "drum"]
)
def test_a_backdrops_blur_is_that_of_many_sharp_rays(backdrop):
    rays, at_cm = RAYS[(RAYS[:, 2] > 0.2) & (RAYS[:, 2] < 0.8)][::8], jnp.array([1.0, 2, 3])
    spread = rays + np.random.default_rng(0).normal(0, retina.BLUR_RAD, (2000, *rays.shape))
    spread /= np.linalg.norm(spread, axis=-1, keepdims=True)
    sharp = backdrop.luminance(at_cm, spread.reshape(-1, 3).T, 0).reshape(2000, -1)
    found = backdrop.luminance(at_cm, rays.T, retina.BLUR_RAD)
    np.testing.assert_allclose(found, sharp.mean(axis=0), atol=0.02)
    assert found.std() > 0.1


def test_the_floor_stays_in_place_as_the_fly_moves_over_it():
    spots_cm = np.random.default_rng(0).uniform(-3, 3, (3, 20)) * np.array([[1], [1], [0]])
    seen = []
    for at_cm in np.array([[0, 0, 2.0], [2, -1, 5]]):
        rays = spots_cm - at_cm[:, None]
        seen.append(TEXTURED.luminance(at_cm, rays / np.linalg.norm(rays, axis=0), 0))
    np.testing.assert_allclose(*seen, atol=1e-4)
    assert seen[0].std() > 0.05


def test_the_eye_turns_with_the_body_and_knows_no_distance():
    usual = watch(path_of(50, 30))
    assert usual.max() == 200
    np.testing.assert_allclose(watch(7 * path_of(50, 30), 21), usual, atol=1)
    for turn in Rotation.random(3, np.random.default_rng(0)):
        np.testing.assert_allclose(watch(turn.apply(path_of(50, 30)), turned=turn), usual, atol=1)


@pytest.mark.parametrize("seed", range(8))
def test_a_hit_drives_the_cells_that_look_at_it_and_a_miss_drives_none(seed):
    azimuth_deg, elevation_deg, speed_cm_s = np.random.default_rng(seed).uniform(
        [-125, 5, 55], [125, 75, 60]
    )
    hit, *misses = (
        watch(path_of(azimuth_deg, elevation_deg, path, speed_cm_s), room=TEXTURED).sum(axis=0)
        for path in ("direct", "passing", "receding")
    )
    centre = hit @ visual_fields(CONNECTOME).directions(np.asarray(eye_with().neurons))
    assert centre @ direction_of(azimuth_deg, elevation_deg) > 0.94 * np.linalg.norm(centre)
    assert np.sum(misses) < 0.001 * hit.sum()


@pytest.mark.parametrize(("miss_cm", "hits"), [(2, True), (4, False)])
def test_an_off_centre_disc_is_answered_if_it_would_hit(miss_cm, hits):
    swing = OffCentreCondition("passing", "left", 60, miss_cm).plan()
    assert swing.hits(0.0, np.zeros(3), swing.duration_s, np.zeros(3)) == hits
    assert (watch(swing.start_cm + TIMES_S[:, None] * swing.velocity_cm_s).max() > 100) == hits


def test_every_type_of_looming_neuron_answers_a_loom_from_behind_or_overhead():
    types = CONNECTOME.annotation("type")[np.asarray(eye_with().neurons)]
    for direction in [(180, 0), (0, 90)]:
        driven = watch(path_of(*direction)).max(axis=0) > 100
        assert {*types[driven]} == {"LC4", "LPLC1", "LPLC2", "LPLC4"}


def test_a_bright_loom_counts_for_little_and_dimming_for_nothing():
    dark, fading = watch(path_of(60, 20)).sum(), 0.5 * (1 - TIMES_S / TIMES_S[-1])
    assert 0 < watch(path_of(60, 20), luminance=1).sum() < 0.1 * dark
    for radius_cm in (1, 10, 10_000):
        assert watch(10 * direction_of(60, 20), radius_cm, fading).sum() < 0.001 * dark


def test_self_motion_is_rejected_and_would_not_be_without_the_suppression():
    naive = eye_with(texture_weight=0, wide_field_weight=0, incoherence_weight=0)
    spin = Rotation.from_rotvec(np.outer(TIMES_S, 1000 * direction_of(30, 50)), degrees=True)
    dive = np.outer(TIMES_S, [10, 0, -10]) + np.array([0, 0, 6])
    for motion in ({"turned": spin, "at_cm": [0, 0, 3]}, {"at_cm": dive}):
        assert watch(0, 0, room=TEXTURED, **motion).mean(axis=1).max() < 1
        assert watch(0, 0, room=TEXTURED, eye=naive, **motion).mean(axis=1).max() > 10


def test_each_subtype_of_t4_follows_its_own_direction_of_motion():
    graph = optic_lobes(columns=True)
    eye = CompoundEye.build(graph, CompoundEyeConfig(looming_hz=0, motion_hz=2000, gaze_ms=0))
    types, sides = (graph.annotation(x)[np.asarray(eye.neurons)] for x in ("type", "side"))
    # The scene moves against the turn. A turn to the left moves it forward over the left eye.
    for axis, preferred in [((0, 0, 1), ("T4b", "T4a")), ((1, 0, 0), ("T4d", "T4c"))]:
        turned = Rotation.from_rotvec(np.outer(TIMES_S, axis) * 2)
        rates_hz = watch(0, 0, room=TEXTURED, eye=eye, at_cm=[0, 0, 3], turned=turned).mean(axis=0)
        for side, best in zip(("left", "right"), preferred, strict=True):
            means = {x: rates_hz[(types == x) & (sides == side)].mean() for x in {*types}}
            assert means.pop(best) > 1.5 * max(means.values())


def test_shuffled_fields_stay_within_each_type_and_side():
    eye, usual = eye_with(), watch(path_of(50, 30))[70]
    mixed = watch(path_of(50, 30), eye=eye.with_shuffled_fields(jax.random.key(0)))[70]
    assert np.corrcoef(usual, mixed)[0, 1] < 0.7
    for name in ("LC4@side:left", "LPLC2@side:left", "LPLC1@side:right"):
        own = np.isin(eye.neurons, select(CONNECTOME, name))
        np.testing.assert_allclose(np.sort(mixed[own]), np.sort(usual[own]), atol=0.01)
    old = Eye.build(CONNECTOME, EyeConfig())
    both = CombinedSenses.of(old, eye).with_shuffled_fields(jax.random.key(0))
    assert both.parts[1].donors is not None
    with pytest.raises(InputError, match="needs eye=compound"):
        CombinedSenses.of(old).with_shuffled_fields(jax.random.key(0))


def test_a_graph_without_the_cells_gets_a_message():
    with pytest.raises(InputError, match="needs neurons of T4 and T5"):
        eye_with(motion_hz=100)


def test_the_recorded_input_is_sized_to_the_trial_and_counted_in_a_chunk(pilot, monkeypatch):
    loop = Loop.build(CONNECTOME, pilot, Escape.build(CONNECTOME), eye=CompoundEyeConfig())
    monkeypatch.setattr(chunks, "MAX_HOST_BYTES", 400_000_000)
    sizes = []
    for arm, speed_cm_s in [("intact", 1), ("replay", 60), ("replay", 1)]:
        sweep = Sweep(swat, loop, 100)
        sweep.prepare([SwatterCondition(arm, "left", speed_cm_s)])
        sizes.append(sweep.chunk)
    assert sizes[0] == sizes[1] == 32 > 4 > sizes[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("arms=shuffled_fields eye=day2", "shuffled_fields needs eye=compound"),
        ("eye=compound eye.gaze_ms=-1", "eye.gaze_ms must be from 0"),
        ("eye=compound eye.room.contrast=high", "error: eye.room.contrast=high"),
        ("eye=compound +eye.best_size_deg=40", "no setting eye.best_size_deg"),
        ("eye=compound eye.looming_hz=0", "no neuron is driven"),
        ("directions=30/-10", "an elevation from 0 to 90"),
    ],
)
def test_mistakes_are_named(run, line, message):
    with pytest.raises(SystemExit, match=message):
        run(f"eval.swatter {line}")


def test_an_eye_that_is_switched_off_is_not_silently_ignored(run):
    with pytest.raises(SystemExit, match=r"unless you set senses\.looming=true"):
        run("eval.forage eye=compound")


def test_the_swatter_tells_a_hit_from_a_miss_and_its_video_shows_what_was_seen(result):
    arms = "arms=[intact,passing,receding] directions=[above,-100/30]"
    swats = result(f"eval.swatter eye=compound {arms} speeds_cm_s=55 trials=2 traces=2")
    assert swats.trials["jumped"].tolist() == [True] * 4 + [False] * 8
    assert (swats.trials["outcome"] == "escaped").all()
    assert swats.summary["evidence"]["neuron -> its field of view (made up)"] == "synthetic"

    assert swats.config["eye"] == dataclasses.asdict(CompoundEyeConfig())

    trace = swats.trace(2)
    assert (trace.attrs["format_version"], trace["input_hz"].dims) == (2, ("tick_us", "driven"))
    assert trace["driven_side"][trace["input_hz"][:40].sum("tick_us").argmax("driven")] == "right"
    darkest = trace["ommatidium_direction"].isel(trace["light"][20].argmin(["side", "ommatidium"]))
    assert darkest.values @ direction_of(-100, 30) > 0.98

    video = result(f"eval.video run={swats.folder} trial=2 duration_ms=1 width=480")
    frame = np.asarray(Image.open(video.folder / "video.gif").convert("RGB"))[:110, 290:]
    assert (np.abs(frame - np.array(BLIND)).max(axis=2) < 12).sum() > 1000


@pytest.mark.slow
def test_the_control_arms_take_the_compound_eye(result):
    arms = "arms=[intact,replay,shuffled_fields] directions=left speeds_cm_s=60"
    swats = result(f"eval.swatter eye=compound {arms} trials=3")
    takeoffs_ms = swats.trials["takeoff_ms"].to_numpy().reshape(3, 3)
    assert swats.summary["arms"]["replay"]["spikes_as_recorded"] == 3
    assert np.isfinite(takeoffs_ms).all()
    assert (takeoffs_ms[2] != takeoffs_ms[0]).any()


@pytest.mark.slow
def test_a_fly_on_the_table_escapes_with_the_compound_eye(result):
    day = result("eval.day eye=compound duration_s=1 trials=4 swatter.every_s=0.05")
    assert day.trials[["escapes", "saccades"]].sum(axis=1).min() > 0
    assert "light -> expansion -> looming neurons (a rule)" in day.summary["evidence"]


@pytest.mark.slow
@pytest.mark.optimised
def test_flywire_flies_ignore_their_own_motion_and_still_see_a_threat(result, partial_path):
    graph = f"connectome=tables connectome.path={partial_path}"
    moves = "walking_cm_s=2 flying_cm_s=20 paths=straight duration_s=1"
    trials = result(f"eval.self_motion {graph} {moves} trials=8 eye.room.seed=5").trials
    alarms = trials.groupby(["arm", "gait"])["escape_alarm"].sum()
    assert alarms["intact"].max() == 0
    assert alarms["threat"].min() >= 6
    np.testing.assert_allclose(trials["moved_cm_s"], trials["speed_cm_s"], rtol=0.2)


@pytest.mark.parametrize("backdrop", [TEXTURED, Backdrop()])
def test_the_native_eye_gives_the_rates_of_the_jax_one(backdrop):
    def rates_hz(eye, speed_cm_s):
        def at(time_s):
            way_cm = speed_cm_s * time_s
            pose = [way_cm, 0, 0.13 + way_cm / 9, jnp.cos(way_cm / 20), 0, 0, jnp.sin(way_cm / 20)]
            body = BodyState(jnp.array(pose), jnp.zeros(1), False, 0.0)
            centre_cm = body.position_cm + (30 - 60 * time_s) * jnp.array([0.3, 0.6, 0.74])
            return Scene((RoundObject(centre_cm, 3.0, True),), backdrop=backdrop), body

        return jax.lax.scan(lambda x, t: eye.sense(x, *at(t)), eye.init(*at(0.0)), TIMES_S)[1]

    batch, speeds_cm_s = jax.jit(jax.vmap(rates_hz, (None, 0))), jnp.array([0.0, 3.0, 30.0])
    found, expected = (batch(eye_with().replace(native=x), speeds_cm_s) for x in (True, False))
    assert (expected.max(axis=(1, 2)) > 100).all()
    np.testing.assert_allclose(found, expected, atol=0.1)


def test_the_native_eye_draws_obstacles_as_the_jax_one_does():
    solids = Solids(obstacles=FRUIT_AND_MUG)
    scene, random = Scene((), solids=solids), np.random.default_rng(0)
    places_cm = np.vstack([random.uniform([-34, 5, 0.1], [34, 22, 12], (60, 3)), [25, 10, 11]])
    places_cm = places_cm[solids.distances_cm(places_cm).min(axis=1) > 0.1]
    attitudes = random.normal(size=(len(places_cm), 4))
    poses = np.hstack([places_cm, attitudes / np.linalg.norm(attitudes, axis=1, keepdims=True)])

    def light(eye, pose):
        body = BodyState(pose, jnp.zeros(1), False, 0.0)
        return eye.retinal_image(eye.sense(eye.init(scene, body), scene, body)[0])

    batch = jax.jit(jax.vmap(light, (None, 0)))
    found, expected = (
        batch(eye_with().replace(native=x), jnp.float32(poses)) for x in (True, False)
    )
    assert np.mean(np.abs(expected - 0.3) < 1e-4) > 0.01  # the mug
    np.testing.assert_allclose(found, expected, atol=2e-3)
