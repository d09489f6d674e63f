"""Progress on stderr, when that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """Yields a function that names the current stage, shown beside a running clock."""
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
