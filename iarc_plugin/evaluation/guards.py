"""Running other people's methods: within a time limit, in silence, and leaving no trace."""

from __future__ import annotations

import ctypes
import io
import random
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np

_GLOBAL_STATE = threading.RLock()


class _Overdue(BaseException):
    """No `Exception`, so that a method's own error handling cannot swallow it."""


def within(seconds: float, work: Callable[..., Any], *arguments: Any) -> Any:
    """The work's result, or a `TimeoutError`. It is stopped as by Ctrl-C, so not in the middle of a call to C."""
    thread = ctypes.c_ulong(threading.get_ident())
    interrupt = ctypes.pythonapi.PyThreadState_SetAsyncExc
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), interrupt, (thread, ctypes.py_object(_Overdue)))
    try:
        try:
            timer.start()
            return work(*arguments)
        finally:
            timer.cancel()
            timer.join()
    except _Overdue:
        raise TimeoutError(f"no answer within the time limit of {seconds:g} s") from None


@contextmanager
def quiet_and_seeded(seed: int) -> Iterator[None]:
    """The hosts print, and draw from the global generators; leave all that as it was."""
    silence = io.StringIO()
    with _GLOBAL_STATE, redirect_stdout(silence), redirect_stderr(silence), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
