"""Making, growing and copying charts, since kernels cannot allocate."""

import numpy as np

from edge_automata.tables import layout
from edge_automata.tables.layout import Chart, Records

_ARENAS = (layout.MARK, layout.ITEM, layout.FRAME, layout.LINK, layout.WORD, layout.TASK)
_FIRST_SIZE = 256


def new_chart(mask_words: int) -> Chart:
    arenas = [np.zeros(_FIRST_SIZE, dtype) for dtype in _ARENAS]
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
