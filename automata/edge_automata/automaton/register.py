"""Numbering lists of integers as they first appear: the dictionary of the kernels.

A register takes `LANES` lanes. One list is always open: `add` extends it and `close` numbers it.
"""

from edge_automata.automaton.scratch import NONE, Lanes, OutOfRoom, fill
from edge_automata.kernels.jit import inlined, inner

LANES = 5
_HEAD, _SLOTS, _HASHES, _STARTS, ITEMS = range(LANES)
_COUNT, _TOP, _SLOT_COUNT = range(3)  # in the head

_FEWEST_SLOTS = 16
_MIXER = 0x2545F4914F6CDD1D


@inner
def clear(register: Lanes) -> None:
    register[_HEAD, _COUNT] = register[_HEAD, _TOP] = register[_STARTS, 0] = 0
    _rehash(register, _FEWEST_SLOTS)


@inlined
def count(register: Lanes) -> int:
    return int(register[_HEAD, _COUNT])


@inlined
def start(register: Lanes, number: int) -> int:
    """Where a list starts in the lane `ITEMS`. It ends where the next one starts."""
    return int(register[_STARTS, number])


@inlined
def add(register: Lanes, value: int) -> None:
    top = register[_HEAD, _TOP]
    if top == register.shape[1]:
        raise OutOfRoom
    register[ITEMS, top] = value
    register[_HEAD, _TOP] = top + 1


@inner
def close(register: Lanes) -> int:
    """The number of the open list: that of an equal one, or else the next."""
    new, top = count(register), register[_HEAD, _TOP]
    first = start(register, new)
    digest = 0
    for index in range(first, top):
        digest = (digest + register[ITEMS, index] + 1) * _MIXER
        digest ^= digest >> 32
    last_slot = register[_HEAD, _SLOT_COUNT] - 1
    slot = digest & last_slot
    while register[_SLOTS, slot] != NONE:
        other = int(register[_SLOTS, slot])
        if register[_HASHES, other] == digest and _is_equal(register, other, first, top):
            register[_HEAD, _TOP] = first
            return other
        slot = (slot + 1) & last_slot
    register[_SLOTS, slot], register[_HASHES, new] = new, digest
    register[_HEAD, _COUNT], register[_STARTS, new + 1] = new + 1, top
    if 2 * new > last_slot:
        _rehash(register, 2 * (last_slot + 1))
    return new


@inlined
def _is_equal(register: Lanes, number: int, first: int, top: int) -> bool:
    if start(register, number + 1) - start(register, number) != top - first:
        return False
    shift = start(register, number) - first
    while first < top and register[ITEMS, first] == register[ITEMS, first + shift]:
        first += 1
    return first == top


@inner
def _rehash(register: Lanes, slots: int) -> None:
    if slots > register.shape[1]:
        raise OutOfRoom
    register[_HEAD, _SLOT_COUNT] = slots
    fill(register[_SLOTS], slots, NONE)
    for number in range(count(register)):
        slot = register[_HASHES, number] & (slots - 1)
        while register[_SLOTS, slot] != NONE:
            slot = (slot + 1) & (slots - 1)
        register[_SLOTS, slot] = number
