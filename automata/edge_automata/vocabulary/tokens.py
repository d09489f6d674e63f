"""Reads the tokens of a parsed tokenizer.json: their ids, their bytes and the control tokens.

A *piece* is a token's text as the file spells it, such as `Ġthe`, `▁the` or `<0x0A>`.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.folder import TokenizerSettings

_FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_TOOL_MARKER = re.compile(r"<\|/?tool_\w+\|>")
_SUPPORTED = "Use a model whose tokenizer is byte-level BPE or SentencePiece"


def _build_byte_level_alphabet() -> dict[int, int]:
    """Returns the byte for each code point in GPT-2's byte-level alphabet.

    A visible Latin-1 character is its own byte. The other bytes are numbered from U+0100.
    """
    visible = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    hidden = (byte for byte in range(256) if byte not in visible)
    return {byte: byte for byte in visible} | dict(enumerate(hidden, start=0x100))


_BYTE_LEVEL = _build_byte_level_alphabet()


def iter_steps(stage: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """Yields the steps of a normalizer, pre-tokenizer, post-processor or decoder, in order."""
    if stage is None:
        return
    if stage["type"] != "Sequence":
        yield stage
        return
    for key in ("normalizers", "pretokenizers", "processors", "decoders"):
        for inner in stage.get(key, ()):
            yield from iter_steps(inner)


def read_piece_ids(model: dict[str, Any]) -> dict[str, int]:
    """Returns the id of each piece in a BPE or Unigram vocabulary."""
    vocab = model["vocab"]
    return vocab if isinstance(vocab, dict) else {p: i for i, (p, _) in enumerate(vocab)}


def find_metaspace(document: dict[str, Any]) -> str | None:
    """Returns the character that a SentencePiece tokenizer uses for a space, if there is one."""
    for stage in ("normalizer", "pre_tokenizer", "decoder"):
        for step in iter_steps(document.get(stage)):
            if step["type"] == "Metaspace":
                return str(step["replacement"])
            if step["type"] == "Replace" and step["pattern"] == {"String": " "}:
                return str(step["content"])
    return None


def make_piece_decoder(document: dict[str, Any]) -> Callable[[str], bytes]:
    """Returns a function from a piece to its bytes. Raises if the tokens have no exact bytes."""
    model = document["model"]
    # Files from early releases of `tokenizers` do not state the type.
    kind = model.get("type") or (
        "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
    )
    if kind not in ("BPE", "Unigram"):
        raise VocabularyError(f"the tokens of a {kind} tokenizer have no exact bytes. {_SUPPORTED}")
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise VocabularyError(
            f"this tokenizer marks the ends of words and has no tokens for spaces. {_SUPPORTED}"
        )
    types = {
        s["type"] for stage in ("pre_tokenizer", "decoder") for s in iter_steps(document.get(stage))
    }
    if "ByteLevel" in types:
        return _decode_byte_level
    space = find_metaspace(document)
    if space is None:
        raise VocabularyError(f"this {kind} tokenizer does not spell spaces. {_SUPPORTED}")
    has_fallback = model.get("byte_fallback") or "ByteFallback" in types

    def decode_sentencepiece(piece: str) -> bytes:
        if has_fallback and (byte := _FALLBACK_BYTE.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        return piece.replace(space, " ").encode()

    return decode_sentencepiece


def _decode_byte_level(piece: str) -> bytes:
    try:
        return codecs.charmap_encode(piece, "strict", _BYTE_LEVEL)[0]
    except UnicodeEncodeError:
        # `tokenizers` also decodes a piece with characters outside the alphabet as plain UTF-8.
        return piece.encode()


ROLES = ("system", "developer", "user", "assistant", "tool")
"""The roles that a chat message can have."""


@dataclass(frozen=True)
class AddedToken:
    """A token that the tokenizer matches whole, before it splits the rest of the text."""

    id: int
    content: str
    is_control: bool
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool = False


def read_added_tokens(
    document: dict[str, Any], pieces: dict[str, int], settings: TokenizerSettings
) -> list[AddedToken]:
    """Returns the added tokens in order of id, with the BOS, EOS and unknown tokens among them.

    A token is a control token if the tokenizer calls it special, or the chat template uses it as a
    marker.
    """
    named = set(settings.special_tokens.values())
    tokens = {
        entry["content"]: AddedToken(
            id=entry["id"],
            content=entry["content"],
            is_control=bool(entry.get("special"))
            or entry["content"] in named
            or _is_template_marker(entry["content"], settings.chat_template or ""),
            **{f: bool(entry.get(f)) for f in ("lstrip", "rstrip", "single_word", "normalized")},
        )
        for entry in document.get("added_tokens") or ()
    }
    model = document["model"]
    unknown_id = model.get("unk_id")
    unknown = model.get("unk_token") if unknown_id is None else model["vocab"][unknown_id][0]
    for text in (unknown, *map(settings.special_tokens.get, ("bos_token", "eos_token"))):
        if text in tokens:
            tokens[text] = replace(tokens[text], is_control=True)
        elif text in pieces:
            tokens[text] = AddedToken(pieces[text], text, is_control=True)
    return sorted(tokens.values(), key=lambda token: token.id)


def _is_template_marker(text: str, template: str) -> bool:
    """Returns whether the template writes this token, unless it is whitespace or a plain word."""
    bare = text.strip().strip("▁")
    if len(bare) < 2 or bare.isalnum():
        return False
    # The templates of LFM2 and Phi-4-mini leave the markers of a call to the model.
    if text in template or (template and _TOOL_MARKER.fullmatch(text)):
        return True
    # Some templates build a marker from parts: '<|' + message.role + '|>'.
    halves = (text.split(role, 1) for role in ROLES if role in text)
    return any(head and tail and head in template and tail in template for head, tail in halves)
