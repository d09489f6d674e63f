"""Keeps the libraries' warnings off the terminal. Export checks its result instead."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def quietly(stage: str, tell: Callable[[str], None]) -> Iterator[None]:
    """Announces the stage first, since `tell` may well use logging."""
    tell(stage)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # optimum imports ONNX Runtime by itself
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with _no_progress_bars():
                yield
    finally:
        logging.disable(disabled)


@contextmanager
def _no_progress_bars() -> Iterator[None]:
    from transformers.utils import logging as library

    were_on = library.is_progress_bar_enabled()
    library.disable_progress_bar()
    try:
        yield
    finally:
        if were_on:
            library.enable_progress_bar()
