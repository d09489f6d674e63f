"""Keeping an answer within its budget: a token is taken only if a witness still fits after it.

The witness after a witness's first token need not be the rest of it, and may be longer. So one that
the answer depends on is held. With `left` tokens still to spend, `held` has `left + 1` entries, and
`held[left]` is that witness's next token, or UNSET where the position's own witness fits.
"""

from edge_automata.automaton.plan import NEVER
from edge_automata.kernels.bits import forbid, next_allowed
from edge_automata.kernels.earley import REFUSED, advance, is_end_token
from edge_automata.kernels.jit import inner
from edge_automata.kernels.witness import cheapest_item, cut_into_tokens, spell_witness
from edge_automata.tables.layout import Automaton, Chart, Ints, Trie

UNSET = -1
_ENDS = -2
"""In `held`: the witness is over."""


@inner
def _fits(automaton: Automaton, chart: Chart, at: int, trie: Trie, left: int) -> bool:
    end = spell_witness(automaton, chart, at, left * trie.longest)
    return end != REFUSED and (end - at <= left or cut_into_tokens(chart, trie, at, end) <= left)


@inner
def held_token(automaton: Automaton, chart: Chart, at: int, trie: Trie, held: Ints) -> int:
    """The next token of a witness that fits; negative where the answer can end instead."""
    left = len(held) - 1
    if held[left] == UNSET:
        end = spell_witness(automaton, chart, at, left * trie.longest)
        tokens = NEVER if end == REFUSED else cut_into_tokens(chart, trie, at, end)
        if tokens > left:  # only altered tables lose their witness
            return _ENDS
        for step in range(tokens):
            token = held[left - step] = chart.marks[at].token
            at += trie.offsets[token + 1] - trie.offsets[token]
        held[left - tokens] = _ENDS
    return int(held[left])


@inner
def admit(automaton: Automaton, chart: Chart, at: int, trie: Trie, held: Ints, token: int) -> int:
    """The position after `token` if the answer can then still be finished, or REFUSED."""
    left = len(held) - 1
    after = advance(automaton, chart, at, trie, token)
    if after == REFUSED or is_end_token(trie, token):
        return after
    if left == 0:
        return REFUSED
    if _fits(automaton, chart, after, trie, left - 1):
        held[left - 1] = UNSET
        return after
    if token == held_token(automaton, chart, at, trie, held):
        return advance(automaton, chart, at, trie, token)
    return REFUSED


@inner
def narrow(automaton: Automaton, chart: Chart, at: int, trie: Trie, held: Ints, mask: Ints) -> None:
    """Clears the tokens after which no witness fits. `admit` still has the last word.

    Most tokens of a dense mask lead to the same few items, so verdicts are remembered by item.
    """
    left = len(held) - 1
    kept = held_token(automaton, chart, at, trie, held)
    verdicts = chart.doubts
    verdicts[:] = 0
    token = next_allowed(mask, 0)
    while token >= 0:
        if token != kept and not is_end_token(trie, token):
            fits = False
            after = advance(automaton, chart, at, trie, token) if left else REFUSED
            if after != REFUSED:
                index, cost = cheapest_item(automaton, chart, after)
                item = chart.items[index]
                key = (1 + item.state * 1_000_003 + item.count * 8_191 + cost * 127) & 0x3FFFFFFF
                slot = key % len(verdicts)
                if verdicts[slot] >> 1 != key:
                    verdicts[slot] = 2 * key + _fits(automaton, chart, after, trie, left - 1)
                fits = verdicts[slot] & 1 == 1
            if not fits:
                forbid(mask, token)
        token = next_allowed(mask, token + 1)
