"""Regular expressions for types that Pydantic parses from a string and no `format` describes."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from edge_automata.frontends.json_schema.document.formats import (
    HEX,
    IPV4,
    IPV6,
    PERCENT_ENCODED,
    UCSCHAR,
)

UNSIGNED_INTEGER = r"(?:0|[1-9]\d*)"
_UNSIGNED = rf"{UNSIGNED_INTEGER}(?:\.\d+)?(?:[eE][+-]?\d\d?)?"
NUMBER = f"-?{_UNSIGNED}"
COMPLEX = rf"{NUMBER}(?:j|[+-]{_UNSIGNED}j)?"
FRACTION = rf"-?{UNSIGNED_INTEGER}(?:/[1-9]\d*|\.\d+)?"
BYTE_SIZE = r"(?:0|[1-9]\d{0,19})(?:\.\d{1,9})? ?(?i:b|[kmgtpe]i?b)?"

_ACCENTED = "à-öø-ÿāăąćčďđēėęěğīįıĺľłńňőœřśşšţťūůűųźżž"
"""Lowercase Latin letters that every version of IDNA accepts unchanged."""
_ALPHANUMERIC = "[A-Za-z0-9]"
_IDN_LABEL = f"[a-z0-9{_ACCENTED}]{{1,20}}"
"""An internationalized label, short enough for its Punycode to fit in 63 characters."""

_ATOM = rf"[A-Za-z0-9!#$%&'*+\-/=?^_`{{|}}~À-ÖØ-ÞßΑ-ΡΣ-Ωά-ώЀ-џ{_ACCENTED}]+"
_MAIL_LABEL = rf"{_ALPHANUMERIC}(?:[A-Za-z0-9\-]{{0,61}}{_ALPHANUMERIC})?"
_MAILBOX = rf"{_ATOM}(?:\.{_ATOM})*@(?:(?:{_MAIL_LABEL}|{_IDN_LABEL})\.)+[A-Za-z]{{2,24}}"
_MAIL_RULES = (
    r"(?!(?:[^<]*<)?[^@< ]{65})(?![^@]*@(?:.*\.)?[^.]{2}--)"
    r"(?!.*\.(?i:arpa|invalid|local|localhost|onion|test)>?$)"
)
EMAIL = _MAIL_RULES + _MAILBOX
"""Addresses that email-validator accepts: no quotes, no address literal, no reserved domain."""
_NAME = "[A-Za-z0-9À-ÖØ-öø-ſ]+"
NAME_EMAIL = rf"{_MAIL_RULES}(?:{_NAME}(?:[ '\-]{_NAME})* <{_MAILBOX}>|{_MAILBOX})"

_SPECIAL_SCHEMES = ("http", "https", "ws", "wss", "ftp")
"""The schemes that need a host under the WHATWG URL standard, which Pydantic follows."""
_LABEL_CHAR = rf"[A-Za-z0-9_\-{_ACCENTED}]"
_LAST_LABEL = rf"(?:[Xx]|\d*[A-WYZa-wyz{_ACCENTED}]){_LABEL_CHAR}*"
"""The last label may not be a decimal or hex number, or the host would be an IPv4 address."""
_HOST = rf"(?:(?:{_LABEL_CHAR}+\.)*{_LAST_LABEL}|{IPV4}|\[{IPV6}\])"
_NO_PUNYCODE = "(?![^/]*//[^/?#]*[Xx][Nn]--)"
_PORT = r"(?::(?:\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]))?"
_USER_CHAR = rf"(?:[A-Za-z0-9\-._~!$&'()*+;=]|{PERCENT_ENCODED})"
_USER = f"(?:(?:{_USER_CHAR}+(?::{_USER_CHAR}*)?|:{_USER_CHAR}+)@)?"
_PATH_CHAR = f"(?:{_USER_CHAR}|[,:@{UCSCHAR}])"
_PATH = f"(?:/{_PATH_CHAR}*)"
_QUERY = rf"(?:\?(?:{_PATH_CHAR}|[/?])*)?(?:#(?:{_PATH_CHAR}|[/?])*)?"

_CONTINUATION_BYTE = (0x80, 0xBF)
_UTF8 = (
    ((0x00, 0x7F),),
    ((0xC2, 0xDF), _CONTINUATION_BYTE),
    ((0xE0, 0xE0), (0xA0, 0xBF), _CONTINUATION_BYTE),
    ((0xE1, 0xEC), _CONTINUATION_BYTE, _CONTINUATION_BYTE),
    ((0xED, 0xED), (0x80, 0x9F), _CONTINUATION_BYTE),
    ((0xEE, 0xEF), _CONTINUATION_BYTE, _CONTINUATION_BYTE),
    ((0xF0, 0xF0), (0x90, 0xBF), _CONTINUATION_BYTE, _CONTINUATION_BYTE),
    ((0xF1, 0xF3), _CONTINUATION_BYTE, _CONTINUATION_BYTE, _CONTINUATION_BYTE),
    ((0xF4, 0xF4), (0x80, 0x8F), _CONTINUATION_BYTE, _CONTINUATION_BYTE),
)
"""For each form of a UTF-8 sequence, the range of each of its bytes."""

_JSON_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9A-CEFa-cef]' + f'{HEX}{{3}})*"'
_JSON_SCALARS = {
    "string": _JSON_STRING,
    "integer": f"-?{UNSIGNED_INTEGER}",
    "number": NUMBER,
    "boolean": "true|false",
    "null": "null",
}
_MAX_JSON_DEPTH = 3
"""The limit on nested arrays and objects in a `Json` string, beyond those that its type states."""


def build_url(schemes: Sequence[str] | None, *, needs_host: bool, many_hosts: bool) -> str:
    """Returns a pattern for URLs with one of `schemes`, or with any scheme if that is None."""
    server = _USER + _HOST + _PORT
    servers = f"{server}(?:,{server})*" if many_hosts else server
    named = "|".join(map(re.escape, schemes)) if schemes else r"[a-z][a-z0-9+.\-]*"
    alternatives = [f"(?!file:){_NO_PUNYCODE}[^:]+://{servers}{_PATH}*"]
    if not needs_host:
        not_special = f"(?!(?:{'|'.join(_SPECIAL_SCHEMES)}):)"
        alternatives.append(f"{not_special}[^:]+://{_PATH}+")
        if not many_hosts:
            alternatives.append(f"{not_special}(?!file:)[^:]+:{_PATH_CHAR}+{_PATH}*")
    return f"(?=(?:{named}):)(?:{'|'.join(alternative + _QUERY for alternative in alternatives)})"


def build_base64(altchars: str, lowest: int = 0, highest: int | None = None) -> str:
    """Returns a pattern for the base64 of `lowest` to `highest` bytes.

    `altchars` are the last two characters of the alphabet.
    """
    letter = f"[A-Za-z0-9{re.escape(altchars)}]"
    endings = ("", f"{letter}[AQgw]==", f"{letter}{{2}}[AEIMQUYcgkosw048]=")
    alternatives = []
    for extra, ending in enumerate(endings):
        first, last = (
            max(0, -((extra - lowest) // 3)),
            None if highest is None else (highest - extra) // 3,
        )
        if last is None or first <= last:
            alternatives.append(
                f"(?:{letter}{{4}}){{{first},{'' if last is None else last}}}{ending}"
            )
    return "|".join(alternatives)


@cache
def build_base64_text(altchars: str) -> str:
    """Returns a pattern for the base64 of valid UTF-8.

    Lookaheads reject each kind of encoding error at each byte of a group of three.
    """
    alphabet = ascii_uppercase + ascii_lowercase + digits + altchars

    def match_letters(values: Iterable[int]) -> str:
        return f"[{re.escape(''.join(alphabet[value] for value in values))}]"

    def match_byte(index: int, low: int, high: int) -> str:
        """Matches from the start of a group, if the byte at `index` is within a range."""
        groups, at = divmod(index, 3)
        low_bits = 2 * (at + 1)
        firsts: dict[str, list[int]] = defaultdict(list)
        for first in range(64):
            base = first << low_bits & 0xFF
            seconds = [it for it in range(64) if low <= base + (it >> 6 - low_bits) <= high]
            if seconds:
                firsts[match_letters(seconds)].append(first)
        pairs = "|".join(match_letters(values) + second for second, values in firsts.items())
        return f".{{{4 * groups + at}}}(?:{pairs})"

    def match_error(at: int) -> str:
        """Matches if no valid character starts at this byte, or a stray byte follows it."""
        characters = "|".join(
            "".join(f"(?={match_byte(at + step, *span)})" for step, span in enumerate(form))
            + f"(?!{match_byte(at + len(form), *_CONTINUATION_BYTE)})"
            for form in _UTF8
        )
        return (
            f"(?={match_byte(at, 0, 0xFF)})(?!{match_byte(at, *_CONTINUATION_BYTE)}|{characters})"
        )

    errors = "|".join(map(match_error, range(3)))
    stray_start = match_byte(0, *_CONTINUATION_BYTE)
    return f"(?!{stray_start})(?!(?:....)*(?:{errors}))(?:{build_base64(altchars)})"


def build_json_text(
    schema: Any, resolve: Callable[[Any], Any], depth: int = _MAX_JSON_DEPTH
) -> str:
    """Matches JSON text with the types and keys of `schema`. `resolve` follows a `$ref`."""
    if not isinstance(schema, dict):
        schema = {}
    if "$ref" in schema:
        return build_json_text(resolve(schema), resolve, depth - 1) if depth >= 0 else "[^\\s\\S]"

    def match_value(part: Any) -> str:
        depth_left = depth - 1 if part in ({}, True) else depth
        return f"(?:{build_json_text(part, resolve, depth_left)})"

    def match_list(item: str) -> str:
        return f"(?:{item}(?:, ?{item})*)?"

    if "const" in schema or "enum" in schema:
        values = schema.get("enum") or [schema["const"]]
        return "|".join(re.escape(json.dumps(value, ensure_ascii=False)) for value in values)
    if "anyOf" in schema and "type" not in schema:
        return "|".join(map(match_value, schema["anyOf"]))
    kinds = schema.get("type", [*_JSON_SCALARS, *(("array", "object") if depth > 0 else ())])
    alternatives = []
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        if kind == "array" and "prefixItems" in schema:
            alternatives.append(rf"\[{', ?'.join(map(match_value, schema['prefixItems']))}\]")
        elif kind == "array":
            alternatives.append(rf"\[{match_list(match_value(schema.get('items', {})))}\]")
        elif kind == "object" and "properties" in schema:
            members = (
                f"{re.escape(json.dumps(key, ensure_ascii=False))}: ?{match_value(value)}"
                for key, value in schema["properties"].items()
            )
            alternatives.append(rf"\{{{', ?'.join(members)}\}}")
        elif kind == "object":
            member = f"{_JSON_STRING}: ?{match_value(schema.get('additionalProperties', {}))}"
            alternatives.append(rf"\{{{match_list(member)}\}}")
        else:
            alternatives.append(_JSON_SCALARS[kind])
    return "|".join(alternatives)
