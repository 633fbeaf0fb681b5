from pathlib import Path

import jax
import pytest

jax.config.update("jax_numpy_rank_promotion", "raise")

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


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
def p9_path():
    return shared("flywire630-p9")


@pytest.fixture(params=["native", "xla"])
def backend(request):
    return request.param
