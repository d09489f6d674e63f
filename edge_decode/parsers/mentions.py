"""Finds the numbers and names that a user's text mentions."""

import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: value for value, word in enumerate(_UNITS.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_SCALES = {"k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9}

_DIGIT_WORD = "|".join(_UNITS.split()[1:10])
_BELOW_100 = (
    rf"(?:(?:{_TENS.replace(' ', '|')})(?:[ -](?:{_DIGIT_WORD}))?|{_UNITS.replace(' ', '|')})\b"
)
_BELOW_1000 = rf"(?:(?:a|{_BELOW_100}) hundred\b(?:(?: and)? {_BELOW_100})?|{_BELOW_100})"
_IN_WORDS = (
    rf"\b(?:(?:a|{_BELOW_1000}) thousand\b(?:(?: and)? {_BELOW_1000})?|{_BELOW_1000})"
    rf"(?: point(?: (?:zero|{_DIGIT_WORD})\b){{1,9}})?"
)
_IN_DIGITS = (
    r"(?<![0-9])(?:[0-9]{1,3}(?:,[0-9]{3}){1,9}(?![0-9])|[0-9]{1,40})(?:\.[0-9]{1,40})?"
    r"(?:e[-+]?[0-9]{1,3}\b)?|(?<![\w.])\.[0-9]{1,40}"
)
_SIGN = r"(?<![\w)-])[-−]|\b(?:minus|negative) "
_NUMBER = re.compile(
    rf"(?P<sign>{_SIGN})?"
    rf"(?:(?P<digits>{_IN_DIGITS})|(?P<words>{_IN_WORDS}))"
    r"(?P<scale>k\b| (?:thousand|million|billion)\b)?",
    re.IGNORECASE | re.ASCII,
)
_SECONDS = {
    "second": 1,
    "sec": 1,
    "minute": 60,
    "min": 60,
    "hour": 3600,
    "hr": 3600,
    "h": 3600,
    "day": 86400,
    "week": 604800,
}
_TIME_UNIT = f"({'|'.join(_SECONDS)})s?\\b"
_FRACTIONS = {"half": 0.5, "quarter": 0.25, "three quarters": 0.75}
_DURATION_PART = re.compile(
    r"(?:\b(?:an? )?(half|three quarters|quarter)(?: of)?(?: an?)? |\b(a couple of|an?) |"
    rf"((?:{_SIGN})?(?:{_IN_DIGITS}|{_IN_WORDS}))( and a half)?[ -]?){_TIME_UNIT}( and a half)?",
    re.IGNORECASE | re.ASCII,
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_UNSPACED = "\u2e80-\ud7ff"
"""Chinese, Japanese and Korean, in which a word's end cannot be told from the next character."""
_LETTER = re.compile(rf"[^\W_{_UNSPACED}]")


class NumberMention(NamedTuple):
    value: Decimal
    start: int
    end: int


class InputText:
    """What a request's user and tools said, read once for all the values of its answer."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.text = "\n".join(texts)

    @cached_property
    def numbers(self) -> list[NumberMention]:
        return list(find_numbers(self.text))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self._spaced.split())

    def count(self, phrase: str) -> int:
        return count_mentions(phrase, self.text)

    def has_number(self, value: Decimal | float) -> bool:
        return any(float(each.value) == float(value) for each in self.numbers)

    def has_name(self, name: str) -> bool:
        """Whether it has the words of a name in a row, as "living room" for "living_room"."""
        words = split_name(name)
        if not name.isascii() and self.count(name):
            return True
        return (
            bool(words) and self.words.issuperset(words) and f" {' '.join(words)} " in self._spaced
        )

    @cached_property
    def _spaced(self) -> str:
        return f" {' '.join(split_name(self.text))} "


def find_numbers(text: str) -> Iterator[NumberMention]:
    """Yields each number, in digits such as "-1,500.5" or in English words such as "forty-two"."""
    for match in _NUMBER.finditer(text):
        digits = match["digits"]
        value = Decimal(digits.replace(",", "") if digits else _add_words(match["words"].lower()))
        if match["scale"]:
            value *= _SCALES[match["scale"].strip().lower()]
        yield NumberMention(value.copy_negate() if match["sign"] else value, *match.span())


def find_durations(text: str) -> list[NumberMention]:
    """Returns each length of time in English, such as "an hour and ten minutes", in seconds."""
    durations: list[NumberMention] = []
    for match in _DURATION_PART.finditer(text):
        fraction, article, number, half, unit, later_half = (it.lower() for it in match.groups(""))
        count = next(find_numbers(number)).value if number else Decimal(1 + ("couple" in article))
        count *= Decimal(_FRACTIONS.get(fraction, 1))
        seconds = (count + Decimal(bool(half or later_half)) / 2) * _SECONDS[unit]
        start = match.start()
        if durations and text[durations[-1].end : start] in (" ", ", ", " and "):
            earlier, start, _ = durations.pop()
            seconds += earlier
        durations.append(NumberMention(seconds, start, match.end()))
    return durations


def split_name(name: str) -> list[str]:
    """Returns the words of a name such as "set_timer" or "GetWeather", in lower case."""
    return [word.casefold() for word in _WORD.findall(name)]


def count_mentions(phrase: str, text: str) -> int:
    """Counts the places where `text` has the phrase as whole words, in any letter case."""
    folded = text.casefold()
    ends = _find_word_starts(phrase.casefold(), folded, lambda end: not _LETTER.match(folded, end))
    return sum(1 for _ in ends)


def find_longer_word(part: str, text: str) -> str | None:
    """Returns a word of `text` that starts with `part` and goes on, if there is one."""
    for match in _find_word_starts(part, text, lambda end: bool(_LETTER.match(text, end))):
        return match[0] + "".join(takewhile(_LETTER.match, text[match.end() :]))
    return None


def _find_word_starts(
    phrase: str, text: str, is_wanted: Callable[[int], bool]
) -> Iterator[re.Match[str]]:
    """Yields where a word starts with the phrase, in any letter case, if its end `is_wanted`.

    One pattern could do this, but `_LETTER` takes milliseconds to compile, for every phrase.
    """
    pattern, start = re.compile(re.escape(phrase), re.IGNORECASE), 0
    while phrase and (match := pattern.search(text, start)):
        start = match.start() + 1
        if not (match.start() and _LETTER.match(text, start - 2)) and is_wanted(match.end()):
            yield match
            start = match.end()


def match_entry(wanted: str, entries: tuple[str, ...]) -> str | None:
    """Returns the one entry of a list that `wanted` names, in any letter case or by whole words.

    So "alice" names "Alice Smith", unless there is another Alice.
    """
    if wanted in entries:
        return wanted
    folded = wanted.casefold()
    near = {entry for entry in entries if folded in entry.casefold()}
    named = {entry for entry in near if entry.casefold() == folded} or {
        entry for entry in near if count_mentions(wanted, entry)
    }
    return named.pop() if len(named) == 1 else None


def _add_words(words: str) -> str:
    whole, _, fraction = words.partition(" point ")
    total = part = 0
    for word in re.split("[ -]", whole):
        if word == "hundred":
            part = max(part, 1) * 100
        elif word == "thousand":
            total, part = max(part, 1) * 1000, 0
        else:
            part += _SMALL.get(word, 0)
    return f"{total + part}.{''.join(str(_SMALL[word]) for word in fraction.split())}"
