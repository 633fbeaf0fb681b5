"""The two promises to users of a release: what they stored opens, and what they wrote runs.

released/write.sh made the files in released/6347335, with the flyloop of that commit.
"""

import importlib
import operator
import re
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest
import yaml
from nbclient import NotebookClient

import fly
from fly.body.rig import load_rig
from fly.compat import names
from fly.connectome import load_connectome
from fly.motor.pilot import Pilot

RELEASED = Path(__file__).with_name("released") / "6347335"
API = {
    "fly": "load_run",
    "fly.connectome": "Connectome load_connectome select",
    "fly.connectome.circuit": "cut_circuit",
    "fly.brain": "make_brain Brain.init Brain.advance Spikes LIF Interventions Activate Scale Sign"
    " Gap Adaptation",
    "fly.body": "make_body Body.init Body.advance BodyState Motion",
    "fly.motor.pilot": "Pilot.load Pilot.init Pilot.step Pilot.index",
    "fly.motor.escape": "Escape.build EscapeConfig",
    "fly.motor.saccade": "Saccade.build SaccadeConfig",
    "fly.motor.skill": "Skill Term Handover held both_sides",
    "fly.motor.intent": "Intent",
    "fly.motor.readout": "Readout.of Reflex Steering",
    "fly.motor.starts": "standing",
    "fly.senses.looming": "EyeConfig Sight",
    "fly.loop": "Loop.build Loop.run",
    "fly.latency": "Latency",
    "fly.controls": "Controls",
    "fly.protocols.swatter": "Condition swat",
    "fly.protocols.saccade": "Condition dodge",
    "fly.protocols.protocol": "Protocol Score",
    "fly.runs.sweeps": "sweep trace",
    "fly.runs.trying": "SkillTest evaluate",
    "fly.runs.experiment": "Study Experiment run_sweep finish_sweep",
    "fly.errors": "InputError",
    # The manual named these too, though not as public.
    "fly.parts": "World Senses Mover",
    "fly.senses.channels": "Channels",
    "fly.brain.models": "OtherModel",
    "configs.command": "Command launch",
    "train.episodes": "SkillTask",
    "train.trainer": "training",
}


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


def command_of(name):
    line = yaml.safe_load((RELEASED / name / "config.yaml").read_text())["command"]
    return line.removeprefix("python -m ").replace("'", "")


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def test_a_run_and_its_trace_open_and_can_be_merged_and_filmed(run, tmp_path):
    old = fly.load_run(tmp_path / "swatter")
    assert (old.tables, old.traced, old.config["speeds_cm_s"]) == (["trials"], [0], [1500])
    assert old.trials["outcome"].tolist() == ["hit", "hit"]
    assert old.summary["by_speed"][0]["hit"] == 2
    trace = old.trace(0)
    assert dict(trace["angles_rad"].sizes) == {"time_us": 230, "joint": 30}
    np.testing.assert_allclose(
        np.linalg.norm(trace["object_cm"].diff("tick_us"), axis=1), 6.9, 1e-4
    )
    run("eval.merge runs=swatter out=merged")
    assert fly.load_run("merged").trials.drop(columns="run").equals(old.trials)
    run("eval.video run=swatter duration_ms=1 width=320 out=video")
    assert fly.load_run("video").summary["frames"] == 2


def test_a_store_a_policy_and_a_rig_open(pilot, tmp_path):
    store = load_connectome("tables", tmp_path / "store")
    assert (store.ids.tolist(), store.signs.tolist()) == ([11, 12, 13], [1, -1, -1])
    assert store.synapses.toarray().tolist() == [[0, 300, 0], [0, 0, 7], [0, 0, 0]]
    assert store.annotation("type").tolist() == ["a", "b", "c"]
    policy = Pilot.load(pilot.motor.body, {"walking": tmp_path / "policy"}).policies["walking"]
    with np.load(tmp_path / "policy/weights.npz") as weights:
        np.testing.assert_array_equal(policy.heads[0][0][0], weights[weights.files[0]])
    assert load_rig(tmp_path / "rig.json").digest() == load_rig().digest()


@pytest.mark.parametrize("chunk", [2, 3])
def test_an_unfinished_run_of_a_brain_resumes(run, result, chunk):
    run(f"{command_of('unfinished_activate')} resume=true chunk={chunk}")
    resumed = fly.load_run("unfinished_activate")
    unbroken = result(command_of("unfinished_activate"))
    for name in ("trials", "rates"):
        assert resumed.table(name).equals(unbroken.table(name))
    assert "did not hash its files" in " ".join(resumed.summary["warnings"])


def test_an_unfinished_closed_loop_is_refused_with_the_reason_and_left_as_it_is(run, tmp_path):
    with pytest.raises(SystemExit, match="acted on spikes up to a tick too early"):
        run(f"{command_of('unfinished_swatter')} resume=true")
    assert contents(tmp_path / "unfinished_swatter") == contents(RELEASED / "unfinished_swatter")


@pytest.mark.slow
def test_an_unfinished_training_goes_on_from_its_learner(run, tmp_path):
    run(f"{command_of('unfinished_walking')} resume=true")
    resumed, first = (
        fly.load_run("unfinished_walking"),
        "unfinished_walking/checkpoints/000000000016",
    )
    assert resumed.table("curve")["steps"].tolist() == [16, 32]
    assert contents(tmp_path / first) == contents(RELEASED / first)
    assert "by the corrected method" in " ".join(resumed.summary["warnings"])


def test_every_public_name_is_still_there():
    for module, listed in API.items():
        for name in listed.split():
            assert callable(operator.attrgetter(name)(importlib.import_module(module)))


def test_every_alias_leads_somewhere():
    for module in names.MOVED:
        importlib.import_module(module)
    for module, renamed in names.RENAMED.items():
        for name in renamed:
            assert getattr(importlib.import_module(module), name) is not None
    with pytest.raises(ImportError, match="cannot import name 'Swat'"):
        from fly.protocols.swatter import Swat  # noqa: F401


def test_only_the_aliases_use_the_modules_that_are_gone():
    root = Path(fly.__file__).parents[1]
    sources = [
        x for top in ("fly", "eval", "train", "configs") for x in root.glob(f"{top}/**/*.py")
    ]
    for file in [*sources, *root.glob("notebooks/*.ipynb"), *root.glob("docs/*.md")]:
        if file.parent.name != "compat" and file.name != "upgrading.md":
            used = re.findall(r"(?:from|import) (fly[.\w]+)", file.read_text())
            assert not {*used} & {*names.GONE}, file


@pytest.mark.parametrize("program", ["program", "parts"])
def test_a_program_written_against_the_release_runs(in_a_process, program):
    result = in_a_process(program)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted(RELEASED.glob("*.ipynb")), ids=lambda file: file.stem)
def test_the_releases_notebooks_run(file, tmp_path, environment):
    notebook = nbformat.read(file, as_version=4)
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path, env=environment)
    assert "assert " in notebook.cells[-1].source
