"""Makes new examples from few, by changing a value in a prompt and in its label together.

A model that sees each sentence with ever other names and numbers learns to copy them. Otherwise it
learns them by heart.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from math import comb
from random import Random
from typing import Any, NamedTuple

from edge_automata import Tools
from edge_automata.runtime import Spec
from edge_decode.examples.example import Example
from edge_decode.examples.labels import TIME_UNITS, dump
from edge_decode.parsers.fields import FieldType, find_field_type
from edge_decode.parsers.mentions import find_durations, find_numbers, split_name

_SWAP_CHANCE = 0.75
_INVENT_CHANCE = 0.4
_NAMED_SHARE = 0.4
"""An option that prompts name less often is a category, and its word there is a coincidence."""
_DISTINCT_SHARE = 0.6
"""A field with more distinct values than this can have any text."""
_DERIVED_SHARE = 0.2
"""A field is worked out from the prompt, and not copied, if this share of its values is unsaid."""
_MIN_PAIRS = 2
_MIN_REPEATED_LETTERS = 4
"""A shorter value that the prompt has twice may mean two things."""
_MAX_RANGE = 1000
_DIGITS = re.compile(r"[0-9]{1,18}")

_Path = tuple[str | int, ...]
_Span = tuple[int, int]
_Name = tuple[str, ...]
"""A field's tool, or "", and its keys. The items of a list share one."""


class _Phrase(NamedTuple):
    """A value, and the words for it in a prompt."""

    text: str
    value: Any


@dataclass(frozen=True)
class _Leaf:
    path: _Path
    name: _Name
    field: FieldType
    value: Any


@dataclass(frozen=True)
class _Mention:
    leaf: _Leaf
    phrase: _Phrase
    spans: Sequence[_Span]
    unit: int = 0
    """For a length of time: the seconds in the value's unit."""


class _Parsed(NamedTuple):
    example: Example
    mentions: Sequence[_Mention]
    values: Mapping[_Name, str]
    """The JSON text of every leaf that is not null."""
    said: Collection[_Name]
    """The leaves whose value stands in the prompt."""


class Augmenter:
    """Draws only on the examples that it is given, and on `lists`."""

    def __init__(
        self, spec: Spec, examples: Sequence[Example], lists: Mapping[str, Sequence[str]]
    ) -> None:
        self._lists = lists
        self._parsed = [_parse(spec, example) for example in examples]
        self._having: dict[_Name, list[_Parsed]] = defaultdict(list)
        self._donors: dict[tuple[_Name, int], list[tuple[_Phrase, _Parsed]]] = defaultdict(list)
        for parsed in self._parsed:
            for name in parsed.values:
                self._having[name].append(parsed)
            for mention in parsed.mentions:
                self._donors[mention.leaf.name, mention.unit].append((mention.phrase, parsed))
        self._derived = [
            name
            for name, having in self._having.items()
            if sum(name not in it.said for it in having) > _DERIVED_SHARE * len(having)
        ]
        self._may_decide = cache(self._check_dependence)
        self._is_open = cache(self._check_openness)
        self._find_agreeing = cache(self._list_agreeing)

    def vary(self, index: int, random: Random) -> Example:
        """Returns an example with other values. The grammar may refuse it."""
        parsed = self._parsed[index]
        prompt, label = parsed.example.prompt, deepcopy(parsed.example.value)
        edits = []
        for mention in parsed.mentions:
            if random.random() < _SWAP_CHANCE:
                phrase = self._draw(mention, parsed, random)
                label = _replace_leaf(label, mention.leaf.path, phrase.value)
                edits += [(span, phrase.text) for span in mention.spans]
        for (start, end), text in sorted(edits, reverse=True):
            prompt = prompt[:start] + text + prompt[end:]
        return Example(prompt, label, parsed.example.line)

    def _draw(self, mention: _Mention, parsed: _Parsed, random: Random) -> _Phrase:
        leaf, donors = mention.leaf, self._donors[mention.leaf.name, mention.unit]
        if leaf.field.options and len(donors) < _NAMED_SHARE * len(self._having[leaf.name]):
            return mention.phrase
        list_name = leaf.field.get_keyword("x-edge-list")
        has_number = any(not isinstance(it.phrase.value, str) for it in parsed.mentions)
        unsaid = (it for it in self._derived if it[0] == leaf.name[0] and it not in parsed.said)
        if decided := [
            it for it in unsaid if self._may_decide(leaf.name, it, bool(list_name), has_number)
        ]:
            if has_number:  # such as a total, or an alarm above a limit
                return mention.phrase
            # If "milk" is why the label says "dairy", only another dairy product may replace it.
            wanted = tuple((name, parsed.values.get(name)) for name in decided)
            return random.choice(self._find_agreeing(leaf.name, wanted))
        phrase, other = random.choice(donors)[0], random.choice(donors)[0]
        listed = self._lists.get(list_name)
        if random.random() > _INVENT_CHANCE:
            return phrase
        if options := leaf.field.text_options:
            return _Phrase(_say_option(option := random.choice(options)), option)
        if listed and random.random() < 0.5:
            return _Phrase(entry := random.choice(listed), entry)
        if not isinstance(phrase.value, str):
            return _invent_number(phrase, mention, random)
        if _DIGITS.search(phrase.value):
            text = _DIGITS.sub(lambda match: _lower_digits(match[0], random), phrase.text)
        else:
            is_open = list_name or self._is_open(leaf.name)
            text = _splice(phrase.text, other.text) if is_open else phrase.text
        return _Phrase(text, text) if phrase.text == phrase.value else phrase

    def _check_dependence(
        self, name: _Name, other: _Name, is_listed: bool, has_number: bool
    ) -> bool:
        """Whether one field may decide another. It takes examples to show that it does not.

        Only the entries of a list are presumed not to, since the device may get any others.
        """
        pairs = [(it.values[name], it.values.get(other)) for it in self._having[name]]
        count = len(pairs)
        differing = comb(count, 2) - _count_equal_pairs(second for _, second in pairs)
        if not differing:
            return count < _MIN_PAIRS
        repeated = _count_equal_pairs(first for first, _ in pairs)
        disagreeing = repeated - _count_equal_pairs(pairs)
        # Examples with the same value disagree about as often as any two do, if it decides nothing.
        agree_more = disagreeing < 0.5 * repeated * differing / comb(count, 2)
        if is_listed:
            return repeated >= _MIN_PAIRS and agree_more
        return has_number or agree_more or disagreeing < _MIN_PAIRS

    def _list_agreeing(
        self, name: _Name, wanted: Sequence[tuple[_Name, str | None]]
    ) -> list[_Phrase]:
        donors = self._donors[name, 0]
        return [it for it, donor in donors if all(donor.values.get(k) == v for k, v in wanted)]

    def _check_openness(self, name: _Name) -> bool:
        having = self._having[name]
        return len({it.values[name] for it in having}) > _DISTINCT_SHARE * len(having)


def _count_equal_pairs(items: Iterable[object]) -> int:
    return sum(comb(count, 2) for count in Counter(items).values())


def _parse(spec: Spec, example: Example) -> _Parsed:
    """Finds the words for each value. Values that cannot be changed alone have no mention."""
    leaves = [] if example.value is None else list(_list_leaves(spec, example.value))
    found = [it for leaf in leaves if (it := _find_mention(leaf, example.prompt))]
    found.sort(key=lambda mention: -len(mention.phrase.text))
    placed: list[_Mention] = []
    tangled = []
    for mention in found:
        inside = [it for it in placed if any(_overlaps(span, it.spans) for span in mention.spans)]
        free = [it for it in mention.spans if not any(_overlaps(it, each.spans) for each in inside)]
        is_long = len(mention.phrase.text) >= _MIN_REPEATED_LETTERS
        if len(free) == 1 or (free and is_long):
            placed.append(_Mention(mention.leaf, mention.phrase, free, mention.unit))
        elif not free:
            tangled += inside
    # A text that the model composes, such as a summary, may repeat a value.
    said = [mention.leaf for mention in found]
    composed = " ".join(str(leaf.value) for leaf in leaves if leaf not in said).casefold()
    kept = [it for it in placed if it not in tangled and it.phrase.text.casefold() not in composed]
    values = {leaf.name: dump(leaf.value) for leaf in leaves}
    return _Parsed(example, kept, values, {leaf.name for leaf in said})


def _list_leaves(spec: Spec, label: Any) -> Iterator[_Leaf]:
    def walk(value: Any, path: _Path, tool: str) -> Iterator[_Leaf]:
        if isinstance(value, dict | list):
            for step, member in value.items() if isinstance(value, dict) else enumerate(value):
                yield from walk(member, (*path, step), tool)
        elif value is not None:
            name = (tool, *(step for step in path if isinstance(step, str)))
            field = find_field_type(spec, tuple(map(str, path)), tool) or FieldType()
            yield _Leaf(path, name, field, value)

    if not isinstance(spec, Tools):
        return walk(label, (), "")
    calls = enumerate(label["calls"])
    return (
        leaf
        for index, call in calls
        for leaf in walk(call["arguments"], ("calls", index, "arguments"), call["name"])
    )


def _find_mention(leaf: _Leaf, prompt: str) -> _Mention | None:
    spans: list[_Span] = []
    unit = 0
    if isinstance(leaf.value, str):
        is_option = bool(leaf.field.options)
        text = _say_option(leaf.value) if is_option else leaf.value
        if text and (leaf.path or not is_option):  # a whole answer that is an option is a category
            matches = re.finditer(rf"(?<!\w){re.escape(text)}(?!\w)", prompt, re.IGNORECASE)
            spans = [match.span() for match in matches]
    elif not isinstance(leaf.value, bool):
        for unit in TIME_UNITS:
            numbers = find_durations(prompt) if unit else find_numbers(prompt)
            wanted = leaf.value * (unit or 1)
            if spans := [(start, end) for it, start, end in numbers if float(it) == wanted]:
                break
    return (
        _Mention(leaf, _Phrase(prompt[slice(*spans[0])], leaf.value), spans, unit)
        if spans
        else None
    )


def _overlaps(span: _Span, others: Sequence[_Span]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def _replace_leaf(label: Any, path: _Path, value: Any) -> Any:
    if path:
        label[path[0]] = _replace_leaf(label[path[0]], path[1:], value)
    return label if path else value


def _say_option(option: str) -> str:
    return " ".join(split_name(option)) if "_" in option else option


def _invent_number(phrase: _Phrase, mention: _Mention, random: Random) -> _Phrase:
    """Changes the first number in a phrase, and reads its value again."""
    first = next(find_numbers(phrase.text), None)
    if first is None or first.value != int(first.value):
        return phrase
    low, high = map(mention.leaf.field.get_keyword, ("minimum", "maximum"))
    is_bounded = low is not None and high is not None and 1 <= high - low <= _MAX_RANGE
    if is_bounded and first.value == phrase.value:
        number = random.randint(int(low), int(high))
    else:
        number = round(int(first.value) * random.uniform(0.6, 1.4)) + random.randint(0, 2)
    text = f"{phrase.text[: first.start]}{number}{phrase.text[first.end :]}"
    read = find_durations(text) if mention.unit else list(find_numbers(text))
    value = read[0].value / (mention.unit or 1) if len(read) == 1 else None
    return _Phrase(text, int(value)) if value is not None and value == int(value) else phrase


def _lower_digits(digits: str, random: Random) -> str:
    """Returns as many digits that count no higher, so a time, date or address stays one."""
    lowest = min(1 if digits[0] == "0" else 10 ** (len(digits) - 1), int(digits))
    return str(random.randint(lowest, int(digits))).zfill(len(digits))


def _splice(first: str, second: str) -> str:
    """Returns the start of one text with the end of another: by words, or else by letters."""
    if " " in first + second:
        head, tail = first.split(), second.split()
        return " ".join(head[: (len(head) + 1) // 2] + tail[len(tail) // 2 :])
    return first[: (len(first) + 1) // 2] + second[len(second) // 2 :]
