"""One request's `Sampling`, made ready for a vocabulary."""

from bisect import bisect_right
from collections import defaultdict
from decimal import Decimal
from random import Random

import numpy as np

from edge_automata.tables.layout import Ints
from edge_automata.vocabulary import Vocabulary
from edge_decode.arguments import shown
from edge_decode.errors import RequestError
from edge_decode.kernels.pick import Floats, Picker
from edge_decode.prompting.dropped import dropped_characters
from edge_decode.sampling import Sampling

Tokens = tuple[int, ...]
Biases = dict[Tokens, tuple[Ints, Floats]]
"""By the tokens that must have just been written: the tokens that may follow, and their bias."""


class Sampler:
    def __init__(self, sampling: Sampling, vocabulary: Vocabulary) -> None:
        scratch = len(vocabulary) + 32 if sampling.temperature else 0
        self.picker = Picker(
            float(sampling.temperature),
            min(int(sampling.top_k), scratch),
            float(sampling.top_p),
            float(sampling.min_p),
            np.empty(scratch, np.int32),
            np.empty(scratch, np.float32),
        )
        self._penalties = (
            float(sampling.repetition_penalty),
            float(sampling.presence_penalty),
            float(sampling.frequency_penalty),
        )
        # As digits, since Random ignores a sign. Only a Decimal writes any number of them.
        self._random = Random(None if sampling.seed is None else str(Decimal(int(sampling.seed))))
        self._biases = _biases(sampling, vocabulary)
        self._lengths = sorted(set(map(len, self._biases)))

    def draw(self) -> float:
        return self._random.random()

    def adjust(self, logits: Floats, written: list[int]) -> None:
        """Applies bias, then penalties, in place. The mask is apart, so none can undo it.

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


def _biases(sampling: Sampling, vocabulary: Vocabulary) -> Biases:
    sums: dict[Tokens, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for key, bias in sampling.logit_bias.items():
        if isinstance(key, str):
            runs = _runs(key, bias, vocabulary)
        elif key < len(vocabulary):
            runs = {(int(key),)}
        else:
            raise RequestError(
                f"logit_bias names token {shown(int(key))}, but the ids end at "
                f"{len(vocabulary) - 1}. Give ids of this model's tokenizer, or words"
            )
        for run in runs:
            sums[run[:-1]][run[-1]] += float(bias)
    return {
        before: (np.array(list(following), np.int32), np.array([*following.values()], np.float32))
        for before, following in sums.items()
    }


def _runs(word: str, bias: float, vocabulary: Vocabulary) -> set[Tokens]:
    """The runs of tokens whose last takes the bias, for each usual spelling of a word.

    A word is helped along token by token. It is hindered only at its last token, since other words
    share the first ones.
    """
    word = word.strip()
    if dropped_characters(vocabulary, [word]):
        raise RequestError(f"the model has no tokens to spell {word!r} of logit_bias. Remove it")
    cases = {word, word.lower(), word.capitalize(), word.upper()}
    cases = {case for case in cases if not dropped_characters(vocabulary, [case])}
    spellings = {tuple(vocabulary.encode(space + case)) for case in cases for space in ("", " ")}
    runs = {
        tokens[:end]
        for tokens in spellings
        for end in range(1, len(tokens) + 1)
        if end == len(tokens) or (bias > 0 and vocabulary.token_bytes[tokens[end - 1]].strip())
    }
    # Where a space is a token by itself, two spellings would match at once.
    return {run for run in runs if not any(run[start:] in runs for start in range(1, len(run)))}
