"""Numbers that a bound, a step or the type "integer" has changed."""

import re
from decimal import Decimal
from math import log

from edge_decode.parsers.mentions import NumberMention, find_durations, find_numbers
from edge_decode.review.value import Verdict, WrittenValue

_GUESS = log(0.2)
"""A number that is less likely than this was not worked out from the input."""
_SMALL_EXPONENT = re.compile(r"[^eE]*(?:[eE][-+]?0*\d{1,3})?")


def check_number(written: WrittenValue) -> Verdict:
    if not _SMALL_EXPONENT.fullmatch(written.text):
        return None  # it could not be written out, and no input has such a number
    value, mentions = Decimal(written.text), written.source.numbers
    said = {each.value for each in mentions}
    # Wanting quotes around a number of the input changes nothing, and is not worth more passes.
    tokens = (pick.overruled for _, pick in written.list_overruled() if pick)
    was_overruled = any(written.get_bytes(it).strip(b' "') for it in tokens if it is not None)
    is_suspect = was_overruled or value not in said or any(_extends(it, value) for it in said)
    if is_suspect and not written.prepared.has_word_terms and (text := written.find_wanted()):
        if written.is_null_wanted(text):
            return written.correct("null")
        leading = (it.value for it in find_numbers(text.lstrip('"$€£')) if it.start == 0)
        wanted = next(leading, value)
        if wanted != value and not mentions and not find_durations(written.source.text):
            # The model made the number up, so any that is allowed will do.
            return written.correct(f"{round(wanted)}") if round(wanted) != value else None
        is_cents = wanted * 100 == value and f"{wanted:f}"[-3:-2] == "."
        if wanted != value and (wanted in said or value not in said) and not is_cents:
            return written.correct(f"{wanted:f}") or written.refuse(f"{wanted:f}")
    for mention in () if value in said else mentions:
        if verdict := _compare_with_input(written, value, mention):
            return verdict
    return None


def _compare_with_input(written: WrittenValue, value: Decimal, mention: NumberMention) -> Verdict:
    """Declines a number that stands in for one of the input which the grammar forbids."""
    number = mention.value
    lost_point = f"{number:f}"[-2:-1] == "." and number * 10 == value
    is_part = _extends(number, value) or number == -value or lost_point
    bound = written.field.get_keyword("maximum" if number > value else "minimum")
    is_guess = (bound == float(value) or written.logprob < _GUESS) and number * 100 != value
    if not (is_part or (is_guess and len(written.source.numbers) == 1)):
        return None
    if (correction := written.correct(f"{number:f}")) is None:
        return written.refuse(f"{number:f}")
    # 1 for "1,500" has lost digits. So has 50 for "50 million", unless the field counts millions.
    digits, _, scale = written.source.text[mention.start : mention.end].lower().partition(" ")
    about = f"{written.pointer} {written.field.get_keyword('description')}".lower()
    lost_scale = digits == written.text and scale not in about
    return correction if digits.startswith(f"{written.text},") or lost_scale else None


def _extends(number: Decimal, part: Decimal) -> bool:
    """Whether a number starts with all the digits of another, and goes on."""
    return number != part and f"{number:f}".startswith(f"{part:f}")
