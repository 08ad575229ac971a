"""Compiled loops. Numba is slow to import, so files that use this one are loaded only when they are needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numba

# Numba's type hints leave out the options that spare it from building wrappers.
_njit: Callable[..., Callable[..., Any]] = partial(cast(Any, numba.njit), no_cfunc_wrapper=True, error_model="numpy")


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the result on disk if there is anywhere to write it."""
    try:
        return _njit(function, cache=True, nogil=True)
    except RuntimeError:
        return _njit(function, nogil=True)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only compiled code calls. With no way in from Python, it compiles in half the time."""
    return _njit(function, no_cpython_wrapper=True)
