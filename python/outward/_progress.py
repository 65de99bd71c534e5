"""A progress bar for long work, shown only on a terminal or in a notebook, and only with tqdm."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

DELAY_SECONDS = 2.0
_REFRESH_SECONDS = 0.2
_active = threading.local()


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Show a bar if the block takes long. It yields a function that takes the share done.

    A thread draws the bar, so the clock runs during a long call into Rust or into a model. Work
    inside another block on the same thread shows no bar of its own.
    """
    done = [0.0]

    def report(share: float) -> None:
        done[0] = share

    if getattr(_active, "bar", False) or not _is_watched():
        yield report
        return
    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(description, done, finished), daemon=True)
    painter.start()
    try:
        _active.bar = True
        yield report
    finally:
        _active.bar = False
        finished.set()
        painter.join()


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or bool(getattr(sys.stderr, "isatty", bool)())


def _paint(description: str, done: list[float], finished: threading.Event) -> None:
    if finished.wait(DELAY_SECONDS) or find_spec("tqdm") is None:
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(desc=description, total=1, initial=done[0], bar_format=layout, leave=False) as bar:
        bar.start_t -= DELAY_SECONDS
        while not finished.wait(_REFRESH_SECONDS):
            bar.n = done[0]
            bar.refresh()
