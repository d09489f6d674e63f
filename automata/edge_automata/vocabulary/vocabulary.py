"""Every token of a model as exact bytes, and the way from text back to tokens."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from edge_automata.errors import VocabularyError
from edge_automata.quoting import shown
from edge_automata.vocabulary.added import AddedToken, added_tokens
from edge_automata.vocabulary.folder import (
    TokenizerSettings,
    parse_object,
    read_end_ids,
    read_settings,
    read_text,
)
from edge_automata.vocabulary.pieces import metaspace, piece_decoder, piece_ids
from edge_automata.vocabulary.pipelines import Pipelines

_MAX_TOKENS = 1 << 22
"""Sixteen times the largest vocabulary in use. A larger id is damage, and would fill memory."""


class Vocabulary:
    """The tokens of a byte-level BPE or SentencePiece tokenizer. Make one with `load`."""

    token_bytes: tuple[bytes, ...]
    """By id. A control token has its own text here, and an unused id is empty."""
    control_tokens: frozenset[int]
    """Special tokens, the chat template's markers and the end tokens: never part of a text."""
    end_tokens: tuple[int, ...]

    def __init__(
        self,
        token_bytes: Sequence[bytes],
        added: Sequence[AddedToken],
        end_tokens: Sequence[int],
        pipelines: Pipelines,
        settings: TokenizerSettings | None = None,
    ) -> None:
        self.token_bytes = tuple(token_bytes)
        self.end_tokens = tuple(end_tokens)
        self.control_tokens = frozenset([*(t.id for t in added if t.is_control), *end_tokens])
        self._added = tuple(added)
        self._pipelines = pipelines
        self._settings = settings or TokenizerSettings()

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], end_tokens: Iterable[int | str] | int | str | None = None
    ) -> "Vocabulary":
        """Read a bundle, a model folder or a tokenizer.json.

        `end_tokens` are ids or token texts. Without them a folder's settings name the end tokens,
        and a tokenizer.json has none. A chat template beside it names its markers either way.
        """
        given = Path(path)
        # Path's own tests raise on a name that is too long.
        file = given / "tokenizer.json" if os.path.isdir(given) else given  # noqa: PTH112
        if not os.path.isfile(file):  # noqa: PTH113
            raise VocabularyError(
                f"{file}: no such file. Give a bundle, a model folder with a tokenizer.json, "
                "or that file itself"
            )
        source = read_text(file)
        document = parse_object(source, file)
        settings = read_settings(file.parent)
        try:
            pieces = piece_ids(document["model"])
            added = added_tokens(document, pieces, settings)
            token_bytes = _token_bytes(document, pieces, added)
            pipelines = Pipelines(file, source, document, added)
        except VocabularyError as error:
            raise VocabularyError(f"{file}: {error}") from None
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise VocabularyError(
                f"{file}: is not a tokenizer.json, or is damaged ({error!r}). "
                "Give the tokenizer.json that came with the model"
            ) from error

        ids = pieces | {token.content: token.id for token in added}
        if end_tokens is None and given.is_dir():
            eos = settings.special_tokens.get("eos_token")
            end_tokens = read_end_ids(given) + ([eos] if eos in ids else [])
        ends = dict.fromkeys(_end_token(it, ids, token_bytes, given) for it in _listed(end_tokens))
        return cls(token_bytes, added, list(ends), pipelines, settings)

    def __len__(self) -> int:
        return len(self.token_bytes)

    def encode(self, text: str) -> list[int]:
        """The tokens of text that continues other text: no BOS, added space or control token.

        They spell exactly the text, less any bytes that the vocabulary has no token for.
        """
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            raise VocabularyError(
                f"character {error.start + 1} of the text is a lone surrogate. Remove it"
            ) from error
        ids: list[int] = self._pipelines.continuing.encode(text, add_special_tokens=False).ids
        table = self.token_bytes
        if self.control_tokens.isdisjoint(ids) and b"".join([table[i] for i in ids]) == data:
            return ids
        return self._spell(data)

    def _spell(self, data: bytes) -> list[int]:
        """Longest match first, for the rare text that the tokenizer alters or takes for control."""
        ids, longest = self._text_ids
        tokens = []
        start = 0
        while start < len(data):
            ends = range(min(len(data), start + longest), start, -1)
            end = next((end for end in ends if data[start:end] in ids), None)
            if end is not None:
                tokens.append(ids[data[start:end]])
            start = end or start + 1
        return tokens

    @cached_property
    def _text_ids(self) -> tuple[dict[bytes, int], int]:
        # The later of two equal tokens wins: fallback bytes come first, and are the unusual ones.
        ids = {data: i for i, data in enumerate(self.token_bytes) if i not in self.control_tokens}
        return ids, max(map(len, ids), default=0)


def _token_bytes(
    document: dict[str, Any], pieces: dict[str, int], added: Sequence[AddedToken]
) -> list[bytes]:
    decode = piece_decoder(document)
    ids = [*pieces.values(), *(token.id for token in added)]
    if min(ids) < 0 or max(ids) >= _MAX_TOKENS:
        raise VocabularyError(f"token ids must lie in 0..{_MAX_TOKENS - 1}. Copy the file again")
    table = [b""] * (max(ids) + 1)
    for piece, token_id in pieces.items():
        table[token_id] = decode(piece)
    space = metaspace(document) or " "
    for token in added:
        if token.is_control:
            table[token.id] = token.content.encode()
        elif pieces.get(token.content) != token.id:
            table[token.id] = token.content.replace(space, " ").encode()
    return table


def _listed(given: object) -> list[object]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return list(given)
    return [] if given is None else [given]


def _end_token(name: object, ids: dict[str, int], token_bytes: list[bytes], path: Path) -> int:
    if isinstance(name, str):
        if name in ids:
            return ids[name]
        if name and (data := name.encode(errors="surrogatepass")) in token_bytes:
            return token_bytes.index(data)
    elif (
        isinstance(name, Integral)
        and not isinstance(name, bool)
        and 0 <= int(name) < len(token_bytes)
    ):
        return int(name)
    raise VocabularyError(
        f"{path}: the end token {shown(name)} is not one of its {len(token_bytes)} tokens. "
        "Name end tokens by id or by their exact text"
    )


def settings_of(vocabulary: Vocabulary) -> TokenizerSettings:
    """For our own modules. As a member it would be public."""
    return vocabulary._settings
