"""The live robot's controls, with no browser. Its programs are those of the page's tests."""

import json

import numpy as np
import pytest
from live_sessions import live_for, session_of, settings_of

from fly.brain import Scale
from fly.live.actions import Restart, restored
from fly.live.bulk import bulk_commands
from fly.live.page.overlay import state_of
from fly.live.scenes.robot import LOST_S, MoveBanana, RemoveBanana, SetRobot
from fly.live.settings import Replay

pytestmark = pytest.mark.optimised
TYPED = "scene=robot room.duration_s=15"


@pytest.fixture(scope="module")
def shared_session():
    return session_of(TYPED)


@pytest.fixture
def robot(shared_session):
    """An intact robot on its way to a banana."""
    shared_session.tried.clear()
    for action in (SetRobot(), Restart(), MoveBanana(1.2, 1.2)):
        shared_session.apply(action)
    assert moved(live_for(shared_session, 1.5)) > 0.05
    return shared_session


def moved(values):
    """The most that the place, in metres, or the attitude's quaternion changed."""
    return np.ptp(values["qpos"][:, 0, :7], axis=0).max()


def input_of(session, values, name):
    return values["inputs"][:, 0, session.subject.circuit.channels.names.index(name)]


def test_a_removed_banana_has_no_smell_and_stays_away_until_one_is_placed(robot):
    robot.apply(RemoveBanana())
    values = live_for(robot, 16 + LOST_S)
    assert not values["banana"][:, 0, 2].any()
    assert not input_of(robot, values, "odour").any()
    assert robot.tally.rows[-1]["treatment"] == "banana removed"
    assert robot.actions[-1][1] == RemoveBanana()  # It was not lured.
    assert moved(live_for(robot, 1)) < 0.005
    robot.apply(MoveBanana(0.5, 0.5))
    assert input_of(robot, live_for(robot, 0.2), "odour").sum(axis=1).all()


def test_light_scales_the_input_of_visual_cells(robot):
    for factor, expected in [(0.0, 0), (0.4, 0.26), (2.0, 1)]:
        robot.apply(SetRobot(light=factor))
        np.testing.assert_allclose(input_of(robot, live_for(robot, 0.2), "light"), expected, 1e-5)
        assert settings_of(bulk_commands(robot, {})[-1]).room.light == pytest.approx(expected)


@pytest.mark.parametrize("switch", ["connected", "transmission"])
def test_a_robot_stands_while_its_brain_is_disconnected_or_cut(robot, switch):
    robot.apply(SetRobot(**{switch: False}))
    live_for(robot, 3)
    values = live_for(robot, 1)
    assert moved(values) < 0.005
    # Sense cells fire in both, but only a disconnected brain's readouts hear them.
    assert values["spikes"].all()
    assert (np.nanmax(values["gauges"]) > 0.001) == (switch == "connected")
    assert ("disconnected" in state_of(robot.frames[-1], 0)) == (switch == "connected")
    bulk = settings_of(bulk_commands(robot, {})[-1])
    if switch == "connected":
        assert bulk.arms == ["intact", "disconnected"]
    else:
        assert (bulk.arms, *bulk.controls.treatment.scale) == (["intact", "treated"], Scale(0))
    robot.apply(SetRobot())
    assert moved(live_for(robot, 2)) > 0.05


def test_the_controls_are_stored_and_replayed(robot):
    for action in (SetRobot("swapped", 0.5, False, False), RemoveBanana()):
        robot.apply(action)
        live_for(robot, 0.3)
    (again := session_of(TYPED)).follow(Replay(**json.loads(json.dumps(vars(robot.replay())))))
    while again.tick < robot.tick:
        again.advance()
    assert (again.digest, again.actions) == (robot.digest, robot.actions)
    earlier = {"tick": 3, "action": "set_antennae", "antennae": "swapped"}
    assert restored(earlier, [SetRobot]) == (3, SetRobot("swapped"))
