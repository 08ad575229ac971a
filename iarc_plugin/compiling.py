"""Compiled loops. Numba is slow to import, so files that use this one are loaded only when they are needed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the result on disk if there is anywhere to write it."""
    try:
        return numba.njit(function, cache=True, nogil=True, no_cfunc_wrapper=True, error_model="numpy")
    except RuntimeError:
        return numba.njit(function, nogil=True, no_cfunc_wrapper=True, error_model="numpy")


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only compiled code calls. With no way in from Python, it compiles in half the time."""
    return numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")
