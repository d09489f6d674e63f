"""A prompt or a conversation to tokens. What a user wrote never becomes a control token."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from edge_automata.vocabulary import Vocabulary
from edge_automata.vocabulary.added import ROLES
from edge_automata.vocabulary.folder import read_settings
from edge_automata.vocabulary.marked import MarkedTextEncoder
from edge_decode.chat_template import ChatTemplate
from edge_decode.errors import RequestError

Message = dict[str, str]
Prompt = str | Sequence[Mapping[str, Any]]

MAX_CHARACTERS = 2_000_000
"""More than a context of 128k tokens holds. Longer text is refused before it is tokenized."""


class PromptEncoder:
    def __init__(self, folder: str | os.PathLike[str], vocabulary: Vocabulary) -> None:
        self._settings = settings = read_settings(Path(folder))
        self._encoder = MarkedTextEncoder(vocabulary)
        source = settings.chat_template
        self._template = ChatTemplate(source, settings.special_tokens) if source else None

    def encode(
        self, prompt: str | Sequence[Mapping[str, str]], system: str | None = None
    ) -> list[int]:
        """The tokens up to where the answer starts. `system` adds to any system message."""
        messages = _checked_messages(prompt)
        if system is not None and _checked_text(system, "system"):
            messages = _with_system(messages, system)
        if (size := sum(len(message["content"]) for message in messages)) > MAX_CHARACTERS:
            raise RequestError(
                f"the prompt has {size:,} characters, which no context holds: the limit is "
                f"{MAX_CHARACTERS:,}. Shorten the prompt"
            )
        tokens = self._chat(messages, self._template) if self._template else self._plain(messages)
        if not tokens:
            raise RequestError("the prompt has no tokens. Give the model some text to continue")
        return tokens

    def _chat(self, messages: list[Message], template: ChatTemplate) -> list[int]:
        if messages[0]["role"] == "system" and not template.takes_system:
            messages = _system_into_user_turn(messages)
        shielded = [m | {"content": self._encoder.shield(m["content"])} for m in messages]
        return self._encoder.encode(template.render(shielded))

    def _plain(self, messages: list[Message]) -> list[int]:
        if any(message["role"] in ("assistant", "tool") for message in messages):
            raise RequestError(
                "this model has no chat template, so it cannot take a conversation. "
                "Give the prompt as one string"
            )
        text = _paragraphs(*(message["content"] for message in messages))
        tokens = self._encoder.encode(self._encoder.shield(text))
        if self._settings.add_bos_token is None:
            return self._encoder.leading_tokens + tokens
        bos = self._settings.special_tokens.get("bos_token", "")
        return self._encoder.encode(bos) + tokens if self._settings.add_bos_token else tokens


def _checked_messages(prompt: object) -> list[Message]:
    if isinstance(prompt, str):
        return [{"role": "user", "content": _checked_text(prompt, "the prompt")}]
    if not isinstance(prompt, Sequence) or isinstance(prompt, bytes | bytearray):
        raise RequestError(
            f"the prompt must be a string or a list of messages, not {type(prompt).__name__}"
        )
    if not prompt:
        raise RequestError("the list of messages is empty. Give at least one")
    return [_checked_message(message, f"messages[{i}]") for i, message in enumerate(prompt)]


def _checked_message(message: object, place: str) -> Message:
    if not isinstance(message, Mapping) or set(message) != {"role", "content"}:
        found = list(message) if isinstance(message, Mapping) else type(message).__name__
        raise RequestError(
            f"{place} must be a dict with the keys 'role' and 'content' alone, not {found}"
        )
    # Templates write a role as it is, some as part of a control token, so it cannot be free text.
    if message["role"] not in ROLES:
        raise RequestError(
            f"{place} has the role {message['role']!r:.80}. Use one of {', '.join(ROLES)}"
        )
    content = _checked_text(message["content"], f"the content of {place}")
    return {"role": message["role"], "content": content}


def _checked_text(text: object, place: str) -> str:
    if not isinstance(text, str):
        raise RequestError(f"{place} must be a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise RequestError(
            f"{place} is not valid Unicode: character {error.start + 1} is a lone surrogate, "
            "as left by bytes that are not UTF-8. Convert the text to UTF-8"
        ) from None
    return text


def _with_system(messages: list[Message], system: str) -> list[Message]:
    first, *rest = messages
    if first["role"] == "system":
        return [first | {"content": _paragraphs(first["content"], system)}, *rest]
    return [{"role": "system", "content": system}, *messages]


def _system_into_user_turn(messages: list[Message]) -> list[Message]:
    system, *rest = messages
    for i, message in enumerate(rest):
        if message["role"] == "user":
            rest[i] = message | {"content": _paragraphs(system["content"], message["content"])}
            return rest
    return [system | {"role": "user"}, *rest]


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)
