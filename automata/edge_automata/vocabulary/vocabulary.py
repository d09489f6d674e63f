"""The `Vocabulary` class: the exact bytes of each token, and encoding of text to tokens."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from edge_automata.errors import VocabularyError, short_repr
from edge_automata.vocabulary.folder import (
    TokenizerSettings,
    parse_object,
    read_object,
    read_path,
)
from edge_automata.vocabulary.tokens import (
    AddedToken,
    find_metaspace,
    make_piece_decoder,
    read_added_tokens,
    read_piece_ids,
)
from edge_automata.vocabulary.variants import TokenizerVariants

_MAX_TOKENS = 1 << 22
"""16 times the largest known vocabulary. A larger id means damage, and would exhaust memory."""


class Vocabulary:
    """The tokens of a byte-level BPE or SentencePiece tokenizer. Create one with `load`."""

    token_bytes: tuple[bytes, ...]
    """The bytes of each token, by id. A control token has its text, and an unused id is empty."""
    control_tokens: frozenset[int]
    """The special tokens, chat template markers and end tokens. Text never encodes to these."""
    end_tokens: tuple[int, ...]
    """The tokens that end an answer (EOS)."""

    def __init__(
        self,
        token_bytes: Sequence[bytes],
        added: Sequence[AddedToken],
        end_tokens: Sequence[int],
        variants: TokenizerVariants,
        settings: TokenizerSettings | None = None,
    ) -> None:
        self.token_bytes = tuple(token_bytes)
        self.end_tokens = tuple(end_tokens)
        self.control_tokens = frozenset([*(t.id for t in added if t.is_control), *end_tokens])
        self._added = tuple(added)
        self._variants = variants
        self._settings = settings or TokenizerSettings()

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | Any,
        end_tokens: Iterable[int | str] | int | str | None = None,
    ) -> "Vocabulary":
        """Reads the tokenizer of a bundle, a model folder or a tokenizer.json.

        `path` may also be a tokenizer object, of the transformers or the tokenizers library.

        `end_tokens` are ids or token texts. By default they come from a folder's config files, or
        are the `eos_token` of a transformers tokenizer. A bare tokenizer.json has none, and nor
        has a `tokenizers.Tokenizer`. The markers of a chat template always become control tokens.
        """
        is_path = isinstance(path, str | os.PathLike)
        source = read_path(Path(path), end_tokens is None) if is_path else read_object(path)
        file, settings = source.origin, source.settings
        document = parse_object(source.text, file)
        try:
            pieces = read_piece_ids(document["model"])
            added = read_added_tokens(document, pieces, settings)
            token_bytes = _build_token_bytes(document, pieces, added)
            variants = TokenizerVariants(file, source.text, document, added)
        except VocabularyError as error:
            raise VocabularyError(f"{file}: {error}") from None
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise VocabularyError(
                f"{file}: is not a tokenizer.json, or is damaged ({error!r}). "
                "Give the tokenizer.json that came with the model"
            ) from error

        ids = pieces | {token.content: token.id for token in added}
        if end_tokens is None and source.end_ids is not None:
            eos = settings.special_tokens.get("eos_token")
            end_tokens = source.end_ids + ([eos] if eos in ids else [])
        ends = dict.fromkeys(
            _resolve_end_token(it, ids, token_bytes, file) for it in _to_list(end_tokens)
        )
        return cls(token_bytes, added, list(ends), variants, settings)

    def __len__(self) -> int:
        return len(self.token_bytes)

    def dropped_characters(self, texts: Iterable[str]) -> str:
        """Returns the characters of `texts` that the tokenizer would silently drop, once each.

        A character is dropped unless it has a token, or each of its bytes has one. The result is
        sorted.
        """
        tokens = self._short_tokens
        lost = (
            data
            for data in map(str.encode, set[str]().union(*texts))
            if data not in tokens and any(data[i : i + 1] not in tokens for i in range(len(data)))
        )
        return b"".join(sorted(lost)).decode()

    @cached_property
    def _short_tokens(self) -> frozenset[bytes]:
        """The bytes of the text tokens that are short enough to be one UTF-8 character."""
        return frozenset(
            data
            for token, data in enumerate(self.token_bytes)
            if len(data) <= 4 and token not in self.control_tokens
        )

    def encode(self, text: str) -> list[int]:
        """Tokenizes text that continues other text, with no BOS, leading space or control token.

        The tokens decode to exactly `text`, except for bytes that have no token.
        """
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            raise VocabularyError(
                f"character {error.start + 1} of the text is a lone surrogate. Remove it"
            ) from error
        ids: list[int] = self._variants.for_continuation.encode(text, add_special_tokens=False).ids
        table = self.token_bytes
        if self.control_tokens.isdisjoint(ids) and b"".join([table[i] for i in ids]) == data:
            return ids
        return self._encode_greedily(data)

    def _encode_greedily(self, data: bytes) -> list[int]:
        """Tokenizes by longest match.

        This is the fallback for text that the tokenizer would alter, or would encode as a control
        token.
        """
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
        """The id of each text token by its bytes, and the length of the longest one."""
        # Of two tokens with the same bytes the later wins, since byte-fallback tokens come first.
        ids = {data: i for i, data in enumerate(self.token_bytes) if i not in self.control_tokens}
        return ids, max(map(len, ids), default=0)


def _build_token_bytes(
    document: dict[str, Any], pieces: dict[str, int], added: Sequence[AddedToken]
) -> list[bytes]:
    decode = make_piece_decoder(document)
    ids = [*pieces.values(), *(token.id for token in added)]
    if min(ids) < 0 or max(ids) >= _MAX_TOKENS:
        raise VocabularyError(f"a token id is outside 0..{_MAX_TOKENS - 1}. Copy the file again")
    table = [b""] * (max(ids) + 1)
    for piece, token_id in pieces.items():
        table[token_id] = decode(piece)
    space = find_metaspace(document) or " "
    for token in added:
        if token.is_control:
            table[token.id] = token.content.encode()
        elif pieces.get(token.content) != token.id:
            table[token.id] = token.content.replace(space, " ").encode()
    return table


def _to_list(given: object) -> list[object]:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes):
        return list(given)
    return [] if given is None else [given]


def _resolve_end_token(
    name: object, ids: dict[str, int], token_bytes: list[bytes], path: Path | str
) -> int:
    """Returns the id of an end token that is given by id or by text."""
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
        f"{path}: the end token {short_repr(name)} is not one of its {len(token_bytes)} tokens. "
        "Name end tokens by id or by their exact text"
    )


def get_settings(vocabulary: Vocabulary) -> TokenizerSettings:
    """Returns the tokenizer's settings. It is a function, to keep it out of the public class."""
    return vocabulary._settings
