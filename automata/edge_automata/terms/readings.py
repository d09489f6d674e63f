"""Where the text of an answer lies among its bytes, and how its characters are spelled there."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from json.encoder import encode_basestring

from edge_automata.terms import roles

REFUSE = -1
"""In place of a state: the bytes so far lead to no answer."""


@dataclass(frozen=True)
class Reading:
    """A small automaton over bytes that follows the markup. State 0 starts."""

    states: tuple[tuple[int, dict[str, int]], ...]
    """For each state, where a byte leads, and the ASCII characters that lead elsewhere."""
    homes: tuple[int, ...]
    """The states between two characters of text."""
    spellings: Callable[[str], list[str]]
    """The usual ways to write a character."""
    evasions: Callable[[str], list[str]] = lambda _: []
    """The other ways. They are refused for the characters of a term, which keeps scanners small."""
    escaped: str = ""
    """The characters whose usual spelling `states` refuses, for looking like an evasion."""
    resumed: int = 0
    """The state after a rule that has another role."""


def json_content(text: str) -> str:
    """What stands between the quotes of a string, in its canonical spelling."""
    return encode_basestring(text)[1:-1]


def _json_evasions(char: str) -> list[str]:
    digits = char.encode("utf-16-be").hex(" ", 2).split()
    choices = [("\\u", *({digit, digit.upper()} for digit in unit)) for unit in digits]
    pieces = [[piece] if isinstance(piece, str) else sorted(piece) for c in choices for piece in c]
    escapes = [*map("".join, product(*pieces)), *(["\\/"] if char == "/" else [])]
    return [escape for escape in escapes if escape != json_content(char)]


_OUTSIDE, _STRING, _ESCAPE, _HEX_4, _HEX_3, _HEX_2, _HEX_1 = range(7)
_JSON = Reading(
    (
        (_OUTSIDE, {'"': _STRING}),
        (_STRING, {'"': _OUTSIDE, "\\": _ESCAPE}),
        (_STRING, {"u": _HEX_4}),
        *((following, {}) for following in (_HEX_3, _HEX_2, _HEX_1, _STRING)),
    ),
    (_STRING,),
    lambda char: [json_content(char)],
    _json_evasions,
)

_REFERENCES = {
    "&": ["&amp;"],
    "<": ["&lt;"],
    ">": ["&gt;", ">"],
    '"': ["&quot;", '"'],
    "'": ["&apos;", "'"],
    **{blank: [f"&#{ord(blank)};", blank] for blank in "\t\n\r"},
}
_DATA, _DATA_REFERENCE, _TAG, _VALUE, _VALUE_REFERENCE = range(5)
_XML = Reading(
    (
        (_DATA, {"<": _TAG, "&": _DATA_REFERENCE}),
        (_DATA_REFERENCE, {";": _DATA, "#": REFUSE}),
        (_TAG, {">": _DATA, '"': _VALUE}),
        (_VALUE, {'"': _TAG, "&": _VALUE_REFERENCE}),
        (_VALUE_REFERENCE, {";": _VALUE, "#": REFUSE}),
    ),
    (_DATA, _VALUE),
    lambda char: _REFERENCES.get(char, [char]),
    escaped="\t\n\r",
    resumed=_TAG,  # only the declaration of a namespace has a role
)

READINGS = {
    roles.TEXT: Reading(((0, {}),), (0,), lambda char: [char]),
    roles.FIXED: Reading(((0, {}),), (), lambda char: [char]),
    roles.JSON: _JSON,
    roles.XML: _XML,
}
