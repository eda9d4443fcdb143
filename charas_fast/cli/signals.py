"""Lets a command that is told to stop remove its unfinished files first."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the stack, as Ctrl-C does. One that is ignored, as under `nohup`, stays ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in _STOPS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, _exit)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _exit(number: int, _: object) -> None:
    if not isinstance(sys.exc_info()[1], SystemExit):  # A second signal would cut the clearing up short.
        sys.exit(128 + number)
