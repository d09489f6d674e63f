"""Strings that `maxLength`, a pattern or a grammar of text has cut short or filled up."""

import re
from decimal import Decimal

from edge_decode.review.bent.names import find_same_shape, is_name
from edge_decode.review.value import Verdict, WrittenValue, quote, read_string

_RUN = re.compile(r"(?<![\w)-])-\d+(?:\.\d+)?|\d+(?:\.\d+)?(?!\w)|[^\W_]+")
_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_WORD_END = re.compile(r"(?<![\w'’])[\w'’]+\Z")
_PROSE_WORDS = 3
_QUOTE_WORDS = 8
_MAX_CODE_CHARACTERS = 64


def check_length(written: WrittenValue, max_length: int) -> Verdict:
    """Declines a name that `maxLength` has cut. Prose is ended between two words instead."""
    if (cut := _find_cut(written, max_length)) is None:
        return None
    before, more = cut
    splits_word = bool(_WORD_END.search(before) and re.match(r"[\w'’]", more))
    kept = (_WORD_END.sub("", before) if splits_word else before).rstrip(" ,;:-")
    words = kept.split()
    text = written.find_wanted() or ""
    wanted = read_string(text) or before + more
    # A short quote from the input, such as an address, is one value however many words it has.
    is_quote = (
        quote(wanted) in text
        and len(wanted.split()) <= _QUOTE_WORDS
        and written.source.count(wanted)
    )
    if len(words) + splits_word >= _PROSE_WORDS and not (is_quote or all(map(is_name, words))):
        return written.correct(quote(kept)) if kept != written.value else None
    if _fold(wanted) == _fold(written.value):
        return None
    return written.refuse(quote(wanted), f"is longer than {max_length} characters")


def check_pattern(written: WrittenValue) -> Verdict:
    """Checks the words and numbers of text under a pattern, a format, or a grammar of its own."""
    start, end = written.content
    places = [written.offsets[index] - start for index, _ in written.list_overruled()]
    if not places or written.prepared.has_word_terms:
        return None
    value, source = written.value, written.source
    if written.is_quoted and not source.count(value):
        if written.field.is_nullable and written.is_null_wanted(written.find_wanted() or ""):
            return written.correct("null")
        is_code = len(value) <= _MAX_CODE_CHARACTERS and any(map(str.isdigit, value))
        for other in find_same_shape(value, source.text) if is_code else ():
            if not written.correct(quote(other)):
                return written.refuse(quote(other))
    if (
        _NUMBER.fullmatch(value)
        and len(source.numbers) == 1
        and not source.has_number(float(value))
    ):
        number = f"{source.numbers[0].value:f}"
        if not written.correct(quote(number) if written.is_quoted else number):
            return written.refuse(number)
    data = written.sequence.data[start:end]
    ends = {len(data[:place].decode(errors="ignore")) for place in places if place > 0}
    said = _RUN.findall(source.text)
    known = {word.casefold() for word in said}
    for run in _RUN.finditer(data.decode()):
        if run[0].casefold() not in known and (word := _find_original(written, run, ends, said)):
            return written.refuse(quote(word))
    return None


def _find_cut(written: WrittenValue, max_length: int) -> tuple[str, str] | None:
    """Returns the text up to where the limit overruled the model, and what it wanted next."""
    for index, pick in written.list_overruled():
        data = bytes(written.sequence.data[written.start : written.offsets[index]])
        before = read_string(written.translate(data, written.start).decode(errors="ignore")) or ""
        if pick and pick.overruled is not None:
            wanted = written.get_bytes(pick.overruled).decode(errors="replace")
            more = wanted.partition(written.closing_quote)[0]
        elif len(written.value) >= max_length:
            more = (read_string(written.find_wanted() or "") or "")[len(before) :]
        else:
            continue
        if len(before + more) > max_length:
            return before, more
    return None


def _find_original(
    written: WrittenValue, run: re.Match[str], ends: set[int], said: list[str]
) -> str | None:
    """Returns the word of the input that the model was copying when the mask made `run` of it.

    `ends` are the offsets in the text at which the model was overruled.
    """
    word = run[0]
    if _NUMBER.fullmatch(word) and written.source.has_number(Decimal(word)):
        return None
    if not (written.field.is_json or is_name(word)) or _is_forced(written, run):
        return None  # a grammar's own word, such as "light" for "lights"
    begun = [word[: end - run.start()].casefold() for end in ends if run.start() < end <= run.end()]
    for other in said:
        is_cut = other.casefold().startswith(tuple(begun)) and _fold(other) not in _fold(run.string)
        is_filled = other.casefold() in begun and other[-1].isdigit()
        if (
            is_cut
            or other == f"-{word}"
            or (is_filled and _fold(run.string) not in _fold(written.source.text))
        ):
            return other
    return None


def _is_forced(written: WrittenValue, run: re.Match[str]) -> bool:
    start = written.content[0] + len(run.string[: run.start()].encode())
    first, last = written.find_token(start), written.find_token(start + len(run[0].encode()) - 1)
    return not any(written.sequence.picks[first : last + 1])


def _fold(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
