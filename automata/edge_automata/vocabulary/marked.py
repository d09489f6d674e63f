"""Encodes text in which a chat template's control tokens stand among users' words.

A template may trim, split and join what users wrote, so searching their words for control tokens
beforehand proves nothing. Instead, every character of theirs that could open or close a control
token is swapped for a lone surrogate, which no real text holds, and swapped back once the control
tokens have been found. Whatever is found was therefore written by the template.
"""

import re

from edge_automata.vocabulary.vocabulary import Vocabulary

_FIRST_SURROGATE = 0xD800


class MarkedTextEncoder:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._markers = {t.content: t for t in vocabulary._added if t.is_control and t.content}
        self._marker_ids = {token.id for token in self._markers.values()}
        longest_first = sorted(self._markers, key=len, reverse=True)
        self._finder = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        # Whitespace is left alone where possible, so that templates can still trim it.
        cores = [text.strip() or text for text in self._markers]
        alphabet = sorted(set("".join(cores)))
        self._stand_ins = {char: chr(_FIRST_SURROGATE + i) for i, char in enumerate(alphabet)}
        self._hide = {ord(c): self._stand_ins[c] for core in cores for c in (core[0], core[-1])}
        self._restore = {ord(stand_in): char for char, stand_in in self._stand_ins.items()}

    @property
    def leading_tokens(self) -> list[int]:
        """What the tokenizer puts before plain text: the BOS token, or nothing."""
        return self._vocabulary._pipelines.leading_tokens

    def shield(self, text: str) -> str:
        """The same text, of the same length, in a form that is part of no control token."""
        core = text.strip()
        if core and any(core in marker for marker in self._markers):
            # The template could write both ends of a control token around this.
            text = text.replace(core[0], self._stand_ins[core[0]])
        return text.translate(self._hide)

    def encode(self, text: str) -> list[int]:
        """Tokenize as the tokenizer itself does, with shielded text as plain text."""
        parts = self._finder.split(text)
        markers = [None, *(self._markers[part] for part in parts[1::2]), None]
        tokens: list[int] = []
        for before, plain, after in zip(markers[:-1], parts[::2], markers[1:], strict=True):
            if before and before.rstrip:
                plain = plain.lstrip()
            if after and after.lstrip:
                plain = plain.rstrip()
            tokens += self._encode_plain(plain.translate(self._restore), opens=before is None)
            if after:
                tokens.append(after.id)
        return tokens

    def _encode_plain(self, text: str, opens: bool) -> list[int]:
        pipelines = self._vocabulary._pipelines
        tokenizer = pipelines.opening if opens else pipelines.after_control
        encoding = tokenizer.encode(text, add_special_tokens=False)
        tokens: list[int] = encoding.ids
        if self._marker_ids.isdisjoint(tokens):
            return tokens
        # The model itself gave a control token: the unknown one, or one that is a piece as well.
        respelled = []
        for token, (start, end) in zip(tokens, encoding.offsets, strict=True):
            is_marker = token in self._marker_ids
            respelled += self._vocabulary._spell(text[start:end].encode()) if is_marker else [token]
        return respelled
