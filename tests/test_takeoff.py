import dataclasses
import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fly import clock
from fly.body import Motion, make_body
from fly.errors import InputError
from fly.motor.policy import SHIPPED, Policy, load_policy, save_policy
from fly.motor.stance import stand
from fly.motor.takeoff import LAYOUT, Command, Takeoff, observe
from fly.motor.takeoff_trial import Flight, reached_and_held, takeoff_trial

BODY = make_body("native")
SKILL = Takeoff(BODY)
KEY = jax.random.key(0)
UNTRAINED = Policy.untrained(LAYOUT, [16], KEY)


def fly(skill, policy, trials):
    keys = jax.random.split(KEY, trials)
    return jax.jit(jax.vmap(lambda key: takeoff_trial(skill, policy, key)))(keys)


def test_the_shipped_policy_takes_off_at_its_documented_rate():
    results = fly(SKILL, load_policy(LAYOUT, BODY.rig), 96)
    assert results.success.mean() >= 0.98
    assert results.fast_and_aimed[results.urgency == 1].mean() >= 0.9
    assert np.histogram(results.direction_deg, 4, (-180, 180))[0].min() > 10
    calm = results.urgency < 0.3
    assert results.speed_cm_s[calm].mean() < results.speed_cm_s[results.urgency == 1].mean() - 3


def test_the_shipped_policy_flies_the_unreduced_flybody(flybody_path):
    body = make_body("native", flybody_path)
    assert body.model.nv == 108
    assert fly(Takeoff(body), load_policy(LAYOUT, body.rig), 6).success.all()


def test_the_shipped_policy_is_small_and_names_its_command():
    folder = SHIPPED / "takeoff"
    assert sum(file.stat().st_size for file in folder.iterdir()) < 1_000_000
    card = json.loads((folder / "policy.json").read_text())
    assert card["training"]["command"].startswith("python -m train.takeoff")


def test_an_untrained_policy_fails():
    assert not fly(SKILL, UNTRAINED, 4).success.any()


@pytest.mark.parametrize(
    ("lapses", "expected"),
    [
        (slice(0, 59), True),  # in the pose from the tick that ends at 0.276 s
        (slice(0, 60), False),  # at 0.2806 s
        (slice(20, 30), True),  # it may tumble first
        (slice(100, 101), False),
        (slice(218, 219), False),
        (slice(219, None), True),  # a whole second was over by then
    ],
)
def test_the_flight_pose_must_come_by_280_ms_and_last_a_second(lapses, expected):
    in_pose = np.ones(60 + 218, bool)
    in_pose[lapses] = False
    assert reached_and_held(jnp.array(in_pose)) == expected


def test_lift_off_is_read_from_a_known_path():
    """A hop at steps 10 to 39, then off the floor for good at step 80, at (30, 0, 40) cm/s."""
    steps = np.arange(25 * clock.STEPS_PER_TICK)
    com_cm = np.outer(np.maximum(steps - 80, 0) * clock.STEP_S, [30, 0, 40]) + np.array([5, 6, 0])
    feet = np.tile(((steps < 10) | ((steps >= 40) & (steps < 80)))[:, None], 6)
    flight = Flight.start()
    for tick in steps.reshape(25, -1):
        flight = flight.update(Motion(jnp.array(com_cm[tick]), None, feet[tick], tick < 0))
    assert (flight.lift_off_ms, flight.speed_cm_s) == pytest.approx((8, 50), rel=1e-3)
    course = jnp.array([np.cos(3), np.sin(3), 0])
    assert flight.aim_error_rad(course, flight.marks_cm[3]) == pytest.approx(3, abs=1e-4)


def test_the_policy_sees_its_body_a_beat_late_and_with_noise():
    state = SKILL.init(stand(BODY, KEY), KEY)
    state = state.replace(body=state.body.replace(qpos=state.body.qpos.at[2].set(5.0)))
    heights = []
    for _ in range(2):
        before = state.body.height_cm
        state, _ = SKILL.step(state, jnp.zeros(LAYOUT.action_size), KEY)
        heights.append(state.sensed.height_cm)
    assert heights[0] < 0.2
    assert 0 < abs(heights[1] - before) < 0.02


def test_observations_do_not_depend_on_the_heading():
    stance, seen = stand(BODY, KEY), []
    for heading in (0.0, 3.1, -3.1):
        body = stance.body.turned(heading - stance.body.heading_rad)
        state = SKILL.init(stance.replace(body=body), KEY).launch(Command(0.5, 1.0))
        seen.append(observe(state, state.sensed))
    assert seen[0].shape == (LAYOUT.observation_size,)
    np.testing.assert_allclose(seen[1:], [seen[0]] * 2, atol=2e-3)


@pytest.fixture
def saved(tmp_path):
    save_policy(tmp_path / "checkpoints/000200/policy", UNTRAINED, LAYOUT, BODY.rig, {})
    return tmp_path / "checkpoints/000200/policy"


def test_a_policy_loads_from_its_folder_its_checkpoint_or_an_unfinished_run(saved, tmp_path):
    shutil.copytree(SHIPPED / "takeoff", tmp_path / "checkpoints/000100/policy")
    for path in (saved, saved.parent, tmp_path):
        assert load_policy(LAYOUT, BODY.rig, path).digest() == UNTRAINED.digest()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade flyloop"),
        ({"rig_sha256": "0"}, "another rig"),
        ({"weights_sha256": "0"}, "damaged"),
        ({"layout": dataclasses.asdict(LAYOUT) | {"skill": "nap"}}, "other observations"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(saved, change, message):
    card = saved / "policy.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_policy(LAYOUT, BODY.rig, saved)


@pytest.mark.parametrize("name", ["weights.npz", "policy.json"])
@pytest.mark.parametrize("kept", [0, 200])
def test_a_cut_off_policy_is_refused(saved, name, kept):
    (saved / name).write_bytes((saved / name).read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        load_policy(LAYOUT, BODY.rig, saved)
