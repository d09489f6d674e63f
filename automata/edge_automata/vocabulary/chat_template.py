"""Renders a model's chat template in a sandbox, with the variables that transformers provides."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser

from edge_automata.errors import VocabularyError
from edge_automata.vocabulary.sandbox import BoundedEnvironment

Records = Sequence[Mapping[str, Any]]

_CALL = {"name": "probe_tool", "arguments": {"city": "Oslo"}}
PROBE: Records = (
    {"role": "user", "content": "Hello"},
    {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"id": "call00001", "type": "function", "function": _CALL}],
    },
    {"role": "tool", "content": "probe_result", "tool_call_id": "call00001", "name": "probe_tool"},
)
"""A sample conversation with a tool call, which is rendered to find out how a template behaves."""
_CITY = {"type": "string", "description": "A city"}
PROBE_TOOLS: Records = (
    {
        "name": "probe_tool",
        "description": "A probe",
        "parameters": {"type": "object", "properties": {"city": _CITY}, "required": ["city"]},
    },
)

_TODAY = datetime(2026, 1, 1)
"""What a template is told for today. The real date would change every prompt's prefix at midnight,
and many devices have no clock to trust."""


class ChatTemplate:
    """A model's Jinja chat template. It is compiled on first use."""

    def __init__(self, source: str, special_tokens: Mapping[str, str]) -> None:
        self._source = source
        self._special_tokens = special_tokens

    def render(
        self, messages: Records, tools: Records = (), enable_thinking: bool | None = None
    ) -> str:
        """Returns the prompt for a conversation, up to the start of the assistant's answer.

        If `enable_thinking` is None, a reasoning model's template uses its own default.
        """
        switch = {} if enable_thinking is None else {"enable_thinking": enable_thinking}
        if tools and self._takes_tools_in_system:
            return self._render(_add_tools_to_system(messages, tools), None, **switch)
        listed = [{"type": "function", "function": tool} for tool in tools]
        return self._render(messages, listed if listed or self._needs_a_list else None, **switch)

    def _render(self, messages: Records, tools: Records | None, **variables: bool) -> str:
        try:
            return self._template.render(
                self._special_tokens,
                messages=messages,
                tools=tools,
                documents=None,
                add_generation_prompt=True,
                **variables,
            )
        except _TemplateRejection as error:
            raise VocabularyError(
                f"the model's chat template refuses these messages: {error}"
            ) from error
        except Exception as error:  # a template is a program, and can fail in any way
            raise VocabularyError(
                f"the model's chat template failed ({type(error).__name__}: {error}). "
                "Check the messages, or fix the model's chat_template.jinja"
            ) from error

    def mentions(self, text: str) -> bool:
        return text in self._source

    @cached_property
    def takes_system(self) -> bool:
        """Whether the template writes a system message, rather than rejecting or dropping it."""
        return self._keeps_system(PROBE[:1])

    @cached_property
    def takes_system_with_results(self) -> bool:
        """Whether it also does so when the last message is a tool result. Mistral's do not."""
        return self._keeps_system(PROBE)

    @cached_property
    def writes_calls(self) -> bool:
        """Whether it writes a message's `tool_calls`, rather than dropping them."""
        try:
            return "Oslo" in self.render(PROBE, PROBE_TOOLS)
        except VocabularyError:
            return False

    @cached_property
    def _takes_tools_in_system(self) -> bool:
        """Whether the tools must be JSON text within the system message, as for Phi-4-mini."""
        try:
            return "probe_tool" in self._render(_add_tools_to_system(PROBE[:1], PROBE_TOOLS), None)
        except VocabularyError:
            return False

    @cached_property
    def _needs_a_list(self) -> bool:
        """Whether `tools` must be a list even if there are none, as in Hermes' tool template."""
        try:
            self._render(PROBE[:1], None)
            self._render([{"role": "system", "content": "Hello"}, PROBE[0]], None)
        except VocabularyError as error:
            return isinstance(error.__cause__, TypeError)
        return False

    def _keeps_system(self, messages: Records) -> bool:
        probe = "Answer in the style of a probe"
        try:
            return probe in self.render([{"role": "system", "content": probe}, *messages])
        except VocabularyError:
            return False

    @cached_property
    def _template(self) -> Template:
        environment = BoundedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationTag]
        )
        environment.filters["tojson"] = _to_json
        environment.globals["raise_exception"] = _reject
        environment.globals["strftime_now"] = _TODAY.strftime
        return environment.from_string(self._source)


class _TemplateRejection(TemplateError):
    """Raised when a template calls `raise_exception` to reject the messages."""


class _GenerationTag(Extension):
    """Renders the body of `{% generation %}`, a tag that only matters for training."""

    tags = {"generation"}  # noqa: RUF012 (Jinja's base class declares it this way)

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _add_tools_to_system(messages: Records, tools: Records) -> Records:
    has_system = messages[0]["role"] == "system"
    system = messages[0] if has_system else {"role": "system", "content": ""}
    return [{**system, "tools": _to_json(list(tools))}, *messages[has_system:]]


def _reject(message: str) -> NoReturn:
    raise _TemplateRejection(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Replaces Jinja's `tojson`, which escapes HTML and sorts keys, unlike the training data."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)
