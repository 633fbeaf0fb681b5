"""Is this device right, and how fast is it? `make gpu-check`, or `python -m eval.gpu_check`."""

import os
import time
from dataclasses import dataclass
from typing import Annotated

from configs.command import Command, launch
from fly.backend import platform
from fly.benchmarks.bench import BenchSettings, Measure, start
from fly.benchmarks.measures import Measures, hardware
from fly.benchmarks.steps import Step, run_step, steps_here
from fly.errors import Range, require_choice
from fly.runs import Levels, Run, say
from fly.runs.settings import KERNEL_SETTINGS

REHEARSAL_FLIES, ACCELERATOR_FLIES = 4, 1024
LEAST_STEP_S = 10  # No step gets far in less time, so it is skipped.


@dataclass(frozen=True, kw_only=True)
class Settings(BenchSettings):
    steps: Levels[str]
    budget_min: Annotated[float, Range(0.1, 10_000)]
    step_min: Annotated[float, Range(0.01, 10_000)]

    def chosen(self) -> list[Step]:
        names = [(x, {"all", x.name, x.name.partition("_")[0]}) for x in steps_here()]
        for name in self.steps:
            require_choice("Each of steps", name, sorted(set().union(*(x for _, x in names))))
        return [step for step, own in names if own & set(self.steps)]


def main(settings: Settings, run: Run) -> None:
    end_s, steps = time.monotonic() + 60 * settings.budget_min, settings.chosen()
    run.refuse_unused(KERNEL_SETTINGS, "in this check, which takes each kernel in turn")
    flies = settings.flies or (REHEARSAL_FLIES if platform() == "cpu" else ACCELERATOR_FLIES)
    shared = [*start(settings, run).graph_overrides, *run.overrides(["chunk"]), f"flies={flies}"]
    shared += [f"{x}={getattr(settings, x)}" for x in ("seed", "trials", "duration_ms")]
    if platform() == "cpu":
        say("JAX finds no accelerator, so this is a rehearsal on the CPU.")
    say(f"Checking {hardware()}, for at most {settings.budget_min:g} min.", kept=False)

    measures, timings = Measures(run), []
    for step in steps:
        began_s = time.monotonic()
        if step.needs or end_s - began_s < LEAST_STEP_S:
            remedy = f"more time; steps={step.name} runs it alone"
            measures.add([Measure.skipped(step.name, step.needs or remedy)])
            continue
        say(f"Measuring: {step.name}", kept=False)
        limit_s = min(60 * settings.step_min, end_s - began_s)
        measures.add(run_step(step, shared, run.path("steps") / step.name, limit_s))
        timings.append({"work": step.name, "trial": 0, "time_s": time.monotonic() - began_s})
        run.save_rows("trials", timings)
    measures.finish()


COMMAND = Command(Settings, main, ["measures.parquet", "benchmark.png", "steps"])

if __name__ == "__main__":
    # The steps need the device's memory, and this process needs none.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    launch("eval.gpu_check")
