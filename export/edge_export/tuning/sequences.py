"""Turns examples into training sequences, with the code that answers requests on a device."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import NamedTuple

from edge_automata.runtime import TermsError
from edge_decode import Engine
from edge_decode.errors import RequestError
from edge_decode.examples.example import Example
from edge_decode.inputs.choices import spell_value
from edge_decode.request import Request
from edge_decode.tools.labelled import DatasetError
from edge_decode.tools.labelled.checker import find_strings
from edge_export.tuning.augmentation import Augmenter

_BATCH_SIZE = 8
_MAX_BATCH_TOKENS = 1024
_SORTED_BATCHES = 6
"""This many batches are sorted by length together, so that little of each is padding."""
_VARIED_SHARE = 0.8


class TrainingSequence(NamedTuple):
    tokens: list[int]
    """The prompt, and the answer up to its last choice."""
    targets: list[int]
    """The indices of the tokens to learn."""


Batch = Sequence[TrainingSequence]


@dataclass(frozen=True)
class SequenceWriter:
    """Writes the sequences of one stored grammar."""

    engine: Engine
    grammar: str
    lists: Mapping[str, Sequence[str]]

    def check(self, examples: Sequence[Example], file: str) -> None:
        """Raises DatasetError with each example that the model could not be trained on."""
        lists, faults = self._fill_lists(examples), []
        for example in examples:
            try:
                self._write(example, lists)
            except (RequestError, TermsError) as error:
                faults.append(f"{file}: line {example.line}: {error}")
        if faults:
            raise DatasetError(*faults)

    def draw(
        self, examples: Sequence[Example], count: int, random: Random
    ) -> list[TrainingSequence]:
        """Returns `count` sequences, in shuffled epochs. Most get new values."""
        augmenter = Augmenter(self.engine.compile(self.grammar).spec, examples, self.lists)
        indices = list(islice(_shuffle_forever(len(examples), random), count))
        varied = [
            augmenter.vary(index, random) if random.random() < _VARIED_SHARE else examples[index]
            for index in indices
        ]
        lists, sequences = self._fill_lists([*examples, *varied]), []
        for index, example in zip(indices, varied, strict=True):
            try:
                sequences.append(self._write(example, lists))
            except (RequestError, TermsError):
                sequences.append(self._write(examples[index], lists))
        return sequences

    def _fill_lists(self, examples: Sequence[Example]) -> dict[str, list[str]]:
        """Each list also gets the labels' strings, so that any name takes a choice to write."""
        strings = list(find_strings([example.value for example in examples]))
        names = self.engine.compile(self.grammar).lists
        return {name: list(dict.fromkeys([*self.lists.get(name, ()), *strings])) for name in names}

    def _write(self, example: Example, lists: Mapping[str, Sequence[str]]) -> TrainingSequence:
        request = Request(example.prompt, self.grammar, self.engine.context, lists=lists)
        prepared = self.engine.prepare_for_tuning(request)
        assert prepared.spec
        answer = spell_value(
            prepared.spec, prepared.grammar, prepared.vocabulary, example.value, example.prompt
        )
        if not answer.is_allowed:
            raise RequestError("the model has no tokens to spell the label. Reword it")
        tokens = prepared.prompt + answer.tokens[: answer.choices[-1] + 1]
        if len(tokens) > prepared.context:
            raise RequestError(
                f"the example takes {len(tokens):,} tokens, but the model's context holds "
                f"{prepared.context:,}. Shorten it"
            )
        return TrainingSequence(tokens, [len(prepared.prompt) + it for it in answer.choices])


def make_batches(tasks: Sequence[Sequence[TrainingSequence]], random: Random) -> list[Batch]:
    """Spreads each task's sequences evenly over the run, in batches of similar length."""
    placed = (((i + 0.5) / len(own), it) for own in tasks for i, it in enumerate(own))
    sequences = [sequence for _, sequence in sorted(placed, key=lambda pair: pair[0])]
    batches: list[Batch] = []
    for start in range(0, len(sequences), size := _SORTED_BATCHES * _BATCH_SIZE):
        some: list[list[TrainingSequence]] = []
        for each in sorted(sequences[start : start + size], key=lambda it: len(it.tokens)):
            room = min(_BATCH_SIZE, _MAX_BATCH_TOKENS // len(each.tokens))
            if not some or len(some[-1]) >= room:
                some.append([])
            some[-1].append(each)
        batches += random.sample(some, len(some))
    return batches


def _shuffle_forever(count: int, random: Random) -> Iterator[int]:
    while True:
        yield from random.sample(range(count), count)
