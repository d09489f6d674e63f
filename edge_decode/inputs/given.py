"""Turns text that the model did not write into tokens, and passes them through the grammar."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edge_automata import Vocabulary
from edge_automata.runtime import CALL_FORMATS, BoundGrammar

_MAX_FORCED_TOKENS = 64
_MARKERS = {marker for each in CALL_FORMATS.values() for marker in each.markers}
_AT_MARKERS = re.compile(f"({'|'.join(map(re.escape, sorted(_MARKERS)))})")


class GivenText(NamedTuple):
    tokens: list[int]
    """As many as the grammar allows. Those of a whole answer close with an end token."""
    is_allowed: bool


def find_control_tokens(vocabulary: Vocabulary, text: str) -> list[int]:
    """Returns the control tokens whose text this is, if it is a call format's marker."""
    controls, data = vocabulary.control_tokens if text in _MARKERS else (), text.encode()
    return [token for token in controls if vocabulary.token_bytes[token] == data]


def tokenize_given(
    grammar: BoundGrammar,
    vocabulary: Vocabulary,
    text: str,
    is_whole: bool,
    before: Sequence[int] = (),
) -> GivenText:
    """Returns the tokens `before`, which the grammar has allowed already, and those of `text`.

    If more is to follow, the text that the grammar forces next is tokenized along with it, since a
    model does worse after an unusual split.
    """
    matcher = grammar.matcher(len(before) + len(text.encode()) + 1, steers=False)
    tokens = [token for token in before if matcher.advance(token)]
    for index, piece in enumerate(_AT_MARKERS.split(text)):
        # A call format's marker is a control token only where the grammar asks for one.
        named = find_control_tokens(vocabulary, piece) if index % 2 else ()
        if marker := [token for token in named if matcher.advance(token)]:
            tokens += marker
            continue
        own = vocabulary.encode(piece)
        if b"".join(vocabulary.token_bytes[token] for token in own) != piece.encode():
            return GivenText(tokens, False)
        for token in own:
            if not matcher.advance(token):
                return GivenText(tokens, False)
            tokens.append(token)
    if is_whole:
        end = min(vocabulary.end_tokens)
        return GivenText([*tokens, end], matcher.is_finished or matcher.advance(end))
    if len(tokens) > len(before) and tokens[-1] not in vocabulary.control_tokens:
        last = vocabulary.token_bytes[tokens[-1]]
        previous = grammar.matcher(len(tokens) + _MAX_FORCED_TOKENS, steers=False)
        for token in tokens[:-1]:
            previous.advance(token)
        joined = previous.tokenize(previous.preview(tokens[-1]).text)[:-1]
        if b"".join(vocabulary.token_bytes[it] for it in joined).startswith(last) and all(
            map(previous.advance, joined)
        ):
            tokens[-1:] = joined
    return GivenText(tokens, True)
