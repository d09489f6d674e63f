"""Applies the chat template and tokenizes. What a user wrote never becomes a control token."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any, Literal

from edge_automata import Vocabulary, VocabularyError
from edge_automata.runtime import (
    CALL_FORMATS,
    END_THINK,
    THINK,
    CallFormat,
    ChatTemplate,
    ChatTokenizer,
    ToolDefinition,
    ToolFormat,
    detect_tool_format,
    read_settings,
    short_repr,
    strip_open_think,
)
from edge_decode.errors import RequestError
from edge_decode.inputs.describe import TOOL_RESULT, escape_surrogates
from edge_decode.inputs.messages import Message, check_messages, check_text
from edge_decode.request import Prompt

ThinkingMode = Literal["template", "answer", "off"]


@dataclass(frozen=True)
class TemplateOptions:
    """How the chat template is applied for one grammar."""

    tools: tuple[ToolDefinition, ...] = ()
    """The tools that the template lists itself, in the words that the model was trained on."""
    call_format: ToolFormat | None = None
    """The format of earlier calls in the conversation. None is the model's native one."""
    thinking: ThinkingMode = "template"
    """Who may open a thinking block: the chat template if it likes, the answer alone, or nobody."""
    is_raw: bool = False
    """Whether to leave the chat template out, so that the model continues the text."""
    continues: bool = False
    """Whether the last message, which is the assistant's, is left open for the model."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    """The request's `chat_template_kwargs`."""


_DEFAULT_OPTIONS = TemplateOptions()
_TEXT_KEYS = ("content", "name", "reasoning_content")
_GREETING = ({"role": "user", "content": "Hello"},)
_ENABLE_THINKING = {"template": None, "answer": True, "off": False}
_THINKING = "enable_thinking"
_OWN_VARIABLES = ("messages", "tools", "documents", "add_generation_prompt")
_MAX_VARIABLE_CHARACTERS = 20_000


class PromptEncoder:
    """Turns messages into token ids, with the chat template in `folder` if it has one."""

    def __init__(self, folder: str | os.PathLike[str], vocabulary: Vocabulary) -> None:
        self._settings = settings = read_settings(Path(folder))
        self._vocabulary = vocabulary
        self._encoder = ChatTokenizer(vocabulary)
        source = settings.chat_template
        self._template = ChatTemplate(source, settings.special_tokens) if source else None
        self._make_template = lru_cache(maxsize=8)(self._make_uncached_template)

    def encode(
        self, prompt: Prompt, system: str | None = None, options: TemplateOptions = _DEFAULT_OPTIONS
    ) -> list[int]:
        """Returns the tokens up to where the answer starts. `system` adds to any system message."""
        messages = check_messages(prompt)
        if system is not None and check_text(system, "system"):
            messages = _add_system(messages, system)
        template = None if options.is_raw else self._get_template(options.variables)
        if options.continues:
            _check_continued(messages)
        tokens = (
            self._encode_chat(messages, template, options)
            if template
            else self._encode_plain(messages)
        )
        if not tokens:
            raise RequestError("the prompt has no tokens. Give the model some text to continue")
        return tokens

    def _get_template(self, variables: Mapping[str, Any]) -> ChatTemplate | None:
        """Returns the chat template with a request's variables set, as far as it has them."""
        for name in variables:
            if name in _OWN_VARIABLES or name in self._settings.special_tokens:
                raise RequestError(f"chat_template_kwargs cannot set {name}. Leave it out")
        text = json.dumps(variables)
        if len(text) > _MAX_VARIABLE_CHARACTERS:
            raise RequestError(
                f"chat_template_kwargs has over {_MAX_VARIABLE_CHARACTERS:,} characters. Shorten it"
            )
        template = self._template
        if template and any(name != _THINKING and template.mentions(name) for name in variables):
            return self._make_template(text)
        return template

    def _make_uncached_template(self, variables: str) -> ChatTemplate:
        assert self._settings.chat_template
        values = self._shield_fields(json.loads(variables))
        return ChatTemplate(self._settings.chat_template, values | self._settings.special_tokens)

    def _encode_chat(
        self, messages: list[Message], template: ChatTemplate, options: TemplateOptions
    ) -> list[int]:
        thinking, enable_thinking = _choose_thinking(template, options)
        begun = self._shield(messages[-1]["content"]) if options.continues else ""
        messages = messages[:-1] if options.continues else messages
        try:
            if _has_later_system(messages) and not _keeps_later_system(template):
                messages = _gather_system(messages)
            form = None
            if any("tool_calls" in message for message in messages):
                messages, form = self._adapt_tool_turns(messages, options.call_format)
            if messages[0]["role"] == "system" and not _keeps_system(template, messages):
                messages = _move_system_to_user_turn(messages)
            shielded = [self._shield_message(message, template) for message in messages]
            if form:
                shielded = list(_write_dropped_calls(shielded, form, template.writes_calls))
            tools = list(map(self._shield_fields, options.tools))
            text = template.render(shielded, tools, enable_thinking)
        except VocabularyError as error:
            raise RequestError(str(error)) from error
        except RecursionError:
            raise RequestError("the arguments of a call nest too deeply. Flatten them") from None
        return self._encoder.encode(_adapt_think_tag(text, thinking) + begun)

    def _adapt_tool_turns(
        self, messages: list[Message], wanted: ToolFormat | None
    ) -> tuple[list[Message], CallFormat | None]:
        """Also returns the model's format, unless the calls have become plain text."""
        own = detect_tool_format(self._vocabulary)
        form = CALL_FORMATS[wanted or own or "json"]
        if own is None or form is not CALL_FORMATS[own]:
            return list(_flatten_tool_turns(messages, form)), None
        return list(_split_calls(messages)) if form.one_call_per_turn else messages, form

    def _shield_message(self, message: Message, template: ChatTemplate) -> Message:
        shielded = message | {k: self._shield(message[k]) for k in _TEXT_KEYS if k in message}
        if message["role"] == "assistant" and END_THINK in message["content"]:
            shielded["content"] = self._shield_around_reasoning(message["content"], template)
        if calls := message.get("tool_calls"):
            shielded["tool_calls"] = [
                c | {"function": self._shield_fields(c["function"])} for c in calls
            ]
        return shielded

    def _shield_around_reasoning(self, content: str, template: ChatTemplate) -> Any:
        """Leaves the tags of a leading thinking block, so that the template can take it out."""
        reasoning, _, answer = content.partition(END_THINK)
        space, opening, thoughts = reasoning.partition(THINK)
        if not template.mentions(END_THINK):
            return self._shield(content)
        if opening and not space.strip():
            return space + THINK + self._shield(thoughts) + END_THINK + self._shield(answer)
        prompt = template.render(_GREETING)
        if strip_open_think(prompt) != prompt:  # the template opens the block, not the answer
            return self._shield(reasoning) + END_THINK + self._shield(answer)
        return self._shield(content)

    def _shield_fields(self, record: dict[str, Any]) -> dict[str, Any]:
        """Leaves the record's own keys as they are, since templates look them up."""
        return {key: self._shield(value) for key, value in record.items()}

    def _shield(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._shield(key): self._shield(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._shield, value))
        return self._encoder.shield(escape_surrogates(value)) if isinstance(value, str) else value

    def _encode_plain(self, messages: list[Message]) -> list[int]:
        if any(message["role"] in ("assistant", "tool") for message in messages):
            raise RequestError(
                "this model has no chat template, so it cannot take a conversation. "
                "Give the prompt as one string"
            )
        text = join_paragraphs(*(message["content"] for message in messages))
        tokens = self._encoder.encode(self._encoder.shield(text))
        if self._settings.add_bos_token is None:
            return self._encoder.leading_tokens + tokens
        bos = self._settings.special_tokens.get("bos_token", "")
        return self._encoder.encode(bos) + tokens if self._settings.add_bos_token else tokens


def _check_continued(messages: list[Message]) -> None:
    *earlier, last = messages
    if not earlier or last["role"] != "assistant" or "tool_calls" in last:
        raise RequestError(
            "continue_final_message needs a conversation that ends in the assistant's text, with "
            "no tool call. Add that message, or leave the option out"
        )


def _choose_thinking(
    template: ChatTemplate, options: TemplateOptions
) -> tuple[ThinkingMode, bool | None]:
    """Returns who may open a thinking block, and the template's `enable_thinking`."""
    mode, wanted = options.thinking, options.variables.get(_THINKING)
    if not isinstance(wanted, bool | None):
        raise RequestError(f"{_THINKING} is {short_repr(wanted)}. Give true or false")
    if mode == "template" and (wanted is False or options.continues):
        mode = "off"
    if wanted and mode == "off" and template.mentions(_THINKING):
        raise RequestError(
            f"{_THINKING} is true, but tools, a grammar or a continued message leave the model no "
            "room to think. Leave it out, or give the grammar a thinking block"
        )
    return mode, wanted if mode == "template" else _ENABLE_THINKING[mode]


def _adapt_think_tag(prompt: str, thinking: ThinkingMode) -> str:
    """Leaves out, or closes, a thinking block that the chat template has opened."""
    before = strip_open_think(prompt)
    if thinking == "template" or before == prompt:
        return prompt
    return before if thinking == "answer" else f"{before}{THINK}\n\n{END_THINK}\n\n"


def _add_system(messages: list[Message], system: str) -> list[Message]:
    first, *rest = messages
    if first["role"] == "system":
        return [first | {"content": join_paragraphs(first["content"], system)}, *rest]
    return [{"role": "system", "content": system}, *messages]


def _keeps_system(template: ChatTemplate, messages: list[Message]) -> bool:
    ends_in_result = "tool_call_id" in messages[-1]
    return template.takes_system_with_results if ends_in_result else template.takes_system


def _has_later_system(messages: list[Message]) -> bool:
    return any(message["role"] == "system" for message in messages[1:])


def _keeps_later_system(template: ChatTemplate) -> bool:
    """Whether it writes a system message that is not the first. Many drop or reject one."""
    system = {"role": "system", "content": "Answer in the style of a probe"}
    answer = {"role": "assistant", "content": "Hello"}
    try:
        return system["content"] in template.render([*_GREETING, answer, system, *_GREETING])
    except VocabularyError:
        return False


def _gather_system(messages: list[Message]) -> list[Message]:
    texts = (message["content"] for message in messages if message["role"] == "system")
    others = (message for message in messages if message["role"] != "system")
    return [{"role": "system", "content": join_paragraphs(*texts)}, *others]


def _move_system_to_user_turn(messages: list[Message]) -> list[Message]:
    system, *rest = messages
    for i, message in enumerate(rest):
        if message["role"] == "user":
            rest[i] = message | {"content": join_paragraphs(system["content"], message["content"])}
            return rest
    return [system | {"role": "user"}, *rest]


def join_paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def _flatten_tool_turns(messages: list[Message], form: CallFormat) -> Iterator[Message]:
    """For a template without tools: writes calls as the assistant's text, results as the user's.

    Results share a turn with the user's messages beside them, since some templates reject two turns
    of one role in a row.
    """
    for _, group in groupby(messages, key=lambda m: "tool_call_id" in m or m["role"] == "user"):
        run = list(group)
        if any("tool_call_id" in message for message in run):
            texts = (
                TOOL_RESULT.format_map(m) if "tool_call_id" in m else m["content"] for m in run
            )
            yield {"role": "user", "content": "\n".join(texts)}
        else:
            yield from (_write_calls_as_text(m, form) if "tool_calls" in m else m for m in run)


def _split_calls(messages: list[Message]) -> Iterator[Message]:
    """Gives each call a message of its own, followed by its result."""
    results = {m["tool_call_id"]: m for m in messages if "tool_call_id" in m}
    for message in messages:
        for call in message.get("tool_calls", ()):
            yield message | {"tool_calls": [call]}
            if call["id"] in results:
                yield results[call["id"]]
        if "tool_calls" not in message and "tool_call_id" not in message:
            yield message


def _write_dropped_calls(
    messages: list[Message], form: CallFormat, template_writes_calls: bool
) -> Iterator[Message]:
    """Writes the calls of shielded messages into their content, where the template would not.

    Some templates also reject a call without a result, as an example's is, or leave its turn open.
    """
    for message, following in zip_longest(messages, messages[1:], fillvalue=dict[str, Any]()):
        is_kept = template_writes_calls and ("tool_call_id" in following or not form.call_marker)
        if "tool_calls" in message and not is_kept:
            yield _write_calls_as_text(message, form)
        else:
            yield message | {"role": form.result_role} if message["role"] == "tool" else message


def _write_calls_as_text(message: Message, form: CallFormat) -> Message:
    functions = (call["function"] for call in message["tool_calls"])
    calls = form.write((f["name"], form.syntax.write_object(f["arguments"])) for f in functions)
    rest = {key: value for key, value in message.items() if key != "tool_calls"}
    return rest | {"content": "\n".join(filter(None, (message["content"], calls)))}
