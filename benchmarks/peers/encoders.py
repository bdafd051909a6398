"""What a user would send instead. Each encoder turns a batch of rows into one payload."""

import json
import zlib
from datetime import UTC, datetime
from itertools import pairwise

import msgpack
import numpy as np
import zstandard

ZSTD = zstandard.ZstdCompressor(19)


class Encoders:
    def __init__(self, config, rows):
        self._keys = [section.field or name for name, section in config.signals.items()]
        self._time, self._label = config.time.field, config.label.field
        columns = np.nan_to_num([row.values for row in rows]).T
        self._scales = [10 ** next(n for n in range(9) if (own.round(n) == own).all()) for own in columns]

    def json(self, rows):
        def document(row):
            readings = (None if v != v else int(v) if v == int(v) else v for v in row.values)
            time = f"{datetime.fromtimestamp(row.time / 1000, UTC):%F %T}"
            return {self._time: time, self._label: row.label, **dict(zip(self._keys, readings))}

        return "\n".join(json.dumps(document(row), separators=(",", ":")) for row in rows).encode()

    def json_zstd(self, rows):
        return ZSTD.compress(self.json(rows))

    def _deltas(self, rows):
        """Both ends know the columns and their scales, so neither is sent."""
        readings = np.nan_to_num([row.values for row in rows]) * self._scales
        table = np.column_stack([[(row.time // 1000, row.label) for row in rows], readings.round()])
        return msgpack.packb(np.diff(table.astype(int), axis=0, prepend=0).T.ravel().tolist())

    def deltas_deflated(self, rows):
        packed = self._deltas(rows)
        return min(packed, zlib.compress(packed, 9, wbits=-15), key=len)

    def deltas_zstd(self, rows):
        return ZSTD.compress(self._deltas(rows))


def deadband(values, bands):
    """Each signal keeps its last reported value until it has moved by more than its band."""
    held = values.copy()
    for before, row in pairwise(held):
        np.copyto(row, before, where=np.abs(row - before) <= bands)
    return held
