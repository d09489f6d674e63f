"""The matcher's two calls for each token, which find their arrays at one address.

Numba takes longer to unpack some twenty arrays from Python than these kernels take to run. So
`pin` stores them once, as Numba lays them out. Whoever holds the block must keep them alive.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from edge_automata.kernels import earley, masks
from edge_automata.kernels.jit import kernel
from edge_automata.tables import layout
from edge_automata.tables.chart import new_chart
from edge_automata.tables.layout import Automaton, Chart, Ints, Rows, Trie


class Arrays(NamedTuple):
    automaton: Automaton
    chart: Chart
    trie: Trie
    stored: Rows
    overlay: Rows


def _tables(*dtypes: Any) -> list[NDArray[Any]]:
    return [layout.read_only(np.zeros(1, dtype)) for dtype in dtypes]


_INT = np.int32
_ROWS = Rows._make(_tables(_INT, layout.ROW, layout.PART, _INT))
_TYPE = numba.typeof(
    Arrays(
        Automaton._make(_tables(layout.RULE, layout.STATE, layout.EDGE, layout.MOVE)),
        new_chart(1),
        Trie._make([*_tables(layout.NODE, layout.CHILD, _INT, _INT, _INT, _INT), 0]),
        _ROWS,
        _ROWS,
    )
)


def new_block() -> NDArray[np.int64]:
    return np.empty(256, np.int64)


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing: Any, address: Any, arrays: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if context.get_abi_sizeof(values[1].type) > new_block().nbytes:
            raise TypeError("the arrays have outgrown their block")
        builder.store(values[1], builder.inttoptr(values[0], values[1].type.as_pointer()))

    return numba.void(address, _TYPE), generate


@intrinsic  # type: ignore[untyped-decorator]
def _load(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(_TYPE)
        return builder.load(builder.inttoptr(values[0], kind.as_pointer()), typ=kind)

    return _TYPE(address), generate


@kernel
def pin(address: int, arrays: Arrays) -> None:
    _store(address, arrays)


@kernel
def fill_mask(address: int, at: int, out: Ints) -> None:
    own = _load(address)
    masks.fill_mask(own.automaton, own.chart, at, own.trie, own.stored, own.overlay, out)


@kernel
def advance(address: int, at: int, token: int) -> int:
    own = _load(address)
    return earley.advance(own.automaton, own.chart, at, own.trie, token)
