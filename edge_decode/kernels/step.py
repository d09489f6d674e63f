"""The step between two passes of the model: mask, pick and advance, in one call."""

from edge_automata.kernels.bits import forbid, next_allowed
from edge_automata.kernels.budget import admit, held_token, narrow
from edge_automata.kernels.earley import REFUSED
from edge_automata.kernels.forced import spell_forced
from edge_automata.kernels.jit import inner, kernel
from edge_automata.kernels.masks import fill_mask
from edge_automata.tables.layout import Automaton, Chart, Ints, Rows, Trie
from edge_decode.kernels.pick import NO_TOKEN, Floats, Picker, pick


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
    automaton: Automaton, chart: Chart, at: int, trie: Trie, held: Ints, token: int
) -> tuple[int, int, bool]:
    """The position after `token`, or REFUSED, and `spell_forced` there."""
    after = admit(automaton, chart, at, trie, held, token)
    if after == REFUSED:
        return REFUSED, REFUSED, False
    end, is_closed = spell_forced(automaton, chart, after, len(held) * trie.longest)
    return after, end, is_closed


@kernel
def step(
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
    draws: tuple[float, float],
) -> tuple[int, int, tuple[int, int, bool]]:
    """Returns the token wanted, the one taken, and what `take` says of that.

    The second draw is for when the budget refuses the first token.
    """
    fill_mask(automaton, chart, at, trie, stored, overlay, mask)
    wanted = token = pick(logits, mask, picker, draws[0])
    while token != NO_TOKEN:
        taken = take(automaton, chart, at, trie, held, token)
        if taken[0] != REFUSED:
            return wanted, token, taken
        if token == wanted:
            if picker.temperature == 0:
                _forbid_less_likely(logits, mask, held_token(automaton, chart, at, trie, held))
            narrow(automaton, chart, at, trie, held, mask)
        forbid(mask, token)
        token = pick(logits, mask, picker, draws[1])
    return wanted, NO_TOKEN, (at, at, True)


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
