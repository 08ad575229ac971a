"""Checks of the arguments that several explainers and `compare` share."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any


def check_margin(margin: Any) -> None:
    """Raise unless it is left out, or lies from 0 to 1."""
    if not (margin is None or 0 <= margin <= 1):
        raise ValueError(f"margin lies from 0 to 1, not at {margin!r}")


def check_random_state(random_state: Any) -> None:
    """Raise unless it is left out, or is a seed."""
    if not (random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0)):
        raise ValueError(f"random_state is a whole number of 0 or more, or None, not {random_state!r}")


def check_time_limit(time_limit: Any) -> None:
    """Raise unless it is a positive number."""
    if not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise ValueError(f"time_limit is a positive number of seconds, not {time_limit!r}")
