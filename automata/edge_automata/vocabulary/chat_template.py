"""Renders a model's chat template in Jinja's sandbox, with the names that templates expect."""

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
"""A conversation by which to find out what a template does."""


class ChatTemplate:
    def __init__(self, source: str, special_tokens: Mapping[str, str]) -> None:
        self._source = source
        self._special_tokens = special_tokens

    def render(
        self, messages: Records, tools: Records = (), enable_thinking: bool | None = None
    ) -> str:
        """The conversation, up to where the assistant's answer starts.

        Without `enable_thinking`, a reasoning model's template takes its own default.
        """
        switch = {} if enable_thinking is None else {"enable_thinking": enable_thinking}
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
        except _Refusal as error:
            raise VocabularyError(
                f"the model's chat template refuses these messages: {error}"
            ) from error
        except Exception as error:  # a template is a program, and can fail in any way
            raise VocabularyError(
                f"the model's chat template failed ({type(error).__name__}: {error}). "
                "Check the messages, or mend the model's chat_template.jinja"
            ) from error

    @cached_property
    def takes_system(self) -> bool:
        """False for a template that refuses a system message, or leaves it out."""
        return self._keeps_system(PROBE[:1])

    @cached_property
    def takes_system_with_results(self) -> bool:
        """Mistral's templates write it only where the last message is the user's."""
        return self._keeps_system(PROBE)

    @cached_property
    def _needs_a_list(self) -> bool:
        """Most templates take None for no tools, but Hermes' "tool_use" always loops over them."""
        try:
            self._render(PROBE[:1], None)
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
        environment.globals["raise_exception"] = _refuse
        environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
        return environment.from_string(self._source)


class _Refusal(TemplateError):
    """The template's own objection to the messages."""


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's words for training. Here it is only its body."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it so)

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise _Refusal(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes HTML and sorts keys, which no model was trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)
