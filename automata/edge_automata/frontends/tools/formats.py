"""The formats in which models write tool calls, and detecting which one a chat template uses."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from edge_automata.errors import VocabularyError
from edge_automata.frontends.specs import (
    Spec,
    Template,
    ToolFormat,
    Tools,
    get_validators,
    set_validators,
)
from edge_automata.vocabulary import Vocabulary
from edge_automata.vocabulary.vocabulary import get_settings

THINK, END_THINK = "<think>", "</think>"


@dataclass(frozen=True)
class CallFormat:
    """How calls are written: one of `openings`, JSON objects joined by `between`, and `closing`."""

    openings: tuple[str, ...] = ("",)
    between: str = "\n"
    closing: str = ""
    arguments_key: str = "arguments"
    markers: tuple[str, ...] = ()
    """The substrings of this format that are control tokens, if the vocabulary has them."""
    call_marker: str | None = None
    """The prefix of every opening, which may follow text. If None, an answer is text or calls."""
    one_call_per_turn: bool = False
    """Whether the chat template rejects a message with several calls."""

    @property
    def call_starts(self) -> list[str]:
        return [opening + "{" for opening in self.openings]

    def write_head(self, name: str) -> str:
        """Returns the start of a call's JSON object, up to its arguments."""
        return f'{{"name": "{name}", "{self.arguments_key}": '

    def write(self, calls: Iterable[tuple[str, str]]) -> str:
        """Formats calls, each given as a name and its arguments in JSON."""
        objects = (f"{self.write_head(name)}{arguments}}}" for name, arguments in calls)
        return self.openings[0] + self.between.join(objects) + self.closing


CALL_FORMATS: Mapping[ToolFormat, CallFormat] = {
    "json": CallFormat(),
    "hermes": CallFormat(
        openings=("<tool_call>\n",),
        between="\n</tool_call>\n<tool_call>\n",
        closing="\n</tool_call>",
        markers=("<tool_call>", "</tool_call>"),
        call_marker="<tool_call>",
    ),
    "llama3": CallFormat(
        openings=("", "<|python_tag|>"),
        between="; ",
        arguments_key="parameters",
        markers=("<|python_tag|>",),
        one_call_per_turn=True,
    ),
    "mistral": CallFormat(
        openings=("[TOOL_CALLS] [", "[TOOL_CALLS]["),
        between=", ",
        closing="]",
        markers=("[TOOL_CALLS]",),
        call_marker="[TOOL_CALLS]",
    ),
}


def resolve_tool_formats(spec: Spec, vocabulary: Vocabulary) -> Spec:
    """Returns the spec with each `format="auto"` replaced by the model's format.

    The result is what a grammar file stores, so its answers are parsed as they were compiled.
    """
    if isinstance(spec, Tools):
        resolved = replace(spec, format=choose_tool_format(spec, vocabulary))
        set_validators(resolved, get_validators(spec))
        return resolved
    if isinstance(spec, Template):
        slots = {name: resolve_tool_formats(slot, vocabulary) for name, slot in spec.slots.items()}
        return Template(spec.text, slots)
    return spec


def choose_tool_format(tools: Tools, vocabulary: Vocabulary) -> ToolFormat:
    """Returns the format that `tools` names, or for "auto" the model's format, or else "json"."""
    return (detect_tool_format(vocabulary) or "json") if tools.format == "auto" else tools.format


def detect_tool_format(vocabulary: Vocabulary) -> ToolFormat | None:
    """Returns the format of the model's chat template, or None if it has no format that we know."""
    settings = get_settings(vocabulary)
    source, tokens = settings.chat_template, settings.special_tokens
    return (
        _probe_template(source, tuple(tokens.items()))
        if source and "tool_calls" in source
        else None
    )


def strip_open_think(prompt: str) -> str:
    """Removes the `<think>` with which some chat templates end the prompt."""
    return prompt.rstrip().removesuffix(THINK) if prompt.rstrip().endswith(THINK) else prompt


@lru_cache(maxsize=4)
def _probe_template(source: str, special_tokens: tuple[tuple[str, str], ...]) -> ToolFormat | None:
    """Renders a sample call and compares it with each format. A marker alone would be ambiguous."""
    from edge_automata.vocabulary.chat_template import PROBE, ChatTemplate

    _, calling, result = PROBE
    name, arguments = calling["tool_calls"][0]["function"].values()
    city = {"type": "string", "description": "A city"}
    parameters = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    tools = [{"name": name, "description": "A probe", "parameters": parameters}]
    template = ChatTemplate(source, dict(special_tokens))
    try:
        prompt = strip_open_think(template.render(PROBE[:1], tools))
        whole = template.render(PROBE, tools)
    except VocabularyError:
        return None
    if not (name in prompt and whole.startswith(prompt) and result["content"] in whole):
        return None
    # Call ids are assigned by the application, so the model is not asked to write one.
    answer = whole[len(prompt) :].replace(f', "id": {json.dumps(result["tool_call_id"])}', "")
    for format_name, call_format in CALL_FORMATS.items():
        written = f"{call_format.write_head(name)}{json.dumps(arguments)}}}{call_format.closing}"
        if answer.startswith(tuple(opening + written for opening in call_format.openings)):
            return format_name
    return None
