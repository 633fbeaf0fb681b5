"""Benchmarks of whole commands, each in its own process: start-up, training and a swatter sweep."""

import contextlib
import functools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import jax
import pandas as pd

import fly
from fly.benchmarks.bench import Bench, Measure, on_h100, timed, times
from fly.runs import Proportion
from fly.runs.console import COMPILING

SWEEP, BRIEF_SWEEP = "eval.swatter trials=40", "eval.swatter trials=1 speeds_cm_s=375"
THIS_VERSION = Path(fly.__file__).parents[1]


def start_up(bench: Bench) -> Iterator[Measure]:
    kernels = f"brain_kernel={bench.brain_kernel} physics={bench.settings.physics}"
    line = f"eval.swatter trials=1 {kernels}"
    _finish(f"{line} speeds_cm_s=375")  # fills the caches
    timers = {"start-up": lambda: _until_simulating(line)}
    start_s, help_s = bench.side_by_side(timers | {"help": timed(_finish, "eval.swatter --help")})
    most_s = 15 if bench.settings.backend == "native" and jax.__version_info__ < (0, 12) else 10
    yield Measure(f"a second `{line}`", start_s, "s", "until it simulates", most=most_s)
    yield Measure("`eval.swatter --help`", help_s, "s", "until it ends", most=2)


def training(bench: Bench) -> Iterator[Measure]:
    """Time the training of the takeoff. It is run once, whatever `trials` is."""
    line = f"train.takeoff physics={bench.settings.physics} seed={bench.settings.seed}"
    began_s, summary = time.perf_counter(), _finish(line)
    time_s = time.perf_counter() - began_s
    bench.timings.append({"work": "training", "trial": 0, "time_s": time_s})
    detail = f"with compiling; {summary['success_count']} of {summary['trials']} then succeed"
    yield Measure(f"`{line}`", time_s, "s", detail, most=180 if on_h100() else None)


def against_version(bench: Bench) -> Iterator[Measure]:
    """Time the README's sweep from start to finish, here and in another version of the source."""
    name = f"`{SWEEP}`"
    if bench.settings.against is None:
        yield Measure.skipped(name, "against=, a checkout of another version")
        return
    other = Path(bench.settings.against).expanduser()
    sweeps = {
        "this version": ("", THIS_VERSION),
        "the other": ("", other),
        "the compound eye": ("eye=compound", THIS_VERSION),
    }
    options = shlex.join([*bench.graph_overrides, f"seed={bench.settings.seed}"])
    summaries = {}

    def sweep(line: str, which: str) -> None:
        summaries[which] = _finish(f"{line} {options} {sweeps[which][0]}", sweeps[which][1])

    for which in sweeps:
        sweep(BRIEF_SWEEP, which)  # fills the caches
    timers = {f"sweep, {x}": timed(functools.partial(sweep, SWEEP, x)) for x in sweeps}
    ours_s, theirs_s, compound_s = bench.side_by_side(timers, warm=True)
    ours, theirs, compound = summaries.values()
    yield Measure(name, theirs_s / ours_s, "x the other version", times(ours_s, theirs_s))
    ratio = theirs_s / theirs["fly_seconds"] / (compound_s / compound["fly_seconds"])
    detail = f"{times(compound_s, theirs_s)}; {compound['fly_seconds']:,.0f} fly-s"
    detail += f" against {theirs['fly_seconds']:,.0f}"
    yield Measure(f"`{SWEEP} eye=compound`", ratio, "x the other's fly-s/s", detail, least=1)
    outside = shares_outside(ours["by_speed"], theirs["by_speed"])
    detail = f"of its {len(outside)} 95 % intervals of escapes and jumps"
    yield Measure(name, sum(outside), "shares lie outside", detail, most=0)


def shares_outside(ours: list[dict], theirs: list[dict]) -> list[bool]:
    """For each proportion in a sweep's table, whether it is outside the other table's interval."""
    outside = []
    for own, other in zip(ours, theirs, strict=True):
        for name in ("escaped", "jumped"):
            *_, low, high = Proportion.counted(other[name], other["trials"])
            outside.append(not low - 1e-9 <= own[name] / own["trials"] <= high + 1e-9)
    return outside


@contextlib.contextmanager
def started(line: str, source: Path = THIS_VERSION) -> Iterator[tuple[subprocess.Popen, Path]]:
    paths = os.pathsep.join(filter(None, [str(source.absolute()), os.environ.get("PYTHONPATH")]))
    # This process may hold most of an accelerator's memory already.
    env = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONPATH": paths}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", *shlex.split(line), f"out='{folder}'"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=env, **pipes) as process:  # type: ignore[call-overload]
            try:
                yield process, Path(folder)
            finally:
                process.kill()


def _finish(line: str, source: Path = THIS_VERSION) -> dict:
    """Run a command to its end, and return its summary if it writes one.

    For a closed loop, `fly_seconds` is added, which is the simulated time of all its trials.
    """
    with started(line, source) as (process, folder):
        output = process.communicate()[0]
        if process.returncode:
            raise ChildProcessError(f"`{line}` failed:\n{output.decode(errors='replace')}")
        summary: dict = next((json.loads(x.read_bytes()) for x in folder.glob("summary.json")), {})
        if "arms" in summary:
            durations_ms = pd.read_parquet(folder / "trials.parquet")["duration_ms"]
            summary["fly_seconds"] = float(durations_ms.sum()) / 1000
        return summary


def _until_simulating(line: str) -> float:
    """The seconds until a command simulates. Its progress bar is redrawn when compiling ends."""
    began_s, output = time.perf_counter(), b""
    with started(line) as (process, _):
        while b"%" not in output.partition(COMPILING.encode())[2]:
            if not (more := process.stdout.read1()):  # type: ignore[union-attr]
                raise ChildProcessError(f"`{line}` failed:\n{output.decode(errors='replace')}")
            output += more
        return time.perf_counter() - began_s
