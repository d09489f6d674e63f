"""Tokenizes a rendered chat prompt so that a user's text never becomes a control token.

A template can trim, split and join its inputs, so it is not enough to search them for control
tokens. Instead, `shield` replaces each character that could start or end a control token with a
lone surrogate, which valid text never contains. `encode` finds the control tokens, which only the
template can have written, and then restores the escaped characters.
"""

import re

from edge_automata.vocabulary.vocabulary import Vocabulary

_FIRST_SURROGATE = 0xD800
_REPR_ESCAPE = re.compile(r"\\(?:u(d[89a-f][0-9a-f]{2})|.)")


class _ShieldedText(str):
    """Keeps its surrogates in a template that prints the list or dict around it."""

    __slots__ = ()

    def __repr__(self) -> str:
        return _REPR_ESCAPE.sub(
            lambda it: chr(int(it[1], 16)) if it[1] else it[0], str.__repr__(self)
        )


class ChatTokenizer:
    """Pass untrusted text through `shield`, render the template, then `encode` the result."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._markers = {t.content: t for t in vocabulary._added if t.is_control and t.content}
        self._marker_ids = {token.id for token in self._markers.values()}
        longest_first = sorted(self._markers, key=len, reverse=True)
        self._finder = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        # Whitespace is not escaped where possible, so that templates can still trim it.
        cores = [text.strip() or text for text in self._markers]
        alphabet = sorted(set("".join(cores)))
        self._surrogates = {char: chr(_FIRST_SURROGATE + i) for i, char in enumerate(alphabet)}
        self._escapes = {ord(c): self._surrogates[c] for core in cores for c in (core[0], core[-1])}
        self._unescapes = {ord(surrogate): char for char, surrogate in self._surrogates.items()}

    @property
    def leading_tokens(self) -> list[int]:
        """The tokens that the tokenizer puts before a plain text: the BOS token, or none."""
        return self._vocabulary._variants.leading_tokens

    def shield(self, text: str) -> str:
        """Escapes text, keeping its length, so that it cannot become part of a control token."""
        core = text.strip()
        if core and any(core in marker for marker in self._markers):
            # The template could complete a control token by writing its two ends around this text.
            text = text.replace(core[0], self._surrogates[core[0]])
        return _ShieldedText(text.translate(self._escapes))

    def encode(self, text: str) -> list[int]:
        """Tokenizes as the model's tokenizer does, but treats escaped text as plain text."""
        parts = self._finder.split(text)
        markers = [None, *(self._markers[part] for part in parts[1::2]), None]
        tokens: list[int] = []
        for before, plain, after in zip(markers[:-1], parts[::2], markers[1:], strict=True):
            if before and before.rstrip:
                plain = plain.lstrip()
            if after and after.lstrip:
                plain = plain.rstrip()
            tokens += self._encode_plain(plain.translate(self._unescapes), is_first=before is None)
            if after:
                tokens.append(after.id)
        return tokens

    def _encode_plain(self, text: str, is_first: bool) -> list[int]:
        variants = self._vocabulary._variants
        tokenizer = variants.for_prompt_start if is_first else variants.after_control_token
        encoding = tokenizer.encode(text, add_special_tokens=False)
        tokens: list[int] = encoding.ids
        if self._marker_ids.isdisjoint(tokens):
            return tokens
        # The tokenizer produced the unknown token, or a control token that is also a plain piece.
        replaced = []
        for token, (start, end) in zip(tokens, encoding.offsets, strict=True):
            is_marker = token in self._marker_ids
            replaced += (
                self._vocabulary._encode_greedily(text[start:end].encode())
                if is_marker
                else [token]
            )
        return replaced
