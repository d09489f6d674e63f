"""The ways in which models write tool calls, and which of them a chat template teaches."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from edge_automata.errors import VocabularyError
from edge_automata.specs import (
    Template,
    ToolFormat,
    Tools,
    pydantic_models_of,
    restore_pydantic_models,
)
from edge_automata.vocabulary import Vocabulary
from edge_automata.vocabulary.vocabulary import settings_of

THINK, END_THINK = "<think>", "</think>"


@dataclass(frozen=True)
class CallFormat:
    """Calls are an opening, JSON objects with `between` between them, and the closing."""

    openings: tuple[str, ...] = ("",)
    between: str = "\n"
    closing: str = ""
    arguments_key: str = "arguments"
    markers: tuple[str, ...] = ()
    """The parts of the above that are control tokens, where the vocabulary has them."""
    text_ends_at: str | None = None
    """The start of every opening. Without one, an answer is either text or calls."""
    one_call_a_turn: bool = False
    """Whether the chat template refuses a message with several calls."""

    @property
    def call_starts(self) -> list[str]:
        return [opening + "{" for opening in self.openings]

    def head(self, name: str) -> str:
        """A call, up to its arguments."""
        return f'{{"name": "{name}", "{self.arguments_key}": '

    def write(self, calls: Iterable[tuple[str, str]]) -> str:
        """From names, and arguments as JSON text."""
        objects = (f"{self.head(name)}{arguments}}}" for name, arguments in calls)
        return self.openings[0] + self.between.join(objects) + self.closing


FORMATS: Mapping[ToolFormat, CallFormat] = {
    "json": CallFormat(),
    "hermes": CallFormat(
        openings=("<tool_call>\n",),
        between="\n</tool_call>\n<tool_call>\n",
        closing="\n</tool_call>",
        markers=("<tool_call>", "</tool_call>"),
        text_ends_at="<tool_call>",
    ),
    "llama3": CallFormat(
        openings=("", "<|python_tag|>"),
        between="; ",
        arguments_key="parameters",
        markers=("<|python_tag|>",),
        one_call_a_turn=True,
    ),
    "mistral": CallFormat(
        openings=("[TOOL_CALLS] [", "[TOOL_CALLS]["),
        between=", ",
        closing="]",
        markers=("[TOOL_CALLS]",),
        text_ends_at="[TOOL_CALLS]",
    ),
}


def with_format(spec: Tools | Template, vocabulary: Vocabulary) -> Tools | Template:
    """The spec with the model's format in place of "auto"."""
    if isinstance(spec, Tools):
        named = replace(spec, format=format_of(spec, vocabulary))
        restore_pydantic_models(named, pydantic_models_of(spec))
        return named
    slots = {
        name: with_format(slot, vocabulary) if isinstance(slot, Tools) else slot
        for name, slot in spec.slots.items()
    }
    return Template(spec.text, slots)


def format_of(tools: Tools, vocabulary: Vocabulary) -> ToolFormat:
    return (own_format(vocabulary) or "json") if tools.format == "auto" else tools.format


def own_format(vocabulary: Vocabulary) -> ToolFormat | None:
    """None for a model whose chat template has no tools, or writes calls in some other way."""
    settings = settings_of(vocabulary)
    source, tokens = settings.chat_template, settings.special_tokens
    return _probe(source, tuple(tokens.items())) if source and "tool_calls" in source else None


def before_thinking(prompt: str) -> str:
    """Some chat templates open the thinking block themselves."""
    return prompt.rstrip().removesuffix(THINK) if prompt.rstrip().endswith(THINK) else prompt


@lru_cache(maxsize=4)
def _probe(source: str, special_tokens: tuple[tuple[str, str], ...]) -> ToolFormat | None:
    """Has the template write a call, since formats that share a marker differ in what follows."""
    from edge_automata.vocabulary.chat_template import PROBE, ChatTemplate

    _, calling, result = PROBE
    name, arguments = calling["tool_calls"][0]["function"].values()
    city = {"type": "string", "description": "A city"}
    parameters = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    tools = [{"name": name, "description": "A probe", "parameters": parameters}]
    template = ChatTemplate(source, dict(special_tokens))
    try:
        prompt = before_thinking(template.render(PROBE[:1], tools))
        whole = template.render(PROBE, tools)
    except VocabularyError:
        return None
    if not (name in prompt and whole.startswith(prompt) and result["content"] in whole):
        return None
    # An id is the caller's to give, so the model is not asked for one.
    answer = whole[len(prompt) :].replace(f', "id": {json.dumps(result["tool_call_id"])}', "")
    for known, form in FORMATS.items():
        written = f"{form.head(name)}{json.dumps(arguments)}}}{form.closing}"
        if answer.startswith(tuple(opening + written for opening in form.openings)):
            return known
    return None
