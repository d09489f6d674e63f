"""The formats in which models write tool calls, and detecting which one a chat template uses."""

import json
import re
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
from edge_automata.frontends.value_syntax import GEMMA, JSON, PYTHON, XML, Syntax
from edge_automata.vocabulary import Vocabulary
from edge_automata.vocabulary.vocabulary import get_settings

THINK, END_THINK = "<think>", "</think>"

_EMPTY_THINKING = re.compile(rf"\s*(?:{THINK}\s*{END_THINK}\s*)?")


@dataclass(frozen=True)
class CallFormat:
    """How calls are written: one of `openings`, the calls joined by `between`, and `closing`."""

    openings: tuple[str, ...] = ("",)
    between: str = "\n"
    closing: str = ""
    before_name: str = '{"name": "'
    after_name: str = '", "arguments": '
    after_arguments: str = "}"
    syntax: Syntax = JSON
    """That of the arguments."""
    markers: tuple[str, ...] = ()
    """The substrings of this format that are control tokens, if the vocabulary has them."""
    call_marker: str | None = None
    """The prefix of every opening, which may follow text. If None, an answer is text or calls."""
    one_call_per_turn: bool = False
    """Whether the chat template rejects a message with several calls."""
    listing: str | None = None
    """The text that tells the format, in a template that lists tools but writes no call."""
    result_role: str = "tool"
    """The role of a tool's result, in such a template."""
    instruction: str = ""
    """The system prompt that the model was trained to see before its tools."""

    @property
    def call_starts(self) -> list[str]:
        return [opening + self.before_name[:1] for opening in self.openings]

    def write_head(self, name: str) -> str:
        """Returns the start of one call, up to its arguments."""
        return self.before_name + name + self.after_name

    def write(self, calls: Iterable[tuple[str, str]]) -> str:
        """Formats calls, each given as a name and its arguments in this format's syntax."""
        written = (self.write_head(name) + text + self.after_arguments for name, text in calls)
        return self.openings[0] + self.between.join(written) + self.closing


_BARE_NAME = CallFormat(before_name="", after_name="", after_arguments="")

CALL_FORMATS: Mapping[ToolFormat, CallFormat] = {
    "json": CallFormat(),
    "hermes": CallFormat(
        openings=("<tool_call>\n",),
        between="\n</tool_call>\n<tool_call>\n",
        closing="\n</tool_call>",
        markers=("<tool_call>", "</tool_call>"),
        call_marker="<tool_call>",
        listing='<tool_call>\n{"name": ',
    ),
    "llama3": CallFormat(
        openings=("", "<|python_tag|>"),
        between="; ",
        after_name='", "parameters": ',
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
    "ministral": replace(
        _BARE_NAME,
        openings=("[TOOL_CALLS]",),
        between="[TOOL_CALLS]",
        after_name="[ARGS]",
        markers=("[TOOL_CALLS]", "[ARGS]"),
        call_marker="[TOOL_CALLS]",
    ),
    "phi4": CallFormat(
        openings=("<|tool_call|>[",),
        between=", ",
        closing="]<|/tool_call|>",
        markers=("<|tool_call|>", "<|/tool_call|>"),
        call_marker="<|tool_call|>",
        listing="<|tool|>[",
        result_role="tool_response",
        instruction="You are a helpful assistant with some tools.",
    ),
    "lfm2": replace(
        _BARE_NAME,
        openings=("<|tool_call_start|>[",),
        between=", ",
        closing="]<|tool_call_end|>",
        syntax=PYTHON,
        markers=("<|tool_call_start|>", "<|tool_call_end|>"),
        call_marker="<|tool_call_start|>",
        listing="<|im_start|>system\nList of tools: ",
    ),
    "functiongemma": replace(
        _BARE_NAME,
        openings=("<start_function_call>call:",),
        between="<end_function_call><start_function_call>call:",
        closing="<end_function_call>",
        syntax=GEMMA,
        markers=("<start_function_call>", "<end_function_call>", "<escape>"),
        call_marker="<start_function_call>",
        instruction="You are a model that can do function calling with the following functions",
    ),
    "qwen_xml": replace(
        _BARE_NAME,
        openings=("<tool_call>\n<function=",),
        between="\n</tool_call>\n<tool_call>\n<function=",
        closing="\n</tool_call>",
        syntax=XML,
        markers=("<tool_call>", "</tool_call>"),
        call_marker="<tool_call>",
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
    return _probe_template(source, tuple(tokens.items())) if source and "tool" in source else None


def strip_open_think(prompt: str) -> str:
    """Removes the `<think>` with which some chat templates end the prompt."""
    return prompt.rstrip().removesuffix(THINK) if prompt.rstrip().endswith(THINK) else prompt


@lru_cache(maxsize=4)
def _probe_template(source: str, special_tokens: tuple[tuple[str, str], ...]) -> ToolFormat | None:
    """Renders a sample call and compares it with each format. A marker alone would be ambiguous."""
    from edge_automata.vocabulary.chat_template import PROBE, PROBE_TOOLS, ChatTemplate

    _, calling, result = PROBE
    name, arguments = calling["tool_calls"][0]["function"].values()
    template = ChatTemplate(source, dict(special_tokens))
    try:
        prompt = strip_open_think(template.render(PROBE[:1], PROBE_TOOLS))
        whole = template.render(PROBE, PROBE_TOOLS)
    except VocabularyError:
        return None
    if not (name in prompt and whole.startswith(prompt) and result["content"] in whole):
        return None
    # Call ids are assigned by the application, so the model is not asked to write one.
    answer, call_id = whole[len(prompt) :], result["tool_call_id"]
    answer = answer.replace(f', "id": {json.dumps(call_id)}', "").replace(f"[CALL_ID]{call_id}", "")
    answer = _EMPTY_THINKING.sub("", answer, count=1)

    def fits(form: CallFormat) -> bool:
        if not template.writes_calls:
            return form.listing is not None and form.listing in prompt
        call = form.write([(name, form.syntax.write_object(arguments))])
        rest = call.removeprefix(form.openings[0])
        return answer.startswith(tuple(opening + rest for opening in form.openings))

    return next((each for each, form in CALL_FORMATS.items() if fits(form)), None)
