"""Splits labels into fields, and decides from the examples how each field is to be found."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from edge_automata import JsonSchema, Template, Tools
from edge_automata.runtime import Spec
from edge_decode.examples.features import Sentence
from edge_decode.parsers.fields import FieldPath, FieldType, find_field_type
from edge_decode.parsers.mentions import find_durations
from edge_decode.parsers.writer import write_answer

# The classes of a classifier are JSON texts, or one of these. No tool has such a name either.
OFF_TOPIC, SEVERAL_CALLS, ABSENT, PRESENT = "(off-topic)", "(several)", "(absent)", "(present)"
EMPTY = frozenset({ABSENT, "null", "[]"})
"""The classes that stand for no value."""

_COPIED_SHARE = 0.9
"""If this share of a field's texts is in the input, the others are taken for faulty labels."""
_PARTLY_COPIED_SHARE = 0.25
_MAX_SINGLETONS = 0.1
"""Values that repeat are a closed set, if no more than this share of them occurs just once."""
_MAX_OPTIONS = 256
_MIN_NAMED = 6
TIME_UNITS = (60, 1, 3600, 86400, 0)
"""Of those that explain the most labels, the first is taken."""


@dataclass(frozen=True)
class FieldPlan:
    """How one field of one tool is found. If neither way finds it, the model writes it."""

    path: FieldPath
    classes: tuple[str, ...]
    """What a classifier picks from: options, or PRESENT and `missing`. Empty if none is needed."""
    is_copied: bool
    """Whether the tagger looks for it."""
    is_whole: bool
    """Whether no example copies only a part of a name or number, so that no answer should."""
    is_named: bool
    """Whether the examples always name its option, so that an input that does not has none."""
    missing: str | None
    """What stands for no value: ABSENT, "null" or "[]". None if it must have one."""
    is_number: bool
    unit: int
    """If the number is a length of time: the seconds in its unit. Else 0."""
    is_list: bool
    count: int
    """How many examples have a value for it."""

    @property
    def name(self) -> str:
        return "/".join(self.path)


def get_intent(spec: Spec, value: Any) -> str:
    """Returns a label's tool, or the tag of its alternative in a union. Else it is ""."""
    if value is None:
        return OFF_TOPIC
    if isinstance(spec, Tools):
        return SEVERAL_CALLS if len(value["calls"]) > 1 else str(value["calls"][0]["name"])
    root = FieldType.from_schema(spec.schema) if isinstance(spec, JsonSchema) else FieldType()
    branches = [FieldType((branch,), root.root) for branch in root.branches]
    for key in value if isinstance(value, dict) and len(branches) > 1 else ():
        if all(len(branch.get_child(key).options) == 1 for branch in branches):
            return dump(value[key])
    return ""


def fits_grammar(spec: Spec, value: Any) -> bool:
    """Whether a label has the shape of the grammar's answers, and its tools, keys and options."""
    if value is None:
        return True
    try:
        write_answer(spec, value)
    except ValueError:
        return False
    if not isinstance(spec, Tools):
        return _fits_field(get_field_type(spec, "", ()), value)
    names = {tool["name"] for tool in spec.tools}
    return all(
        call["name"] in names
        and _fits_field(get_field_type(spec, call["name"], ()), call["arguments"])
        for call in value["calls"]
    )


def _fits_field(field: FieldType, value: Any) -> bool:
    if isinstance(value, dict) and field.keys:
        required = field.get_keyword("required") if len(field.branches) == 1 else None
        return value.keys() >= set(required or ()) and all(
            (key in field.keys or bool(field.get_child(key).branches))
            and _fits_field(field.get_child(key), it)
            for key, it in value.items()
        )
    return value is None or not field.options or value in field.options


def get_field_type(spec: Spec, intent: str, path: FieldPath) -> FieldType:
    """The path of a tool's field starts at its arguments."""
    whole = ("calls", "0", "arguments", *path) if isinstance(spec, Tools) else path
    return find_field_type(spec, whole, intent) or FieldType()


def get_fields(spec: Spec, value: Any) -> Any:
    """Returns the part of a label that paths start at."""
    return value["calls"][0]["arguments"] if isinstance(spec, Tools) else value


def get_class(fields: Any, path: FieldPath) -> str:
    """Returns the value at a path as JSON, or ABSENT."""
    for step in path:
        if not isinstance(fields, dict) or step not in fields:
            return ABSENT
        fields = fields[step]
    return dump(fields)


def list_items(plan: FieldPlan, text: str) -> list[Any]:
    """Returns the strings or numbers that a field's class holds."""
    value = None if text == ABSENT else json.loads(text)
    return [] if value is None else value if plan.is_list else [value]


def dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def plan_fields(
    spec: Spec, intent: str, labels: Sequence[Any], sentences: Sequence[Sentence]
) -> list[FieldPlan]:
    """Returns a plan for each field of one intent, given the fields of its examples."""
    return [
        _plan_field(
            path,
            get_field_type(spec, intent, path),
            [get_class(it, path) for it in labels],
            sentences,
        )
        for path in _list_paths(spec, intent, (), labels)
    ]


def _list_paths(
    spec: Spec, intent: str, path: FieldPath, values: Sequence[Any]
) -> Iterator[FieldPath]:
    """Splits an object into its members if every example has it, with declared keys alone."""
    is_template = isinstance(spec, Template) and not path
    keys = list(values[0]) if is_template else get_field_type(spec, intent, path).keys
    if not all(isinstance(value, dict) and value.keys() <= set(keys) for value in values):
        yield path
        return
    for key in keys:
        members = [value.get(key) for value in values]
        if (
            any(key in value for value in values)
            or len(get_field_type(spec, intent, path).branches) == 1
        ):
            yield from _list_paths(spec, intent, (*path, key), members)


def _plan_field(
    path: FieldPath, field: FieldType, classes: Sequence[str], sentences: Sequence[Sentence]
) -> FieldPlan:
    empty = Counter(each for each in classes if each in EMPTY)
    missing = next(iter(dict(empty.most_common(1))), "null" if field.is_nullable else None)
    pairs = zip(classes, sentences, strict=True)
    given = [(json.loads(text), sentence) for text, sentence in pairs if text not in empty]
    is_list = bool(given) and all(isinstance(value, list) for value, _ in given)
    items = [(it, sentence) for value, sentence in given for it in (value if is_list else [value])]
    is_number = bool(items) and all(type(item) in (int, float) for item, _ in items)
    unit = _find_time_unit(items) if is_number else 0
    spans = [(s, span) for item, s in items for span in s.find_spans(item, unit)[:1]]
    copied = len(spans) / max(len(items), 1)
    is_all_copied = copied >= (1 if is_number else _COPIED_SHARE)

    counts = Counter(dump(value) for value, _ in given)
    singletons = list(counts.values()).count(1) / max(len(given), 1)
    is_closed = not (is_number or is_all_copied) and singletons <= _MAX_SINGLETONS
    options = sorted({*counts, *map(dump, field.options)} if field.options or is_closed else ())
    is_named = False
    if 0 < len(options) <= _MAX_OPTIONS and not (is_number and is_all_copied):
        found, is_copied = options, False
        is_said = all(isinstance(it, str) and s.mentions.has_name(it) for it, s in given)
        is_named = is_said and len(options) > 2 and len(given) >= _MIN_NAMED
    elif is_all_copied:
        found, is_copied = [], True
    else:
        found, is_copied = [PRESENT] * bool(given), copied >= _PARTLY_COPIED_SHARE and not is_list
    if (found or not is_copied) and missing:
        found = [*found, missing]
    is_whole = all(sentence.widen(*span) == span for sentence, span in spans)
    return FieldPlan(
        path,
        tuple(found),
        is_copied,
        is_whole,
        is_named,
        missing,
        is_number,
        unit,
        is_list,
        len(given),
    )


def _find_time_unit(items: Sequence[tuple[Any, Sentence]]) -> int:
    """Returns the seconds in the unit that the numbers count time in, or 0 if they do not."""
    unit = max(TIME_UNITS, key=lambda unit: sum(bool(s.find_spans(n, unit)) for n, s in items))
    durations = ((n, each.value) for n, sentence in items for each in find_durations(sentence.text))
    return unit if any(n * unit == seconds for n, seconds in durations) else 0
