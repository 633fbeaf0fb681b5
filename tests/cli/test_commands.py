"""The commands as a user runs them, in this process unless a test needs its own."""

import dataclasses
import json

import numpy as np
import pyarrow.parquet
import pytest
import yaml

from fly.brain import LIF
from fly.connectome.role_tables import ROLES
from fly.motor import TwoModeConfig
from fly.motor.saccade import SaccadeConfig
from fly.senses import CompoundEyeConfig

A, B, C = 720575940660219265, 720575940660219266, 720575940660219267


@pytest.fixture
def chain(tmp_path):
    """A -> B -> C, typed by hand."""
    (tmp_path / "neurons.csv").write_text(f"id,sign\n{A},1\n{B},1\n{C},1\n")
    (tmp_path / "edges.csv").write_text(f"pre_id,post_id,synapses\n{A},{B},300\n{B},{C},300\n")
    return "eval.activate connectome=tables connectome.path=."


def table(path):
    return pyarrow.parquet.read_table(path).to_pydict()


def read(path):
    return yaml.safe_load(path.read_text())


def test_activate_keeps_ids_exact_and_silences_output(run, chain, tmp_path):
    run(f"{chain} stimulus.neurons={A} silence={B} trials=20 out=2025")
    rates = table(tmp_path / "2025/rates.parquet")
    assert rates["neuron_id"] == [A, B, C]
    assert rates["rate_hz"][0] == pytest.approx(100, rel=0.08)
    assert rates["rate_sd_hz"][0] == pytest.approx(10, rel=0.4)
    assert rates["rate_hz"][1] > 20
    assert rates["rate_hz"][2] == 0
    record = read(tmp_path / "2025/config.yaml")
    assert (record["format_version"], record["config"]["silence"]) == (2, B)


def test_a_users_wiring_is_evidence_enough_until_it_is_changed(run, chain, tmp_path):
    line = f"{chain} stimulus.neurons={A} require_evidence=user_supplied trials=20"
    run(f"{line} out=a")
    assert set(read(tmp_path / "a/summary.json")["evidence"].values()) == {"user_supplied"}
    with pytest.raises(SystemExit, match=r"interventions \(scale\) is engineered"):
        run(f"{line} scale.by=2 out=b")


def test_activate_plays_a_file_of_spikes(run, chain, tmp_path, backend):
    (tmp_path / "in.csv").write_text(f"neuron_id,time_ms\n{A},70.3\n{A},49.9\n")
    options = f"record=spikes duration_ms=123.4 trials=3 chunk=2 backend={backend}"
    run(f"{chain} stimulus.spikes=in.csv {options} out=r")
    spikes = table(tmp_path / "r/spikes.parquet")
    found = sorted(zip(spikes["trial"], spikes["neuron_id"], spikes["time_us"], strict=True))
    # The first step at which the closed-form response to 300 synapses passes the threshold.
    time_ms = np.arange(100) / 10
    rise = np.argmax(300 * 0.275 / 3 * (np.exp(-time_ms / 20) - np.exp(-time_ms / 5)) > 7)
    for trial in range(3):
        assert [t for k, n, t in found if (k, n) == (trial, A)] == [50_000, 70_400]
        assert min(t for k, n, t in found if (k, n) == (trial, B)) == 51_800 + 100 * rise


def test_the_swatters_folder_and_table(run, tmp_path, capsys):
    run("eval.swatter trials=1 speeds_cm_s=375 out=s")
    trials = table(tmp_path / "s/trials.parquet")
    assert {"arm", "speed_cm_s", "hit", "outcome", "direction", "jumped"} <= set(trials)
    assert len(trials["arm"]) == 12
    assert "no result about the fly" in read(tmp_path / "s/summary.json")["caveat"]
    assert "0/3 = 0.0 % (0.0-56.1)" in capsys.readouterr().out

    config = read(tmp_path / "s/config.yaml")["config"]
    for name, default in [
        ("neuron", LIF),
        ("eye", CompoundEyeConfig),
        ("escape", TwoModeConfig),
        ("saccade", SaccadeConfig),
    ]:
        assert config[name] == dataclasses.asdict(default())
    assert config["connectome"]["roles"] == ROLES["synthetic"]


@pytest.mark.parametrize("name", ["flight", "landing", "righting", "lifecycle"])
def test_every_shipped_skill_passes_its_whole_protocol(run, tmp_path, name):
    run(f"eval.{name} trials=1 chunk=1 out=r")
    assert read(tmp_path / "r/summary.json")["success_rate"] == 1
    assert table(tmp_path / "r/trials.parquet")["success"] == [True]
    assert (tmp_path / f"r/{name}.png").stat().st_size > 10_000


@pytest.mark.slow
@pytest.mark.optimised
def test_the_shipped_walk_passes_its_whole_protocol_at_its_usual_rate(run, tmp_path):
    """84 % of trials pass, and rounding decides which. So 9 of 16 is missed once in 1,000 runs."""
    run("eval.walking trials=16 chunk=16 out=r")
    trials = {name: np.array(x) for name, x in table(tmp_path / "r/trials.parquet").items()}
    assert trials["success"].sum() >= 9
    assert trials["no_fall"].all()
    assert trials["stood"].all()
    for name in ("speed_error_percent", "turn_error_percent"):
        assert np.median(trials[name]) < 15
    assert (tmp_path / "r/walking.png").stat().st_size > 10_000


def test_the_saccade_sweep(run, tmp_path):
    run("eval.saccade trials=6 rows=[[75,30]] saccade.neurons=[DNp03,DNp04] out=r")
    trials = {name: np.array(x) for name, x in table(tmp_path / "r/trials.parquet").items()}
    away_deg = trials["turn_deg"] * np.where(trials["side"] == "left", -1, 1)
    np.testing.assert_allclose(away_deg[trials["arm"] == "intact"], 90, atol=0.1)
    np.testing.assert_allclose(away_deg[trials["arm"] == "toward"], -90, atol=0.1)
    assert set(away_deg[trials["arm"] == "random_side"].round()) == {-90, 90}
    assert not trials["hit"][trials["arm"] == "intact"].any()
    assert (trials["clearance_cm"][trials["arm"] == "disconnected"] < -0.5).all()
    for row in read(tmp_path / "r/summary.json")["direction_tests"]:
        wrong_coins = (
            (trials["arm"] == "random_side") & (trials["side"] == row["side"]) & (away_deg < 0)
        )
        if row["measure"] == "clearance":
            assert (row["better"], row["worse"]) == (wrong_coins.sum(), 0)
            assert float(row["p"]) == pytest.approx(0.5 ** row["better"])
        else:
            assert not row["beats"]


def test_a_finished_folder_is_left_alone(run, tmp_path):
    run("eval.takeoff trials=3 out=r")
    before = {file: file.read_bytes() for file in (tmp_path / "r").iterdir()}
    assert json.loads(before[tmp_path / "r/summary.json"])["success_rate"] == 1
    with pytest.raises(SystemExit, match="already holds a run"):
        run("eval.takeoff trials=3 seed=1 out=r")
    assert {file: file.read_bytes() for file in (tmp_path / "r").iterdir()} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("eval.swatter trials=0", "trials must be from 1"),
        ("eval.swatter trials=many", "trials=many.*integer"),
        ("eval.swatter trials=2.5", "trials=2.5.*integer"),
        ("eval.swatter trials=9000000", "trials x conditions"),
        ("eval.swatter seed=-1", "seed must be"),
        ("eval.swatter backend=gpu", "one of auto, native, xla"),
        ("eval.swatter brain_kernel=gpu", "one of auto, native, xla, cuda, cuda_on_host"),
        ("eval.swatter brain_kernel=cuda", "needs JAX on an NVIDIA GPU"),
        ("eval.swatter physics=bullet", "one of auto, mujoco, mjx, warp"),
        ("eval.arena brain_kernel=cuda_on_host", "runs neuron=shiu only"),
        ("eval.benchmark parts=sweep against=nowhere", "not a checkout"),
        ("eval.benchmark parts=brains brain_kernel=cuda", "needs JAX on an NVIDIA GPU"),
        ("eval.gpu_check steps=brain", "Each of steps"),
        ("eval.gpu_check physics=mjx", "takes each kernel in turn"),
        ("eval.gpu_check budget_min=0", "budget_min must be"),
        ("eval.swatter arms=[intact,blind]", "not 'blind'"),
        ("eval.swatter speeds_cm_s=[30,30]", "each once"),
        ("eval.swatter speeds_cm_s=nan", "speed_cm_s must be from 1"),
        ("eval.swatter +eye.gain=2", "no setting eye.gain"),
        ("eval.swatter silence=DNp1", "Did you mean DNp"),
        ("eval.swatter silence=7.2e17", "full digits"),
        ("eval.swatter connectome=tables", "needs connectome.path"),
        ("eval.swatter connectome.path=here", "add connectome=tables"),
        ("eval.swatter connectome.roles.escape=DNp99", "role escape"),
        ("eval.swatter policy.takeoff=nowhere", "No policy at nowhere"),
        ("eval.activate stimulus.neurons=720575940620900446", "synthetic has no neuron 7205"),
        ("eval.activate duration_ms=10.07", "multiple of the 0.1 ms step"),
        ("eval.activate stimulus.spikes=nowhere.csv", "no file nowhere.csv"),
        ("eval.activate stimulus.rate_hz=[5,5]", "each once"),
        ("eval.activate stimulus.rate_hz=[5,-5]", "stimulus.rate_hz must be from 0"),
        ("eval.activate stimulus.neurons=[]", "stimulus.neurons selects no neuron"),
        ("eval.activate readout=DNp1", "Did you mean DNp"),
        ("eval.activate table=shiu connectome.roles.mn9=null", "the roles of no row"),
        ("eval.activate table=p9 stimulus.neurons=LC4", "has its own stimuli"),
        ("eval.activate scale.pre=LC4", "scale.by must be set too"),
        ("eval.activate connectome=banc connectome.path=nowhere", "nowhere is not a folder"),
        ("eval.swatter gap.pre=LC4 gap.post=DNp01 gap.delay_ms=2", "over the synaptic delay"),
        ("eval.neurons select=LC44", "Did you mean LC4"),
        ("eval.screen mode=silence", "needs stimulus.neurons"),
        ("eval.screen by=colour", "no annotation `colour`"),
        ("eval.screen behaviour=swatter mode=activate", "one of silence"),
        ("eval.screen behaviour=swatter speed_cm_s=0", "speed_cm_s must be from 1"),
        ("eval.calm wait_ms=0.05", "wait_ms"),
        ("eval.takeoff flybody=x backend=xla", "backend=native only"),
        ("eval.takeoff physics_step_us=1000", "physics_step_us=1000 does not fit"),
        ("eval.swatter physics_step_us=70", "physics_step_us=70 does not fit"),
        ("eval.swatter latency.motor_us=250", "motor_us must be a multiple of the 100 us step"),
        ("eval.swatter latency.sensory_us=100.5", "sensory_us=100.5.*integer"),
        ("eval.swatter controls.silence=LC4", "no effect without the arm silenced"),
        ("eval.saccade arms=silenced controls.silence=LC44", "Did you mean LC4"),
        ("eval.swatter traces=720", "from 0 to 719"),
        ("eval.takeoff trials=2 traces=[0,2]", "from 0 to 1"),
        ("eval.swatter require_evidence=measured", r"looming neurons \(a rule\) is engineered"),
        ("eval.activate require_evidence=engineered", r"wiring\) is synthetic"),
        ("eval.screen behaviour=swatter require_evidence=measured", "is engineered"),
        (
            "eval.activate require_evidence=some",
            "one of measured, user_supplied, fitted, engineered",
        ),
        ("eval.takeoff skills=nowhere.Hop", "skills=nowhere.Hop can't be loaded"),
        ("eval.takeoff skills=math.pi", "not a subclass of Skill"),
        ("eval.rerun run=nowhere", "not a run folder"),
        ("eval.video run=x format=avi", "one of gif, mp4"),
        ("eval.video run=x duration_ms=5000", "duration_ms of a gif"),
        ("eval.dashboard", "logger.entity must"),
        ("eval.swatter start=sitting", "one of standing, flying"),
        ("eval.swatter +policy.swimming=x", "not 'swimming'"),
        ("eval.saccade speeds_cm_s=10", "from 15"),
        ("eval.saccade rows=[[30,30],[30,30]]", "each once"),
        ("eval.saccade rows=[30,30]", "rows=30"),
        ("eval.saccade saccade.neurons=DNp3", "Did you mean DNp"),
        ("eval.saccade saccade.neurons=null", "selects no neuron"),
        ("eval.lifecycle knockdown=maybe", "knockdown=maybe"),
        ("eval.flight rolls_deg=90", "no effect without catch=true"),
        ("eval.flight catch=true pitches_deg=[0,100]", "pitches_deg must be from -90 to 90"),
        ("train.flight +task.reward.style=1", "not 'style'"),
        ("train.takeoff ppo.envs=100", "multiple of ppo.minibatches"),
    ],
)
def test_bad_input_ends_in_one_message_and_writes_nothing(run, tmp_path, line, message):
    with pytest.raises(SystemExit, match=message) as stop:
        run(line)
    assert "\n" not in stop.value.code
    assert not list(tmp_path.iterdir())


def test_an_unknown_override_gets_no_traceback(in_a_process):
    result = in_a_process("eval.swatter trails=3")
    assert result.returncode != 0
    assert "trails" in result.stderr
    assert "Traceback" not in result.stderr
