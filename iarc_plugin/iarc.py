"""The default method."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from iarc_plugin.causal import Laws
from iarc_plugin.explainer import Explainer
from iarc_plugin.query import Answers, Query
from iarc_plugin.search import diversity, reasons, stage1
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.genetic import fittest
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.space import Space
from iarc_plugin.search.stage2 import Evolution
from iarc_plugin.verification import verified

WORKING_CELLS = 1_500_000  # in each of a generation's arrays
MOST_ROWS_AT_ONCE = 256
SPARES = 4  # answers beyond those asked for, in case the model rejects some


class Attempt(NamedTuple):
    laws: Laws
    thorough: bool  # a larger budget, the user's own model, and no tidying that the user did not ask for
    lenient: bool = False  # breaking a learned law is dear, rather than forbidden


class IARC(Explainer):
    """Explain each flagged row by the smallest lawful change that the model accepts.

    See `Explainer` for the parameters.

    >>> import pandas as pd
    >>> from iarc_plugin import CausalModel, Detector
    >>> train = pd.DataFrame({"width": range(1, 21), "height": [2, 3] * 10}).eval("area = width * height")
    >>> detector = Detector(score=lambda rows: rows["width"], threshold=15)
    >>> explainer = IARC(detector, CausalModel(formulas={"area": "width * height"})).fit(train)
    >>> explainer.explain({"width": 18, "height": 3, "area": 54}).changes[["feature", "after", "kind"]]
      feature  after         kind
    0   width   15.0       action
    1    area   45.0  consequence
    """

    uses_laws = True

    def learn(self) -> None:
        self._used = self.scorer_.used_features
        # Neither a constant nor a serial number is worth offering as a change.
        self._held = (self.table_.low == self.table_.high) | self.normal_.serial
        self._neighbours = {aim: Neighbours(aim, self.limits_, self.normal_) for aim in self._aims.values()}

    def _rows_at_once(self, query: Query) -> int:
        width = len(self.table_.features)
        return int(np.clip(WORKING_CELLS // (width * max(3 * width + 40, 60 * query.n)), 1, MOST_ROWS_AT_ONCE))

    def _answer(self, query: Query) -> Answers:
        near = self._neighbours.get(query.aim) if query.limits is self.limits_ else None
        near = near or Neighbours(query.aim, query.limits, self.normal_)
        laws = self.laws_
        attempts = [Attempt(laws, thorough=False), Attempt(laws, thorough=True)]
        if laws.orderings or any(law.learned for law in laws.mechanisms):
            attempts += [Attempt(laws, thorough=True, lenient=True), Attempt(laws.stated(), thorough=True)]
        parts, waiting = [], np.arange(len(query))
        for attempt in attempts:
            size = max(1, self._rows_at_once(query) // 4) if attempt.thorough else len(waiting)
            for rows in np.split(waiting, range(size, len(waiting), size)):
                with np.errstate(all="ignore"):
                    part = query if len(rows) == len(query) else query.take(rows)
                    parts.append(self._search(part, near, attempt, last=attempt is attempts[-1]).placed_at(rows))
            answered = np.zeros(len(query), dtype=bool)
            for answers in parts:
                answered[answers.owner] = True
            if not len(waiting := np.flatnonzero(~answered)):
                break
        return parts[0] if len(parts) == 1 else Answers.join(parts, len(self.table_.features))

    def _search(self, query: Query, near: Neighbours, attempt: Attempt, last: bool) -> Answers:
        (laws, thorough, lenient), normal = attempt, self.normal_
        quick = not thorough or self.scorer_.batch_dependent
        bounds = Bounds.of(
            query, normal, held=self._held & ~(thorough & self._used), believable=self._used & (not thorough)
        )
        impossible = normal.impossible(query.rows.values) & bounds.forced
        origin = stage1.repaired(query, impossible, bounds, laws, near, quick)
        space = Space(query, origin, bounds.settled(impossible), laws, normal, quick, lenient)
        count = query.n + SPARES if thorough or query.n > 1 else 1
        run = Evolution(space, near, [self.seed_, 0], thorough).run()
        chosen = run.best
        if count > 1:
            chosen = diversity.most_different(space, diversity.alternatives(run, near, self.seed_, query.n), count)
            # Those asked for go in order of cost; the spares stay behind them.
            chosen = chosen.take(fittest(np.where(np.arange(count) < query.n, chosen.valid_cost, np.inf), count))

        values, valid = space.decode(chosen.genes).values, chosen.loss <= 0
        kinds = space.kinds(values, chosen.genes)
        answers = verified(Answers(valid.nonzero()[0], values[valid], kinds[valid], chosen.loss[valid]), query, normal)
        notes = reasons.laws_given_up(answers, self.laws_, self.table_) if lenient or laws is not self.laws_ else {}
        if last and (unanswered := np.setdiff1d(np.arange(len(query)), answers.owner).tolist()):
            blocked = reasons.obstacles(run, near.nearest(origin, 1)[:, 0], self._used)
            notes |= {row: blocked[row] for row in unanswered}
        return replace(answers, reasons=notes)
