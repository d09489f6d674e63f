"""Applies a request's `Sampling`: a logits processor for bias and penalties, then the sampler.

To add an option, give `Sampling` a field and use it in one of these two classes. Filters that need
the probabilities, such as top-p, are in `pick`, in `kernels.py` beside this file.
"""

from bisect import bisect_right
from collections import defaultdict
from decimal import Decimal
from random import Random

import numpy as np
from numpy.typing import NDArray

from edge_automata import Vocabulary
from edge_automata.runtime import Mask, short_repr
from edge_decode.decoding.kernels import Floats, SamplerArguments, pick
from edge_decode.errors import RequestError
from edge_decode.sampling import Sampling

Tokens = tuple[int, ...]
Biases = dict[Tokens, tuple[NDArray[np.int32], Floats]]
"""By the tokens that must have just been written: the tokens that may follow, and their bias."""


class Sampler:
    """Picks tokens for one answer: temperature, top-k, top-p, min-p, then a seeded draw."""

    def __init__(self, sampling: Sampling, vocabulary: Vocabulary) -> None:
        scratch = len(vocabulary) + 32 if sampling.temperature else 0
        self._arguments = SamplerArguments(
            float(sampling.temperature),
            min(int(sampling.top_k), scratch),
            float(sampling.top_p),
            float(sampling.min_p),
            np.empty(scratch, np.int32),
            np.empty(scratch, np.float32),
        )
        # A string, since Random(-1) equals Random(1). Decimal has no limit on its digits.
        self._random = Random(None if sampling.seed is None else str(Decimal(int(sampling.seed))))

    def sample(self, logits: Floats, mask: Mask) -> int:
        """Returns a token that the mask allows, or NO_TOKEN if it allows none."""
        return pick(logits, mask, self._arguments, self._random.random())

    def mask_lower_logits(self, logits: Floats, mask: Mask, kept: int) -> None:
        """Clears the tokens that greedy sampling cannot pick while `kept` is in the mask."""
        if self._arguments.temperature == 0 and kept < len(logits):
            bits = mask.view(np.uint8)
            hopeless = np.packbits(logits < logits[kept], bitorder="little")[: len(bits)]
            bits[: len(hopeless)] &= ~hopeless


class LogitsProcessor:
    """Applies bias and penalties. Raises RequestError for a bias on an unknown token or word."""

    def __init__(self, sampling: Sampling, vocabulary: Vocabulary) -> None:
        self._penalties = (
            float(sampling.repetition_penalty),
            float(sampling.presence_penalty),
            float(sampling.frequency_penalty),
        )
        self._biases = _collect_biases(sampling, vocabulary)
        self._lengths = sorted(set(map(len, self._biases)))

    @property
    def is_active(self) -> bool:
        return bool(self._biases) or self._penalties != (1, 0, 0)

    def apply(self, logits: Floats, written: list[int]) -> None:
        """Applies bias, then penalties, in place. The mask comes later, so no bias can undo it.

        A control token may lie past the logits, and the logit of a forbidden one may be anything.
        """
        for length in self._lengths[: bisect_right(self._lengths, len(written))]:
            if following := self._biases.get(tuple(written[len(written) - length :])):
                tokens, amounts = following
                scored = tokens < len(logits)
                logits[tokens[scored]] += amounts[scored]
        factor, presence, frequency = self._penalties
        if written and (factor != 1 or presence or frequency):
            tokens = np.array(written, np.int32)
            tokens, counts = np.unique(tokens[tokens < len(logits)], return_counts=True)
            with np.errstate(all="ignore"):
                old = logits[tokens]
                scaled = np.where(old > 0, old / factor, old * factor)
                logits[tokens] = scaled - presence - frequency * counts


def _collect_biases(sampling: Sampling, vocabulary: Vocabulary) -> Biases:
    sums: dict[Tokens, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for key, bias in sampling.logit_bias.items():
        if isinstance(key, str):
            runs = _tokenize_word(key, bias, vocabulary)
        elif key < len(vocabulary):
            runs = {(int(key),)}
        else:
            raise RequestError(
                f"logit_bias names token {short_repr(int(key))}, but the ids end at "
                f"{len(vocabulary) - 1}. Give ids of this model's tokenizer, or words"
            )
        for run in runs:
            sums[run[:-1]][run[-1]] += float(bias)
    return {
        before: (np.array(list(following), np.int32), np.array([*following.values()], np.float32))
        for before, following in sums.items()
    }


def _tokenize_word(word: str, bias: float, vocabulary: Vocabulary) -> set[Tokens]:
    """Returns the token sequences whose last token takes the bias, for each spelling of a word.

    A positive bias applies to each of its tokens. A negative one applies only to the last, since
    other words share the first ones.
    """
    word = word.strip()
    if vocabulary.dropped_characters([word]):
        raise RequestError(f"the model has no tokens to spell {word!r} of logit_bias. Remove it")
    cases = {word, word.lower(), word.capitalize(), word.upper()}
    cases = {case for case in cases if not vocabulary.dropped_characters([case])}
    spellings = {tuple(vocabulary.encode(space + case)) for case in cases for space in ("", " ")}
    runs = {
        tokens[:end]
        for tokens in spellings
        for end in range(1, len(tokens) + 1)
        if end == len(tokens) or (bias > 0 and vocabulary.token_bytes[tokens[end - 1]].strip())
    }
    # Where a space is a token by itself, two spellings would match at once.
    return {run for run in runs if not any(run[start:] in runs for start in range(1, len(run)))}
