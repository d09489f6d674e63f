"""The recipes: ways of asking the model for an answer. All are greedy and use the public API."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

from edge_automata import JsonSchema, Template, Tools
from edge_decode import Engine, Result
from edge_decode.tools.bench.tasks import Json
from quality.cases import AccuracyCase

PROMPT_ONLY, PLAIN_MASK, DEFAULTS, BEST = "prompt-only", "plain-mask", "defaults", "best"

_MAX_TOKENS = 80
_REASONING = "Reasoning: {reasoning:line(160)}\nAnswer: {answer}"
_REASONING_TOKENS = 64
_EXAMPLES = 6
_REMINDER = "\nAnswer with the JSON alone."


@dataclass(frozen=True)
class RecipeAnswer:
    id: str
    text: str
    """The answer, without any reasoning before it."""
    confidence: dict[str, float] | None = None


@dataclass(frozen=True)
class RecipeContext:
    engine: Engine
    examples: Sequence[AccuracyCase]
    """The intents of the tuning part, for use as few-shot examples."""

    def ask(self, prompt: Any, grammar: Any, **options: Any) -> Result:
        """Generates an answer. One that runs out of tokens is completed, and judged as usual."""
        options = {"max_tokens": _MAX_TOKENS, "on_length": "steer", **options}
        return self.engine.generate(prompt, grammar, **options)


def ask_prompt_only(context: RecipeContext, case: AccuracyCase) -> RecipeAnswer:
    """Asks with no grammar, and stops after the first complete object."""
    task = case.task
    stream = context.engine.stream(task.text + _REMINDER, None, _MAX_TOKENS, system=task.system)
    for piece in stream:
        if "}" in piece and stream.text.count("{") == stream.text.count("}"):
            break
    return RecipeAnswer(case.id, stream.text)


def ask_with_plain_mask(
    context: RecipeContext, case: AccuracyCase, **schema_options: Any
) -> RecipeAnswer:
    task = case.task
    grammar = JsonSchema(task.schema, **schema_options)
    result = context.ask(task.text, grammar, system=task.system, describe=False)
    return RecipeAnswer(case.id, result.text)


def ask_with_defaults(context: RecipeContext, case: AccuracyCase, **options: Any) -> RecipeAnswer:
    result = context.ask(case.task.text, _make_spec(case), **options)
    return RecipeAnswer(case.id, result.text, result.confidence)


def ask_with_beams(context: RecipeContext, case: AccuracyCase) -> RecipeAnswer:
    return ask_with_defaults(context, case, beams=3)


def ask_with_reasoning(context: RecipeContext, case: AccuracyCase) -> RecipeAnswer:
    template = Template(_REASONING, slots={"answer": _make_spec(case)})
    result = context.ask(case.task.text, template, max_tokens=_MAX_TOKENS + _REASONING_TOKENS)
    return RecipeAnswer(case.id, result.text.partition("\nAnswer: ")[2])


def ask_extractive(context: RecipeContext, case: AccuracyCase) -> RecipeAnswer:
    result = context.ask(case.task.text, _make_spec(case, {"x-edge-extract": True}))
    return RecipeAnswer(case.id, result.text)


def ask_best(context: RecipeContext, case: AccuracyCase) -> RecipeAnswer:
    """Uses the nearest examples for intents, and beam search for calls, which have no examples."""
    if case.tools:
        return ask_with_beams(context, case)
    text = case.task.text
    others = [example for example in context.examples if example is not case]
    others.sort(key=lambda example: _measure_overlap(text, example.task.text))
    messages = [{"role": "system", "content": "Give the intent and the slots in JSON."}]
    for example in others[-_EXAMPLES:]:
        messages.append({"role": "user", "content": example.task.text})
        messages.append({"role": "assistant", "content": json.dumps(example.example_answer)})
    messages.append({"role": "user", "content": text})
    schema = _add_keywords(case.task.schema, {"x-edge-list": "spans"})
    grammar = JsonSchema(schema, key_order="any")
    lists = {"spans": _list_spans(text)}
    result = context.ask(messages, grammar, describe=False, lists=lists, confidence=True)
    return RecipeAnswer(case.id, result.text, result.confidence)


RECIPES: dict[str, Callable[[RecipeContext, AccuracyCase], RecipeAnswer]] = {
    PROMPT_ONLY: ask_prompt_only,
    PLAIN_MASK: ask_with_plain_mask,
    "plain-compact": partial(ask_with_plain_mask, whitespace="compact"),
    "plain-any-order": partial(ask_with_plain_mask, key_order="any"),
    DEFAULTS: partial(ask_with_defaults, confidence=True),
    "beams": ask_with_beams,
    "reasoning": ask_with_reasoning,
    "extractive": ask_extractive,
    BEST: ask_best,
}


def _make_spec(case: AccuracyCase, keywords: Json | None = None) -> Tools | JsonSchema:
    if case.tools:
        return Tools(_add_keywords(list(case.tools), keywords or {}))
    return JsonSchema(_add_keywords(case.task.schema, keywords or {}))


def _add_keywords(schema: Any, keywords: Json) -> Any:
    """Returns the schema with `keywords` added to every string that has no `enum`."""
    if isinstance(schema, list):
        return [_add_keywords(each, keywords) for each in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: _add_keywords(each, keywords) for key, each in schema.items()}
    return inner | keywords if schema.get("type") == "string" and "enum" not in schema else inner


def _measure_overlap(first: str, second: str) -> float:
    left, right = (set(re.findall(r"\w+", text.lower())) for text in (first, second))
    return len(left & right) / len(left | right)


def _list_spans(text: str) -> list[str]:
    words = list(re.finditer(r"\w+", text))
    return [text[a.start() : b.end()] for a, b in combinations_with_replacement(words, 2)]
