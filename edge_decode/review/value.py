"""One finished value of an answer, and what the model thought while it was written."""

import codecs
import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from edge_automata.runtime import split_pointer
from edge_decode.decoding.sequence import Pick, Sequence
from edge_decode.inputs.given import tokenize_given
from edge_decode.inputs.prepare import PreparedRequest
from edge_decode.model.runner import ForwardInput, ModelRunner
from edge_decode.parsers.base import Span
from edge_decode.parsers.fields import FieldType, name_field
from edge_decode.parsers.mentions import InputText, split_name
from edge_decode.parsers.transcript import Leaf

_MAX_WANTED_TOKENS = 16
_CATEGORY_KEYS = {"action", "category", "class", "genre", "intent", "kind", "label", "mood"} | {
    *("priority", "sentiment", "severity", "status", "tag", "tags", "topic", "type", "tone"),
    *("emotion", "polarity", "rating", "verdict", "answer", "result", "classification"),
}
"""A field with such a name sorts the input into a category, whatever words the input uses."""
_NOTHING = {"", "null", "none", "n/a"}
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*')


class Correction(NamedTuple):
    tokens: list[int]
    """The whole answer up to and with the corrected value."""
    end: int
    """Where that value ends, in bytes."""


class Refusal(NamedTuple):
    reason: str


Verdict = Correction | Refusal | None


@dataclass(frozen=True)
class WrittenValue:
    """The caller has its turn at the model."""

    model: ModelRunner
    prepared: PreparedRequest
    sequence: Sequence
    pointer: str
    start: int
    end: int
    field: FieldType
    source: InputText

    @cached_property
    def text(self) -> str:
        """As it stands in the answer, with any quotes."""
        return self.sequence.data[self.start : self.end].decode()

    @cached_property
    def leaf(self) -> Leaf | None:
        """How it is written, if it is a call's argument in a syntax other than JSON."""
        return self.prepared.parser.find_leaf(bytes(self.sequence.data), self.start)

    @cached_property
    def value(self) -> Any:
        """A number is a float here, however it is written."""
        if not self.field.is_json:
            return self.text
        text = self.leaf.json if self.leaf else self.text
        return float(text) if text[-1].isdigit() else json.loads(text)

    @property
    def is_quoted(self) -> bool:
        """Whether it is a string among other data, and not bare text."""
        return self.field.is_json and isinstance(self.value, str)

    @property
    def closing_quote(self) -> str:
        """The text that ends a string in its place."""
        return self.leaf.syntax.quotings[0].quote if self.leaf else '"'

    @property
    def content(self) -> Span:
        """Its span without its quotes."""
        size = len(self.leaf.quote) if self.leaf else self.is_quoted
        return self.start + size, self.end - size

    @cached_property
    def offsets(self) -> list[int]:
        return self.sequence.list_offsets()

    @property
    def logprob(self) -> float:
        """That of its sampled tokens, before the mask."""
        return sum(pick.logprob for pick in self._picks if pick)

    @property
    def masked_logprob(self) -> float:
        return sum(pick.masked_logprob for pick in self._picks if pick)

    @property
    def was_sampled(self) -> bool:
        return any(self._picks)

    @property
    def _picks(self) -> list[Pick | None]:
        """Those of its tokens, without its quotes."""
        start, end = (
            self.content if self.value != "" else (self.start, max(self.end, self.start + 1))
        )
        return self.sequence.picks[self.find_token(start) : self.find_token(end - 1) + 1]

    @property
    def key_words(self) -> list[str]:
        """The words of the name of its field, or of its array's. Empty if it has no name."""
        steps = reversed(split_pointer(self.pointer))
        return split_name(next((step for step in steps if not step.isdigit()), ""))

    @property
    def is_category(self) -> bool:
        return not _CATEGORY_KEYS.isdisjoint(self.key_words)

    def find_token(self, offset: int) -> int:
        """Returns the index of the token that has the byte at `offset`."""
        return bisect_right(self.offsets, offset) - 1

    def list_overruled(self) -> Iterator[tuple[int, Pick | None]]:
        """Yields the places in the value, and at its end, where the model may have wanted more.

        Each is a token's index, and its pick. That is None if the model was not even asked.
        """
        data, picks = self.sequence.data, self.sequence.picks
        # A bare value ends only with the byte after it, and the space before it may hide a sign.
        first, last = self.content if self.is_quoted else (self.start - 1, self.end)
        end = max(self.end, last + 1)
        for index in range(self.find_token(max(first, 0)), self.find_token(last) + 1):
            pick = picks[index] if index < len(picks) else None
            if pick is None:
                if self.offsets[index] >= self.start:
                    yield index, None
            elif pick.overruled is not None:
                wanted, rest = self.get_bytes(pick.overruled), data[self.offsets[index] : end]
                if not (self.is_quoted and wanted.startswith(rest)):  # or it only closed otherwise
                    yield index, pick

    def find_wanted(self) -> str | None:
        """Lets the model write the value with no mask, from the first place where it was overruled.

        Returns the text from the value's start, a string as in JSON. None if it was not overruled.
        """
        for index, pick in self.list_overruled():
            tokens = self.sequence.tokens[:index]
            start = min(self.start, self.offsets[index])
            text = bytes(self.sequence.data[start : self.offsets[index]])
            token = pick.overruled if pick else None
            for _ in range(
                min(_MAX_WANTED_TOKENS, self.prepared.context - len(self.prepared.prompt) - index)
            ):
                token = self._predict(tokens) if token is None else token
                is_quote = self.get_bytes(token) == self.closing_quote.encode()
                if token in self.prepared.vocabulary.control_tokens and not is_quote:
                    break
                tokens, text, token = [*tokens, token], text + self.get_bytes(token), None
                if _is_closed(self.translate(text, start)):
                    break
            return codecs.utf_8_decode(self.translate(text, start), "replace")[0]
        return None

    def translate(self, text: bytes, start: int) -> bytes:
        """Returns as JSON a text that would stand in the answer from `start`, at or before it."""
        if not self.leaf:
            return text.lstrip(b" :")
        return self.leaf.read(text.removeprefix(bytes(self.sequence.data[start : self.start])))

    def spell(self, text: str) -> str | None:
        """Returns a JSON value as it would be written in this place, or None if it cannot be."""
        return self.leaf.write(json.loads(text)) if self.leaf and not text[-1].isdigit() else text

    def is_null_wanted(self, wanted: str) -> bool:
        """Whether the field may be null, and `find_wanted`'s text is a way to say so."""
        string = read_string(wanted)
        says_so = wanted.startswith(("null", "None")) if string is None else self.means_null(string)
        return says_so and self.field.is_nullable

    def means_null(self, text: str) -> bool:
        """Whether a string is one of the ways to say nothing, and not a word of the input."""
        return text.strip().casefold() in _NOTHING and not self.source.count(text.strip())

    def get_bytes(self, token: int) -> bytes:
        """A model may have more logits than its tokenizer has tokens."""
        texts = self.prepared.vocabulary.token_bytes
        return texts[token] if token < len(texts) else b""

    def correct(self, text: str) -> Correction | None:
        """Returns the answer with `text` in this value's place, or None if it is not allowed.

        The text is JSON, unless the field's is bare.
        """
        if (spelled := self.spell(text)) is None:
            return None
        is_last = self.end == len(self.sequence.data) and not (self.leaf or text.endswith('"'))
        # Without what follows it, a bare value could go on as a longer one.
        is_open = not (self.field.is_json and text.endswith(('"', "null")))
        after = (self.leaf.closer if self.leaf else "") or self._read_following() * is_open
        tokens = replace_from(self.prepared, self.sequence, self.start, spelled + after, is_last)
        return None if tokens is None else Correction(tokens, self.start + len(spelled.encode()))

    def _read_following(self) -> str:
        """Returns the character or the control token after the value."""
        tokens, index = self.sequence.tokens, self.find_token(self.end)
        if index < len(tokens) and tokens[index] in self.prepared.vocabulary.control_tokens:
            return self.get_bytes(tokens[index]).decode()
        return codecs.utf_8_decode(self.sequence.data[self.end : self.end + 4], "ignore")[0][:1]

    def refuse(self, wanted: str, cause: str = "the grammar does not allow") -> Refusal:
        name = name_field(self.pointer)
        return Refusal(f"The model wanted {wanted:.200} for {name}, which {cause}.")

    def _predict(self, tokens: list[int]) -> int:
        whole = self.prepared.prompt + tokens
        [logits] = self.model.forward(ForwardInput(whole, [len(whole) - 1], self.prepared.tracker))
        return int(logits.argmax())


def split_before(
    prepared: PreparedRequest, sequence: Sequence, offset: int
) -> tuple[list[int], str]:
    """Returns the tokens that end at a character by `offset`, and the text from there to it."""
    texts, data = prepared.vocabulary.token_bytes, sequence.data
    ends = sequence.list_offsets()
    count = bisect_right(ends, offset) - 1
    while ends[count] < len(data) and data[ends[count]] & 0xC0 == 0x80:
        count -= 1
    if count and texts[sequence.tokens[count - 1]] == b" ":  # it may merge with what follows
        count -= 1
    return sequence.tokens[:count], data[ends[count] : offset].decode()


def replace_from(
    prepared: PreparedRequest, sequence: Sequence, offset: int, text: str, is_whole: bool = False
) -> list[int] | None:
    """Returns the answer's tokens with `text` from `offset` on, or None if it is not allowed."""
    kept, lead = split_before(prepared, sequence, offset)
    given = tokenize_given(prepared.grammar, prepared.vocabulary, lead + text, is_whole, kept)
    return given.tokens if given.is_allowed else None


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def read_string(text: str) -> str | None:
    """Returns the JSON string that `text` starts with, closed or not."""
    match = _STRING.match(text)
    try:
        return json.loads(f'{match[0]}"').encode(errors="replace").decode() if match else None
    except ValueError:
        return None


def _is_closed(text: bytes) -> bool:
    if text.startswith(b'"'):
        return b'"' in text[1:].replace(b'\\"', b"") or b"\n" in text
    if any(word.startswith(text) and word != text for word in (b"null", b"None")):
        return False
    return bool(text.rstrip(b",").lstrip(b"-").translate(None, b"0123456789.,"))
