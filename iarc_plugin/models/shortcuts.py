"""Popular models' own arithmetic, without the milliseconds of checks and dispatch that each of their calls costs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

Predict = Callable[[np.ndarray], np.ndarray]


def shortcut_for(model: Any) -> Predict | None:
    return None
