"""The one setting for threads."""

from outward._core import host
from outward._inputs import as_count

MAX_THREADS = 1024


def set_n_threads(n_threads: int | None) -> None:
    """Set how many threads each call may use; `None` means every available core.

    Results are the same for any count.
    """
    if n_threads is None:
        n_threads = host.available_cores()
    host.set_n_threads(as_count(n_threads, "n_threads", minimum=1, maximum=MAX_THREADS))


def get_n_threads() -> int:
    """Return how many threads each call may use."""
    return host.get_n_threads()
