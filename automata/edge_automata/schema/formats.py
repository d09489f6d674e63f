"""The string formats, as regular expressions written from the grammars of their RFCs."""

from functools import cache

from edge_automata import ir, regex
from edge_automata.errors import GrammarError
from edge_automata.schema.scalars import Language

_HEX = "[0-9A-Fa-f]"

# RFC 3339. Year 0 is left out, since few date types hold it.
_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_FOURS = "(?:0[48]|[2468][048]|[13579][26])"
_TO_28 = r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
_DAY = f"(?:{_TO_28}|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = rf"(?:{_YEAR}-{_DAY}|(?:\d\d{_FOURS}|{_FOURS}00)-02-29)"
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_ZONE = rf"(?:[Zz]|[+-]{_CLOCK})"
_TIME = rf"(?:{_CLOCK}:[0-5]\d(?:\.\d+)?{_ZONE}|23:59:60(?:\.\d+)?(?:[Zz]|[+-]00:00))"
_ANY_DATE = rf"(?:{_DATE}|0000-(?:{_DAY}|02-29))"
_ANY_TIME = rf"{_CLOCK}:(?:[0-5]\d|60)(?:\.\d+)?{_ZONE}"
_HOURS = r"T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)"
_DURATION = rf"P(?:(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)(?:{_HOURS})?|{_HOURS}|\d+W)"

# RFC 3986, and RFC 3987 with the characters that it adds.
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_PLANES = "".join(f"{chr(plane << 16)}-{chr((plane << 16) + 0xFFFD)}" for plane in range(1, 14))
_UCS = f"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef{_PLANES}\U000e1000-\U000efffd"
_PRIVATE = "\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd"
_PERCENT = f"%{_HEX}{_HEX}"


def _ipv6() -> str:
    group = f"{_HEX}{{1,4}}"
    last_two = f"(?:{group}:{group}|{_IPV4})"
    tails = [*(f"(?:{group}:){{{count}}}{last_two}" for count in range(5, -1, -1)), group, ""]
    heads = ["", *(f"(?:(?:{group}:){{0,{count}}}{group})?" for count in range(7))]
    shortened = "|".join(f"{head}::{tail}" for head, tail in zip(heads, tails, strict=True))
    return f"(?:(?:{group}:){{6}}{last_two}|{shortened})"


def _uri(*, relative: bool, letters: str = "", private: str = "") -> str:
    def char(more: str) -> str:
        return rf"(?:[A-Za-z0-9\-._~!$&'()*+,;={letters}{more}]|{_PERCENT})"

    literal = rf"\[(?:{_ipv6()}|[Vv]{_HEX}+\.[A-Za-z0-9\-._~!$&'()*+,;=:]+)\]"
    segments = f"(?:/{char(':@')}*)*"
    rooted = (
        rf"//(?:{char(':')}*@)?(?:{literal}|{char('')}*)(?::\d*)?{segments}"
        f"|/(?:{char(':@')}+{segments})?"
    )
    scheme = r"[A-Za-z][A-Za-z0-9+\-.]*:"
    start = f"{scheme}(?:{rooted}|{char(':@')}+{segments})?"
    if relative:
        start = f"(?:{start}|{rooted}|{char('@')}+{segments})?"
    return rf"{start}(?:\?{char(':@/?' + private)}*)?(?:#{char(':@/?')}*)?"


# RFC 1123 and RFC 5321. Whether an xn-- label is valid Punycode is not regular.
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9\-]{0,61}[A-Za-z0-9])?"
_PLAIN_LABEL = f"(?![Xx][Nn]--){_LABEL}"
_ATOM = r"[A-Za-z0-9!#$%&'*+\-/=?^_`{|}~]+"
_SUBDOMAIN = r"[A-Za-z0-9](?:[A-Za-z0-9\-]*[A-Za-z0-9])?"
_LOCAL_PART = rf'(?:{_ATOM}(?:\.{_ATOM})*|"(?:[ !#-\[\]-~]|\\[ -~])*")'
_DOMAIN = rf"{_SUBDOMAIN}(?:\.{_SUBDOMAIN})*"

# RFC 6901 and RFC 6570.
_POINTER = "(?:/(?:[^/~]|~[01])*)*"
_NAME = rf"(?:\w|{_PERCENT})(?:\.?(?:\w|{_PERCENT}))*(?::[1-9]\d{{0,3}}|\*)?"
_EXPRESSION = rf"\{{[+#./;?&=,!@|]?{_NAME}(?:,{_NAME})*\}}"
_TEMPLATE = rf"(?:[!#$&-;=?-\[\]_a-z~{_UCS}{_PRIVATE}]|{_PERCENT}|{_EXPRESSION})*"

_WRITTEN = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[Tt]{_TIME}",
    "duration": _DURATION,
    "email": rf"{_LOCAL_PART}@(?:{_DOMAIN}|\[(?:{_IPV4}|IPv6:{_ipv6()})\])",
    "hostname": rf"{_PLAIN_LABEL}(?:\.{_PLAIN_LABEL})*",
    "ipv4": _IPV4,
    "ipv6": _ipv6(),
    "uri": _uri(relative=False),
    "uri-reference": _uri(relative=True),
    "iri": _uri(relative=False, letters=_UCS, private=_PRIVATE),
    "iri-reference": _uri(relative=True, letters=_UCS, private=_PRIVATE),
    "uri-template": _TEMPLATE,
    "uuid": f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "json-pointer": _POINTER,
    "relative-json-pointer": rf"(?:0|[1-9]\d*)(?:#|{_POINTER})",
}
_WIDEST = {
    "date": _ANY_DATE,
    "time": _ANY_TIME,
    "date-time": f"{_ANY_DATE}[Tt]{_ANY_TIME}",
    "email": rf"{_LOCAL_PART}@(?:{_DOMAIN}|\[[!-Z^-~]+\])",
    "hostname": rf"{_LABEL}(?:\.{_LABEL})*\.?",
    "relative-json-pointer": rf"(?:0|[1-9]\d*)(?:[+-](?:0|[1-9]\d*))?(?:#|{_POINTER})",
}
"""All that may have the format, where that is more than is written."""

STRING_FORMATS = frozenset([*_WRITTEN, "idn-email", "idn-hostname", "regex"])
_LENGTHS = {"hostname": (253, 254)}
"""The longest text that is written, and the longest that may have the format (with a dot)."""
INTEGER_BITS = {"int32": 32, "int64": 64}


def language(name: str, place: str) -> Language:
    if name not in _WRITTEN:
        reason = f"the format {name!r} cannot be enforced; replace it with a pattern, or remove it"
        raise GrammarError(reason, place)
    outside = ir.Complement(_parse(_WIDEST.get(name, _WRITTEN[name])))
    return Language(_parse(_WRITTEN[name]), outside, place, *_LENGTHS.get(name, (None, None)))


@cache
def _parse(source: str) -> ir.Expr:
    return regex.parse(source, search=False)
