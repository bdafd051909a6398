"""A signal's normal range, which its guard cuts and event thresholds are measured from."""

import math

import numpy as np
from numpy.typing import NDArray

from cellcut.guards import beyond

TAIL = 0.001  # of the readings are left outside each edge,
GLITCHES = 5  # and at least this many, in all but the shortest logs
MIN_WIDTH = 0.05  # of the signal's magnitude
ABSURD_WIDTHS = 16  # beyond the middle 96%: a marker or a fault, however often it occurs
GLITCH_WIDTHS = 2


def normal_range(readings: NDArray[np.float64]) -> tuple[float, float] | None:
    """Tidy edges `(low, high)` with ordinary readings in [low, high), or None if there are no readings."""
    values = np.sort(readings[np.abs(readings) < 1e290])
    if not len(values):
        return None
    core = _trimmed(values, len(values) // 50)
    if core != (0, 0):  # a signal that rests at zero has no scale to judge its other readings by
        floor, ceiling = beyond(_widened(*core), ABSURD_WIDTHS)
        values = values[(values >= floor) & (values <= ceiling)]
    spare = max(int(len(values) * TAIL), min(GLITCHES, len(values) // 20))
    low, high = _widened(*_trimmed(values, spare))
    digits = 1 - math.floor(math.log10((high - low) / 2))
    tick = 10.0**-digits
    tidy_low, tidy_high = round(low, digits), round(high, digits)
    return (
        tidy_low if tidy_low <= low else round(tidy_low - tick, digits),
        tidy_high if tidy_high > high else round(tidy_high + tick, digits),
    )


def without_glitches(
    readings: NDArray[np.float64], normal: tuple[float, float], healthy: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """The readings, with NaN for those far outside the range that are alone or in rows labelled healthy."""
    floor, ceiling = beyond(normal, GLITCH_WIDTHS)
    far = np.pad((readings < floor) | (readings >= ceiling), 1)
    alone = ~far[:-2] & ~far[2:]
    return np.where(far[1:-1] & (healthy | alone), np.nan, readings)


def _trimmed(values: NDArray[np.float64], spare: int) -> tuple[float, float]:
    return float(values[spare]), float(values[-1 - spare])


def _widened(low: float, high: float) -> tuple[float, float]:
    magnitude = max(abs(low), abs(high))
    width = MIN_WIDTH * magnitude if magnitude > 1e-100 else 1.0
    margin = max(width - (high - low), 0) / 2
    return low - margin, high + margin
