"""Chooses among tools, enum values, list entries and null by the probability of each whole option.

Greedy decoding settles the choice at its first token. There "un" may lead because `unlock` and
`unknown` add up, although `cancel` is likelier than either.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import islice
from math import inf, log
from typing import Any

from edge_decode.inputs.given import find_control_tokens
from edge_decode.model.backends import Logits
from edge_decode.model.prefix_cache import common_prefix_length
from edge_decode.parsers.mentions import split_name
from edge_decode.review.value import Correction, WrittenValue, split_before
from edge_decode.scoring.confidence import sum_break_logprobs
from edge_decode.scoring.logprobs import compute_logprobs

MAX_OPTIONS = 5_000
"""Among more, the choice stays with greedy decoding, or with `beams`."""

_SURE = log(0.7)
_MENTION_LOGPROB = 3.5
"""An option gains this if the input names it."""
_LISTED_LOGPROB = 10.0
_MAX_RIVALS = 48
_MAX_PASSES = 4
_MAX_INVENTED_WORDS = 3
_STEM_LETTERS = 4
_NEGATIONS = {"no", "not", "t", "never", "without", "off", "disable", "exclude", "stop", "false"}
"""The "t" is that of "don't"."""


def choose_option(
    written: WrittenValue, options: Sequence[Any], priors: Mapping[Any, float]
) -> Correction | None:
    """Returns the likeliest of the options, unless that is the one that was written.

    `priors` are added to their log-probabilities. Without any, the input's words give them.
    """
    value = written.value
    if value is None or len(options) > MAX_OPTIONS:
        return None
    gains = priors or _find_gains(written, options)
    # Comparing costs forward passes, and seldom overturns a clear lead among the options.
    chance = written.masked_logprob if options else written.logprob
    if chance >= _SURE and gains.get(value, 0.0) >= max(gains.values(), default=0.0):
        return None
    alike = (it for it in options if len(options) <= _MAX_RIVALS or str(it)[:2] == str(value)[:2])
    rivals = list(islice(dict.fromkeys([*gains, *alike]), _MAX_RIVALS))
    if written.field.is_nullable and options and not priors:
        rivals.append(None)
    return _find_best(written, [rival for rival in rivals if rival != value], gains)


def choose_flag(written: WrittenValue) -> Correction | None:
    """Favors true for a flag that the input names, and false for one that it negates."""
    words, key = split_name(written.source.text), written.key_words
    places = [
        [i for i, word in enumerate(words) if word.startswith(it[:_STEM_LETTERS])] for it in key
    ]
    if not (places and all(places)):
        return None
    near = {word for found in places for i in found for word in words[max(i - 4, 0) : i + 4]}
    return choose_option(
        written, (True, False), {_NEGATIONS.isdisjoint(near - set(key)): _MENTION_LOGPROB}
    )


def _find_gains(written: WrittenValue, options: Sequence[str]) -> dict[Any, float]:
    """Favors the options that the input names, and null over a value that it does not have."""
    source = written.source
    if not options:
        return {None: _MENTION_LOGPROB} if _is_invented(written) else {}
    named = list(filter(source.has_name, options))
    if not written.field.get_keyword("x-edge-list"):
        # "Nothing positive to say" names a label, and is not that.
        is_label = (
            written.is_category or not written.key_words
        ) and "/calls/" not in written.pointer
        return {} if is_label else dict.fromkeys(named, _MENTION_LOGPROB)
    # The model is not shown a list, so what the input says of an entry counts for more.
    shared = {option: len(source.words.intersection(split_name(option))) for option in options}
    most = max(shared.values())
    return dict.fromkeys(named or (it for it in shared if shared[it] == most > 0), _LISTED_LOGPROB)


def _is_invented(written: WrittenValue) -> bool:
    """Whether it is a short value that the input does not have. Longer text is never likely."""
    value, source = written.value, written.source
    if isinstance(value, str):
        return len(value.split()) <= _MAX_INVENTED_WORDS and not source.count(value)
    return isinstance(value, float) and not source.has_number(value)


def _find_best(
    written: WrittenValue, rivals: Sequence[Any], gains: Mapping[Any, float]
) -> Correction | None:
    """Scores the rivals in the order of their bounds, until none of the rest can win."""
    if not rivals:
        return None
    prepared = written.prepared
    kept, lead = split_before(prepared, written.sequence, written.start)

    def tokenize(text: str) -> list[int]:
        """Leaves out a closing quote, since any token that ends the word will do."""
        vocabulary, quote = prepared.vocabulary, written.closing_quote
        has_quotes = written.field.is_json and not (written.leaf and written.leaf.closer)
        if not (has_quotes and text.startswith(quote)):
            return vocabulary.encode(lead + text)
        content = text[len(quote) : -len(quote)]
        if control := find_control_tokens(vocabulary, quote):
            return [*vocabulary.encode(lead), control[0], *vocabulary.encode(content)]
        return vocabulary.encode(lead + quote + content)

    def score(tokens: list[int]) -> tuple[float, list[Logits]]:
        if len(prepared.prompt) + len(kept) + len(tokens) > prepared.context:
            return -inf, []
        places = range(len(kept), len(kept) + len(tokens) + 1)
        rows = list(
            compute_logprobs(
                written.model, prepared.prompt, kept + tokens, places, prepared.tracker
            )
        )
        ending = sum_break_logprobs(rows[-1], prepared.vocabulary)
        return sum(
            float(row[token]) for row, token in zip(rows, tokens, strict=False)
        ) + ending, rows

    texts = {
        rival: json.dumps(rival, ensure_ascii=False) if written.field.is_json else rival
        for rival in rivals
    }
    if not any(map(written.correct, texts.values())):
        return None
    own = tokenize(written.text)
    most, rows = score(own)
    most += gains.get(written.value, 0.0)
    bounds = {}
    spelled = {it: tokenize(each) for it in texts if (each := written.spell(texts[it])) is not None}
    for rival, tokens in spelled.items() if rows else ():
        known = zip(rows, tokens[: common_prefix_length(own, tokens) + 1], strict=False)
        bounds[rival] = sum(float(row[token]) for row, token in known) + gains.get(rival, 0.0)
    best, passes = None, 0
    for rival in sorted(bounds, key=lambda it: -bounds[it]):
        if bounds[rival] <= most or passes == _MAX_PASSES:
            break
        if correction := written.correct(texts[rival]):
            passes += 1
            if (total := score(spelled[rival])[0] + gains.get(rival, 0.0)) > most:
                best, most = correction, total
    return best
