"""Whole commands, each in a process of its own: starting up, and training."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import jax

from fly.benchmarks.bench import Bench, Measure, timed
from fly.runs.console import COMPILING


def start_up(bench: Bench) -> Iterator[Measure]:
    line = f"eval.swatter trials=1 backend={bench.settings.backend}"
    _finish(f"{line} speeds_cm_s=375")  # fills the caches
    timers = {"start-up": lambda: _until_simulating(line)}
    start_s, help_s = bench.side_by_side(timers | {"help": timed(_finish, "eval.swatter --help")})
    most_s = 15 if bench.settings.backend == "native" and jax.__version_info__ < (0, 12) else 10
    yield Measure(f"a second `{line}`", start_s, "s", "until it simulates", most=most_s)
    yield Measure("`eval.swatter --help`", help_s, "s", "until it ends", most=2)


def training(bench: Bench) -> Iterator[Measure]:
    """Once, whatever `trials` is."""
    line = f"train.takeoff backend={bench.settings.backend} seed={bench.settings.seed}"
    began_s, summary = time.perf_counter(), _finish(line)
    time_s = time.perf_counter() - began_s
    bench.timings.append({"work": "training", "trial": 0, "time_s": time_s})
    detail = f"with compiling; {summary['success_count']} of {summary['trials']} then succeed"
    most_s = 180 if "H100" in jax.local_devices()[0].device_kind else None
    yield Measure(f"`{line}`", time_s, "s", detail, most=most_s)


@contextlib.contextmanager
def _started(line: str) -> Iterator[tuple[subprocess.Popen, Path]]:
    # This process holds most of an accelerator's memory already.
    env = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", *line.split(), f"out='{folder}'"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=env, **pipes) as process:  # type: ignore[call-overload]
            try:
                yield process, Path(folder)
            finally:
                process.kill()


def _finish(line: str) -> dict:
    """The command's summary, if it writes one."""
    with _started(line) as (process, folder):
        output = process.communicate()[0]
        if process.returncode:
            raise ChildProcessError(f"`{line}` failed:\n{output.decode(errors='replace')}")
        return next((json.loads(x.read_bytes()) for x in folder.glob("summary.json")), {})


def _until_simulating(line: str) -> float:
    """Its progress bar is redrawn when compiling ends."""
    began_s, output = time.perf_counter(), b""
    with _started(line) as (process, _):
        while b"%" not in output.partition(COMPILING.encode())[2]:
            if not (more := process.stdout.read1()):  # type: ignore[union-attr]
                raise ChildProcessError(f"`{line}` failed:\n{output.decode(errors='replace')}")
            output += more
        return time.perf_counter() - began_s
