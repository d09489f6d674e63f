"""The ways of asking that are compared. Each uses the public interface alone, and is greedy."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

from edge_automata import JsonSchema, Template, Tools
from edge_decode import Engine, Result
from edge_decode.bench.tasks import Json
from quality.cases import Case
from quality.store import Answer

PROMPT_ONLY, PLAIN_MASK, DEFAULTS, BEST = "prompt-only", "plain-mask", "defaults", "best"

_MAX_TOKENS = 80
_REASONING = "Reasoning: {reasoning:line(160)}\nAnswer: {answer}"
_REASONING_TOKENS = 64
_EXAMPLES = 6
_REMINDER = "\nAnswer with the JSON alone."


@dataclass(frozen=True)
class Kit:
    engine: Engine
    examples: Sequence[Case]
    """The intents of the tuning part."""

    def ask(self, prompt: Any, grammar: Any, **options: Any) -> Result:
        """An answer that is cut short is judged like any other."""
        options = {"max_tokens": _MAX_TOKENS, "on_length": "steer", **options}
        return self.engine.generate(prompt, grammar, **options)


def prompt_only(kit: Kit, case: Case) -> Answer:
    """Stops after the first whole object, which is all that is read of it."""
    task = case.task
    stream = kit.engine.stream(task.text + _REMINDER, None, _MAX_TOKENS, system=task.system)
    for piece in stream:
        if "}" in piece and stream.text.count("{") == stream.text.count("}"):
            break
    return Answer(case.id, stream.text)


def plain_mask(kit: Kit, case: Case, **spelling: Any) -> Answer:
    task = case.task
    grammar = JsonSchema(task.schema, **spelling)
    result = kit.ask(task.text, grammar, system=task.system, describe=False)
    return Answer(case.id, result.text)


def defaults(kit: Kit, case: Case, **options: Any) -> Answer:
    result = kit.ask(case.task.text, _spec(case), **options)
    return Answer(case.id, result.text, result.confidence)


def beams(kit: Kit, case: Case) -> Answer:
    return defaults(kit, case, beams=3)


def reasoning(kit: Kit, case: Case) -> Answer:
    form = Template(_REASONING, slots={"answer": _spec(case)})
    result = kit.ask(case.task.text, form, max_tokens=_MAX_TOKENS + _REASONING_TOKENS)
    return Answer(case.id, result.text.partition("\nAnswer: ")[2])


def extractive(kit: Kit, case: Case) -> Answer:
    return Answer(case.id, kit.ask(case.task.text, _spec(case, {"x-edge-extract": True})).text)


def best(kit: Kit, case: Case) -> Answer:
    """Calls have no labelled examples to learn from, since each task has tools of its own."""
    if case.tools:
        return beams(kit, case)
    text = case.task.text
    others = [example for example in kit.examples if example is not case]
    nearest = sorted(others, key=lambda example: _overlap(text, example.task.text))[-_EXAMPLES:]
    messages = [{"role": "system", "content": "Give the intent and the slots in JSON."}]
    for example in nearest:
        messages.append({"role": "user", "content": example.task.text})
        messages.append({"role": "assistant", "content": json.dumps(example.shown)})
    messages.append({"role": "user", "content": text})
    schema = _marked(case.task.schema, {"x-edge-list": "spans"})
    grammar = JsonSchema(schema, key_order="any")
    lists = {"spans": _spans(text)}
    result = kit.ask(messages, grammar, describe=False, lists=lists, confidence=True)
    return Answer(case.id, result.text, result.confidence)


RECIPES: dict[str, Callable[[Kit, Case], Answer]] = {
    PROMPT_ONLY: prompt_only,
    PLAIN_MASK: plain_mask,
    "plain-compact": partial(plain_mask, whitespace="compact"),
    "plain-any-order": partial(plain_mask, key_order="any"),
    DEFAULTS: partial(defaults, confidence=True),
    "beams": beams,
    "reasoning": reasoning,
    "extractive": extractive,
    BEST: best,
}


def _spec(case: Case, marks: Json | None = None) -> Tools | JsonSchema:
    if case.tools:
        return Tools(_marked(list(case.tools), marks or {}))
    return JsonSchema(_marked(case.task.schema, marks or {}))


def _marked(schema: Any, marks: Json) -> Any:
    """With these keywords on every free string."""
    if isinstance(schema, list):
        return [_marked(each, marks) for each in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: _marked(each, marks) for key, each in schema.items()}
    return inner | marks if schema.get("type") == "string" and "enum" not in schema else inner


def _overlap(first: str, second: str) -> float:
    ours, theirs = (set(re.findall(r"\w+", text.lower())) for text in (first, second))
    return len(ours & theirs) / len(ours | theirs)


def _spans(text: str) -> list[str]:
    words = list(re.finditer(r"\w+", text))
    return [text[a.start() : b.end()] for a, b in combinations_with_replacement(words, 2)]
