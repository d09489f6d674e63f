"""Parses a template into slots and the fixed text between them."""

import json
import re
from dataclasses import dataclass, replace

from edge_automata.errors import GrammarError
from edge_automata.frontends.specs import Choice, JsonSchema, Regex, SlotSpec, Template, Tools
from edge_automata.places import locate_offset

MAX_SLOTS = 1_000

_STOP_CHARACTERS = 16
"""The length of a stop string. A model can start a long fixed text, but not write all of it."""


@dataclass(frozen=True)
class TextSlot:
    """Free text: `{name}`, `{name:line}` or `{name:text}`."""

    is_line: bool
    max_length: int | None = None  # in characters


@dataclass(frozen=True)
class ThinkingSlot:
    """A reasoning block between `<think>` and `</think>`: `{name:think}`."""

    max_length: int | None = None  # in characters


@dataclass(frozen=True)
class IntegerSlot:
    """`{name:int}`. Unlike a JSON integer it cannot end in `.0`, so a full stop can follow it."""


SlotKind = TextSlot | ThinkingSlot | IntegerSlot | SlotSpec


@dataclass(frozen=True)
class TemplateSlot:
    name: str
    kind: SlotKind
    place: str
    """The slot's line and column in the template."""
    after: str = ""
    """The fixed text up to the next slot."""

    @property
    def owner(self) -> str:
        """The prefix for the location of an error inside the slot's type."""
        return f"{self.place}, slot {self.name}"

    @property
    def stop(self) -> str:
        """The stop string of a free text slot: the first characters of `after`."""
        stop = self.after[:_STOP_CHARACTERS]
        is_line = isinstance(self.kind, TextSlot) and self.kind.is_line
        return "".join(stop.partition("\n")[:2]) if is_line else stop


@dataclass(frozen=True)
class ParsedTemplate:
    opening: str
    """The fixed text before the first slot."""
    slots: tuple[TemplateSlot, ...]


_FIXED = re.compile(r"(?:[^{}]+|\{\{|\}\})*")
_NAME = re.compile(r"\{ *([^\W\d]\w*) *(?:(:) *|(?=\}))")
_REGEX = re.compile(r"/((?:\\.|\[(?:\\.|[^\]\\\n])*\]|[^/\\\[\n])*)/")
_WORDS = re.compile(r"[^{}\n]*")
_BOUNDED = re.compile(r"(line|text|think)(?:\( *([1-9][0-9]{0,8}) *\))?")
_CLOSE = re.compile(r" *\}")
_SIMPLE: dict[str, SlotKind] = {
    "int": IntegerSlot(),
    "number": JsonSchema({"type": "number"}),
    "bool": JsonSchema({"type": "boolean"}),
}


def parse_template(template: Template) -> ParsedTemplate:
    text = template.text
    if surrogate := re.search("[\ud800-\udfff]", text):
        reason = "this is a lone surrogate, which is not valid Unicode; remove it"
        raise GrammarError(reason, locate_offset(text, surrogate.start()))
    opening, at = _parse_fixed_text(text, 0)
    slots: dict[str, TemplateSlot] = {}
    while at < len(text):
        slot, at = _parse_slot(template, at)
        if slot.name in slots:
            raise GrammarError(f"an earlier slot is named {slot.name}; rename one", slot.place)
        if len(slots) == MAX_SLOTS:
            raise GrammarError(f"there are over {MAX_SLOTS:,} slots; use fewer", slot.place)
        after, at = _parse_fixed_text(text, at)
        slots[slot.name] = replace(slot, after=after)
    if not slots:
        raise GrammarError("the template has no slot; write one as {name} or {name:int}")
    if unknown := [name for name in template.slots if name not in slots]:
        raise GrammarError(
            f"`slots` names {unknown[0]!r}, but the text has only {', '.join(slots)}"
        )
    return ParsedTemplate(opening, tuple(slots.values()))


def _parse_fixed_text(text: str, at: int) -> tuple[str, int]:
    fixed = _match_text(_FIXED, text, at)
    return fixed.replace("{{", "{").replace("}}", "}"), at + len(fixed)


def _parse_slot(template: Template, start: int) -> tuple[TemplateSlot, int]:
    """Parses the slot at `start`. Returns it and the offset after its closing brace."""
    text, place = template.text, locate_offset(template.text, start)
    if not (opened := _NAME.match(text, start)):
        reason = "this is not a slot; write {name} or {name:type}, or {{ and }} for literal braces"
        raise GrammarError(reason, place)
    name, at = opened[1], opened.end()
    kind: SlotKind = template.slots.get(name, TextSlot(is_line=True))
    if opened[2]:
        if name in template.slots:
            raise GrammarError(f"{name} has a type here and one in `slots`; remove one", place)
        try:
            kind, at = _parse_kind(text, at)
        except GrammarError as error:
            raise GrammarError(f"in the slot {name}, {error}", place) from None
    if not (closed := _CLOSE.match(text, at)):
        raise GrammarError(f"the slot {name} is not closed after its type; add }}", place)
    return TemplateSlot(name, kind, place), closed.end()


def _parse_kind(text: str, at: int) -> tuple[SlotKind, int]:
    if text.startswith(("{", "["), at):
        return _parse_json_kind(text, at)
    if regex := _REGEX.match(text, at):
        return Regex(regex[1]), regex.end()
    words = _match_text(_WORDS, text, at).rstrip()
    end = at + len(words)
    if words in _SIMPLE:
        return _SIMPLE[words], end
    if bounded := _BOUNDED.fullmatch(words):
        name, max_length = bounded[1], int(bounded[2]) if bounded[2] else None
        return (
            ThinkingSlot(max_length) if name == "think" else TextSlot(name == "line", max_length)
        ), end
    options = [option.strip() for option in words.split("|")]
    if len(options) > 1 and all(options):
        return Choice(options), end
    raise GrammarError(
        f"{words!r:.80} is not a slot type; use line, text or think, optionally with a limit such "
        "as (200), which counts characters and not tokens; or int, number, bool, one|other, "
        "/regex/, a JSON Schema or a JSON list of tools"
    )


def _parse_json_kind(text: str, at: int) -> tuple[SlotKind, int]:
    # Imported lazily, because it imports the JSON Schema front end, which few templates need.
    from edge_automata.frontends.strict_json import parse_json

    try:
        _, end = json.JSONDecoder().raw_decode(text, at)
    except (ValueError, RecursionError) as error:
        raise GrammarError(f"the type is not JSON ({error}); fix it") from None
    value = parse_json(text[at:end])
    return Tools(value, format="json") if isinstance(value, list) else JsonSchema(value), end


def _match_text(pattern: re.Pattern[str], text: str, at: int) -> str:
    found = pattern.match(text, at)
    return found[0] if found else ""
