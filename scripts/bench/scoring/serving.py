"""A worker's side of the pipe to its supervisor: a job on each line, and a result for each."""

import json
import os
import resource
import sys
from collections.abc import Callable
from typing import Any

_MEMORY_BYTES = 6 << 30
_REASON_LENGTH = 300


def serve(set_up: Callable[[], Callable[..., dict[str, Any]]], warm_up: list[Any]) -> None:
    """The job `warm_up` keeps start-up work, such as compiling kernels, off the first schema."""
    # Whatever an engine prints goes to stderr, so that it cannot be taken for a result.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    run = set_up()
    run(*warm_up)
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        try:
            result = run(*json.loads(line))
        except Exception as error:
            result = {"outcome": "crash", "reason": short(repr(error))}
        print(json.dumps(result), file=replies, flush=True)


def short(reason: str) -> str:
    return " ".join(reason.split())[:_REASON_LENGTH]
