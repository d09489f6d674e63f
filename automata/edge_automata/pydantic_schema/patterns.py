"""Patterns for the types that Pydantic reads from a string, and that no format describes."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from edge_automata.schema.formats import HEX, IPV4, IPV6, PERCENT, UCS

WHOLE = r"(?:0|[1-9]\d*)"
_UNSIGNED = rf"{WHOLE}(?:\.\d+)?(?:[eE][+-]?\d\d?)?"
NUMBER = f"-?{_UNSIGNED}"
COMPLEX = rf"{NUMBER}(?:j|[+-]{_UNSIGNED}j)?"
FRACTION = rf"-?{WHOLE}(?:/[1-9]\d*|\.\d+)?"
BYTE_SIZE = r"(?:0|[1-9]\d{0,19})(?:\.\d{1,9})? ?(?i:b|[kmgtpe]i?b)?"

_ACCENTED = "à-öø-ÿāăąćčďđēėęěğīįıĺľłńňőœřśşšţťūůűųźżž"
"""Small Latin letters that every version of IDNA takes as they are."""
_ALPHANUMERIC = "[A-Za-z0-9]"
_FOREIGN_LABEL = f"[a-z0-9{_ACCENTED}]{{1,20}}"
"""Short enough for its Punycode to fit a label's 63 characters."""

_ATOM = rf"[A-Za-z0-9!#$%&'*+\-/=?^_`{{|}}~À-ÖØ-ÞßΑ-ΡΣ-Ωά-ώЀ-џ{_ACCENTED}]+"
_MAIL_LABEL = rf"{_ALPHANUMERIC}(?:[A-Za-z0-9\-]{{0,61}}{_ALPHANUMERIC})?"
_MAILBOX = rf"{_ATOM}(?:\.{_ATOM})*@(?:(?:{_MAIL_LABEL}|{_FOREIGN_LABEL})\.)+[A-Za-z]{{2,24}}"
_MAIL_RULES = (
    r"(?!(?:[^<]*<)?[^@< ]{65})(?![^@]*@(?:.*\.)?[^.]{2}--)"
    r"(?!.*\.(?i:arpa|invalid|local|localhost|onion|test)>?$)"
)
EMAIL = _MAIL_RULES + _MAILBOX
"""What the email-validator package takes: no quotes, no address literal, no reserved domain."""
_NAME = "[A-Za-z0-9À-ÖØ-öø-ſ]+"
NAME_EMAIL = rf"{_MAIL_RULES}(?:{_NAME}(?:[ '\-]{_NAME})* <{_MAILBOX}>|{_MAILBOX})"

_SPECIAL_SCHEMES = ("http", "https", "ws", "wss", "ftp")
"""Those that need a host under the WHATWG URL standard, which Pydantic follows."""
_LABEL_CHAR = rf"[A-Za-z0-9_\-{_ACCENTED}]"
_LAST_LABEL = rf"(?:[Xx]|\d*[A-WYZa-wyz{_ACCENTED}]){_LABEL_CHAR}*"
"""No number, decimal or hex, since that would make the host an IPv4 address."""
_HOST = rf"(?:(?:{_LABEL_CHAR}+\.)*{_LAST_LABEL}|{IPV4}|\[{IPV6}\])"
_NO_PUNYCODE = "(?![^/]*//[^/?#]*[Xx][Nn]--)"
_PORT = r"(?::(?:\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
_USER_CHAR = rf"(?:[A-Za-z0-9\-._~!$&'()*+;=]|{PERCENT})"
_USER = f"(?:(?:{_USER_CHAR}+(?::{_USER_CHAR}*)?|:{_USER_CHAR}+)@)?"
_PATH_CHAR = f"(?:{_USER_CHAR}|[,:@{UCS}])"
_PATH = f"(?:/{_PATH_CHAR}*)"
_QUERY = rf"(?:\?(?:{_PATH_CHAR}|[/?])*)?(?:#(?:{_PATH_CHAR}|[/?])*)?"

_FOLLOWING = (0x80, 0xBF)
_UTF8 = (
    ((0x00, 0x7F),),
    ((0xC2, 0xDF), _FOLLOWING),
    ((0xE0, 0xE0), (0xA0, 0xBF), _FOLLOWING),
    ((0xE1, 0xEC), _FOLLOWING, _FOLLOWING),
    ((0xED, 0xED), (0x80, 0x9F), _FOLLOWING),
    ((0xEE, 0xEF), _FOLLOWING, _FOLLOWING),
    ((0xF0, 0xF0), (0x90, 0xBF), _FOLLOWING, _FOLLOWING),
    ((0xF1, 0xF3), _FOLLOWING, _FOLLOWING, _FOLLOWING),
    ((0xF4, 0xF4), (0x80, 0x8F), _FOLLOWING, _FOLLOWING),
)
"""The range of each byte, for each form of a character."""

_JSON_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9A-CEFa-cef]' + f'{HEX}{{3}})*"'
_JSON_SCALARS = {
    "string": _JSON_STRING,
    "integer": f"-?{WHOLE}",
    "number": NUMBER,
    "boolean": "true|false",
    "null": "null",
}
_JSON_DEPTH = 3
"""Of the arrays and objects in a `Json` string, beyond those that its type spells out."""


def url(schemes: Sequence[str] | None, *, needs_host: bool, many_hosts: bool) -> str:
    """`schemes` is None where any is allowed."""
    server = _USER + _HOST + _PORT
    servers = f"{server}(?:,{server})*" if many_hosts else server
    named = "|".join(map(re.escape, schemes)) if schemes else r"[a-z][a-z0-9+.\-]*"
    ways = [f"(?!file:){_NO_PUNYCODE}[^:]+://{servers}{_PATH}*"]
    if not needs_host:
        not_special = f"(?!(?:{'|'.join(_SPECIAL_SCHEMES)}):)"
        ways.append(f"{not_special}[^:]+://{_PATH}+")
        if not many_hosts:
            ways.append(f"{not_special}(?!file:)[^:]+:{_PATH_CHAR}+{_PATH}*")
    return f"(?=(?:{named}):)(?:{'|'.join(way + _QUERY for way in ways)})"


def base64(signs: str, least: int = 0, most: int | None = None) -> str:
    """Of `least` to `most` bytes. `signs` are the last two letters of the alphabet."""
    letter = f"[A-Za-z0-9{re.escape(signs)}]"
    endings = ("", f"{letter}[AQgw]==", f"{letter}{{2}}[AEIMQUYcgkosw048]=")
    ways = []
    for extra, ending in enumerate(endings):
        first, last = max(0, -((extra - least) // 3)), None if most is None else (most - extra) // 3
        if last is None or first <= last:
            ways.append(f"(?:{letter}{{4}}){{{first},{'' if last is None else last}}}{ending}")
    return "|".join(ways)


@cache
def base64_text(signs: str) -> str:
    """Of valid UTF-8. Lookaheads refuse each kind of fault at each byte of a group of three."""
    alphabet = ascii_uppercase + ascii_lowercase + digits + signs

    def letters(values: Iterable[int]) -> str:
        return f"[{re.escape(''.join(alphabet[value] for value in values))}]"

    def byte(index: int, low: int, high: int) -> str:
        """From the start of a group, the two letters that spell a byte within a range."""
        groups, at = divmod(index, 3)
        low_bits = 2 * (at + 1)
        firsts: dict[str, list[int]] = defaultdict(list)
        for first in range(64):
            base = first << low_bits & 0xFF
            seconds = [it for it in range(64) if low <= base + (it >> 6 - low_bits) <= high]
            if seconds:
                firsts[letters(seconds)].append(first)
        pairs = "|".join(letters(values) + second for second, values in firsts.items())
        return f".{{{4 * groups + at}}}(?:{pairs})"

    def fault(at: int) -> str:
        """No character starts at this byte, or the one that does is followed by a stray byte."""
        characters = "|".join(
            "".join(f"(?={byte(at + step, *span)})" for step, span in enumerate(form))
            + f"(?!{byte(at + len(form), *_FOLLOWING)})"
            for form in _UTF8
        )
        return f"(?={byte(at, 0, 0xFF)})(?!{byte(at, *_FOLLOWING)}|{characters})"

    faults = "|".join(map(fault, range(3)))
    return f"(?!{byte(0, *_FOLLOWING)})(?!(?:....)*(?:{faults}))(?:{base64(signs)})"


def json_text(schema: Any, resolve: Callable[[Any], Any], depth: int = _JSON_DEPTH) -> str:
    """JSON of the types and keys that `schema` states. `resolve` follows a reference."""
    if not isinstance(schema, dict):
        schema = {}
    if "$ref" in schema:
        return json_text(resolve(schema), resolve, depth - 1) if depth >= 0 else "[^\\s\\S]"

    def inner(part: Any) -> str:
        return f"(?:{json_text(part, resolve, depth if part not in ({}, True) else depth - 1)})"

    def listed(item: str) -> str:
        return f"(?:{item}(?:, ?{item})*)?"

    if "const" in schema or "enum" in schema:
        values = schema.get("enum") or [schema["const"]]
        return "|".join(re.escape(json.dumps(value, ensure_ascii=False)) for value in values)
    if "anyOf" in schema and "type" not in schema:
        return "|".join(map(inner, schema["anyOf"]))
    kinds = schema.get("type", [*_JSON_SCALARS, *(("array", "object") if depth > 0 else ())])
    ways = []
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        if kind == "array" and "prefixItems" in schema:
            ways.append(rf"\[{', ?'.join(map(inner, schema['prefixItems']))}\]")
        elif kind == "array":
            ways.append(rf"\[{listed(inner(schema.get('items', {})))}\]")
        elif kind == "object" and "properties" in schema:
            members = (
                f"{re.escape(json.dumps(key, ensure_ascii=False))}: ?{inner(value)}"
                for key, value in schema["properties"].items()
            )
            ways.append(rf"\{{{', ?'.join(members)}\}}")
        elif kind == "object":
            member = f"{_JSON_STRING}: ?{inner(schema.get('additionalProperties', {}))}"
            ways.append(rf"\{{{listed(member)}\}}")
        else:
            ways.append(_JSON_SCALARS[kind])
    return "|".join(ways)
