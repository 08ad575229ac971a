"""Compiled loops. Numba is slow to import, so files that use this one are loaded only when they are needed."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps

# Numba's type hints leave out the options that spare it from building wrappers.
_njit: Callable[..., Callable[..., Any]] = partial(cast(Any, numba.njit), no_cfunc_wrapper=True, error_model="numpy")


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the result on disk if there is anywhere to write it."""
    dispatcher: Any = _njit(function, nogil=True)
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)  # as `cache=True` does with numba's own class
    return dispatcher


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only compiled code calls. With no way in from Python, it compiles in half the time."""
    return _njit(function, no_cpython_wrapper=True)


class _WithChecksum(CompileResultCacheImpl):
    """Numba would run damaged machine code as it finds it."""

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        payload = dumps(super().reduce(result))
        return sha256(payload).digest(), payload

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, payload = stored
        if sha256(payload).digest() != checksum:
            raise ValueError("The cached code is damaged")
        return super().rebuild(context, pickle.loads(payload))


class _Cache(FunctionCache):
    """A cache that cannot be read or written costs only the time to compile."""

    _impl_class: Any = _WithChecksum

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)
