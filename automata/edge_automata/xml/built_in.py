"""XML Schema's built-in simple types."""

from fractions import Fraction
from functools import lru_cache

import numpy as np

from edge_automata import ir
from edge_automata.schema import formats
from edge_automata.schema.scalars import Bound, Numbers
from edge_automata.xml.numbers import Numeric
from edge_automata.xml.pattern import parse_pattern
from edge_automata.xml.simple import Simple
from edge_automata.xml.subset import Node, error_at

# Validators hold these fields in machine words, so none has more than nine digits.
_COUNT = "[0-9]{1,9}"
_FRACTION = rf"(\.{_COUNT})?"
_ZONE = r"(Z|[+\-]((0[0-9]|1[0-3]):[0-5][0-9]|14:00))?"
_TIME = f"([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]{_FRACTION}{_ZONE}"
_YEAR = "([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_MONTH = "(0[1-9]|1[0-2])"
_SECONDS = f"{_COUNT}{_FRACTION}S"
_HOURS = f"T({_COUNT}H({_COUNT}M)?({_SECONDS})?|{_COUNT}M({_SECONDS})?|{_SECONDS})"
_DAYS = f"({_COUNT}Y({_COUNT}M)?({_COUNT}D)?|{_COUNT}M({_COUNT}D)?|{_COUNT}D)"
_BASE64 = "[A-Za-z0-9+/]"

_WHITESPACE = {
    "anyType": "preserve",
    "anySimpleType": "preserve",
    "string": "preserve",
    "normalizedString": "replace",
    "token": "collapse",
}
_NAMES = {
    "language": "[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*",
    "Name": r"\i\c*",
    "NCName": r"[\i-[:]][\c-[:]]*",
    "NMTOKEN": r"\c+",
}
_PATTERNS = {
    "boolean": "true|false|1|0",
    "time": _TIME,
    "gYear": _YEAR + _ZONE,
    "gYearMonth": f"{_YEAR}-{_MONTH}{_ZONE}",
    "gMonth": f"--{_MONTH}{_ZONE}",
    "gDay": f"---(0[1-9]|[12][0-9]|3[01]){_ZONE}",
    "gMonthDay": f"--({_MONTH}-(0[1-9]|[12][0-9])|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31){_ZONE}",
    "duration": f"-?P({_DAYS}({_HOURS})?|{_HOURS})",
    "base64Binary": f"({_BASE64}{{4}})*({_BASE64}{{2}}[AEIMQUYcgkosw048]=|{_BASE64}[AQgw]==)?",
}
_AFTER_DATE = {"date": _ZONE, "dateTime": f"T{_TIME}"}
_BITS = {"byte": 8, "short": 16, "int": 32, "long": 64}
_INTEGERS: dict[str, tuple[int | None, int | None]] = {
    "integer": (None, None),
    "nonNegativeInteger": (0, None),
    "positiveInteger": (1, None),
    "nonPositiveInteger": (None, 0),
    "negativeInteger": (None, -1),
    **{name: (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in _BITS.items()},
    **{f"unsigned{name.title()}": (0, 2**bits - 1) for name, bits in _BITS.items()},
}
_FRACTIONAL = {"decimal": None, "float": np.float32, "double": np.float64}
_ODD_PORT = r"([^/?#]*:)?//[^/?#]*:([0-9]{6,})?([/?#].*)?"
"""An empty or a long port, which RFC 3986 allows and validators refuse."""


def built_in(name: str, user: Node) -> Simple:
    if (found := _built_in(name)) is None:
        raise error_at(user, f"the type xs:{name} is not supported; use xs:token with a pattern")
    return found


@lru_cache(maxsize=64)  # unknown names are kept too
def _built_in(name: str) -> Simple | None:
    if name in _WHITESPACE:
        return Simple(_WHITESPACE[name], unit=1)
    if name in _NAMES:
        return Simple(form=parse_pattern(_NAMES[name]), unit=1)
    if name in _PATTERNS:
        return Simple(form=parse_pattern(_PATTERNS[name]))
    if name in _AFTER_DATE:
        date = formats.language("date", "").inside
        return Simple(form=ir.seq(date, parse_pattern(_AFTER_DATE[name])))
    if name in _INTEGERS:
        low, high = (None if end is None else Bound(Fraction(end)) for end in _INTEGERS[name])
        # XSD 1.0 gives these no sign, not even where a pattern would allow +7 or -0.
        form = parse_pattern("[0-9]+") if name.startswith("unsigned") else ir.ANY_TEXT
        return Simple(form=form, number=Numeric(Numbers(low=low, high=high, integer=True)))
    if name in _FRACTIONAL:
        return Simple(number=Numeric(Numbers(), _FRACTIONAL[name]))
    if name == "hexBinary":
        return Simple(form=parse_pattern("([0-9a-fA-F]{2})*"), unit=2)
    if name == "anyURI":
        uri = formats.language("uri-reference", "").inside
        return Simple(form=ir.Intersect((uri, ir.Complement(parse_pattern(_ODD_PORT)))), unit=1)
    return None
