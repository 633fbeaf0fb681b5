import itertools
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import carts
import jax
import matplotlib
import pytest

import fly
from fly.base.backend import BATCH_AXIS
from fly.batch.compilation import cache_compilations
from fly.body import make_body
from fly.brain.cuda.kernel import CudaKernel
from fly.cli.process import collect_garbage_rarely
from fly.motor.pilot import Pilot

# Most of the tests' time goes in compiling, and this cuts it. Commands' processes inherit it.
os.environ["XLA_FLAGS"] = "--xla_cpu_use_fusion_emitters=false"
jax.config.update("jax_numpy_rank_promotion", "raise")
collect_garbage_rarely()

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
CPU_KERNELS = ["native", "xla", *["cuda_on_host"] * bool(shutil.which("c++"))]


def shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"needs ../shared/data/{name}")
    return SHARED / name


@pytest.fixture(scope="session")
def flybody_path():
    return shared("flybody")


@pytest.fixture(scope="session")
def partial_path():
    return shared("flywire783-partial")


@pytest.fixture(scope="session")
def columns_path():
    return shared("flywire783-columns")


@pytest.fixture(scope="session")
def manc_path():
    return shared("manc-descending")


@pytest.fixture(scope="session")
def neck_path():
    return shared("neck")


@pytest.fixture(scope="session")
def microduck_path():
    return shared("microduck")


@pytest.fixture(scope="session")
def official_path():
    return shared("official-rows")


@pytest.fixture(scope="session", autouse=True)
def compiled(tmp_path_factory):
    """One cache of programs for all the tests, their workers and their processes."""
    folder = tmp_path_factory.getbasetemp()
    folder = (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "compiled"
    folder = os.environ.get("JAX_COMPILATION_CACHE_DIR", folder)
    settings = {
        "compilation_cache_dir": str(folder),
        "persistent_cache_min_compile_time_secs": 0.02,
    }
    for name, value in settings.items():
        jax.config.update(f"jax_{name}", value)
        os.environ[f"JAX_{name.upper()}"] = str(value)
    cache_compilations()


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """No test touches the user's own cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FLYLOOP_DATA", str(folder))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("own_cache")))
    for name in ("SLURM_JOB_ID", "SLURM_RESTART_COUNT"):
        monkeypatch.delenv(name, raising=False)
    return folder


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.get_closest_marker("optimised") is None)


def pytest_runtest_setup(item):
    """Most programs take far longer to compile than to run, so only the long ones are optimised."""
    quickly = item.get_closest_marker("optimised") is None
    jax.config.update("jax_disable_most_optimizations", quickly)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(quickly)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        module, *overrides = line.split()
        monkeypatch.setattr(sys, "argv", [module, *overrides])
        runpy.run_module(module, run_name="__main__", alter_sys=True)

    return run


@pytest.fixture
def result(run, tmp_path):
    """Runs a command in this process, and reads its folder."""
    numbers = itertools.count()

    def result(line):
        run(f"{line} out={(folder := tmp_path / f'result{next(numbers)}')}")
        return fly.load_run(folder)

    return result


@pytest.fixture
def environment(tmp_path):
    """For a process, with an empty home."""
    env = {key: x for key, x in os.environ.items() if not key.startswith(("WANDB", "DISPLAY"))}
    fonts = {"MPLCONFIGDIR": matplotlib.get_cachedir()}  # Listing them again would take seconds.
    return env | fonts | {"HOME": str(tmp_path), "WANDB_ERROR_REPORTING": "false"}


@pytest.fixture
def in_a_process(tmp_path, environment):
    """Runs a command in a process of its own."""

    def run(line, **variables):
        env = environment | variables
        command = [sys.executable, "-m", *line.split()]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, cwd=tmp_path, env=env, check=False, **options)

    return run


@pytest.fixture(scope="session")
def pilot():
    return Pilot.load(make_body("native"))


@pytest.fixture(scope="session")
def tried():
    def tried(protocol, pilot, trials):
        keys = jax.random.split(jax.random.key(0), trials)
        batch = jax.vmap(protocol.trial, (None, 0, None), axis_name=BATCH_AXIS)
        return jax.device_get(jax.jit(batch)(pilot, keys, True))

    return tried


@pytest.fixture(params=["native", "xla"])
def backend(request):
    return request.param


@pytest.fixture(params=CPU_KERNELS)
def kernel(request, monkeypatch):
    """A brain kernel. The CUDA one has a GPU's block of threads, which come in a random order."""
    build = CudaKernel.build
    monkeypatch.setattr(CudaKernel, "build", lambda *plan: build(*plan).replace(threads=128))
    return request.param


@pytest.fixture
def cart(tmp_path):
    return carts.command_in(tmp_path)
