"""One grammar and its examples, checked and split into those to train on and those to hold out."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from math import ceil, sqrt
from pathlib import Path
from random import Random

from edge_automata import Tools
from edge_decode import Engine
from edge_decode.bundle.tuning import TunedGrammar, hash_grammar, hash_prompt
from edge_decode.errors import RequestError
from edge_decode.examples.encoder import Encoder
from edge_decode.examples.example import Example
from edge_decode.tools.labelled import DatasetError, read_examples
from edge_decode.tools.teach import Teacher, TeachOptions
from edge_export.tuning.sequences import SequenceWriter, TrainingSequence

_FOLDS = 6
"""One part in this many is held out, or more if `max_wrong` needs that."""
_DRAWS_PER_ROOT = 130
"""By default, training draws this many examples times the square root of their number."""
_MAX_DEFAULT_EPOCHS = 12

_log = logging.getLogger("edge_decode")


@dataclass(frozen=True)
class TuningTask:
    teacher: Teacher
    writer: SequenceWriter
    training: list[Example]
    data_sha256: str

    @classmethod
    def read(
        cls, name: str, data: Path, engine: Engine, encoder: Encoder | None, options: TeachOptions
    ) -> "TuningTask":
        """Raises DatasetError for whatever would otherwise fail after the training."""
        grammar = engine.compile(name)
        lists = {key: entries for key, entries in options.lists.items() if key in grammar.lists}
        examples = read_examples(data, grammar, lists)
        writer = SequenceWriter(engine, name, lists)
        writer.check(examples, str(data))
        try:
            teacher = Teacher(name, grammar, examples, encoder, replace(options, lists=lists))
            training = _leave_out_part(teacher, options.max_wrong)
        except RequestError as error:
            raise DatasetError(f"{data}: {error}") from error
        task = cls(teacher, writer, training, sha256(data.read_bytes()).hexdigest())
        for warning in task._list_warnings():
            _log.warning("Warning: %s: %s", data, warning)
        return task

    def draw_sequences(self, epochs: float | None, random: Random) -> list[TrainingSequence]:
        count = len(self.training)
        epochs = epochs or min(_DRAWS_PER_ROOT / sqrt(count), _MAX_DEFAULT_EPOCHS)
        return self.writer.draw(self.training, ceil(epochs * count), random)

    def describe(self) -> TunedGrammar:
        trained_on = sorted({hash_prompt(example.prompt) for example in self.training})
        return TunedGrammar(hash_grammar(self.teacher.grammar), self.data_sha256, trained_on, {})

    def _list_warnings(self) -> Iterator[str]:
        labels, spec = [example.value for example in self.training], self.teacher.grammar.spec
        if isinstance(spec, Tools):
            called = {call["name"] for label in labels if label for call in label["calls"]}
            if names := [tool["name"] for tool in spec.tools if tool["name"] not in called]:
                yield f"no example calls {', '.join(names)}, so the tuned model will not. Add some."
        if None not in labels:
            yield "no example is to be declined, so the tuned model will not learn that. Add some."


def _leave_out_part(teacher: Teacher, max_wrong: float | None) -> list[Example]:
    """Returns the examples to train on. Enough remain to calibrate `max_wrong`, up to a half."""
    examples, needed = teacher.examples, ceil(1 / max_wrong) if max_wrong else 1
    for count in range(_FOLDS, 1, -1):
        prompts = {examples[index].prompt for index in teacher.dataset.hold_out(1 / count)}
        training = [example for example in examples if example.prompt not in prompts]
        held_out = len(examples) - len(training)
        # Twice the least number makes for a steadier threshold, if a third of the data buys it.
        if training and held_out >= needed * (2 if max_wrong and count > 3 else 1):
            return training
    raise RequestError(
        f"{held_out:,} held-out examples are too few. "
        + ("Allow a larger share of wrong answers" if max_wrong else "Add more, with other prompts")
    )
