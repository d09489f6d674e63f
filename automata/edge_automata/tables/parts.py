"""Sorting what a walk found into the parts of a row."""

from typing import NamedTuple

import numpy as np

from edge_automata.automaton import register
from edge_automata.automaton.scratch import Lanes, OutOfRoom, call, new_lanes
from edge_automata.kernels.bits import allow
from edge_automata.kernels.jit import kernel
from edge_automata.tables.layout import DENSE, DONE, EXITS, PART, SPARSE, Ints, Records

_USUAL_ROOM = 1_024


class Part(NamedTuple):
    kind: int
    doubtful: int
    ticks: int
    state: int | None  # counted from the start of its rule; None in a rule without ticks
    numbers: bytes  # of int32


def sorted_parts(finds: Records, words: int, first_state: int) -> list[Part]:
    """`words` is the size of a mask."""
    room, pool = _USUAL_ROOM, np.empty(3 * len(finds), np.int32)
    while True:
        records = np.empty(room, PART)
        try:
            count = call(_sort, finds, words, records, pool, new_lanes(register.LANES, room))
            break
        except OutOfRoom:
            room *= 4
    parts = []
    for kind, doubtful, ticks, state, start, stop in records[:count].tolist():
        numbers = pool[start:stop]
        if kind == EXITS:  # in one order, so that rows from the same nodes are one
            numbers = np.array(sorted(set(numbers.tolist())), np.int32)
        local = None if state == DONE else state - first_state
        parts.append(Part(kind, doubtful, ticks, local, numbers.tobytes()))
    return parts


def whole_of(parts: list[Part], words: int) -> bytes:
    """The union for `layout.WHOLE`, or nothing where it would be wrong or gain nothing."""
    if sum(part.kind == DENSE for part in parts) < 2 or any(part.doubtful for part in parts):
        return b""
    counts = np.zeros(32 * words, np.int32)
    for part in parts:
        if part.kind == DENSE:
            counts += np.unpackbits(np.frombuffer(part.numbers, np.uint8), bitorder="little")
        elif part.kind == SPARSE:
            counts[np.frombuffer(part.numbers, np.int32)] += 1
    return np.packbits(counts, bitorder="little").tobytes() if counts.max() == 1 else b""


@kernel
def _sort(finds: Records, words: int, parts: Records, pool: Ints, lanes: Lanes) -> int:
    """Returns how many `parts` there are. The last third of `pool` notes the part of each find."""
    groups = pool[2 * len(finds) :]
    register.clear(lanes)
    group, last = 0, -1
    for index in range(len(finds)):
        find = finds[index]
        key = find.kind << 60 | find.doubtful << 59 | find.ticks << 31 | find.state
        if key != last:
            new, last = register.count(lanes), key
            register.add(lanes, key)
            group = register.close(lanes)
            if group == new:
                part = parts[group]
                part.kind, part.doubtful, part.ticks = find.kind, find.doubtful, find.ticks
                part.state, part.stop = find.state, 0
        parts[group].stop += 1
        groups[index] = group
    top = 0
    for part in parts[: register.count(lanes)]:
        size = part.stop
        part.start = part.stop = top
        if part.kind == SPARSE and 2 * size > words:
            part.kind, part.stop, size = DENSE, top + words, words
            pool[top : top + words] = 0
        top += size
    for index in range(len(finds)):
        part = parts[groups[index]]
        if part.kind == DENSE:
            allow(pool, 32 * part.start + finds[index].number)
        else:
            pool[part.stop] = finds[index].number
            part.stop += 1
    return register.count(lanes)
