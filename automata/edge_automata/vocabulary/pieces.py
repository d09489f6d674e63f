"""The bytes that the pieces of a tokenizer.json stand for."""

import codecs
import re
from collections.abc import Callable, Iterator
from typing import Any

from edge_automata.errors import VocabularyError

_FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_SUPPORTED = "Use a model whose tokenizer is byte-level BPE or SentencePiece"


def _byte_level_alphabet() -> dict[int, int]:
    """Bytes by code point: a visible Latin-1 byte is itself, the rest count up from U+0100."""
    visible = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    hidden = (byte for byte in range(256) if byte not in visible)
    return {byte: byte for byte in visible} | dict(enumerate(hidden, start=0x100))


_BYTE_LEVEL = _byte_level_alphabet()


def steps(stage: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    """The steps of a normalizer, pre-tokenizer, post-processor or decoder, in order."""
    if stage is None:
        return
    if stage["type"] != "Sequence":
        yield stage
        return
    for key in ("normalizers", "pretokenizers", "processors", "decoders"):
        for inner in stage.get(key, ()):
            yield from steps(inner)


def piece_ids(model: dict[str, Any]) -> dict[str, int]:
    vocab = model["vocab"]
    return vocab if isinstance(vocab, dict) else {p: i for i, (p, _) in enumerate(vocab)}


def metaspace(document: dict[str, Any]) -> str | None:
    """The character that a SentencePiece tokenizer writes for a space."""
    for stage in ("normalizer", "pre_tokenizer", "decoder"):
        for step in steps(document.get(stage)):
            if step["type"] == "Metaspace":
                return str(step["replacement"])
            if step["type"] == "Replace" and step["pattern"] == {"String": " "}:
                return str(step["content"])
    return None


def piece_decoder(document: dict[str, Any]) -> Callable[[str], bytes]:
    """The function from a piece of the model to its bytes. Refuses kinds that have none."""
    model = document["model"]
    # Early releases of tokenizers wrote no type.
    kind = model.get("type") or (
        "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
    )
    if kind not in ("BPE", "Unigram"):
        raise VocabularyError(f"the tokens of a {kind} tokenizer have no exact bytes. {_SUPPORTED}")
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise VocabularyError(
            f"this tokenizer marks the ends of words instead of spelling spaces. {_SUPPORTED}"
        )
    types = {
        s["type"] for stage in ("pre_tokenizer", "decoder") for s in steps(document.get(stage))
    }
    if "ByteLevel" in types:
        return _byte_level_bytes
    space = metaspace(document)
    if space is None:
        raise VocabularyError(f"this {kind} tokenizer does not spell spaces. {_SUPPORTED}")
    has_fallback = model.get("byte_fallback") or "ByteFallback" in types

    def sentencepiece_bytes(piece: str) -> bytes:
        if has_fallback and (byte := _FALLBACK_BYTE.fullmatch(piece)):
            return bytes.fromhex(byte[1])
        return piece.replace(space, " ").encode()

    return sentencepiece_bytes


def _byte_level_bytes(piece: str) -> bytes:
    try:
        return codecs.charmap_encode(piece, "strict", _BYTE_LEVEL)[0]
    except UnicodeEncodeError:
        # The library's decoder, too, takes a piece outside the alphabet as it stands.
        return piece.encode()
