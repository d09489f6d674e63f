"""The characters that a tokenizer leaves out of a prompt without a word."""

from collections.abc import Iterable

from edge_automata.vocabulary import Vocabulary
from edge_decode.derived import derived

_CHARACTER_BYTES = 4


def dropped_characters(vocabulary: Vocabulary, texts: Iterable[str]) -> str:
    """Each once, in order. A character gets through as one token, or as a token for each byte."""
    tokens = _short_tokens(vocabulary)
    characters = map(str.encode, set[str]().union(*texts))
    lost = (
        data
        for data in characters
        if data not in tokens and any(data[i : i + 1] not in tokens for i in range(len(data)))
    )
    return b"".join(sorted(lost)).decode()


@derived
def _short_tokens(vocabulary: Vocabulary) -> frozenset[bytes]:
    return frozenset(
        data
        for token, data in enumerate(vocabulary.token_bytes)
        if len(data) <= _CHARACTER_BYTES and token not in vocabulary.control_tokens
    )
