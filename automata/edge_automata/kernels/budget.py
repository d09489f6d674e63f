"""Keeps an answer within its token budget, by taking a token only if a witness still fits.

A witness is a list of tokens that completes the answer (see `witness`). The witness computed after
its first token may be longer than the rest of it. So a witness that the answer depends on is kept
in `saved`, an int32 array of `left + 1` entries, where `left` tokens remain. `saved[left]` is the
saved witness's next token, or UNSET if a freshly computed witness fits.

`take` and `take_forced` check for a witness only if `steers` is set. Otherwise they take tokens
until none is left, and use only the length of `saved`.
"""

from edge_automata.fsm.plan import NEVER
from edge_automata.jit.arrays import Ints
from edge_automata.jit.dispatch import inner, kernel
from edge_automata.kernels.bitmask import find_next_allowed, forbid
from edge_automata.kernels.earley import REFUSED, advance, is_end_token
from edge_automata.kernels.forced import can_overrun, scan_forced
from edge_automata.kernels.layout import Automaton, Chart, Trie
from edge_automata.kernels.witness import find_cheapest_item, tokenize_witness, write_witness

UNSET = -1
_ENDS = -2
"""The entry of `saved` after a witness's last token."""


@inner
def _fits(automaton: Automaton, chart: Chart, at: int, trie: Trie, left: int) -> bool:
    end = write_witness(automaton, chart, at, left * trie.longest)
    return end != REFUSED and (end - at <= left or tokenize_witness(chart, trie, at, end) <= left)


@kernel
def get_saved_token(automaton: Automaton, chart: Chart, at: int, trie: Trie, saved: Ints) -> int:
    """Returns the next token of a witness that fits, or a negative number if the answer can end."""
    left = len(saved) - 1
    if saved[left] == UNSET:
        end = write_witness(automaton, chart, at, left * trie.longest)
        tokens = NEVER if end == REFUSED else tokenize_witness(chart, trie, at, end)
        if tokens > left:  # possible only if the tables were tampered with
            return _ENDS
        for step in range(tokens):
            token = saved[left - step] = chart.sets[at].token
            at += trie.offsets[token + 1] - trie.offsets[token]
        saved[left - tokens] = _ENDS
    return int(saved[left])


@inner
def _take_if_fits(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, saved: Ints, token: int
) -> int:
    """Returns the position after `token`, or REFUSED if no witness fits after it."""
    left = len(saved) - 1
    after = advance(automaton, chart, at, trie, token)
    if after == REFUSED or is_end_token(trie, token):
        return after
    if left == 0:
        return REFUSED
    if _fits(automaton, chart, after, trie, left - 1):
        saved[left - 1] = UNSET
        return after
    if token == get_saved_token(automaton, chart, at, trie, saved):
        return advance(automaton, chart, at, trie, token)
    return REFUSED


@kernel
def restrict_mask(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, saved: Ints, mask: Ints
) -> None:
    """Clears from `mask` the tokens after which no witness fits.

    Most tokens of a dense mask lead to the same few items, so results are cached by item. That
    makes this approximate, and `take` makes the exact check.
    """
    left = len(saved) - 1
    kept = get_saved_token(automaton, chart, at, trie, saved)
    cache = chart.fit_cache
    cache[:] = 0
    token = find_next_allowed(mask, 0)
    while token >= 0:
        if token != kept and not is_end_token(trie, token):
            fits = False
            after = advance(automaton, chart, at, trie, token) if left else REFUSED
            if after != REFUSED:
                index, cost = find_cheapest_item(automaton, chart, after)
                item = chart.items[index]
                key = (1 + item.state * 1_000_003 + item.count * 8_191 + cost * 127) & 0x3FFFFFFF
                slot = key % len(cache)
                if cache[slot] >> 1 != key:
                    cache[slot] = 2 * key + _fits(automaton, chart, after, trie, left - 1)
                fits = cache[slot] & 1 == 1
            if not fits:
                forbid(mask, token)
        token = find_next_allowed(mask, token + 1)


@inner
def _take_one(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, saved: Ints, steers: bool, token: int
) -> int:
    """Returns the position after `token`, or REFUSED if the grammar or the budget forbids it."""
    if steers:
        return _take_if_fits(automaton, chart, at, trie, saved, token)
    if len(saved) == 1 and not is_end_token(trie, token):
        return REFUSED
    return advance(automaton, chart, at, trie, token)


@kernel
def take(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, saved: Ints, steers: bool, token: int
) -> tuple[int, int, bool]:
    """Returns the position after `token` or REFUSED, and the results of `scan_forced` there."""
    after = _take_one(automaton, chart, at, trie, saved, steers, token)
    if after == REFUSED:
        return REFUSED, REFUSED, False
    end, is_final = scan_forced(automaton, chart, after, len(saved) * trie.longest)
    return after, end, is_final


@kernel
def take_forced(
    automaton: Automaton, chart: Chart, at: int, trie: Trie, saved: Ints, steers: bool, tokens: Ints
) -> tuple[int, int, bool, bool]:
    """Takes the `tokens` of the forced text, stopping before one that could merge with later text.

    Returns how many it took, the position after them, whether the answer must end there, and
    whether the budget refused the next token.
    """
    end, _ = scan_forced(automaton, chart, at, len(saved) * trie.longest)
    safe, position = 0, at
    while safe < len(tokens) and not can_overrun(automaton, chart, position, trie, end):
        position += trie.offsets[tokens[safe] + 1] - trie.offsets[tokens[safe]]
        safe += 1
    taken, is_over_budget = 0, False
    while taken < safe:
        token = tokens[taken]
        after = _take_one(automaton, chart, at, trie, saved[: len(saved) - taken], steers, token)
        if after == REFUSED:  # by the budget, or else by a ban on this token
            is_over_budget = advance(automaton, chart, at, trie, token) != REFUSED
            break
        at = after
        taken += 1
    end, is_final = scan_forced(automaton, chart, at, 0)
    return taken, at, is_final, is_over_budget
