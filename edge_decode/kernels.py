"""The step between two passes of the model: mask, pick and advance, in one call."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_automata.kernels.budget import admit, held_token, narrow
from edge_automata.kernels.earley import REFUSED
from edge_automata.kernels.forced import spell_forced
from edge_automata.kernels.jit import inner, kernel
from edge_automata.kernels.masks import fill_mask, forbid, next_allowed
from edge_automata.tables.layout import Automaton, Chart, Ints, Rows, Trie

Floats = NDArray[np.float32]

NO_TOKEN = -1


class BadLogits(Exception):
    """An allowed logit is NaN or +inf, or all of them are -inf."""


@inner
def _likeliest(logits: Floats, mask: Ints) -> int:
    best, most = NO_TOKEN, np.float32(-np.inf)
    is_empty = True
    for word in range(min(len(mask), (len(logits) + 31) >> 5)):
        if not mask[word]:
            continue
        is_empty = False
        block = logits[32 * word : 32 * word + 32]
        # Most blocks hold nothing better, and this loop, unlike the next, is vectorised.
        beaten = 0
        for bit in range(len(block)):
            beaten += not block[bit] <= most
        for bit in range(len(block) if beaten else 0):
            if (mask[word] >> bit) & 1 and not block[bit] <= most:
                if not block[bit] < np.inf:
                    raise BadLogits
                best, most = 32 * word + bit, block[bit]
    if best == NO_TOKEN and not is_empty:
        raise BadLogits
    return best


@kernel
def pick(logits: Floats, mask: Ints, temperature: float, draw: float, weights: Floats) -> int:
    """A token of the mask, or NO_TOKEN if it is empty. No other token has any probability.

    `draw` is uniform in [0, 1), and `weights` is scratch, one for each bit of the mask.
    """
    best = _likeliest(logits, mask)
    if temperature == 0 or best == NO_TOKEN:
        return best
    words = min(len(mask), (len(logits) + 31) >> 5)
    total = 0.0
    for word in range(words):
        for token in range(32 * word, min(32 * word + 32, len(logits)) if mask[word] else 0):
            weights[token] = 0
            if (mask[word] >> (token & 31)) & 1:
                weights[token] = math.exp(np.float32((logits[token] - logits[best]) / temperature))
                total += weights[token]
    rest = draw * total
    for word in range(words):
        for token in range(32 * word, min(32 * word + 32, len(logits)) if mask[word] else 0):
            rest -= weights[token]
            if rest < 0:
                return token
    return best


@inner
def _forbid_less_likely(logits: Floats, mask: Ints, fitting: int) -> None:
    """A greedy pick never falls below a token that fits, so the rest need no test."""
    token = next_allowed(mask, 0) if 0 <= fitting < len(logits) else NO_TOKEN
    while 0 <= token < len(logits):
        if logits[token] < logits[fitting]:
            forbid(mask, token)
        token = next_allowed(mask, token + 1)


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
    weights: Floats,
    dice: tuple[float, float, float],
) -> tuple[int, int, int, int, bool]:
    """Returns the token wanted, the one taken, the position after it, and `spell_forced` there.

    `dice` is the temperature, a draw, and another for when the budget refuses the first token.
    """
    temperature, first_draw, second_draw = dice
    fill_mask(automaton, chart, at, trie, stored, overlay, mask)
    wanted = token = pick(logits, mask, temperature, first_draw, weights)
    while token != NO_TOKEN:
        after = admit(automaton, chart, at, trie, held, token)
        if after != REFUSED:
            end, is_closed = spell_forced(automaton, chart, after, len(held) * trie.longest)
            return wanted, token, after, end, is_closed
        if token == wanted:
            if temperature == 0:
                _forbid_less_likely(logits, mask, held_token(automaton, chart, at, trie, held))
            narrow(automaton, chart, at, trie, held, mask)
        forbid(mask, token)
        token = pick(logits, mask, temperature, second_draw, weights)
    return wanted, NO_TOKEN, at, at, True
