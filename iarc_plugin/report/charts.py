"""Curves over time, as paths for a page. The page sets their labels as text, so they stay legible at any width."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from iarc_plugin.report import words
from iarc_plugin.tables.spans import runs

WIDTH, HEIGHT = 1000, 200  # of the drawing, which the page stretches to fit
MOST_POINTS = 500  # of one curve; a longer one keeps the extremes of each of half as many parts


class Chart(NamedTuple):
    """One sensor over some steps."""

    name: str
    low: str  # the values at the bottom and at the top
    high: str
    curves: dict[str, str]  # an SVG path for each style of page.css
    marks: list[tuple[float, float]]  # the left edge and the width of each marked stretch, in percent


def chart(
    name: str,
    curves: Mapping[str, np.ndarray],
    marked: Sequence[slice] = (),
    band: tuple[np.ndarray, np.ndarray] | None = None,
) -> Chart:
    """Draw curves of one length on one scale, over an optional band. NaN leaves a gap."""
    values = np.concatenate([*curves.values(), *(band or ())]).astype(float)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)

    def heights(curve: np.ndarray) -> np.ndarray:
        shares = (curve - low) / (high - low) if high > low else curve - low + 0.5
        return HEIGHT * (1 - shares)

    paths = {"band": _area(heights(band[0]), heights(band[1]))} if band else {}
    paths |= {style: _line(heights(curve)) for style, curve in curves.items()}
    steps = len(next(iter(curves.values())))
    return Chart(name, *words.pair(low, high), paths, [place(span, steps) for span in marked])


def place(span: slice, steps: int) -> tuple[float, float]:
    """The left edge and the width of some steps, in percent of all."""
    return round(100 * span.start / steps, 3), round(100 * (span.stop - span.start) / steps, 3)


def ticks(times: pd.Index) -> list[str]:
    """The first, the middle and the last moment."""
    return [words.moment(times[step]) for step in (0, len(times) // 2, -1)]


def _line(heights: np.ndarray) -> str:
    # The stroke of no length at the end makes a lone point visible.
    return "".join(f"M{' '.join(points)}h0" for points in _pieces(heights, _kept(heights)))


def _area(lower: np.ndarray, upper: np.ndarray) -> str:
    steps = _kept(upper)
    edges = zip(_pieces(lower, steps), _pieces(upper, steps), strict=False)
    return "".join(f"M{' '.join(forth + back[::-1])}z" for forth, back in edges)


def _pieces(heights: np.ndarray, steps: np.ndarray) -> list[list[str]]:
    """The points at `steps`, parted at each gap."""
    across, down = WIDTH * (steps + 0.5) / len(heights), heights[steps]
    points = [f"{x:.0f},{y:.0f}" for x, y in zip(across.tolist(), down.tolist(), strict=True)]
    return [points[run] for run in runs(np.isfinite(down))]


def _kept(heights: np.ndarray) -> np.ndarray:
    """The steps to draw. A spike of one step is always among them."""
    if len(heights) <= MOST_POINTS:
        return np.arange(len(heights))
    size = -(-2 * len(heights) // MOST_POINTS)
    parts = np.pad(heights, (0, -len(heights) % size), constant_values=np.nan).reshape(-1, size)
    extremes = [np.nan_to_num(sign * parts, nan=-np.inf).argmax(axis=1) for sign in (1, -1)]
    return np.unique(np.array(extremes) + size * np.arange(len(parts)))
