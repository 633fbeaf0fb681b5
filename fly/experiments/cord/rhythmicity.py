"""Tests whether a signal has a rhythm, and measures its frequency and phases."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from fly import clock
from fly.body import LEGS
from fly.experiments.cord.muscles import PAIRS

LEAST_SWING_HZ = 0.01  # A pool whose rate has a smaller standard deviation counts as steady.
# A rhythm must score higher than all of this many shuffles of its signal. Chance does that one time
# in twenty.
SHUFFLES = 19
LEAST_RHYTHMICITY = 0.5  # It must also score higher than this.


class Rhythmicity(NamedTuple):
    rhythmicity: float
    frequency_hz: float


def rhythmicity_of(signal: NDArray) -> Rhythmicity:
    """The strength and the frequency of a signal's rhythm, from its autocorrelation.

    The strength is the height of the highest peak after the autocorrelation first turns negative,
    and the frequency comes from that peak's lag. Only lags up to a third of the signal count. The
    signal has a sample for each tick.
    """
    signal = scipy.signal.detrend(signal)
    if signal.std() < LEAST_SWING_HZ:
        return Rhythmicity(0.0, math.nan)
    sums = scipy.signal.correlate(signal, signal)[len(signal) - 1 :][: len(signal) // 3]
    peaks = scipy.signal.find_peaks(sums, height=0)[0]
    peaks = peaks[np.minimum.accumulate(sums)[peaks] < 0]
    if not peaks.size:
        return Rhythmicity(0.0, math.nan)
    lag = peaks[sums[peaks].argmax()]
    before, top, after = sums[lag - 1 : lag + 2]
    between = (before - after) / (before - 2 * top + after) / 2
    return Rhythmicity(float(top / sums[0]), float(1 / ((lag + between) * clock.TICK_S)))


def lag_deg(first: NDArray, second: NDArray, frequency_hz: float) -> float:
    """How far `second` is behind `first` at this frequency, from 0 to 360."""
    signals = scipy.signal.detrend([first, second])
    if signals.std(axis=1).min() < LEAST_SWING_HZ:
        return math.nan
    wave = np.exp(-2j * np.pi * frequency_hz * clock.TICK_S * np.arange(len(first)))
    ahead, behind = signals @ (scipy.signal.windows.hann(len(first)) * wave)
    return float(np.degrees(np.angle(ahead * behind.conjugate())) % 360)


def legs_of(rates_hz: NDArray, random: np.random.RandomState) -> list[dict[str, Any]]:
    """A row for each leg, from one trial's rates by leg, pair, antagonist and tick.

    A leg's rhythm is judged by its pool whose rate varies most. The phase between legs is measured
    against the left front leg, in the pool that varies most in that leg.
    """
    swings = scipy.signal.detrend(rates_hz).std(axis=-1).reshape(len(LEGS), -1)
    pools, strongest = rates_hz.reshape(*swings.shape, -1), swings.argmax(axis=1)
    rows: list[dict[str, Any]] = []
    for leg, own, pairs, pool in zip(LEGS, pools, rates_hz, strongest, strict=True):
        found = rhythmicity_of(own[pool])
        shuffles = (random.permutation(own[pool]) for _ in range(SHUFFLES))
        shuffled = max(rhythmicity_of(each).rhythmicity for each in shuffles)
        rhythmic = found.rhythmicity > max(shuffled, LEAST_RHYTHMICITY)
        frequency_hz = found.frequency_hz if rhythmic else math.nan
        row = {"leg": leg, "peak_hz": float(own.max()), "rhythmic": rhythmic}
        row |= {"rhythmicity": found.rhythmicity, "shuffled": shuffled}
        row["frequency_hz"] = frequency_hz
        for joint, (first, second) in zip(PAIRS, pairs, strict=True):
            row[f"{joint}_phase_deg"] = lag_deg(first, second, frequency_hz)
        rows.append(row)
        phase_deg = lag_deg(pools[0, strongest[0]], own[strongest[0]], frequency_hz)
        row["leg_phase_deg"] = phase_deg if rows[0]["rhythmic"] else math.nan
    return rows


def mean_phase(phases_deg: NDArray) -> tuple[float | None, float | None]:
    """The circular mean of the phases that are not NaN, and how well they agree, from 0 to 1."""
    known = np.radians(phases_deg[~np.isnan(phases_deg)])
    if not known.size:
        return None, None
    mean_deg = round(float(np.degrees(scipy.stats.circmean(known))), 1) % 360
    return mean_deg, float(1 - scipy.stats.circvar(known))
