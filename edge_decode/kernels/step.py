"""The step between two passes of the model: mask, pick and advance, in one call.

`held` has one entry more than the tokens that are left to spend. With `steers`, a token is taken
only if the answer can then be finished within them. Otherwise they are taken until none is left.
"""

from edge_automata.kernels.bits import forbid, next_allowed
from edge_automata.kernels.budget import admit, held_token, narrow
from edge_automata.kernels.earley import REFUSED, advance, is_end_token
from edge_automata.kernels.forced import can_overrun, spell_forced
from edge_automata.kernels.jit import inner, kernel
from edge_automata.kernels.masks import fill_mask
from edge_automata.tables.layout import Automaton, Chart, Ints, Rows, Trie
from edge_decode.kernels.pick import NO_TOKEN, Floats, Picker, pick


@inner
def _admit(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, held: Ints, steers: bool, token: int
) -> int:
    """The position after `token`, or REFUSED if the grammar or the budget forbids it."""
    if steers:
        return admit(automaton, chart, at, trie, held, token)
    if len(held) == 1 and not is_end_token(trie, token):
        return REFUSED
    return advance(automaton, chart, at, trie, token)


@inner
def _forbid_less_likely(logits: Floats, mask: Ints, fitting: int) -> None:
    """A greedy pick never falls below a token that fits, so the rest need no test."""
    token = next_allowed(mask, 0) if 0 <= fitting < len(logits) else NO_TOKEN
    while 0 <= token < len(logits):
        if logits[token] < logits[fitting]:
            forbid(mask, token)
        token = next_allowed(mask, token + 1)


@kernel
def take(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, held: Ints, steers: bool, token: int
) -> tuple[int, int, bool]:
    """The position after `token`, or REFUSED, and `spell_forced` there."""
    after = _admit(automaton, chart, at, trie, held, steers, token)
    if after == REFUSED:
        return REFUSED, REFUSED, False
    end, is_closed = spell_forced(automaton, chart, after, len(held) * trie.longest)
    return after, end, is_closed


@kernel
def take_forced(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, held: Ints, steers: bool, tokens: Ints
) -> tuple[int, int, bool, bool]:
    """Takes the `tokens` of the forced text, up to one that could merge with what follows.

    Returns how many it took, the position after them, whether nothing can follow that, and whether
    the budget refused the next one.
    """
    end, _ = spell_forced(automaton, chart, at, len(held) * trie.longest)
    settled, position = 0, at
    while settled < len(tokens) and not can_overrun(automaton, chart, position, trie, end):
        position += trie.offsets[tokens[settled] + 1] - trie.offsets[tokens[settled]]
        settled += 1
    taken, is_over_budget = 0, False
    while taken < settled:
        token = tokens[taken]
        after = _admit(automaton, chart, at, trie, held[: len(held) - taken], steers, token)
        if after == REFUSED:  # by the budget, or else by a ban on this token
            is_over_budget = advance(automaton, chart, at, trie, token) != REFUSED
            break
        at = after
        taken += 1
    end, is_closed = spell_forced(automaton, chart, at, 0)
    return taken, at, is_closed, is_over_budget


@kernel
def step(
    automaton: Automaton,
    chart: Chart,
    at: int,
    trie: Trie,
    stored: Rows,
    overlay: Rows,
    held: Ints,
    steers: bool,
    mask: Ints,
    logits: Floats,
    picker: Picker,
    draw: float,
) -> tuple[int, tuple[int, int, bool]]:
    """Fills `mask`, and returns the token that it picks there and what `take` says of it."""
    fill_mask(automaton, chart, at, trie, stored, overlay, mask)
    token = pick(logits, mask, picker, draw)
    if token == NO_TOKEN:
        return token, (at, at, True)
    return token, take(automaton, chart, at, trie, held, steers, token)


@kernel
def steer(
    automaton: Automaton,
    chart: Chart,
    at: int,
    trie: Trie,
    stored: Rows,
    overlay: Rows,
    held: Ints,
    mask: Ints,
    logits: Floats,
    picker: Picker,
    draw: float,
) -> tuple[int, tuple[int, int, bool]]:
    """As `step`, but it picks among the tokens after which the answer can be finished."""
    fill_mask(automaton, chart, at, trie, stored, overlay, mask)
    if picker.temperature == 0:
        _forbid_less_likely(logits, mask, held_token(automaton, chart, at, trie, held))
    narrow(automaton, chart, at, trie, held, mask)
    token = pick(logits, mask, picker, draw)
    while token != NO_TOKEN:
        after = admit(automaton, chart, at, trie, held, token)
        if after != REFUSED:
            end, is_closed = spell_forced(automaton, chart, after, len(held) * trie.longest)
            return token, (after, end, is_closed)
        forbid(mask, token)
        token = pick(logits, mask, picker, draw)
    return NO_TOKEN, (at, at, True)


@kernel
def list_allowed(
    automaton: Automaton,
    chart: Chart,
    at: int,
    trie: Trie,
    stored: Rows,
    overlay: Rows,
    mask: Ints,
    out: Ints,
) -> int:
    """Lists the allowed tokens until `out` is full, and returns how many it listed."""
    fill_mask(automaton, chart, at, trie, stored, overlay, mask)
    size, token = 0, next_allowed(mask, 0)
    while token >= 0 and size < len(out):
        out[size] = token
        size, token = size + 1, next_allowed(mask, token + 1)
    return size
