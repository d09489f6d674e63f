"""edge-decode's library as a contender, in a worker process like its peers."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from contenders.install import Setup
from contenders.interface import FreeText, Rates
from contenders.worker import Worker
from edge_decode.tools.bench.harness import TimedAnswer
from edge_decode.tools.bench.tasks import Task


@dataclass(frozen=True)
class EdgeWorker:
    worker: Worker
    declared_order: bool

    @property
    def pid(self) -> int:
        return self.worker.pid

    def answer(self, task: Task) -> TimedAnswer:
        return TimedAnswer(**self.worker.ask(task=asdict(task), declared_order=self.declared_order))

    def continue_text(self, prompt: FreeText) -> Rates:
        return Rates(*self.worker.ask(text=prompt.text, steps=prompt.steps))


@contextmanager
def start(setup: Setup, drafts: bool = True, declared_order: bool = False) -> Iterator[EdgeWorker]:
    arguments = (setup.bundle.path, setup.threads, "drafts" if drafts else "no-drafts")
    with Worker(sys.executable, "contenders.edge_worker", *arguments) as worker:
        yield EdgeWorker(worker, declared_order)
