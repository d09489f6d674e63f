"""Keeps arrays on disk until they are needed. Activations and logits may take gigabytes."""

import os
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class SpilledArray:
    """A float32 array of [rows, width] in a temporary file."""

    file: IO[bytes]
    offset: int
    rows: int
    width: int

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[np.float32]:
        """Returns a copy of the rows from `start` up to `stop`."""
        count = (self.rows if stop is None else stop) - start
        self.file.seek(self.offset + start * self.width * np.float32().itemsize)
        return np.fromfile(self.file, np.float32, count * self.width).reshape(count, self.width)


def spill(file: IO[bytes], array: NDArray[np.float32]) -> SpilledArray:
    """Appends the array to the file."""
    offset = file.seek(0, os.SEEK_END)
    file.write(np.ascontiguousarray(array).data)
    return SpilledArray(file, offset, *array.shape)
