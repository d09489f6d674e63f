"""Splits a Lark grammar into lexemes, and decodes its strings.

The lark library's own lexer cannot do this, since llguidance's syntax embeds JSON.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from edge_automata.errors import GrammarError
from edge_automata.fsm.compile_budget import poll_interrupt
from edge_automata.places import locate_offset

_LEXEME = re.compile(
    r"""(?P<blank>[ \t\f\ufeff]+ | \\[ ]*\n | (?://|\#)[^\n]*)
      | (?P<newline>\n)
      | (?P<name>_*[A-Za-z](?:[A-Za-z0-9_]|-(?!>))*)
      | (?P<string>(?:"(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*') i?)
      | (?P<regex>/(?:[^/\\]|\\[\s\S])+/[imslux]*)
      | (?P<count>\{\s*(?:[0-9]+\s*(?:,\s*(?:[0-9]+\s*)?)? | ,\s*(?:[0-9]+\s*)?)\})
      | (?P<number>[+-]?[0-9]+)
      | (?P<special><[^<>\s\ud800-\udfff]+>)
      | (?P<json>%(?:json|regex|llguidance)\b\s*)
      | (?P<directive>%\w+)
      | (?P<mark>-> | \.\. | :(?!:) | [.,=|&~!?*+()\[\]{}])""",
    re.VERBOSE,
)
_LEXEME_STEPS = 10
_STRAY_CHARACTERS = {
    '"': 'this string is never closed; add " on the same line',
    "'": "this string is never closed; add ' on the same line",
    "/": "this regex is never closed; add /",
    "<": 'this token is never closed; add >, or write "<" for the character',
    "@": "another grammar cannot be referred to; copy its rules in, or write %json {...}",
    ":": "a rule is written name: ..., without the ::= of GBNF or the :: of a parametric rule",
}

_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)")
_SHORT_ESCAPES = dict(zip("bfnrt\\/\"'", "\b\f\n\r\t\\/\"'", strict=True))


class Lexeme(NamedTuple):
    kind: str
    """A group name of `_LEXEME`, the text itself for a mark, or "end"."""
    text: str
    place: str


def scan_lexemes(source: str) -> Iterator[Lexeme]:
    """Yields the lexemes, without blanks and comments. A JSON directive includes its value."""
    source = re.sub(r"\r\n?", "\n", source)
    at, line, line_start = 0, 1, 0
    while at < len(source):
        poll_interrupt(_LEXEME_STEPS)
        place = f"line {line}, column {at - line_start + 1}"
        if not (found := _LEXEME.match(source, at)):
            fallback = f"{source[at]!r} is not allowed here; put literal text in double quotes"
            raise GrammarError(_STRAY_CHARACTERS.get(source[at], fallback), place)
        kind = found[0] if found["mark"] else str(found.lastgroup)
        end = _skip_json(source, found.end()) if kind == "json" else found.end()
        text = source[at:end]
        if kind == "regex" and "\n" in text and "x" not in text.rpartition("/")[2]:
            raise GrammarError("this regex spans lines; close it with /, or add the flag x", place)
        if kind != "blank":
            yield Lexeme(kind, text, place)
        if "\n" in text:
            line, line_start = line + text.count("\n"), at + text.rindex("\n") + 1
        at = end
    yield Lexeme("end", "", f"line {line}, column {at - line_start + 1}")


def _skip_json(source: str, start: int) -> int:
    try:
        return json.JSONDecoder(parse_int=str).raw_decode(source, start)[1]
    except json.JSONDecodeError as error:
        reason = f"this is not JSON: {error.msg.removesuffix(' at')}"
        raise GrammarError(
            f"{reason}. JSON takes double quotes, and has no comments or trailing commas",
            locate_offset(source, error.pos),
        ) from None
    except RecursionError:
        reason = "this JSON nests too deeply; flatten it with $ref"
        raise GrammarError(reason, locate_offset(source, start)) from None


def decode_string(lexeme: Lexeme) -> str:
    """Returns the text of a string. An unknown escape keeps its backslash, as it does in lark."""

    def decode_escape(found: re.Match[str]) -> str:
        if found[1] in "xuU":
            reason = f"{found[0]} needs a code; write \\xHH, \\uHHHH or \\UHHHHHHHH"
            raise GrammarError(reason, lexeme.place)
        is_code = len(found[1]) > 1
        return chr(int(found[1][1:], 16)) if is_code else _SHORT_ESCAPES.get(found[1], found[0])

    return join_surrogates(
        _ESCAPE.sub(decode_escape, lexeme.text.removesuffix("i")[1:-1]), lexeme.place
    )


def join_surrogates(text: str, place: str) -> str:
    """Turns each pair of surrogates into its character, and refuses one that is alone."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        reason = "this text holds a lone surrogate, which is not valid Unicode; remove it"
        raise GrammarError(reason, place) from None
