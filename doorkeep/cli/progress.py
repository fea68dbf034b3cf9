"""Progress of a long command, on standard error."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

_SECONDS_BETWEEN_FRAMES = 0.25
_SECONDS_BETWEEN_LOG_LINES = 5.0


@contextmanager
def showing_progress(describe: Callable[[], str]) -> Iterator[None]:
    """Ask `describe` now and then from another thread, so that the work itself pays nothing.

    A terminal gets one line that changes; a log gets a new line when there is news.
    """
    console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
    finished = threading.Event()

    def animate() -> None:
        with console.status(Text(describe()), refresh_per_second=4) as status:
            while not finished.wait(_SECONDS_BETWEEN_FRAMES):
                status.update(Text(describe()))

    def log() -> None:
        last = None
        while not finished.wait(_SECONDS_BETWEEN_LOG_LINES):
            if (line := describe()) != last:
                console.print(last := line)

    reporter = threading.Thread(target=animate if console.is_terminal else log, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()
