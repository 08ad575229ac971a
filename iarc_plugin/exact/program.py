"""An integer program that is built a line at a time, and solved by SciPy's HiGHS."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult, milp
from scipy.sparse import csr_matrix

MOST_ENTRIES = 3_000_000  # HiGHS reads a larger program for longer than a usual time limit, and cannot be stopped.
_GAP = 2e-5  # well within what a proof allows
_SOLVED, _STOPPED, _INFEASIBLE = range(3)  # the statuses of `milp`


class TooLarge(Exception):
    """The program cannot be built within the limits on time and memory."""


class Solution(NamedTuple):
    """The best point that was found, if any. No point costs less than `bound`, which is infinite if there is none."""

    point: np.ndarray | None
    bound: float


class Program:
    """Minimise the sum of each variable times its `cost`, before the `deadline` by `time.monotonic`."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.cost: list[float] = []
        self._variables: list[tuple[float, float, bool]] = []
        self._lines: list[tuple[np.ndarray, np.ndarray, float, float]] = []
        self._entries = 0

    def variables(self, count: int, low: float = 0, high: float = 1, whole: bool = False, cost: Any = 0) -> np.ndarray:
        """Add some variables, and return their numbers."""
        self._variables += [(low, high, whole)] * count
        self.cost += np.broadcast_to(cost, count).tolist()
        return np.arange(len(self.cost) - count, len(self.cost))

    def require(self, *terms: tuple[Any, Any], low: float = -np.inf, high: float = np.inf) -> None:
        """The sum of the terms lies from `low` to `high`. Each term is some variables and their factors."""
        variables = np.concatenate([np.ravel(numbers) for numbers, _ in terms])
        factors = np.concatenate([np.full(np.size(numbers), factor, dtype=float) for numbers, factor in terms])
        self._lines.append((variables, factors, low, high))
        self._entries += len(variables)
        if self._entries > MOST_ENTRIES or time.monotonic() > self.deadline:
            raise TooLarge

    def solve(self) -> Solution:
        """SciPy reports no bound until HiGHS has a point, so the relaxation in fractions is solved first."""
        low, high, whole = np.array(self._variables, dtype=float).T
        variables, factors, least, most = zip(*self._lines, strict=True)
        entries = np.concatenate(factors), np.concatenate(variables), np.cumsum([0, *map(len, variables)])
        matrix = csr_matrix(entries, shape=(len(least), len(low)))
        matrix.sum_duplicates()
        problem = {"c": self.cost, "bounds": Bounds(low, high), "constraints": LinearConstraint(matrix, least, most)}
        point, bound = None, 0.0
        for integrality in (0 * whole, whole):
            result = self._run(problem, integrality, presolve=True)
            if result.status == _INFEASIBLE:  # Presolving rounds, so it takes a run without it to prove that.
                result = self._run(problem, integrality, presolve=False)
            if result.status == _INFEASIBLE and "infeasible" in result.message:  # A faulty program has that status too.
                return Solution(None, np.inf)
            if integrality is whole and result.status in (_SOLVED, _STOPPED) and result.x is not None:
                point, bound = result.x, max(bound, result.mip_dual_bound or 0.0)
            elif result.status == _SOLVED:
                bound = result.fun
        return Solution(point, bound)

    def _run(self, problem: dict[str, Any], integrality: np.ndarray, presolve: bool) -> OptimizeResult:
        if (seconds := self.deadline - time.monotonic()) <= 0:
            return OptimizeResult(status=_STOPPED, x=None)
        options = {"time_limit": seconds, "mip_rel_gap": _GAP, "presolve": presolve}
        return milp(**problem, integrality=integrality, options=options)
