"""Drive some neurons and see which others fire. `python -m eval.activate`."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from configs.command import Command, launch
from fly import clock
from fly.brain import Interventions
from fly.brain.treatments import Treatments
from fly.connectome import Connectome, select
from fly.connectome.positions import positions_of
from fly.connectome.roles import can_select, warn_of_unlike_twins
from fly.connectome.selectors import required, terms_of
from fly.errors import InputError, require_choice
from fly.runs import brain_figures
from fly.runs.activation import Activation, OnSpikes, Response
from fly.runs.console import print_table, say
from fly.runs.folder import Run
from fly.runs.schedule import Schedule
from fly.runs.settings import BrainSettings, ListOf
from fly.runs.statistics import Mean, half_interval
from fly.runs.stimuli import Dose, Series, steps_of

log = logging.getLogger("fly")

Row = dict[str, Any]
SHOWN, FOLLOWED = 15, 3  # neurons of the strongest condition; of them, in the dose-response
RASTER_DRIVEN, RASTER_OTHERS, RASTER_STEPS = 8, 32, 20_000
SPIKES = {"trial": pa.int32(), "neuron_id": pa.int64(), "time_us": pa.int64()}
RATES = {
    "neuron_id": pa.int64(),
    **dict.fromkeys(["rate_hz", "rate_sd_hz", "rate_low_hz", "rate_high_hz"], pa.float64()),
    **dict.fromkeys(["type", "side"], pa.string()),
    **dict.fromkeys(["driven", "silenced"], pa.bool_()),
    "condition": pa.int32(),
    "stimulus": pa.string(),
    "stimulus_hz": pa.float64(),
}


@dataclass(frozen=True)
class Stimulus:
    neurons: Any
    rate_hz: ListOf[float]
    mix: ListOf[Any]
    spikes: str | None


@dataclass(frozen=True)
class Table:
    rows: list[Series]


@dataclass(frozen=True, kw_only=True)
class Settings(BrainSettings):
    stimulus: Stimulus
    table: Table
    readout: Any
    duration_ms: float
    record: str

    def doses(self) -> list[Dose]:
        self.require_distinct("stimulus.rate_hz")
        stimulus, series, readouts = self.stimulus, self.table.rows, terms_of(self.readout)
        neurons, chosen = stimulus.neurons, stimulus.neurons is not None or stimulus.mix
        if series and chosen:
            raise InputError("A table has its own stimuli. Drop stimulus.* or table=.")
        if not (series or chosen) and (stimulus.spikes or self.interventions().activate):
            return [
                Dose(stimulus.spikes or "activate", 0.0, Interventions(), dict.fromkeys(readouts))
            ]
        if not series:
            neurons = "role:looming" if neurons is None else neurons
            series = [Series(neurons, stimulus.rate_hz, mix=x) for x in (None, *stimulus.mix)]
        return [dose for each in series for dose in each.doses(readouts)]


def main(settings: Settings, run: Run) -> None:
    require_choice("record", settings.record, ("rates", "spikes"))
    steps, doses = steps_of("duration_ms", settings.duration_ms), settings.doses()
    if settings.table.rows or not doses[0].interventions.activate:
        run.refuse_unused(["stimulus.rate_hz"], "without stimulus.neurons")
    connectome, schedule = settings.connectome.load(), Schedule.empty()
    if settings.stimulus.spikes is not None:
        path = Path(settings.stimulus.spikes).expanduser()
        schedule = Schedule.read(path, connectome, settings.trials)
        if late := (schedule.steps >= steps).sum():
            log.warning("%d events of %s come after duration_ms.", late, settings.stimulus.spikes)
    if settings.stimulus.neurons is not None:
        required(connectome, settings.stimulus.neurons, "stimulus.neurons")
    if settings.table.rows:
        doses = available(connectome, doses)
    variants = [settings.interventions() + dose.interventions for dose in doses]
    readouts = {name: select(connectome, name) for dose in doses for name in dose.readouts}
    for neurons in readouts.values():
        warn_of_unlike_twins(connectome, neurons)
    treatments = Treatments(connectome, variants, np.unique(schedule.neurons))
    activation = Activation(treatments, settings, [*readouts.values()], schedule=schedule)
    activation.start(run, rasters=settings.record == "spikes")

    rows, conditions, trials, strongest = list[Row](), list[Row](), [], Row()
    with (
        spike_writer(settings, run, connectome, len(doses) > 1) as on_spikes,
        run.growing_table("rates", pa.schema(RATES)) as add_rates,
    ):
        for index, response in enumerate(activation.responses([steps], on_spikes, then_rest=True)):
            dose, varies = doses[index], activation.varies(index)
            label = {"condition": index, "stimulus": dose.stimulus, "stimulus_hz": dose.rate_hz}
            rates = rates_of(response, activation, index, settings)
            add_rates(rates | {name: [x] * connectome.size for name, x in label.items()})
            heard_hz = dict(
                zip(readouts, response.heard[0].T / (steps * clock.STEP_S), strict=True)
            )
            for name, published_hz in dose.readouts.items():
                mean = Mean.of(heard_hz[name]).within(0).if_it_varies(varies).fields("rate", "hz")
                rows.append(label | {"readout": name, **mean, "published_hz": published_hz})
            trials.append(trials_of(response, label, heard_hz))
            conditions.append(label | counts_of(response, rates))
            if conditions[-1]["spikes"] >= max(each["spikes"] for each in conditions):
                strongest = rates | label
    run.save_table("trials", pa.concat_tables(trials).to_pydict())

    activation.warn_if_it_ran_away()
    top = report_neurons(run, activation, strongest, min(steps, RASTER_STEPS))
    rows = rows or followed(run, connectome, top)
    run.save_figure("dose_response", brain_figures.dose_response(rows))
    if readouts or len(doses) > 1:
        show(rows)
    summary = {"trials": settings.trials, **conditions[strongest["condition"]]}
    counted = ["trials", "driven_neurons", "active_neurons", "spikes"]
    say(", ".join(f"{summary[name]:,} {name.replace('_', ' ')}" for name in counted))
    run.finish({**{x: summary[x] for x in counted}, "conditions": conditions, "readouts": rows})


def available(connectome: Connectome, doses: Sequence[Dose]) -> list[Dose]:
    """The rows of a published table that need no role that this connectome lacks."""
    kept = []
    for dose in doses:
        needed = [*(rule.neurons for rule in dose.interventions.activate), *dose.readouts]
        if can_select(connectome, needed, f"The row {dose.stimulus}"):
            kept.append(dose)
    if not kept:
        raise InputError(f"The connectome {connectome.name} has the roles of no row of this table.")
    return kept


def rates_of(response: Response, activation: Activation, index: int, settings: Settings) -> Row:
    treatments, trials = activation.treatments, settings.trials
    connectome, treatment = treatments.connectome, treatments[index]
    stimulated = np.asarray(treatment.traits.stimulated)
    driven = treatments.driven[stimulated | np.any(treatment.rates_hz, axis=0)]
    variance = (response.squares[0] - response.total[0] ** 2 / trials).clip(0) / (
        trials - 1 or np.nan
    )
    rate_hz, sd_hz = (
        np.array([response.total[0] / trials, variance**0.5]) / settings.duration_ms * 1000
    )
    reach_hz = half_interval(sd_hz, trials) * (1 if activation.varies(index) else np.nan)
    return {
        "neuron_id": connectome.ids,
        "rate_hz": rate_hz,
        "rate_sd_hz": sd_hz,
        "rate_low_hz": np.maximum(rate_hz - reach_hz, 0),
        "rate_high_hz": rate_hz + reach_hz,
        **{name: connectome.annotation(name) for name in ("type", "side")},
        "driven": np.isin(np.arange(connectome.size), driven),
        "silenced": treatment.traits.silenced,
    }


def trials_of(response: Response, label: Row, heard_hz: Mapping[str, NDArray]) -> pa.Table:
    count = len(response.spikes[0])
    return pa.table(
        {
            **{name: [value] * count for name, value in label.items()},
            "trial": np.arange(count),
            "spikes": response.spikes[0],
            "active_neurons": response.active[0],
            **{f"{name} rate_hz": rates_hz for name, rates_hz in heard_hz.items()},
        }
    )


def counts_of(response: Response, rates: Row) -> Row:
    return {
        "driven_neurons": int(rates["driven"].sum()),
        "active_neurons": int(np.count_nonzero(response.total)),
        "spikes": int(response.spikes.sum()),
    }


@contextlib.contextmanager
def spike_writer(
    settings: Settings, run: Run, connectome: Connectome, swept: bool
) -> Iterator[OnSpikes | None]:
    if settings.record != "spikes":
        yield None
        return
    schema = pa.schema(SPIKES | ({"condition": pa.int32()} if swept else {}))
    with run.growing_table("spikes", schema) as add:

        def write(condition: NDArray, trial: NDArray, neuron: NDArray, step: NDArray) -> None:
            spikes = {"neuron_id": connectome.ids[neuron], "time_us": step * clock.STEP_US}
            add({"condition": condition, "trial": trial, **spikes})

        yield write


def report_neurons(run: Run, activation: Activation, rates: Row, steps: int) -> NDArray:
    """Of the condition with most spikes. Returns the undriven neurons that fire most."""
    order = np.argsort(-rates["rate_hz"], kind="stable")[: np.count_nonzero(rates["rate_hz"])]
    driven, others = order[rates["driven"][order]], order[~rates["driven"][order]]
    title = rates["stimulus"] + (f" at {rates['stimulus_hz']:g} Hz" if rates["stimulus_hz"] else "")
    connectome, top, trials = activation.treatments.connectome, others[:SHOWN], run.settings.trials
    varies = activation.varies(rates["condition"])
    means = [Mean.around(rates["rate_hz"][x], rates["rate_sd_hz"][x], trials) for x in top]
    means = [each.within(0).if_it_varies(varies) for each in means]
    heading = f"{title}: {'the undriven neurons that fire most' if top.size else 'no other fired'}"
    say(heading)
    columns = ["neuron_id", "type", "side"]
    cells = [
        [*(rates[name][x] for name in columns), f"{mean}{', silenced' * int(rates['silenced'][x])}"]
        for x, mean in zip(top, means, strict=True)
    ]
    print_table([*columns, "Hz (95 % interval)"], cells)
    xlabel = "Rate (Hz), with 95 % intervals"
    run.save_figure("rates", brain_figures.bars(heading, xlabel, names_of(connectome, top), means))
    if (places := positions_of(connectome)) is not None:
        run.save_figure("space", brain_figures.in_space(title, places, rates["rate_hz"]))

    shown = np.append(driven[:RASTER_DRIVEN], others[:RASTER_OTHERS])
    neuron, step = activation.raster(rates["condition"], steps, shown)
    trains_ms = [step[neuron == each] * clock.STEP_MS for each in shown]
    rows = names_of(connectome, shown), rates["driven"][shown], trains_ms
    run.save_figure(
        "raster", brain_figures.raster(f"{title}, trial 0", *rows, steps * clock.STEP_MS)
    )
    return top


def followed(run: Run, connectome: Connectome, neurons: NDArray) -> list[Row]:
    """The rates in every condition of the first few of these neurons that differ in type."""
    types = connectome.annotation("type")[neurons].tolist()
    firsts = [not name or name not in types[:place] for place, name in enumerate(types)]
    neurons = neurons[np.array(firsts, bool)][:FOLLOWED]
    names = dict(zip(connectome.ids[neurons].tolist(), names_of(connectome, neurons), strict=True))
    kept = ["condition", "stimulus", "stimulus_hz", "rate_hz", "rate_low_hz", "rate_high_hz"]
    wanted = [("neuron_id", "in", pa.array(names, pa.int64()))]
    saved = pyarrow.parquet.read_table(run.folder / "rates.parquet", filters=wanted).to_pylist()
    return [
        {name: None if row[name] != row[name] else row[name] for name in kept}  # NaN is no JSON
        | {"readout": names[row["neuron_id"]], "published_hz": None}
        for row in saved
    ]


def names_of(connectome: Connectome, neurons: NDArray) -> list[str]:
    parts = connectome.annotation("type"), connectome.annotation("side"), connectome.ids
    return [" ".join(str(part[neuron]) for part in parts).strip() for neuron in neurons]


def show(rows: Sequence[Row]) -> None:
    published = any(row["published_hz"] is not None for row in rows)
    header = ["stimulus", "at Hz", "readout", "Hz (95 % interval)", "published Hz"][: 4 + published]
    lines = [
        [x["stimulus"], f"{x['stimulus_hz']:g}", x["readout"], Mean.in_row(x), x["published_hz"]]
        for x in rows
    ]
    print_table(header, [line[: len(header)] for line in lines])
    if published:
        say('Published by "A Fly\'s Day", on a complete connectome: context, not a target.')


FILES = [
    "rates.parquet",
    "spikes.parquet",
    "rates.png",
    "space.png",
    "raster.png",
    "dose_response.png",
]
COMMAND = Command(Settings, main, FILES)

if __name__ == "__main__":
    launch("eval.activate")
