import ast
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

from fly.batch.chunks import MAX_HOST_BYTES, chunk_size
from fly.batch.runner import Runner
from fly.runs.console import print_table
from fly.runs.record import other_settings
from fly.runs.statistics import Proportion

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    ("fly.errors", "fly.clock", "fly.backend", "fly.roles", "fly.heartbeat", "fly.columns"),
    ("fly.compiled", "fly.inputs", "fly.json_files", "fly.text", "fly.trees", "fly.recorder"),
    ("fly.connectome",),
    ("fly.brain", "fly.body"),
    ("fly.scene",),
    ("fly.motor",),
    ("fly.senses",),
    ("fly.loop",),
    ("fly.batch", "fly.models"),
    ("fly.runs",),
    ("fly.viz",),
    ("fly.experiments",),
    ("fly.envs", "fly.live"),
    ("fly.benchmarks",),
    ("configs", "hydra", "omegaconf"),
    ("train", "eval"),
]


@pytest.mark.parametrize(("hits", "trials"), [(0, 40), (13, 200), (120, 120)])
def test_wilsons_interval(hits, trials):
    z = 1.959964
    centre = (hits + z**2 / 2) / (trials + z**2)
    half = z / (trials + z**2) * np.sqrt(hits * (trials - hits) / trials + z**2 / 4)
    share = Proportion.of(np.arange(trials) < hits)
    assert (share.low, share.high) == pytest.approx((centre - half, centre + half), abs=1e-6)


def test_a_hundred_thousand_trials_run_in_chunks_that_fit(backend):
    size = chunk_size(backend, 100_000, bytes_per_fly=200_000_000)
    assert size * 200_000_000 <= MAX_HOST_BYTES
    done = []
    trials = Runner(lambda scale, number, _: scale * number, backend, size)
    results = trials.run(3, 100_000, done.append)
    np.testing.assert_array_equal(results, 3 * np.arange(100_000))
    assert (sum(done), max(done)) == (100_000, size)


def test_a_run_from_before_a_role_was_filled_in_can_be_resumed():
    def record(**roles):
        return {"experiment": "eval.swatter", "config": {"connectome": {"roles": roles}}}

    old, new = record(jump=None, giant_fiber=None), record(jump="TTMn", giant_fiber="DNp01")
    assert other_settings(old, new) == ["connectome.roles.giant_fiber was None, not DNp01"]


def test_users_text_is_not_read_as_markup(capsys):
    print_table(["type"], [["[bold]LC4[/x] :fly:"]])
    assert "[bold]LC4[/x] :fly:" in capsys.readouterr().out


def place(module):
    """The module's layer and its part of that layer."""
    for depth, parts in enumerate(LAYERS):
        for part in parts:
            if f"{module}.".startswith(f"{part}."):
                return depth, part
    return -1, module


@pytest.mark.parametrize("package", ["fly", "train", "eval"])
def test_imports_point_down(package):
    """The aliases of earlier releases are outside the layers."""
    for file in {*(ROOT / package).rglob("*.py")} - {*ROOT.glob("fly/compat/*")}:
        depth, part = place(".".join(file.relative_to(ROOT).with_suffix("").parts))
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for other_depth, other in (place(prefix + name.name) for name in node.names):
                    assert other_depth < max(depth, 1) or other == part, f"{file} imports {other}"


def test_all_that_the_source_imports_is_a_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (x for name, x in project["optional-dependencies"].items() if name != "dev")
    declared = {re.match(r"[\w-]+", x)[0] for x in sum(extras, project["dependencies"])}
    declared |= {"llvmlite", "omegaconf"}  # parts of Numba and Hydra
    ours, providers = ("fly", "train", "eval", "configs"), metadata.packages_distributions()
    for file in (file for package in ours for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", node.names[0].name).partition(".")[0]
                if name not in (*ours, *sys.stdlib_module_names):
                    names = {x.lower().replace("_", "-") for x in providers[name]}
                    assert names & declared, f"{file} imports {name}"
