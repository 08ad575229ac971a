"""Ignoring the warnings of one thread.

`warnings.catch_warnings` swaps the filters of the whole process. It silences other threads too, and two threads that
use it at once can leave "ignore" in force for good.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

_is_quiet = ContextVar("is_quiet", default=False)


class _ByThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_quiet.get()


class _InQuietThread(Warning, metaclass=_ByThread):
    """As the category of a filter, it matches every warning of a thread that is inside `quietly`, and no other."""


@contextmanager
def quietly() -> Iterator[None]:
    """Ignore this thread's warnings and floating-point errors, as about probes, which are not the user's rows."""
    filters: Any = warnings.filters
    entry, token = ("ignore", None, _InQuietThread, None, 0), _is_quiet.set(True)
    filters.insert(0, entry)  # `simplefilter` would merge the entries of two threads, and each needs its own.
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _is_quiet.reset(token)
        with suppress(ValueError):  # The model may have reset the filters.
            filters.remove(entry)
