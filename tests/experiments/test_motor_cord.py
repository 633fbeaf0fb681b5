"""`motor=cord`, in which motor neurons move the body."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import mocks
import numpy as np
import pytest

from fly import clock
from fly.body import make_body
from fly.connectome import load_connectome, select
from fly.experiments.chamber.experiment import ChamberExperiment
from fly.experiments.cord.cord_decoder import TIMED, CordMotor, MotorNeurons
from fly.experiments.cord.cord_pilot import MuscleIntent
from fly.motor import Intent
from fly.motor.feedback import Proprioception
from fly.runs.settings import ConnectomeSettings

STEPS = clock.STEPS_PER_TICK
LOOM = "eval.loom motor=cord rv_ms=20 azimuths_deg=[-45,45] trials=3 lines=[TTMn,DNp01]"
OPEN = "eval.chamber motor=cord chamber.obstacles=[] chamber.ceiling_cm=50 trials=2"


@functools.cache
def decoder():
    return MotorNeurons.build(load_connectome(extended=True), make_body("mujoco"), CordMotor())


def decoded(ticks, standing=True, spike_step=None, **rates_hz):
    """The intents and moves of a fly whose pools hold these left and right rates."""
    own = decoder()
    pools = jnp.float32([rates_hz.get(name, (0, 0)) for name in own.readout.names])
    spikes = np.zeros((ticks, TIMED * STEPS, 2), np.float32)
    if spike_step is not None:
        spikes[0, spike_step, 0] = 1
    still, down = jnp.zeros(3), jnp.full(6, standing)
    feels = Proprioception(jnp.eye(3), still, still, 1.0, jnp.zeros(24), down, False, jnp.ones(2))

    def tick(carry, timed):
        state, intent, moved = own.decode(carry[0], jnp.vstack([timed, pools]), feels, carry[1])
        return (state, intent), (intent, moved)

    first = MuscleIntent(torques=jnp.zeros((STEPS, 2)))
    return jax.device_get(jax.lax.scan(tick, (own.init(), first), spikes)[1])


@pytest.mark.parametrize("step", [3, STEPS - 2])
def test_a_spike_gives_the_measured_twitch_on_its_own_side_and_never_sooner(step):
    intents, moved = decoded(12, spike_step=step)
    left, right = intents.torques.reshape(-1, 2).T
    force_un = 10 * left / decoder().jump.lever_cm
    assert not right.any()
    assert np.flatnonzero(left)[0] == step + 8
    assert force_un.max() == pytest.approx(101, rel=0.01)
    assert (force_un.argmax() - step - 8) * clock.STEP_MS == pytest.approx(8.2, abs=0.2)
    assert moved.sum() == 1


def test_a_giant_fiber_spike_alone_moves_nothing():
    intents, moved = decoded(5, spike_step=STEPS + 3)
    assert not any(x.any() for x in (moved, intents.torques, intents.airborne))


def test_wings_start_on_sustained_power_or_at_once_in_the_air():
    power = 1 - np.exp(-80 / 40)
    intents, moved = decoded(120, wing_power=(80, 80))
    start_ms = clock.TICK_MS * intents.airborne.argmax()
    assert start_ms == pytest.approx(-300 * np.log(1 - 0.6 / power), abs=2 * clock.TICK_MS)
    assert intents.amplitude_rad[-1] == pytest.approx(1 + 0.3 * power)
    assert moved.sum() == 1
    assert not decoded(400, wing_power=(30, 30))[0].airborne.any()
    assert decoded(3, standing=False, wing_power=(30, 30))[0].airborne[-1]


@pytest.mark.parametrize(("pool", "sign"), [("wing_widening", 1), ("wing_narrowing", -1)])
def test_a_wider_right_stroke_turns_the_fly_left(pool, sign):
    intents = decoded(4, standing=False, wing_power=(60, 60), **{pool: (0, 40)})[0]
    turn_rad_s = np.diff(intents.heading_rad)[-1] / clock.TICK_S
    assert turn_rad_s == pytest.approx(sign * 20 * (1 - np.exp(-1)), rel=1e-3)


def test_a_live_fly_keeps_its_twitch_as_a_trial_begins():
    pilot = ChamberExperiment(out="", motor="cord").make_controller()
    twitching = MuscleIntent(torques=jnp.ones((STEPS, 2)))
    assert pilot.first_intent(twitching).torques.all()
    assert not pilot.first_intent(Intent()).torques.any()


def check_the_jump(run):
    lines = dict(iter(run.trials.groupby("line")))
    intact = lines["intact"]
    assert intact["jumped"].mean() >= 0.8
    assert (intact["twitch_ms"] - intact["giant_fiber_ms"]).dropna().between(0.8, 3).all()
    assert 4 < intact["latency_ms"].median() < 10
    assert 2 < intact["range_mm"].median() < 28.6  # A real fly has more muscles.
    assert not lines["TTMn"]["jumped"].any()
    assert lines["TTMn"]["giant_fiber_ms"].notna().all()
    assert lines["DNp01"]["twitch_ms"].isna().all()
    assert not [x for x in run.summary["evidence"] if "threshold" in x]
    assert [y for x, y in run.summary["evidence"].items() if "gap junction" in x] == ["engineered"]


def test_a_loom_throws_the_fly_through_the_giant_fiber_and_ttmn(result):
    check_the_jump(result(LOOM))


@pytest.mark.slow
def test_so_it_does_through_flywire_and_manc(result, partial_path, manc_path):
    graph = f"connectome=tables connectome.path={partial_path} connectome.cord={manc_path}"
    check_the_jump(run := result(f"{LOOM} {graph}"))
    assert [y for x, y in run.summary["evidence"].items() if "-> cord" in x] == ["engineered"]


@pytest.mark.slow
def test_dng02_lifts_the_fly_which_lands_when_it_stops_and_feels_its_own_flight(result):
    drive = "activate.neurons=DNg02 activate.stop_ms=900"
    felt = "controls.silence=[role:leg_touch,role:wing_sense,role:haltere_sense]"
    line = f"{OPEN} start=standing duration_s=2.4 {drive} {felt}"
    run = result(f"{line} arms=[intact,silenced,no_transmission] traces=[0,2]")
    heights_cm = np.stack(run.trials["path_z_cm"])
    assert (heights_cm[:4].max(axis=1) > 1).all()
    assert (heights_cm[:, -1] < 0.2).all()
    assert heights_cm[4:].max() < 0.2
    intact, numb = (run.trace(row) for row in (0, 2))
    assert intact["feet_down"][-1].sum() >= 3
    assert not intact["twitch_dyn_cm"].any()
    senses = {"leg_bristle", "wing_sensor", "haltere_sensor"}
    heard = [{*x["neuron_type"].values.tolist()} - senses for x in (intact, numb)]
    assert heard[0] > heard[1]


@pytest.mark.slow
def test_steering_neurons_turn_a_cruising_fly(result):
    drive = "controls.treatment.activate=[{neurons:b2%@side:right,rate_hz:10}]"
    trials = result(f"{OPEN} duration_s=0.8 arms=[intact,treated] {drive}").trials
    assert (trials["airborne_percent"] == 100).all()
    assert (np.abs(np.stack(trials["path_z_cm"]) - 6) < 4).all()
    assert np.abs(trials["turned_deg"][:2]).max() < 10 < 45 < trials["turned_deg"][2:].min()


@pytest.mark.parametrize("source", ["banc", "malecns"])
def test_a_whole_nervous_system_needs_no_join(tmp_path, source):
    roles = {"wing_narrowing": None}  # Of the steering neurons, the mock has only b2.
    graph = ConnectomeSettings(source, str(mocks.write(source, tmp_path / source)), roles=roles)
    settings = ChamberExperiment(out="", motor="cord", connectome=graph)
    loop = settings.make_loop(loaded := settings.loaded_graph)
    read = {*np.asarray(loop.decoder.readout.neurons).tolist()}
    for role in ("jump", "wing_power", "wing_steering", "leg_motor"):
        assert {*select(loaded, f"role:{role}").tolist()} <= read
    labels = " ".join(settings.link_labels(loop))
    assert "feedback (touch, wing, haltere)" in labels
    assert "-> cord" not in labels
    numb = dataclasses.replace(settings, motor=CordMotor(feedback=False))
    assert "feedback" not in " ".join(numb.link_labels(numb.make_loop(loaded)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "eval.swatter motor=cord connectome.roles.wing_power=null",
            "none for the roles wing_power",
        ),
        ("eval.chamber motor=cord connectome.roles.leg_motor=nothing", "nothing"),
        ("eval.chamber motor=cord motor.power_hz=9999", "Lower motor.power_hz"),
        ("eval.loom motor=cord tethered=true", "no body for motor=cord"),
        ("eval.swatter motor=cord escape.slow_hz=5", "no effect"),
    ],
)
def test_a_mistake_is_named_before_any_trial(run, tmp_path, line, message):
    with pytest.raises(SystemExit, match=message):
        run(f"{line} out=r")
    assert not list(tmp_path.glob("r/*.parquet"))
