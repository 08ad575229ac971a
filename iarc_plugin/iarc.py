"""The default method."""

from __future__ import annotations

import numpy as np

from iarc_plugin.explainer import Explainer
from iarc_plugin.query import Query
from iarc_plugin.search import stage1, stage2
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.verification import Submit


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
        """Index the accepted training rows, which both stages borrow from."""
        self._neighbours = {aim: Neighbours(aim, self.limits_, self.normal_) for aim in self.usual_aims_}
        # Neither a constant nor a serial number is worth offering as a change, unless the model responds to it.
        self._idle = ((self.table_.low == self.table_.high) | self.normal_.serial) & ~self.scorer_.used_features

    def rows_at_once(self, query: Query) -> int:
        """As many rows as fit in the search's working memory, since they all evolve in lock-step."""
        return stage2.rows_at_once(query)

    def propose_batch(self, query: Query, submit: Submit) -> None:
        """Stage 1 brings each row back into range, and stage 2 finds the least lawful change from there."""
        near = self._neighbours.get(query.aim) if query.limits is self.limits_ else None
        near = near or Neighbours(query.aim, query.limits, self.normal_)
        held = self._idle & ~self.scorer_.responds_to(query.rows) if self._idle.any() else self._idle
        with np.errstate(all="ignore"):
            origin = stage1.repaired(query, self.laws_, held, near)
            stage2.search(query, origin, self.laws_, held, near, self.seed_, submit)
