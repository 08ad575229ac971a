"""Numbers, labels and lists, as people write them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

MOST_LISTED = 10
GAP = "missing"
ARROW = "\N{RIGHTWARDS ARROW}"


def number(value: float, decimals: int = 0, apart: float = 0.0) -> str:
    """Three significant digits, `decimals` decimals, and enough to tell it from a number `apart` away."""
    if not math.isfinite(value):
        return GAP if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(value))) + 1
    digits = max(3, size + decimals) if size <= 15 else 3
    if 0 < apart < math.inf:
        digits = max(digits, size + decimals_for(apart))
    if digits > 15:
        return repr(float(value))
    return f"{float(f'{value:.{digits}g}'):,.15g}"


def decimals_for(distance: float) -> int:
    """The fewest decimals that show a difference of this size."""
    return math.ceil(math.log10(2) - math.log10(distance))


def rounded(value: float, spread: float, down: bool) -> float:
    """A number that is easy to read, at most a tenth of the `spread` or a hundredth of itself away."""
    decimals = -math.floor(math.log10(max(spread / 10, min(abs(value) / 100, spread))))
    steps = round(value * 10.0**decimals, 6)
    return round((math.floor(steps) if down else math.ceil(steps)) / 10.0**decimals, decimals) + 0.0


def pair(first: float, second: float, decimals: int = 0) -> tuple[str, str]:
    """Two numbers, spelled differently if they differ."""
    apart = abs(first - second)
    return number(first, decimals, apart), number(second, decimals, apart)


def score(value: float) -> str:
    """A model's number. A small one is written out, since 8.44e-05 looks larger than 0.3."""
    text = number(float(value))
    return format(Decimal(text), "f") if "e-" in text and abs(value) > 1e-12 else text


def severity(value: float) -> str:
    """One decimal, and none from 100 on."""
    return f"{value:.1f}" if abs(value) < 100 else number(float(value))


def percent(share: float) -> str:
    """A share in whole percent."""
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def label(value: Any) -> str:
    """A name, a category or any other cell, on one line."""
    if isinstance(value, str):
        return str(value) if value.isprintable() and value.strip() else repr(str(value))
    if isinstance(value, tuple):
        return ", ".join(map(label, value))
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return GAP
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return label(str(value).removesuffix(" 00:00:00"))


def moment(value: Any) -> str:
    """A label of a time axis. A time of day has no seconds if they are zero."""
    text = label(value)
    return re.sub(r"(?<= \d\d:\d\d):00(?![.\d])", "", text) if isinstance(value, pd.Timestamp) else text


def listing(parts: Sequence[str], most: int = MOST_LISTED, last: str = "and") -> str:
    """As in "a, b and c"."""
    if len(parts) > most + 1:
        parts = [*parts[:most], f"{len(parts) - most:,} more"]
    return f"{', '.join(parts[:-1])} {last} {parts[-1]}" if len(parts) > 1 else "".join(parts)


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "2 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def clipped(text: str, most: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    tail = most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}\N{HORIZONTAL ELLIPSIS}{text[-tail:]}"
