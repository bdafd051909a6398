"""Guard cuts: the edges of a signal's normal range, and widening steps beyond them."""

from decimal import Decimal

# How far each guard lies beyond an edge, in widths of the range. Part of the wire format.
STEPS = (0, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)


def decimal(value: float) -> Decimal:
    """The shortest decimal that reads back as `value`, so that 0.1 + 0.2 makes a cut at 0.3."""
    return Decimal(repr(float(value)))


def beyond(normal: tuple[float, float], widths: float) -> tuple[float, float]:
    """The points that lie `widths` below and above the range."""
    low, high = map(decimal, normal)
    reach = (high - low) * decimal(widths)
    return float(low - reach), float(high + reach)


def guard_cuts(normal: tuple[float, float]) -> list[float]:
    return sorted(cut for widths in STEPS for cut in beyond(normal, widths))
