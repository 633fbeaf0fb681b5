"""How fast is flyloop on this machine? `python -m eval.benchmark`."""

import platform as host
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import jax
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.backend import core_count, platform
from fly.benchmarks import batches, body, brain, commands
from fly.benchmarks.bench import LOADS, Bench, BenchSettings, Measure
from fly.benchmarks.parity import parity
from fly.body.flybody import read_flybody
from fly.errors import InputError, require_choice, require_range
from fly.motor.escape import Escape
from fly.runs.console import print_table, progress, say
from fly.runs.folder import Run
from fly.runs.settings import ListOf

PARTS: dict[str, Callable[[Bench], Iterator[Measure]]] = {
    "parity": parity,
    "brian": brain.against_brian,
    "ticks": brain.in_ticks,
    "silent": brain.among_silent,
    "large": brain.large,
    "body": body.against_flybody,
    "throughput": batches.throughput,
    "overhead": batches.overhead,
    "threads": batches.threads,
    "scaling": batches.scaling,
    "start_up": commands.start_up,
    "training": commands.training,
}
NATIVE_ONLY = "brian", "body", "overhead", "threads"
SUITES = {"cpu": [*PARTS][1:-1], "device": ["parity", "throughput", "training"]}


@dataclass(frozen=True, kw_only=True)
class Settings(BenchSettings):
    parts: ListOf[str]

    def chosen(self) -> list[str]:
        self.require_distinct("parts")
        suites = {"auto": SUITES["cpu" if self.backend == "native" else "device"], **SUITES}
        for name in self.parts:
            require_choice("Each of parts", name, [*suites, *PARTS])
        names = list(dict.fromkeys(x for name in self.parts for x in suites.get(name, [name])))
        for name in names:
            if name in NATIVE_ONLY and (self.backend != "native" or jax.local_device_count() > 1):
                raise InputError(f"The part {name} needs backend=native, on one device.")
        return names


def main(settings: Settings, run: Run) -> None:
    require_range("duration_ms", settings.duration_ms, 10, 10_000)
    require_range("trials", settings.trials, 1, 1000)
    require_range("flies", 1 if settings.flies is None else settings.flies, 1, 100_000)
    parts, bench = settings.chosen(), Bench(settings, settings.connectome.load())
    # Whatever is missing is found now, not minutes into the run.
    for selector in (*(load.selector for load in LOADS), "role:descending"):
        bench.select(selector)
    Escape.build(bench.connectome)
    if settings.flybody is not None:
        read_flybody(Path(settings.flybody).expanduser())
    run.start(
        {"neuron -> neuron (the connectome's wiring)": bench.connectome.evidence}, bench.connectome
    )

    measures: list[Measure] = []
    with progress("benchmark", len(parts), "parts") as done:
        done(0)
        for part in parts:
            say(f"Measuring: {part}", kept=False)
            measures += PARTS[part](bench)
            done(1)
    rows = [{**each._asdict(), "met": each.met} for each in measures]
    run.save_rows("trials", bench.timings)
    run.save_rows("measures", rows)
    run.save_figure("benchmark", figure(measures))
    print_table(["work", "measured", "target", "met", "how"], map(line, measures))
    say(f"On {hardware()}. Speed targets are set for the partial FlyWire.")
    run.finish({"hardware": hardware(), "measures": rows})
    if wrong := [each.name for each in measures if each.check and not each.met]:
        raise InputError(f"These checks failed, so the times don't count: {'; '.join(wrong)}.")


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.is_file() else []
    names = (x.partition(":")[2].strip() for x in lines if x.startswith("model name"))
    cpu = f"{core_count()} cores of {next(names, host.machine())}"
    devices = jax.local_devices()
    return cpu if platform() == "cpu" else f"{len(devices)} x {devices[0].device_kind}, {cpu}"


def line(measure: Measure) -> list[str | None]:
    name, value, unit, detail, least, most, _ = measure
    target = f">= {least:g}" if least else None if most is None else f"<= {most:g}"
    figure = (
        None if value is None else f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
    )
    return [name, figure, target, {True: "yes", False: "NO", None: None}[measure.met], detail]


def figure(measures: list[Measure]) -> Figure:
    shown = [each for each in measures if each.met is not None and each.value]
    fig = Figure((9, 1.2 + 0.3 * len(shown)), layout="constrained")
    axes = fig.subplots()
    for row, each in enumerate(shown):
        margin = each.value / each.least if each.least else each.most / each.value  # type: ignore[operator]
        axes.plot([1, margin], [row, row], "-o", markevery=[1], color="C0" if each.met else "C3")
    axes.set_yticks(range(len(shown)), [f"{each.name}: {line(each)[1]}" for each in shown])
    axes.axvline(1, color="k")
    axes.set(xscale="log", xlabel="Times better than the target", title=hardware())
    axes.invert_yaxis()
    return fig


COMMAND = Command(Settings, main)

if __name__ == "__main__":
    launch("eval.benchmark")
