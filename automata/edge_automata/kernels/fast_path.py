"""Low-overhead entry points for the matcher's two calls per token.

Numba takes longer to unbox some twenty arrays than these kernels take to run. So `store_arrays`
writes the unboxed arrays to a block of memory once, and the kernels take only its address. The
owner of the block must keep the arrays alive.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from edge_automata.fsm.dfa import EDGE
from edge_automata.jit.arrays import Ints, read_only
from edge_automata.jit.dispatch import kernel
from edge_automata.jit.structs import struct
from edge_automata.kernels import earley, layout, masks
from edge_automata.kernels.chart import allocate_chart
from edge_automata.kernels.layout import Automaton, Chart, Rows, Trie


@struct
class MatcherArrays(NamedTuple):
    automaton: Automaton
    chart: Chart
    trie: Trie
    stored: Rows
    overlay: Rows


def _make_examples(*dtypes: Any) -> list[NDArray[Any]]:
    return [read_only(np.zeros(1, dtype)) for dtype in dtypes]


_INT = np.int32
_ROWS = Rows._make(_make_examples(_INT, layout.ROW, layout.PART, _INT))
_TYPE = numba.typeof(
    MatcherArrays(
        Automaton._make(_make_examples(layout.RULE, layout.STATE, EDGE, layout.MOVE)),
        allocate_chart(1),
        Trie._make([*_make_examples(layout.NODE, layout.CHILD, _INT, _INT, _INT, _INT), 0]),
        _ROWS,
        _ROWS,
    )
)


def allocate_block() -> NDArray[np.int64]:
    return np.empty(256, np.int64)


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing_context: Any, address: Any, arrays: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if context.get_abi_sizeof(values[1].type.pointee) > allocate_block().nbytes:
            raise TypeError("MatcherArrays does not fit its block; enlarge `allocate_block`")
        builder.store(builder.load(values[1]), builder.inttoptr(values[0], values[1].type))

    return numba.void(address, _TYPE), generate


@intrinsic  # type: ignore[untyped-decorator]
def _load(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(_TYPE))

    return _TYPE(address), generate


@kernel
def store_arrays(address: int, arrays: MatcherArrays) -> None:
    _store(address, arrays)


@kernel
def fill_mask(address: int, at: int, out: Ints) -> None:
    arrays = _load(address)
    masks.fill_mask(
        arrays.automaton, arrays.chart, at, arrays.trie, arrays.stored, arrays.overlay, out
    )


@kernel
def advance(address: int, at: int, token: int) -> int:
    arrays = _load(address)
    return earley.advance(arrays.automaton, arrays.chart, at, arrays.trie, token)
