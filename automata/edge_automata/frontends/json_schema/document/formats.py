"""The values of `format`, as regular expressions written from the grammars in their RFCs.

Besides JSON Schema's own formats there are Pydantic's for IP addresses and UUIDs, and formats for
times without a zone.
"""

from __future__ import annotations

import re
import string
from dataclasses import dataclass
from functools import cache, cached_property

from edge_automata import ir
from edge_automata.errors import GrammarError
from edge_automata.frontends import regex

HEX = "[0-9A-Fa-f]"

# RFC 3339. Year 0 is left out, since few date types hold it.
_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_MULTIPLE_OF_4 = "(?:0[48]|[2468][048]|[13579][26])"
_TO_28 = r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
_DAY = f"(?:{_TO_28}|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = rf"(?:{_YEAR}-{_DAY}|(?:\d\d{_MULTIPLE_OF_4}|{_MULTIPLE_OF_4}00)-02-29)"
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_ZONE = rf"(?:[Zz]|[+-]{_CLOCK})"
# Runs of digits are bounded, or a small model writes zeros until its budget ends.
_FRACTION = r"(?:\.\d{1,9})?"
_LOCAL_TIME = rf"{_CLOCK}:[0-5]\d{_FRACTION}"
_TIME = f"(?:{_LOCAL_TIME}{_ZONE}|23:59:60{_FRACTION}(?:[Zz]|[+-]00:00))"
_ANY_DATE = rf"(?:{_DATE}|0000-(?:{_DAY}|02-29))"
_ANY_LOCAL_TIME = rf"{_CLOCK}:(?:[0-5]\d|60)(?:\.\d+)?"
_ANY_ISO_TIME = rf"{_ANY_LOCAL_TIME}(?:{_ZONE}|[+-]\d\d(?:\d\d)?)?"


def _build_duration(count: str) -> str:
    hours = f"T(?:{count}H(?:{count}M(?:{count}S)?)?|{count}M(?:{count}S)?|{count}S)"
    days = f"(?:{count}Y(?:{count}M(?:{count}D)?)?|{count}M(?:{count}D)?|{count}D)"
    return f"P(?:{days}(?:{hours})?|{hours}|{count}W)"


def _build_iso_duration() -> str:
    """Matches an ISO 8601 duration with a sign, any of the fields, and a fraction in the last.

    The limits on digits keep the time part below 2**32 seconds, and the total within the
    999,999,999 days of Python's `timedelta`.
    """

    def build_fields(**digits: int) -> str:
        return "".join(
            rf"(?:\d{{1,{max_digits}}}{_FRACTION}{unit})?" for unit, max_digits in digits.items()
        )

    days, hours = build_fields(Y=6, M=6, W=7, D=8), build_fields(H=5, M=7, S=9)
    return rf"(?=[^.]*(?:\.\d+)?[YMWDHS]$)-?P{days}(?:T{hours})?"


# RFC 3986, and RFC 3987 with the characters that it adds.
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_PLANES = "".join(f"{chr(plane << 16)}-{chr((plane << 16) + 0xFFFD)}" for plane in range(1, 14))
UCSCHAR = f"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef{_PLANES}\U000e1000-\U000efffd"
_PRIVATE = "\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd"
PERCENT_ENCODED = f"%{HEX}{HEX}"


def _build_ipv6() -> str:
    group = f"{HEX}{{1,4}}"
    last_two = f"(?:{group}:{group}|{IPV4})"
    tails = [*(f"(?:{group}:){{{count}}}{last_two}" for count in range(5, -1, -1)), group, ""]
    heads = ["", *(f"(?:(?:{group}:){{0,{count}}}{group})?" for count in range(7))]
    shortened = "|".join(f"{head}::{tail}" for head, tail in zip(heads, tails, strict=True))
    return f"(?:(?:{group}:){{6}}{last_two}|{shortened})"


IPV6 = _build_ipv6()
_IPV4_PREFIX = r"(?:3[0-2]|[12]?\d)"
_IPV6_PREFIX = r"(?:12[0-8]|1[01]\d|[1-9]?\d)"


def _build_ipv4_network() -> str:
    """Matches an IPv4 network in CIDR notation, in which the bits after the prefix are zero."""
    networks = [IPV4, r"0\.0\.0\.0/0"]
    for prefix in range(1, 33):
        whole, bits = divmod(prefix - 1, 8)
        last = "|".join(map(str, range(0, 256, 128 >> bits)))
        networks.append(rf"(?:{_OCTET}\.){{{whole}}}(?:{last})(?:\.0){{{3 - whole}}}/{prefix}")
    return "|".join(networks)


def _build_ipv6_network() -> str:
    """Matches an IPv6 network in CIDR notation, in which the bits after the prefix are zero.

    The last nonzero group is located by counting from the start, or else from the end.
    """

    def build_group(zero_bits: int) -> str:
        digits, bits = divmod(zero_bits, 4)
        last = "".join(f"{digit:x}{digit:X}" for digit in range(0, 16, 1 << bits))
        nonzero = f"|{HEX}{{0,{3 - digits}}}[{last}]0{{{digits}}}" if digits < 4 else ""
        return f"(?:0{{1,4}}{nonzero})"

    def build_prefix(min_bits: int) -> str:
        tens, ones = divmod(min_bits, 10)
        decades = [f"{tens or ''}[{ones}-9]", *(rf"{it}\d" for it in range(tens + 1, 12))]
        return f"/12[{ones}-8]" if tens == 12 else f"/(?:{'|'.join(decades)}|12[0-8])"

    networks = [f"{IPV6}(?:/128)?", f"::{build_prefix(0)}"]
    for before in range(7):
        lasts = (
            f"{build_group(bits)}::{build_prefix(16 * (before + 1) - bits)}" for bits in range(17)
        )
        networks.append(f"(?:{HEX}{{1,4}}:){{{before}}}(?:{'|'.join(lasts)})")
    endings = []
    for bits in range(16):
        zeros = (f"(?::0){{{after}}}{build_prefix(128 - 16 * after - bits)}" for after in range(4))
        endings.append(f"{build_group(bits)}(?:{'|'.join(zeros)})")
    return "|".join([*networks, f"(?={IPV6}/)[^/]*:(?:{'|'.join(endings)})"])


def _build_uri(*, relative: bool, port: str = "{0,5}", letters: str = "", private: str = "") -> str:
    def build_char(more: str) -> str:
        return rf"(?:[A-Za-z0-9\-._~!$&'()*+,;={letters}{more}]|{PERCENT_ENCODED})"

    literal = rf"\[(?:{IPV6}|[Vv]{HEX}+\.[A-Za-z0-9\-._~!$&'()*+,;=:]+)\]"
    segments = f"(?:/{build_char(':@')}*)*"
    rooted = (
        rf"//(?:{build_char(':')}*@)?(?:{literal}|{build_char('')}*)(?::\d{port})?{segments}"
        f"|/(?:{build_char(':@')}+{segments})?"
    )
    scheme = r"[A-Za-z][A-Za-z0-9+\-.]*:"
    start = f"{scheme}(?:{rooted}|{build_char(':@')}+{segments})?"
    if relative:
        start = f"(?:{start}|{rooted}|{build_char('@')}+{segments})?"
    return rf"{start}(?:\?{build_char(':@/?' + private)}*)?(?:#{build_char(':@/?')}*)?"


# RFC 1123, RFC 5321 and RFC 6531. Whether an xn-- label is valid Punycode is not regular.
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9\-]{0,61}[A-Za-z0-9])?"
_PLAIN_LABEL = f"(?![Xx][Nn]--){_LABEL}"
_ATOM = r"[A-Za-z0-9!#$%&'*+\-/=?^_`{|}~]+"
_WIDE_ATOM = f"(?:{_ATOM}|[{UCSCHAR}])+"
_SUBDOMAIN = r"[A-Za-z0-9](?:[A-Za-z0-9\-]*[A-Za-z0-9])?"
_LOCAL_PART = rf'(?:{_ATOM}(?:\.{_ATOM})*|"(?:[ !#-\[\]-~]|\\[ -~])*")'
_DOMAIN = rf"{_SUBDOMAIN}(?:\.{_SUBDOMAIN})*"

# RFC 6901 and RFC 6570.
_POINTER = "(?:/(?:[^/~]|~[01])*)*"
_NAME = rf"(?:\w|{PERCENT_ENCODED})(?:\.?(?:\w|{PERCENT_ENCODED}))*(?::[1-9]\d{{0,3}}|\*)?"
_EXPRESSION = rf"\{{[+#./;?&=,!@|]?{_NAME}(?:,{_NAME})*\}}"
_TEMPLATE = rf"(?:[!#$&-;=?-\[\]_a-z~{UCSCHAR}{_PRIVATE}]|{PERCENT_ENCODED}|{_EXPRESSION})*"


def _build_uuid(version: int) -> str:
    """Matches a UUID of one version (RFC 9562). Only the variant with the bits 10 has versions."""
    return f"{HEX}{{8}}-{HEX}{{4}}-{version}{HEX}{{3}}-[89ABab]{HEX}{{3}}-{HEX}{{12}}"


def _build_regex(depth: int) -> str:
    """Matches the regexes that both ECMA-262 and Python take, with groups up to `depth` deep.

    Lookbehind, back references and ranges other than of digits or of ASCII letters are left out.
    """
    escape = rf"\\(?:[dDwWsSnrtfv!-/:-@\[-`{{-~]|x{HEX}{{2}}|u{HEX}{{4}})"
    ranges = "|".join(
        f"{first}-[{first}-{run[-1]}]"
        for run in (string.digits, string.ascii_lowercase, string.ascii_uppercase)
        for first in run
    )
    first = rf"[^\\\[\]\-^]|{escape}|{ranges}"
    char_class = rf"\[(?:\^?(?:-|{first})|\^\^)(?:\^|{first})*-?\]"
    # The second bound of a repeat is not less than the first.
    pairs = [f"{n},[{n}-9]" for n in range(10)]
    pairs += [f"{n},{n // 10}[{n % 10}-9]" for n in range(10, 100)]
    pairs += [rf"{n}\d,[{n + 1}-9]\d" for n in range(1, 9)]
    pairs += [r"\d,[1-9]\d{1,3}", r"[1-9]\d,[1-9]\d{2,3}", r"\d{1,4},?"]
    quantifier = rf"(?:(?:[*+?]|\{{(?:{'|'.join(pairs)})\}})\??)?"
    pattern = ""
    for level in range(depth + 1):
        group = rf"|\((?:\?[:=!])?{pattern}\)" if level else ""
        atom = rf"[^\\^$*+?()\[\]{{}}|]|{escape}|{char_class}{group}"
        pattern = rf"(?:[|^$]|\\[bB]|(?:{atom}){quantifier})*"
    return pattern


_COUNT = r"0{0,8}(?:0|[1-9]\d*)"
_INTERFACES = {4: f"{IPV4}(?:/{_IPV4_PREFIX})?", 6: f"{IPV6}(?:/{_IPV6_PREFIX})?"}
_NETWORKS = {4: _build_ipv4_network(), 6: _build_ipv6_network()}

_STRICT_PATTERNS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}[Tt]{_TIME}",
    "time-local": _LOCAL_TIME,
    "date-time-local": f"{_DATE}[Tt]{_LOCAL_TIME}",
    "iso-time": f"{_LOCAL_TIME}{_ZONE}?",
    "iso-date-time": f"{_DATE}[Tt]{_LOCAL_TIME}{_ZONE}?",
    "duration": _build_duration(_COUNT),
    "iso-duration": _build_iso_duration(),
    "email": rf"{_LOCAL_PART}@(?:{_DOMAIN}|\[(?:{IPV4}|IPv6:{IPV6})\])",
    "idn-email": rf"{_WIDE_ATOM}(?:\.{_WIDE_ATOM})*@{_DOMAIN}",
    "hostname": rf"{_PLAIN_LABEL}(?:\.{_PLAIN_LABEL})*",
    "ipv4": IPV4,
    "ipv6": IPV6,
    "ipvanyaddress": f"{IPV4}|{IPV6}",
    **{f"ipv{version}interface": each for version, each in _INTERFACES.items()},
    "ipvanyinterface": "|".join(_INTERFACES.values()),
    **{f"ipv{version}network": each for version, each in _NETWORKS.items()},
    "ipvanynetwork": "|".join(_NETWORKS.values()),
    "uri": _build_uri(relative=False),
    "uri-reference": _build_uri(relative=True),
    "iri": _build_uri(relative=False, letters=UCSCHAR, private=_PRIVATE),
    "iri-reference": _build_uri(relative=True, letters=UCSCHAR, private=_PRIVATE),
    "uri-template": _TEMPLATE,
    "uuid": f"{HEX}{{8}}(?:-{HEX}{{4}}){{3}}-{HEX}{{12}}",
    **{f"uuid{version}": _build_uuid(version) for version in range(1, 9)},
    "json-pointer": _POINTER,
    "regex": _build_regex(4),
    "relative-json-pointer": rf"(?:0|[1-9]\d{{0,8}})(?:#|{_POINTER})",
}
"""For each format, the strings that may be generated. Every validator accepts them."""
_LENIENT_PATTERNS = {
    "date": _ANY_DATE,
    "time": _ANY_LOCAL_TIME + _ZONE,
    "date-time": f"{_ANY_DATE}[Tt]{_ANY_LOCAL_TIME}{_ZONE}",
    "time-local": _ANY_LOCAL_TIME,
    "date-time-local": f"{_ANY_DATE}[Tt]{_ANY_LOCAL_TIME}",
    "iso-time": _ANY_ISO_TIME,
    "iso-date-time": f"{_ANY_DATE}[Tt ]{_ANY_ISO_TIME}",
    "duration": _build_duration(r"\d+"),
    "regex": "[^]*",
    "idn-email": "[^@]*@[^]*",
    "iso-duration": r"[+-]?P[\d.,YMWDTHS]+",
    **{name: r"[\dA-Fa-f]*[.:][^]*" for name in _STRICT_PATTERNS if re.match("ipv.+[a-z]$", name)},
    **{f"uuid{version}": r"(?:urn:uuid:)?[\dA-Fa-f{}\-]{32,38}" for version in range(1, 9)},
    "uri": _build_uri(relative=False, port="*"),
    "uri-reference": _build_uri(relative=True, port="*"),
    "iri": _build_uri(relative=False, port="*", letters=UCSCHAR, private=_PRIVATE),
    "iri-reference": _build_uri(relative=True, port="*", letters=UCSCHAR, private=_PRIVATE),
    "email": rf"{_LOCAL_PART}@(?:{_DOMAIN}|\[[!-Z^-~]+\])",
    "hostname": rf"{_LABEL}(?:\.{_LABEL})*\.?",
    "relative-json-pointer": rf"(?:0|[1-9]\d*)(?:[+-](?:0|[1-9]\d*))?(?:#|{_POINTER})",
}
"""For each format, all the strings that some validator may accept, where those are more."""

STRING_FORMATS = frozenset([*_STRICT_PATTERNS, "idn-hostname"])
_MAX_LENGTHS = {"hostname": (253, 254)}
"""The strict and the lenient limit on the length. The lenient one allows a trailing dot."""
INTEGER_BITS = {"int32": 32, "int64": 64}


@dataclass(frozen=True, eq=False)
class StringLanguage:
    """The strings that match a `pattern` or a `format`, and the strings that do not.

    Validators disagree about some strings of some formats. Such a string is in neither `inside` nor
    `outside`, so that the format is sound under `not` too.
    """

    inside: ir.Expr
    outside: ir.Expr
    place: str
    max_length: int | None = None
    """The format's limit on the length, which `StringCase.max_length` enforces."""
    lenient_max_length: int | None = None
    """The length above which no validator accepts the format."""

    @cached_property
    def widened(self) -> StringLanguage:
        """The over-approximation, in which both sides include the disputed strings."""
        if self.outside == ir.Complement(self.inside):
            return self
        inside, outside = ir.Complement(self.outside), ir.Complement(self.inside)
        return StringLanguage(inside, outside, self.place, self.lenient_max_length, self.max_length)


def get_format_language(name: str, place: str) -> StringLanguage:
    if name not in _STRICT_PATTERNS:
        reason = f"the format {name!r} cannot be enforced; replace it with a pattern, or remove it"
        raise GrammarError(reason, place)
    outside = ir.Complement(_parse(_LENIENT_PATTERNS.get(name, _STRICT_PATTERNS[name])))
    return StringLanguage(
        _parse(_STRICT_PATTERNS[name]), outside, place, *_MAX_LENGTHS.get(name, (None, None))
    )


@cache
def _parse(source: str) -> ir.Expr:
    return regex.parse(source, search=False)
