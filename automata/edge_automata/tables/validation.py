"""Validates loaded tables, since kernels check no bounds.

Every index must point into its array, and following the tables must never loop forever.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from edge_automata.fsm.dfa import CALL, TOKEN
from edge_automata.fsm.plan import NEVER, STOP
from edge_automata.jit.arrays import Records
from edge_automata.kernels import layout
from edge_automata.kernels.layout import Automaton, Rows
from edge_automata.limits import LIMITS
from edge_automata.tables.automaton import get_root_cost
from edge_automata.tables.token_index import TokenIndex

_Checks = Iterator[tuple[str, bool]]


def find_invalid_table(automaton: Automaton, rows: Rows, token_index: TokenIndex) -> str | None:
    """Returns the name of the first invalid table, or None. Each check relies on earlier ones."""
    for checks in (
        _check_automaton(automaton, token_index),
        _check_rows(automaton, rows, token_index),
    ):
        for name, holds in checks:
            if not holds:
                return name
    return None


def _is_ordered(*values: Records | int) -> bool:
    """Whether each value is at most the next, element by element."""
    return all(np.all(low <= high) for low, high in pairwise(values))


def _check_automaton(automaton: Automaton, token_index: TokenIndex) -> _Checks:
    rules, states, edges, moves = automaton
    sizes, layers = rules["size"].astype(np.int64), rules["layers"].astype(np.int64)
    yield (
        "rules",
        len(rules) > layout.ROOT_RULE and _is_ordered(1, sizes) and _is_ordered(1, layers),
    )
    yield (
        "rules",
        _is_ordered(0, rules["loop"], layers - 1) and _is_ordered(0, rules["distinct"], 1),
    )
    yield (
        "rules",
        _is_ordered(0, rules["least"]) and _are_packed(rules["start"], sizes, len(states)),
    )
    yield "rules", _are_packed(rules["moves"], sizes * layers, len(moves))
    yield "states", np.array_equal(states["rule"], np.repeat(np.arange(len(rules)), sizes))
    yield "states", _is_ordered(0, states["edges"], states["calls"], states["end"])
    degrees = states["end"].astype(np.int64) - states["edges"]
    yield "states", _are_packed(states["edges"], degrees, len(edges))

    sources = states[np.repeat(np.arange(len(states)), degrees)]
    yield (
        "edges",
        _is_ordered(0, edges["target"], len(states) - 1) and _is_ordered(0, edges["tick"], 1),
    )
    yield "edges", np.array_equal(states["rule"][edges["target"]], sources["rule"])
    is_call = np.arange(len(edges)) >= sources["calls"]
    calls, others = edges[is_call], edges[~is_call]
    yield "edges", _is_ordered(CALL + layout.ROOT_RULE, calls["low"], CALL + len(rules) - 1)
    text, tokens = others[others["low"] < TOKEN], others[others["low"] >= TOKEN]
    yield "edges", _is_ordered(0, text["low"], text["high"], 255)
    yield "edges", _is_ordered(tokens["low"], tokens["high"], TOKEN + token_index.size - 1)

    # Each of these would let the items at one position multiply for ever.
    callees = rules[calls["low"] - CALL]
    yield "edges", not np.any((calls["tick"] != 0) & (callees["nullable"] != 0))
    yield "edges", not np.any(rules["distinct"][sources["rule"][is_call]])
    yield from _check_moves(automaton)


def _check_moves(automaton: Automaton) -> _Checks:
    rules, states, edges, moves = automaton
    owners = np.repeat(rules, rules["size"] * rules["layers"])
    layer, local = np.divmod(np.arange(len(moves)) - owners["moves"], owners["size"])
    move_states = states[owners["start"] + local]
    is_own_edge = (move_states["edges"] <= moves["edge"]) & (moves["edge"] < move_states["end"])
    yield "moves", _is_ordered(0, moves["cost"], NEVER)
    yield "moves", bool(np.all(is_own_edge | (moves["edge"] == STOP)))
    is_planned = moves["cost"] < NEVER
    stops = is_planned & ~is_own_edge
    yield "moves", bool(np.all(move_states["final"][stops])) and not np.any(layer[stops])

    steps = np.flatnonzero(is_planned & is_own_edge)
    taken, rule = edges[moves["edge"][steps]], owners[steps]
    yield "moves", _is_ordered(taken["tick"], layer[steps])
    cheapest = np.minimum.reduceat(np.where(local == 0, moves["cost"], NEVER), rules["moves"])
    yield "moves", get_root_cost(automaton) <= LIMITS.shortest_answer_bytes

    # Every plan must reach STOP, and cost more than any rule that it calls. This is pointer
    # jumping: each round doubles the distance from a move to the one `onward`.
    onward, called = np.arange(len(moves)), np.full(len(moves), -1)
    onward[steps] += taken["target"] - rule["start"] - local[steps] - taken["tick"] * rule["size"]
    is_call = taken["low"] >= CALL
    called[steps[is_call]] = cheapest[taken["low"][is_call] - CALL]
    for _ in range(len(moves).bit_length()):
        onward, called = onward[onward], np.maximum(called, called[onward])
    yield "moves", bool(np.all(stops[onward[steps]]))
    yield "moves", _is_ordered(np.minimum(called[steps] + 1, NEVER - 1), moves["cost"][steps])


def _check_rows(automaton: Automaton, stored: Rows, token_index: TokenIndex) -> _Checks:
    heads, rows, parts, pool = stored
    yield "heads", len(heads) == len(automaton.states) and _is_ordered(0, heads, len(rows) - 1)
    yield "rows", _is_ordered(0, rows["parts"], rows["end"], len(parts))
    yield "rows", _is_ordered(0, rows["previous"][1:], np.arange(len(rows) - 1))
    yield "parts", len(pool) > 0 and _is_ordered(0, parts["start"], parts["stop"], len(pool))
    yield "parts", _is_ordered(0, parts["state"], len(automaton.states) - 1)
    yield "parts", _is_ordered(layout.SPARSE, parts["kind"], layout.EXITS)
    yield "parts", _is_ordered(0, parts["ticks"]) and _is_ordered(1, parts["stop"] - parts["start"])
    unions = rows[rows["nodes"] == layout.UNION_ROW]
    yield "rows", _is_ordered(1, unions["end"] - unions["parts"], 1)
    yield "rows", bool(np.all(parts["kind"][unions["parts"]] == layout.DENSE))
    dense = parts[parts["kind"] == layout.DENSE]
    yield "parts", bool(np.all(dense["stop"] - dense["start"] == token_index.mask_words))
    spare_bits = pool[dense["stop"] - 1].view(np.uint32).astype(np.int64)
    yield "pool", pool[0] == 0 and not np.any(spare_bits >> ((token_index.size - 1) % 32 + 1))
    for kind, size in (
        (layout.SPARSE, token_index.size),
        (layout.EXITS, len(token_index.trie.nodes)),
    ):
        lists = parts[parts["kind"] == kind]
        outside = np.flatnonzero(pool.view(np.uint32) >= size)
        starts, stops = (outside.searchsorted(lists[bound]) for bound in ("start", "stop"))
        yield "pool", np.array_equal(starts, stops)


def _are_packed(starts: Records, sizes: Records, total: int) -> bool:
    """Whether the slices follow each other without gaps from 0 to `total`."""
    return sizes.sum() == total and np.array_equal(starts, np.cumsum(sizes) - sizes)
