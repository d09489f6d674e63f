"""A prompt or a conversation to tokens. What a user wrote never becomes a control token."""

import os
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from edge_automata.errors import VocabularyError
from edge_automata.specs import ToolFormat
from edge_automata.tools.definitions import Definition
from edge_automata.tools.formats import END_THINK, FORMATS, THINK, before_thinking, own_format
from edge_automata.vocabulary import Vocabulary
from edge_automata.vocabulary.chat_template import ChatTemplate
from edge_automata.vocabulary.folder import read_settings
from edge_automata.vocabulary.marked import MarkedTextEncoder
from edge_decode.errors import RequestError
from edge_decode.prompting.describe import writable
from edge_decode.prompting.messages import Message, Prompt, checked_messages, checked_text
from edge_decode.prompting.tool_turns import as_plain_turns, one_call_a_turn

Thinking = Literal["template", "answer", "off"]


@dataclass(frozen=True)
class Framing:
    """What the form of the answer asks of the chat template."""

    tools: tuple[Definition, ...] = ()
    """For the template to present in its own words."""
    call_format: ToolFormat | None = None
    """How to write earlier calls. None is the model's own way."""
    thinking: Thinking = "template"
    """Who may open a thinking block: the chat template if it likes, the answer alone, or nobody."""


_UNFRAMED = Framing()
_ENABLE_THINKING = {"template": None, "answer": True, "off": False}


class PromptEncoder:
    def __init__(self, folder: str | os.PathLike[str], vocabulary: Vocabulary) -> None:
        self._settings = settings = read_settings(Path(folder))
        self._vocabulary = vocabulary
        self._encoder = MarkedTextEncoder(vocabulary)
        source = settings.chat_template
        self._template = ChatTemplate(source, settings.special_tokens) if source else None

    def without_template(self) -> "PromptEncoder":
        """One that gives the model a text to continue, as if it had no chat template."""
        plain = copy(self)
        plain._template = None
        return plain

    def encode(
        self, prompt: Prompt, system: str | None = None, framing: Framing = _UNFRAMED
    ) -> list[int]:
        """The tokens up to where the answer starts. `system` adds to any system message."""
        messages = checked_messages(prompt)
        if system is not None and checked_text(system, "system"):
            messages = _with_system(messages, system)
        template = self._template
        tokens = self._chat(messages, template, framing) if template else self._plain(messages)
        if not tokens:
            raise RequestError("the prompt has no tokens. Give the model some text to continue")
        return tokens

    def _chat(self, messages: list[Message], template: ChatTemplate, framing: Framing) -> list[int]:
        if any("tool_calls" in message for message in messages):
            messages = self._with_tool_turns(messages, framing.call_format)
        if messages[0]["role"] == "system" and not _keeps_system(template, messages):
            messages = _system_into_user_turn(messages)
        try:
            shielded = list(map(self._shield_message, messages))
            tools = list(map(self._shield_fields, framing.tools))
            text = template.render(shielded, tools, _ENABLE_THINKING[framing.thinking])
        except VocabularyError as error:
            raise RequestError(str(error)) from error
        except RecursionError:
            raise RequestError("the arguments of a call nest too deeply. Flatten them") from None
        return self._encoder.encode(_with_thinking(text, framing.thinking))

    def _with_tool_turns(self, messages: list[Message], wanted: ToolFormat | None) -> list[Message]:
        own = own_format(self._vocabulary)
        form = FORMATS[wanted or own or "json"]
        if own is None or form is not FORMATS[own]:
            return list(as_plain_turns(messages, form))
        return list(one_call_a_turn(messages)) if form.one_call_a_turn else messages

    def _shield_message(self, message: Message) -> Message:
        shielded = message | {
            k: self._shield(message[k]) for k in ("content", "name") if k in message
        }
        if calls := message.get("tool_calls"):
            shielded["tool_calls"] = [
                c | {"function": self._shield_fields(c["function"])} for c in calls
            ]
        return shielded

    def _shield_fields(self, record: dict[str, Any]) -> dict[str, Any]:
        """The keys of a record are ours, and templates look them up."""
        return {key: self._shield(value) for key, value in record.items()}

    def _shield(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._shield(key): self._shield(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._shield, value))
        return self._encoder.shield(writable(value)) if isinstance(value, str) else value

    def _plain(self, messages: list[Message]) -> list[int]:
        if any(message["role"] in ("assistant", "tool") for message in messages):
            raise RequestError(
                "this model has no chat template, so it cannot take a conversation. "
                "Give the prompt as one string"
            )
        text = paragraphs(*(message["content"] for message in messages))
        tokens = self._encoder.encode(self._encoder.shield(text))
        if self._settings.add_bos_token is None:
            return self._encoder.leading_tokens + tokens
        bos = self._settings.special_tokens.get("bos_token", "")
        return self._encoder.encode(bos) + tokens if self._settings.add_bos_token else tokens


def _with_thinking(prompt: str, thinking: Thinking) -> str:
    """Leaves out, or closes, a thinking block that the chat template has opened."""
    before = before_thinking(prompt)
    if thinking == "template" or before == prompt:
        return prompt
    return before if thinking == "answer" else f"{before}{THINK}\n\n{END_THINK}\n\n"


def _with_system(messages: list[Message], system: str) -> list[Message]:
    first, *rest = messages
    if first["role"] == "system":
        return [first | {"content": paragraphs(first["content"], system)}, *rest]
    return [{"role": "system", "content": system}, *messages]


def _keeps_system(template: ChatTemplate, messages: list[Message]) -> bool:
    ends_in_result = "tool_call_id" in messages[-1]
    return template.takes_system_with_results if ends_in_result else template.takes_system


def _system_into_user_turn(messages: list[Message]) -> list[Message]:
    system, *rest = messages
    for i, message in enumerate(rest):
        if message["role"] == "user":
            rest[i] = message | {"content": paragraphs(system["content"], message["content"])}
            return rest
    return [system | {"role": "user"}, *rest]


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)
