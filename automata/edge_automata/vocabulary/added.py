"""The added tokens of a tokenizer, and which of them are control tokens."""

from dataclasses import dataclass, replace
from typing import Any

from edge_automata.vocabulary.folder import TokenizerSettings

ROLES = ("system", "developer", "user", "assistant", "tool")


@dataclass(frozen=True)
class AddedToken:
    """A token that is matched in the text as a whole, before the model splits the rest."""

    id: int
    content: str
    is_control: bool
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False
    normalized: bool = False


def added_tokens(
    document: dict[str, Any], pieces: dict[str, int], settings: TokenizerSettings
) -> list[AddedToken]:
    named = set(settings.special_tokens.values())
    tokens = {
        entry["content"]: AddedToken(
            id=entry["id"],
            content=entry["content"],
            is_control=bool(entry.get("special"))
            or entry["content"] in named
            or _is_marker(entry["content"], settings.chat_template or ""),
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


def _is_marker(text: str, template: str) -> bool:
    """Whether the template writes this token, and it is neither whitespace nor a plain word."""
    bare = text.strip().strip("▁")
    if len(bare) < 2 or bare.isalnum():
        return False
    if text in template:
        return True
    # Some templates join a marker from parts: '<|' + message.role + '|>'.
    halves = (text.split(role, 1) for role in ROLES if role in text)
    return any(head and tail and head in template and tail in template for head, tail in halves)
