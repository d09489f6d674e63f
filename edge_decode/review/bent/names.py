"""Entries of a list or an enum that stand in for a name which is not among them."""

import re
from collections.abc import Sequence

from edge_decode.parsers.fields import name_field
from edge_decode.parsers.mentions import find_longer_word, match_entry, split_name
from edge_decode.review.value import Refusal, Verdict, WrittenValue, quote, read_string

_PERSON_KEYS = {
    "assignee",
    "contact",
    "name",
    "owner",
    "payee",
    "person",
    "recipient",
    "user",
    "who",
}
_ENDINGS = {"s", "es", "n", "an", "ian", "al", "ese", "ish"}
_ABBREVIATION_LETTERS = 3
_PROPER_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]+\b")
_SAMPLED_OPTIONS = 32
_MAX_NAMES = 3
_KINDRED_SIMILARITY = 0.33
_CLEAR_MARGIN = 0.1


def check_option(written: WrittenValue, options: Sequence[str], list_name: str | None) -> Verdict:
    """Only a name can be bent. Writing "music" for "jazz" picks a category, and bends nothing."""
    if written.is_category:
        return None
    cause = f"is not one of the {list_name or 'options'}"
    is_named = written.source.has_name(written.value)
    if not is_named and (other := _find_unlisted_name(written, options, bool(list_name))):
        return written.refuse(quote(other), cause)
    # Even a listed name may stand in for another, if the input has two.
    was_overruled = any(pick for _, pick in written.list_overruled())
    if list_name:
        is_suspect = was_overruled or not is_named or not written.was_sampled
    else:
        is_suspect = not is_named and (was_overruled or is_name(written.value))
    text = written.find_wanted() if is_suspect and written.field.is_json else None
    if text is None:
        return None
    if written.is_null_wanted(text):
        return written.correct("null")
    wanted = read_string(text) or ""
    if entry := match_entry(wanted, tuple(options)):
        return written.correct(quote(entry)) if list_name and entry != written.value else None
    if is_named and not (wanted.istitle() and written.value.istitle()):
        return None
    own = set(split_name(written.value))
    if not written.source.count(wanted):  # the model made a name up, so only the input can tell
        said = own & written.source.words
        if not list_name or (said and not any(map(str.isdigit, own - said))):
            return None
        return Refusal(
            f"The input names none of the {list_name} for {name_field(written.pointer)}."
        )
    words = set(split_name(wanted))
    is_the_same = words <= own or len(words & own) > 1
    is_bent = not is_the_same and (list_name or _are_alike(wanted, written, options))
    return written.refuse(quote(wanted), cause) if is_bent else None


def is_name(text: str) -> bool:
    return text[:1].isupper() or any(map(str.isdigit, text))


def find_same_shape(text: str, source: str) -> list[str]:
    """Returns the words of `source` that have letters and digits in the same places as `text`."""
    return re.findall(rf"(?<!\w){''.join(map(_get_class, text))}(?!\w)", source)


def _get_class(character: str) -> str:
    for kind in ("[A-Z]", "[a-z]", "[0-9]"):
        if re.match(kind, character):
            return kind
    return re.escape(character)


def _find_unlisted_name(written: WrittenValue, options: Sequence[str], is_list: bool) -> str | None:
    """Returns a word of the input that goes on from the value, or is one more like the options."""
    value, source = written.value, written.source.text
    has_digit = any(map(str.isdigit, value))
    if longer := find_longer_word(value, source):
        is_inflected = len(value) <= _ABBREVIATION_LETTERS or longer[len(value) :] in _ENDINGS
        if is_list or has_digit or (value.istitle() and longer.istitle() and not is_inflected):
            return longer
    sampled = options[:_SAMPLED_OPTIONS]
    if has_digit and (is_list or all(find_same_shape(value, option) for option in sampled)):
        return next((it for it in find_same_shape(value, source) if it not in options), None)
    # Without quotes there is no telling what the model wanted, so each name in the input is tried.
    if not written.field.is_json and all(map(str.istitle, sampled)):
        names = (it for it in _PROPER_NAME.findall(source)[:_MAX_NAMES] if it not in options)
        return next((name for name in names if _are_alike(name, written, options)), None)
    return None


def _are_alike(wanted: str, written: WrittenValue, options: Sequence[str]) -> bool:
    """Whether a word is one more thing of the options' kind, and not a way to say one of them.

    "attic" is about as near to one room as to the next. "jazz" is near music, and far from weather.
    """
    option, guide = written.value, written.prepared.guide
    if any(map(str.isdigit, option)):
        return any(map(str.isdigit, wanted))
    is_person = (
        option.istitle() and wanted.istitle() and not _PERSON_KEYS.isdisjoint(written.key_words)
    )
    is_code = (
        len(option) > 2 and option.isupper() and wanted.isupper() and len(wanted) == len(option)
    )
    if is_person or is_code:
        return True
    if len(options) < 3 or not (encoder := guide and guide.encoder):
        return False
    texts = (" ".join(split_name(option)) for option in options[:_SAMPLED_OPTIONS])
    near = sorted(float(encoder.embed(text) @ encoder.embed(wanted)) for text in texts)
    if option.casefold().startswith(wanted.casefold()):  # "Mon" for "Monday"
        return False
    return near[0] >= _KINDRED_SIMILARITY and near[-1] - near[-2] < _CLEAR_MARGIN
