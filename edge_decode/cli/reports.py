"""Output that several commands share: JSON reports, warnings and progress."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

import click


def print_json(report: object) -> None:
    click.echo(json.dumps(report, indent=2))


def print_warnings(warnings: Iterable[object]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)


@contextmanager
def show_progress() -> Iterator[Callable[[str], None]]:
    """Shows a clock on stderr, if that is a terminal. Yields a function that names the stage."""
    from tqdm import tqdm

    done = Event()
    with tqdm(bar_format="[{elapsed}] {desc}", disable=None, leave=False) as line:

        def tick() -> None:
            while not done.wait(1):
                line.refresh()

        clock = Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield line.set_description_str
        finally:
            done.set()
            clock.join()


@contextmanager
def report_kernel_compilation() -> Iterator[None]:
    """Says on stderr how far the kernels' compiler is, if a command has to wait for it."""
    log, handler = logging.getLogger("edge_automata.kernels"), logging.StreamHandler()
    level, propagates = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False  # a command's own handler would print each line again
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagates
