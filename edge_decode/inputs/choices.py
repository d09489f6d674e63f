"""Spells a value in the tokens that the decode loop would take, and finds where it has a choice.

`edge-decode tune` trains a model on these tokens, and a tuned model scores answers in them. So a
change here, or to the order of keys, makes every bundle that is already tuned less accurate.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from edge_automata import Vocabulary
from edge_automata.runtime import BoundGrammar, Spec
from edge_decode.inputs.given import tokenize_given
from edge_decode.parsers.writer import write_answer


class SpelledAnswer(NamedTuple):
    text: str
    tokens: list[int]
    """As many as the grammar allows. An end token is among them only if it has to be sampled."""
    choices: list[int]
    """The indices of the tokens that are sampled. The first counts too, since it could decline."""
    is_allowed: bool


def spell_value(
    spec: Spec, grammar: BoundGrammar, vocabulary: Vocabulary, value: Any, prompt: str
) -> SpelledAnswer:
    """A value of None declines, which a tuned model does by ending its answer at once.

    A model learns sooner to copy values in the order in which the prompt has them.
    """
    if value is None:
        return SpelledAnswer("", [min(vocabulary.end_tokens)], [0], True)
    for source in (prompt, ""):  # the grammar may insist on the declared order
        text = write_answer(spec, value, source)
        tokens, is_allowed = tokenize_given(grammar, vocabulary, text, is_whole=True)
        if is_allowed:
            break
    return SpelledAnswer(text, *_replay(grammar, vocabulary, tokens), is_allowed)


def _replay(
    grammar: BoundGrammar, vocabulary: Vocabulary, wanted: Sequence[int]
) -> tuple[list[int], list[int]]:
    """Returns the same text with forced parts as the matcher tokenizes them, and the choices."""
    texts = vocabulary.token_bytes
    data = b"".join(texts[token] for token in wanted)
    starts = [0, *accumulate(len(texts[token]) for token in wanted)]
    token_at = dict(zip(starts, wanted, strict=False))
    matcher = grammar.matcher(len(data) + 1, steers=False)
    tokens: list[int] = []
    choices, offset = [0], 0
    while not matcher.is_finished:
        forced, _ = matcher.advance_forced()
        tokens += forced
        offset += sum(len(texts[token]) for token in forced)
        if matcher.is_finished or (offset >= len(data) and offset not in token_at):
            break
        token = token_at.get(offset)
        if token is None:  # the forced text ended inside a token
            rest = data[offset : next(start for start in starts if start > offset)]
            token = next(iter(matcher.tokenize(rest)), None) or texts.index(rest[:1])
        if not matcher.advance(token):
            break
        choices += [len(tokens)] * bool(tokens)
        tokens.append(token)
        offset += len(texts[token])
    return tokens, choices if tokens else []
