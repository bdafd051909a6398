"""One moment of one vehicle, exactly as it was measured."""

from collections.abc import Sequence

import msgspec

Label = int | float | str | None

# The cell numbers of an array, ascending, and the reading of each.
Cells = tuple[Sequence[int], Sequence[float]]


class Row(msgspec.Struct, array_like=True, gc=False):
    """Readings are finite numbers, or NaN where they are missing. A row is never changed once made."""

    time: int  # Unix milliseconds; may repeat or go backwards
    label: Label
    values: Sequence[float]  # one per signal, in the model's order
    arrays: dict[str, Cells] | None = None
    time_guessed: bool = False  # the payload's time was unreadable, so this is the time of arrival
