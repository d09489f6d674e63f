"""Allocates, grows and copies Earley charts, which kernels cannot do for themselves."""

import numpy as np

from edge_automata.jit.arrays import Ints, Records
from edge_automata.kernels import layout
from edge_automata.kernels.layout import Chart

_ARENAS = (
    (layout.EARLEY_SET, 4096),
    (layout.ITEM, 6144),
    (layout.FRAME, 1024),
    (layout.LINK, 1024),
    (layout.SEEN_TEXT, 256),
    (layout.TASK, 256),
)
"""Each array's dtype and initial size. Most answers fit, since growing costs about 50 masks."""


class ChartFull(Exception):
    """The chart array named in the argument is full. Grow it and call the kernel again.

    Positions that existed before the call are unchanged.
    """


class RowMissing(Exception):
    """The row described by `chart.tasks[0]` is missing. Compute it and call the kernel again."""


def allocate_chart(mask_words: int) -> Chart:
    arenas = [np.zeros(size, dtype) for dtype, size in _ARENAS]
    return Chart._make([*arenas, np.zeros(mask_words, np.int32), np.zeros(257, np.int32)])


def grow_chart(chart: Chart, arena: str) -> Chart:
    return chart._replace(**{arena: double_array(getattr(chart, arena))})


def copy_chart(chart: Chart) -> Chart:
    return Chart._make(_view_as_ints(array).copy().view(array.dtype) for array in chart)


def double_array(array: Records) -> Records:
    larger = np.zeros(2 * len(array), array.dtype)
    _view_as_ints(larger[: len(array)])[:] = _view_as_ints(array)
    return larger


def _view_as_ints(array: Records) -> Ints:
    """Views records as int32, which NumPy copies many times faster than field by field."""
    return array.view(np.int32)
