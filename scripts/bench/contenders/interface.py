"""What the scripts ask of each engine, and how they ask a peer that runs in a worker process."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from contenders.install import Setup
from contenders.worker import Worker
from edge_decode.tools.bench.harness import Contender, TimedAnswer
from edge_decode.tools.bench.tasks import Task


class FreeText(NamedTuple):
    """A prompt to continue, with no chat template and no grammar."""

    text: str
    tokens: list[int]
    steps: int
    """The number of tokens to decode after the first, which the prefill gives."""


class Rates(NamedTuple):
    """Tokens a second. `prefill` has no meaning if the prompt was in the prefix cache."""

    prefill: float
    decode: float


class ProcessContender(Contender, Protocol):
    """An engine in a process of its own, whose memory can be read."""

    @property
    def pid(self) -> int: ...

    def continue_text(self, prompt: FreeText) -> Rates:
        """Decodes greedily, one token to a forward pass."""


Start = Callable[[Setup], AbstractContextManager[ProcessContender]]
"""Starts an engine, which runs until the context ends."""


@dataclass(frozen=True)
class PeerWorker:
    """A peer's library. It is given token ids, and times itself."""

    worker: Worker
    setup: Setup

    @property
    def pid(self) -> int:
        return self.worker.pid

    def answer(self, task: Task) -> TimedAnswer:
        request = {"schema": task.schema, "max_tokens": task.max_tokens}
        return TimedAnswer(**self.worker.ask(prompt=self.setup.tokenize(task), **request))

    def continue_text(self, prompt: FreeText) -> Rates:
        prefill, decode = self.worker.ask(prompt=prompt.tokens, steps=prompt.steps)
        return Rates(len(prompt.tokens) / prefill, prompt.steps / decode)
