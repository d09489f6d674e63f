"""One request's `Sampling`, made ready for a vocabulary."""

from collections import defaultdict
from random import Random

import numpy as np

from edge_automata.vocabulary import Vocabulary
from edge_decode.errors import RequestError
from edge_decode.kernels.pick import Floats, Picker
from edge_decode.sampling import Sampling

Biases = dict[tuple[int, ...], dict[int, float]]
"""By the tokens that must have just been written, then by token."""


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
        self._sampling = sampling
        self._random = Random(None if sampling.seed is None else str(int(sampling.seed)))
        self._biases = _biases(sampling, vocabulary)
        self._lengths = sorted(set(map(len, self._biases)))

    def draws(self) -> tuple[float, float]:
        return self._random.random(), self._random.random()

    def adjust(self, logits: Floats, written: list[int]) -> None:
        """Applies bias, then penalties, in place. The mask is apart, so none can undo it."""
        for length in self._lengths:
            before = tuple(written[len(written) - length :])
            for token, bias in (
                self._biases.get(before, {}).items() if length == len(before) else ()
            ):
                logits[token : token + 1] += bias
        factor = self._sampling.repetition_penalty
        presence, frequency = self._sampling.presence_penalty, self._sampling.frequency_penalty
        if written and (factor != 1 or presence or frequency):
            tokens, counts = np.unique(written, return_counts=True)
            # The logit of a token that is not allowed may be anything.
            with np.errstate(all="ignore"):
                old = logits[tokens]
                scaled = np.where(old > 0, old / factor, old * factor)
                logits[tokens] = scaled - presence - frequency * counts


def _biases(sampling: Sampling, vocabulary: Vocabulary) -> Biases:
    biases: Biases = defaultdict(lambda: defaultdict(float))
    for key, bias in sampling.logit_bias.items():
        if isinstance(key, str):
            runs = _runs(key, bias, vocabulary)
        elif key < len(vocabulary):
            runs = {(int(key),)}
        else:
            raise RequestError(
                f"logit_bias names token {key}, but the ids end at {len(vocabulary) - 1}. "
                "Give ids of this model's tokenizer, or words"
            )
        for run in runs:
            biases[run[:-1]][run[-1]] += float(bias)
    return biases


def _runs(word: str, bias: float, vocabulary: Vocabulary) -> set[tuple[int, ...]]:
    """The runs of tokens whose last takes the bias, for each usual spelling of a word.

    A word is helped along token by token. It is hindered only at its last token, since other words
    share the first ones.
    """
    word = word.strip()
    cases = {word, word.lower(), word.capitalize(), word.upper()}
    spellings = {tuple(vocabulary.encode(space + case)) for case in cases for space in ("", " ")}
    return {
        tokens[:end]
        for tokens in spellings
        for end in range(1, len(tokens) + 1)
        if end == len(tokens) or (bias > 0 and vocabulary.token_bytes[tokens[end - 1]].strip())
    }
