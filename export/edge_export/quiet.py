"""Silences PyTorch, transformers and optimum. Export validates its result instead."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def quiet_stage(stage: str, progress: Callable[[str], None]) -> Iterator[None]:
    """Reports `stage` to `progress`, then runs the block with logging and warnings turned off."""
    progress(stage)  # first, because the callback may use logging
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # optimum imports ONNX Runtime by itself
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with _hide_progress_bars():
                yield
    finally:
        logging.disable(disabled)


@contextmanager
def _hide_progress_bars() -> Iterator[None]:
    from transformers.utils import logging as hf_logging

    were_enabled = hf_logging.is_progress_bar_enabled()
    hf_logging.disable_progress_bar()
    try:
        yield
    finally:
        if were_enabled:
            hf_logging.enable_progress_bar()
