"""What a smooth curve has left in its errors: sharp bends, and cycles."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize_scalar

SIGNIFICANT = 2.5  # standard errors
LEAST_PATTERN = 0.15  # of the errors' variance; less is not worth a finer curve
LEAST_CYCLES = 3
MOST_SLOTS = 2**15  # of the even grid on which the spectrum is taken
OVERSAMPLING = 8  # Padding makes the spectrum finer than a cycle's peak in it is wide.
MOST_HARMONIC = 12  # A sharp peak has its strongest wave at a multiple of its true frequency.
PHASE_BINS = 96
NEARLY_AS_GOOD = 0.9  # of the variance that the best period explains


def has_pattern(cause: np.ndarray, errors: np.ndarray) -> bool:
    """Whether rows with neighbouring values of the cause err alike."""
    ordered = errors[np.argsort(cause)] - errors.mean()
    products = ordered[1:] * ordered[:-1]
    return bool(products.sum() > max(SIGNIFICANT * np.sqrt(products @ products), LEAST_PATTERN * ordered @ ordered))


def find_period(cause: np.ndarray, errors: np.ndarray) -> float | None:
    """The step of the cause, such as a day on a running clock, after which the errors repeat best."""
    offsets, errors = cause - cause.min(), errors - errors.mean()
    span, step = offsets.max(), np.median(np.diff(np.unique(offsets)))
    slot = max(step, span / MOST_SLOTS)
    sums = np.bincount(np.rint(offsets / slot).astype(int), errors)
    power = np.abs(np.fft.rfft(sums, OVERSAMPLING * len(sums)))
    frequencies = np.fft.rfftfreq(OVERSAMPLING * len(sums), slot)
    power[frequencies * span < LEAST_CYCLES] = 0
    if not power.any():
        return None
    near, width = frequencies[power.argmax()], frequencies[1]
    peak = minimize_scalar(
        lambda shift: -abs(errors @ np.exp(2j * np.pi * (near + shift * width) * offsets)), bounds=(-1, 1)
    )
    periods = np.arange(1, MOST_HARMONIC + 1) / (near + peak.x * width)
    periods = periods[periods * LEAST_CYCLES <= span]
    # A cycle mostly lasts a whole number of readings, which is more exact than any estimate.
    periods = np.sort(np.r_[periods, np.maximum(np.rint(periods / step), 2) * step])
    explained = np.array([_explained(offsets + step / 4, errors, period) for period in periods])
    if not explained.max(initial=0) > 0:
        return None
    shortest = periods[explained >= NEARLY_AS_GOOD * explained.max()][0]
    return float(periods[np.where(periods < 1.1 * shortest, explained, 0).argmax()])


def _explained(offsets: np.ndarray, errors: np.ndarray, period: float) -> float:
    """The sum of squares that a mean for each phase explains, less what it would by chance."""
    bins = (offsets / period % 1 * PHASE_BINS).astype(int)
    counts = np.bincount(bins)
    return float((np.bincount(bins, errors) ** 2 / np.maximum(counts, 1)).sum() - (counts > 0).sum() * errors.var())
