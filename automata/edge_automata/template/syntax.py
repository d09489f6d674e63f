"""The text of a template, cut into slots and the fixed text between them."""

import json
import re
from dataclasses import dataclass, replace

from edge_automata.errors import GrammarError
from edge_automata.places import line_and_column
from edge_automata.specs import Choice, JsonSchema, Regex, SlotSpec, Template, Tools

MAX_SLOTS = 1_000

_STOP_CHARACTERS = 16
"""A model cannot be expected to write a long fixed text unaided, only to start it."""


@dataclass(frozen=True)
class FreeText:
    is_line: bool
    most: int | None = None  # characters


@dataclass(frozen=True)
class Thinking:
    most: int | None = None  # characters


@dataclass(frozen=True)
class Integer:
    """Digits alone. Unlike JSON's integer it has no `.0`, so a full stop can follow it."""


Kind = FreeText | Thinking | Integer | SlotSpec


@dataclass(frozen=True)
class Slot:
    name: str
    kind: Kind
    place: str
    after: str = ""
    """The fixed text up to the next slot."""

    @property
    def owner(self) -> str:
        """How the place of a fault in its type begins."""
        return f"{self.place}, slot {self.name}"

    @property
    def stop(self) -> str:
        """The start of `after` that ends free text, where it first occurs."""
        stop = self.after[:_STOP_CHARACTERS]
        is_line = isinstance(self.kind, FreeText) and self.kind.is_line
        return "".join(stop.partition("\n")[:2]) if is_line else stop


@dataclass(frozen=True)
class Outline:
    opening: str
    slots: tuple[Slot, ...]


_FIXED = re.compile(r"(?:[^{}]+|\{\{|\}\})*")
_NAME = re.compile(r"\{ *([^\W\d]\w*) *(?:(:) *|(?=\}))")
_REGEX = re.compile(r"/((?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\[\n])*)/")
_WORDS = re.compile(r"[^{}\n]*")
_BOUNDED = re.compile(r"(line|text|think)(?:\( *([1-9][0-9]{0,8}) *\))?")
_CLOSE = re.compile(r" *\}")
_SIMPLE: dict[str, Kind] = {
    "int": Integer(),
    "number": JsonSchema({"type": "number"}),
    "bool": JsonSchema({"type": "boolean"}),
}


def outline_of(template: Template) -> Outline:
    text = template.text
    if surrogate := re.search("[\ud800-\udfff]", text):
        reason = "this is a lone surrogate, which is no character; remove it"
        raise GrammarError(reason, line_and_column(text, surrogate.start()))
    opening, at = _fixed(text, 0)
    slots: dict[str, Slot] = {}
    while at < len(text):
        slot, at = _slot(template, at)
        if slot.name in slots:
            raise GrammarError(f"an earlier slot is named {slot.name}; rename one", slot.place)
        if len(slots) == MAX_SLOTS:
            raise GrammarError(f"there are over {MAX_SLOTS:,} slots; use fewer", slot.place)
        after, at = _fixed(text, at)
        slots[slot.name] = replace(slot, after=after)
    if not slots:
        raise GrammarError("the template has no slot; write one as {name} or {name:int}")
    if unknown := [name for name in template.slots if name not in slots]:
        raise GrammarError(
            f"`slots` names {unknown[0]!r}, but the text has only {', '.join(slots)}"
        )
    return Outline(opening, tuple(slots.values()))


def _fixed(text: str, at: int) -> tuple[str, int]:
    fixed = _run(_FIXED, text, at)
    return fixed.replace("{{", "{").replace("}}", "}"), at + len(fixed)


def _slot(template: Template, start: int) -> tuple[Slot, int]:
    text, place = template.text, line_and_column(template.text, start)
    if not (opened := _NAME.match(text, start)):
        reason = "this is no slot; write {name} or {name:type}, or double a brace that is text"
        raise GrammarError(reason, place)
    name, at = opened[1], opened.end()
    kind: Kind = template.slots.get(name, FreeText(is_line=True))
    if opened[2]:
        if name in template.slots:
            raise GrammarError(f"{name} has a type here and one in `slots`; remove one", place)
        try:
            kind, at = _kind(text, at)
        except GrammarError as error:
            raise GrammarError(f"in the slot {name}, {error}", place) from None
    if not (closed := _CLOSE.match(text, at)):
        raise GrammarError(f"the slot {name} is not closed after its type; add }}", place)
    return Slot(name, kind, place), closed.end()


def _kind(text: str, at: int) -> tuple[Kind, int]:
    if text.startswith(("{", "["), at):
        return _json_kind(text, at)
    if regex := _REGEX.match(text, at):
        return Regex(regex[1]), regex.end()
    words = _run(_WORDS, text, at).rstrip()
    end = at + len(words)
    if words in _SIMPLE:
        return _SIMPLE[words], end
    if bounded := _BOUNDED.fullmatch(words):
        name, most = bounded[1], int(bounded[2]) if bounded[2] else None
        return (Thinking(most) if name == "think" else FreeText(name == "line", most)), end
    options = [option.strip() for option in words.split("|")]
    if len(options) > 1 and all(options):
        return Choice(options), end
    raise GrammarError(
        f"{words!r:.80} is no type; use line, text or think, each with a limit such as (200) if "
        "you like, which counts characters and not tokens; or int, number, bool, one|other, "
        "/regex/, a JSON Schema or a JSON list of tools"
    )


def _json_kind(text: str, at: int) -> tuple[Kind, int]:
    # Imported here, so that a device that reads answers to other templates never pays for it.
    from edge_automata.sources.strict_json import parse_json

    try:
        _, end = json.JSONDecoder().raw_decode(text, at)
    except (ValueError, RecursionError) as error:
        raise GrammarError(f"the type is not JSON ({error}); mend it") from None
    value = parse_json(text[at:end])
    return Tools(value, format="json") if isinstance(value, list) else JsonSchema(value), end


def _run(pattern: re.Pattern[str], text: str, at: int) -> str:
    found = pattern.match(text, at)
    return found[0] if found else ""
