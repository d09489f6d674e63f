"""A hash table for kernels, which gives each distinct list of integers a consecutive id.

The table occupies `BUFFER_COUNT` buffers of a workspace. Call `append` for each value of a list,
and then `intern` to get the list's id and start the next list.
"""

from edge_automata.jit.arrays import NONE, Workspace, WorkspaceFull, fill
from edge_automata.jit.dispatch import inlined, inner

BUFFER_COUNT = 5
_HEAD, _SLOTS, _HASHES, _STARTS, ITEMS = range(BUFFER_COUNT)
_COUNT, _TOP, _SLOT_COUNT = range(3)  # indexes into the buffer `_HEAD`

_MIN_SLOTS = 16
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


@inner
def clear(table: Workspace) -> None:
    table[_HEAD, _COUNT] = table[_HEAD, _TOP] = table[_STARTS, 0] = 0
    _rehash(table, _MIN_SLOTS)


@inlined
def count(table: Workspace) -> int:
    """Returns the number of distinct lists, which is also the id that the next new list gets."""
    return int(table[_HEAD, _COUNT])


@inlined
def get_start(table: Workspace, number: int) -> int:
    """Returns where list `number` starts in the buffer `ITEMS`. It ends where the next starts."""
    return int(table[_STARTS, number])


@inlined
def append(table: Workspace, value: int) -> None:
    top = table[_HEAD, _TOP]
    if top == table.shape[1]:
        raise WorkspaceFull
    table[ITEMS, top] = value
    table[_HEAD, _TOP] = top + 1


@inner
def intern(table: Workspace) -> int:
    """Ends the current list and returns its id, which is new unless an equal list has one."""
    new, top = count(table), table[_HEAD, _TOP]
    first = get_start(table, new)
    digest = 0
    for index in range(first, top):
        digest = (digest + table[ITEMS, index] + 1) * _HASH_MULTIPLIER
        digest ^= digest >> 32
    last_slot = table[_HEAD, _SLOT_COUNT] - 1
    slot = digest & last_slot
    while table[_SLOTS, slot] != NONE:
        other = int(table[_SLOTS, slot])
        if table[_HASHES, other] == digest and _is_equal(table, other, first, top):
            table[_HEAD, _TOP] = first
            return other
        slot = (slot + 1) & last_slot
    table[_SLOTS, slot], table[_HASHES, new] = new, digest
    table[_HEAD, _COUNT], table[_STARTS, new + 1] = new + 1, top
    if 2 * new > last_slot:
        _rehash(table, 2 * (last_slot + 1))
    return new


@inlined
def _is_equal(table: Workspace, number: int, first: int, top: int) -> bool:
    if get_start(table, number + 1) - get_start(table, number) != top - first:
        return False
    shift = get_start(table, number) - first
    while first < top and table[ITEMS, first] == table[ITEMS, first + shift]:
        first += 1
    return first == top


@inner
def _rehash(table: Workspace, slots: int) -> None:
    if slots > table.shape[1]:
        raise WorkspaceFull
    table[_HEAD, _SLOT_COUNT] = slots
    fill(table[_SLOTS], slots, NONE)
    for number in range(count(table)):
        slot = table[_HASHES, number] & (slots - 1)
        while table[_SLOTS, slot] != NONE:
            slot = (slot + 1) & (slots - 1)
        table[_SLOTS, slot] = number
