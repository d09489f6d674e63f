"""Making, growing and copying charts, since kernels cannot allocate."""

import numpy as np

from edge_automata.tables import layout
from edge_automata.tables.layout import Chart, Records

_ARENAS = (
    (layout.MARK, 4096),
    (layout.ITEM, 6144),
    (layout.FRAME, 1024),
    (layout.LINK, 1024),
    (layout.WORD, 256),
    (layout.TASK, 256),
)
"""With their first sizes, which hold most answers: growing one takes as long as fifty masks."""


def new_chart(mask_words: int) -> Chart:
    arenas = [np.zeros(size, dtype) for dtype, size in _ARENAS]
    return Chart._make([*arenas, np.zeros(mask_words, np.int32), np.zeros(256, np.int32)])


def grown(chart: Chart, arena: str) -> Chart:
    return chart._replace(**{arena: doubled(getattr(chart, arena))})


def copied(chart: Chart) -> Chart:
    return Chart._make(_plain(array).copy().view(array.dtype) for array in chart)


def doubled(array: Records) -> Records:
    larger = np.zeros(2 * len(array), array.dtype)
    _plain(larger[: len(array)])[:] = _plain(array)
    return larger


def _plain(array: Records) -> layout.Ints:
    """numpy copies records field by field, which is many times slower."""
    return array.view(np.int32)
