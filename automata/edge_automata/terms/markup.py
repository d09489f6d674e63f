"""Describes which bytes of text, JSON, Python or XML are content, and how characters are escaped.

Banned and required phrases apply to the content only, not to the markup around it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from edge_automata import roles
from edge_automata.frontends.value_syntax import DOUBLE_QUOTES, SINGLE_QUOTES

REFUSE = -1
"""Used in place of a state when the bytes so far cannot lead to a valid answer."""


@dataclass(frozen=True)
class Markup:
    """A small DFA over bytes that tracks the markup of one format. State 0 is the start."""

    states: tuple[tuple[int, dict[str, int]], ...]
    """For each state: the default next state, and the ASCII characters that lead elsewhere."""
    content_states: tuple[int, ...]
    """The states that lie between two characters of content."""
    spellings: Callable[[str], list[str]]
    """Returns the usual ways to write a character."""
    other_spellings: Callable[[str], list[str]] = lambda _: []
    """Returns a character's other escapes. For the characters of a phrase they are refused,
    which keeps the scanner small."""
    escaped: str = ""
    """The characters whose usual spelling is a kind of escape that `states` otherwise refuses."""
    resume_state: int = 0
    """The state to continue in after calling a rule that has a different role."""


def _list_json_escapes(char: str) -> list[str]:
    digits = char.encode("utf-16-be").hex(" ", 2).split()
    choices = [("\\u", *({digit, digit.upper()} for digit in unit)) for unit in digits]
    pieces = [[piece] if isinstance(piece, str) else sorted(piece) for c in choices for piece in c]
    escapes = [*map("".join, product(*pieces)), *(["\\/"] if char == "/" else [])]
    return [escape for escape in escapes if escape != DOUBLE_QUOTES.escape(char)]


_OUTSIDE, _STRING, _ESCAPE, _HEX_4, _HEX_3, _HEX_2, _HEX_1 = range(7)
_JSON = Markup(
    (
        (_OUTSIDE, {'"': _STRING}),
        (_STRING, {'"': _OUTSIDE, "\\": _ESCAPE}),
        (_STRING, {"u": _HEX_4}),
        *((following, {}) for following in (_HEX_3, _HEX_2, _HEX_1, _STRING)),
    ),
    (_STRING,),
    lambda char: [DOUBLE_QUOTES.escape(char)],
    _list_json_escapes,
)
_PYTHON = Markup(
    ((_OUTSIDE, {"'": _STRING}), (_STRING, {"'": _OUTSIDE, "\\": _ESCAPE}), (_STRING, {})),
    (_STRING,),
    lambda char: list(SINGLE_QUOTES.escapes.get(char, [char])),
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
_XML = Markup(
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
    resume_state=_TAG,  # the rules that have a role all end inside a tag
)

MARKUP_BY_ROLE = {
    roles.TEXT: Markup(((0, {}),), (0,), lambda char: [char]),
    roles.FIXED: Markup(((0, {}),), (), lambda char: [char]),
    roles.JSON: _JSON,
    roles.PYTHON: _PYTHON,
    roles.XML: _XML,
}
