"""Ranks cell types by the leg rhythm that driving each of them makes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fly.base.columns import Columns, Row
from fly.base.text import literal
from fly.experiments.cord.muscles import PAIRS
from fly.experiments.cord.rhythmicity import LEAST_RHYTHMICITY
from fly.runs import Run, frame_of, grouped, median, print_table

ACTIVE_HZ = 1.0  # A leg is active if one of its pools passes this rate.
COUNTS = "active", "rhythmic", "alternating"
SHOWN, NAMED = 20, 5


def ranked(legs: Columns) -> list[Row]:
    """A row for each arm, drive and type, which counts its legs in all trials."""
    frame, rows = frame_of(legs), []
    frame["active"] = frame["peak_hz"] > ACTIVE_HZ
    # Only a rhythmic leg has phases. Antagonists alternate if nearer to opposed than to together.
    phases_deg = frame[[f"{joint}_phase_deg" for joint in PAIRS]].astype(float)
    frame["alternating"] = (np.abs(phases_deg - 180) < 90).any(axis=1)
    for label, own in grouped(frame, ["arm", "drive", "type"]):
        row = label | {"legs": len(own)} | {name: int(own[name].sum()) for name in COUNTS}
        row |= {name: float(own[name].max()) for name in ("rhythmicity", "shuffled", "peak_hz")}
        rows.append(row | {"frequency_hz": median(own["frequency_hz"])})
    return sorted(rows, key=lambda x: (-x["rhythmic"], -x["rhythmicity"], -x["peak_hz"]))


def report(run: Run, legs: Columns) -> Row:
    run.save_rows("screen", rows := ranked(legs))
    shown = [name for name in rows[0] if name != "peak_hz"]
    print_table(shown, [[row[name] for name in shown] for row in rows[:SHOWN] if row["active"]])
    totals, sentences = [], []
    for (arm, drive), own in pd.DataFrame(rows).groupby(["arm", "drive"]):
        found = {name: own["type"][own[name] > 0].tolist() for name in COUNTS}
        totals.append({"arm": arm, "drive": drive, "screened": len(own), **found})
        named = ", ".join(found["rhythmic"][:NAMED])
        sentences.append(
            f"Of {len(own):,} types at drive {drive:g} ({arm}), {len(found['active']):,} reach a"
            f" leg's motor neurons, {len(found['rhythmic']):,} make a rhythm"
            f"{f' ({named})' * bool(named)} and {len(found['alternating']):,} alternate a joint."
        )
    run.save_figure("screen", figure(rows))
    run.conclude(" ".join(sentences), "screen")
    return {"types": totals}


def figure(rows: list[Row]) -> Figure:
    fig = Figure((7, 4.2), layout="constrained")
    axes = fig.subplots()
    for (arm, drive), own in pd.DataFrame(rows).groupby(["arm", "drive"]):
        style = "o" if arm == "intact" else "x"
        axes.plot(own["peak_hz"], own["rhythmicity"], style, alpha=0.6, label=f"{arm}, {drive:g}")
    for row in (x for x in rows[:NAMED] if x["rhythmic"]):
        place = row["peak_hz"], row["rhythmicity"]
        axes.annotate(literal(row["type"]), place, (0, 6), textcoords="offset points", ha="center")
    axes.axhline(LEAST_RHYTHMICITY, color="0.4", linestyle="--", label="least for a rhythm")
    axes.set(xlabel="Highest rate of a leg's pool (Hz), for each type", ylim=(-0.05, 1.05))
    axes.set_ylabel("Highest rhythmicity of a leg")
    fig.legend(loc="outside upper center", ncols=4, frameon=False)
    return fig
