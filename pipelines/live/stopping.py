"""SIGTERM and Ctrl-C as a request to stop."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Stop:
    requested: bool = False  # not an Event: a signal handler must take no lock


@contextlib.contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """A second signal interrupts at once, which is as safe as any crash."""
    stop = Stop()

    def handle(number: int, frame: object) -> None:
        if stop.requested:
            raise KeyboardInterrupt
        stop.requested = True

    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield stop
