"""`edge-decode eval`: answers labelled examples, and compares each answer with its label."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from edge_automata.runtime import TermsError
from edge_decode.engine import Engine
from edge_decode.errors import AnswerError, ContextError
from edge_decode.examples.example import Example
from edge_decode.examples.predictor import Predictor
from edge_decode.request import GrammarLike, Request, freeze_iterators, refuse_unknown
from edge_decode.result import Result
from edge_decode.tools.eval_report import Confusion, EvalRecord, EvalReport, FieldScore, Share

__all__ = ["EvalRecord", "EvalReport", "answer_example", "build_report", "evaluate", "is_exact"]

_MAX_CONFUSIONS = 6
_EXAMPLES_PER_CONFUSION = 2
_MAX_CATEGORIES = 12
"""A field with at most this many values in the labels has its confusions counted by value."""

FieldValues = Counter[tuple[str, str]]
"""How often each field has each value, as JSON text."""


def evaluate(
    engine: Engine,
    grammar: GrammarLike,
    examples: Iterable[Example],
    *,
    progress: Callable[[EvalRecord], object] | None = None,
    **keywords: Any,
) -> EvalReport:
    """Answers each example with `engine.generate(prompt, grammar, **keywords)`, and scores it.

    `progress` is called after each one. An error of one example, such as a LengthError, is counted.
    One that every example would have is raised.
    """
    refuse_unknown(keywords.keys() - {"taught_as"})
    request = Request("", grammar, **freeze_iterators(keywords))
    records: list[EvalRecord] = []
    for example in examples:
        start = perf_counter()
        record, _ = answer_example(engine, request, example)
        # The first answer also compiles the grammar and loads kernels, so it is not timed.
        records.append(replace(record, seconds=perf_counter() - start if records else None))
        if progress:
            progress(records[-1])
    return build_report(records)


def is_exact(value: Any, label: Any) -> bool:
    """Whether a value says the same as its label.

    Letter case and key order do not count, 5 equals 5.0, and a null field equals an absent one. The
    text beside tool calls is ignored, and no call at all equals None.
    """
    return _dump(_normalize(value)) == _dump(_normalize(label))


def build_report(records: Iterable[EvalRecord]) -> EvalReport:
    """Scores what was answered. A value that is None, or has no call, counts as declined."""
    lines = [
        replace(it, declined=not it.error and (it.declined or _normalize(it.value) is None))
        for it in records
    ]
    on_topic = [line for line in lines if line.example.value is not None]
    off_topic = [line for line in lines if line.example.value is None]
    has_tools = any(_list_tools(line.example.value) for line in on_topic)
    seconds = [line.seconds for line in lines if line.seconds is not None and not line.error]
    median, p95 = np.percentile(seconds, [50, 95]).tolist() if seconds else (None, None)
    return EvalReport(
        right=_count(map(_is_right, lines)),
        declined=_count(line.declined and not _is_right(line) for line in lines),
        wrong=_count(not (line.declined or line.error or _is_right(line)) for line in lines),
        errors=_count(bool(line.error) for line in lines),
        exact=_count(map(_is_right, on_topic)),
        right_tool=_count(map(_has_right_tool, on_topic)) if has_tools else None,
        declined_as_off_topic=_count(line.declined and line.off_topic for line in on_topic),
        off_topic_declined=_count(line.declined for line in off_topic),
        fields=_score_fields(on_topic),
        confusions=_find_confusions(lines),
        median_seconds=median,
        p95_seconds=p95,
        records=lines,
    )


def answer_example(
    engine: Engine, request: Request, example: Example, predictor: Predictor | None = None
) -> tuple[EvalRecord, Result | None]:
    """Answers the example's prompt. The result is None if that ended in an error of its own."""
    try:
        result = engine.answer(replace(request, prompt=example.prompt), predictor)
    except (AnswerError, ContextError, TermsError) as error:
        # Of all the terms, only the source of `x-edge-extract` differs between examples.
        if isinstance(error, TermsError) and not error.involves_source:
            raise
        return EvalRecord(example, error=str(error)), None
    return _record_result(example, result), result


def _record_result(example: Example, result: Result) -> EvalRecord:
    if result.finish_reason in ("deadline", "cancelled"):
        return EvalRecord(example, error=f"the answer was stopped ({result.finish_reason})")
    if result.finish_reason == "declined":
        is_off_topic = "off-topic" in (result.refusal or "")
        return EvalRecord(example, None, True, is_off_topic, refusal=result.refusal)
    value = json.loads(json.dumps(result.value, default=_dump_model))
    is_text = _get_calls(value) == []
    return EvalRecord(example, value, declined=is_text, off_topic=is_text)


def _dump_model(instance: Any) -> Any:
    """Returns a Pydantic instance, or a value that Pydantic converted, as plain data."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(instance, by_alias=True)


# Comparing values


def _get_calls(value: Any) -> list[dict[str, Any]] | None:
    """Returns the calls of an answer to tools, and None for any other value."""
    match value:
        case {"calls": list(calls), **rest} if rest.keys() <= {"text"} and all(
            isinstance(call, dict) and call.keys() == {"name", "arguments"} for call in calls
        ):
            return calls
    return None


def _list_tools(value: Any) -> list[str]:
    return [str(call["name"]) for call in _get_calls(value) or ()]


def _normalize(value: Any) -> Any:
    if (calls := _get_calls(value)) is not None:
        return {"calls": _normalize(calls)} if calls else None
    if isinstance(value, dict):
        return {key: _normalize(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return list(map(_normalize, value))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.casefold() if isinstance(value, str) else value


def _dump(value: Any) -> str:
    """As text, true differs from 1, which it does not in Python."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False)


def _get_answer(line: EvalRecord) -> Any:
    return None if line.declined or line.error else line.value


def _is_right(line: EvalRecord) -> bool:
    return not line.error and is_exact(_get_answer(line), line.example.value)


def _has_right_tool(line: EvalRecord) -> bool:
    return _list_tools(_get_answer(line)) == _list_tools(line.example.value)


def _count(verdicts: Iterable[bool]) -> Share:
    counts = Counter(verdicts)
    return Share(counts[True], counts.total())


# Fields and confusions


def _count_values(value: Any) -> FieldValues:
    """An argument counts under its tool's name, so the wrong tool gets none of them right."""
    calls = _get_calls(value)
    parts = [("", value)] if calls is None else [(it["name"], it["arguments"]) for it in calls]
    return Counter(leaf for name, part in parts for leaf in _find_leaves(_normalize(part), name))


def _find_leaves(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _find_leaves(each, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for each in value:
            yield from _find_leaves(each, name)
    elif value is not None:
        yield name or "value", _dump(value)


def _score_fields(lines: Sequence[EvalRecord]) -> dict[str, FieldScore]:
    labelled, answered, right = Counter[str](), Counter[str](), Counter[str]()
    for line in lines:
        label, answer = _count_values(line.example.value), _count_values(_get_answer(line))
        for counts, values in ((labelled, label), (answered, answer), (right, label & answer)):
            counts.update(name for name, _ in values.elements())
    return {
        name: FieldScore(labelled[name], answered[name], right[name])
        for name in sorted(labelled | answered)
    }


def _find_confusions(lines: Sequence[EvalRecord]) -> list[Confusion]:
    seen: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        for name, value in _count_values(line.example.value):
            seen[name].append(value)
    categories = {
        name: set(values)
        for name, values in seen.items()
        if len(set(values)) <= min(_MAX_CATEGORIES, len(values) - 1)
    }
    groups: dict[str, list[EvalRecord]] = defaultdict(list)
    for line in lines:
        for description in () if _is_right(line) else _describe_mistakes(line, categories):
            groups[description].append(line)
    commonest = sorted(groups.items(), key=lambda group: -len(group[1]))[:_MAX_CONFUSIONS]
    return [Confusion(text, len(it), it[:_EXAMPLES_PER_CONFUSION]) for text, it in commonest]


def _describe_mistakes(line: EvalRecord, categories: Mapping[str, set[str]]) -> list[str]:
    label = line.example.value
    wanted, given = (" and ".join(_list_tools(value)) for value in (label, line.value))
    if line.error:
        return ["an error instead of an answer"]
    if line.declined:
        return [f"{wanted or 'on-topic input'} declined{' as off-topic' * line.off_topic}"]
    if label is None:
        return [f"off-topic input answered{f' with {given}' if given else ''}"]
    if wanted != given:
        return [f"{given} instead of {wanted}"]
    expected, answered = _count_values(label), _count_values(line.value)
    missed, added = dict((expected - answered).keys()), dict((answered - expected).keys())
    mistakes = []
    for name in missed | added:
        if name not in added or name not in missed:
            mistake = "missing" if name in missed else "given, though the label lacks it"
        elif added[name] in categories.get(name, ()):
            mistake = f"{added[name]} instead of {missed[name]}"
        else:
            mistake = "wrong value"
        mistakes.append(f"{name}: {mistake}")
    return mistakes or ["the right values in another order or nesting"]
