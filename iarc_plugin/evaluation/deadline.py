"""A limit on the time that someone else's method may take."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

LONGEST_ALARM = 1e8  # seconds; some systems refuse more
SHORTEST_ALARM = 1e-6  # An alarm in 0 seconds would be no alarm.


class _Overdue(BaseException):
    """No `Exception`, so that a method's own error handling cannot swallow it."""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise `TimeoutError` if the block takes longer than `seconds` on the clock.

    In the main thread of a Unix system an alarm ends the block, though not in the middle of a call into compiled
    code. Elsewhere the block runs to its end, and fails then.
    """
    end = time.monotonic() + seconds
    has_alarm = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    try:
        with _alarm(seconds) if has_alarm else nullcontext():
            yield
        is_late = time.monotonic() > end
    except _Overdue:
        is_late = True
    if is_late:
        raise TimeoutError(f"no answer within the time limit of {seconds:g} s")


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """A process has one alarm, so one that the caller had set is put back afterwards."""

    def ring(*_: object) -> None:
        raise _Overdue

    start, (pending, interval) = time.monotonic(), signal.setitimer(signal.ITIMER_REAL, 0)
    handler = signal.signal(signal.SIGALRM, ring)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, min(seconds, LONGEST_ALARM))
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        if pending:
            signal.setitimer(signal.ITIMER_REAL, max(pending - (time.monotonic() - start), SHORTEST_ALARM), interval)
