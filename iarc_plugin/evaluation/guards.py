"""Running other people's methods: in silence, and leaving no trace."""

from __future__ import annotations

import io
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import numpy as np

from iarc_plugin.models.quiet import quietly

_GLOBAL_STATE = threading.RLock()


@contextmanager
def quiet_and_seeded(seed: int) -> Iterator[None]:
    """The hosts print, and draw from the global generators; leave all that as it was."""
    silence = io.StringIO()
    with _GLOBAL_STATE, redirect_stdout(silence), redirect_stderr(silence), quietly():
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
