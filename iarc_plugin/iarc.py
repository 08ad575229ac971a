"""The default method."""

from __future__ import annotations

import numpy as np

from iarc_plugin.causal import Laws, fit_laws
from iarc_plugin.explainer import Explainer
from iarc_plugin.query import Answers, Query
from iarc_plugin.search import stage1
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.space import Space
from iarc_plugin.search.stage2 import Evolution
from iarc_plugin.verification import verified


class IARC(Explainer):
    def _fit_laws(self) -> Laws:
        return fit_laws(self.causal_model, self.normal_, self.seed_)

    def _rows_at_once(self, query: Query) -> int:
        return 128

    def _answer(self, query: Query) -> Answers:
        normal, laws = self.normal_, self.laws_
        with np.errstate(all="ignore"):
            near = Neighbours(query, normal)
            no = np.zeros(len(normal.scale), bool)
            bounds = Bounds.of(query, normal, no, ~no)
            cells = normal.impossible(query.rows.values) & bounds.forced
            origin = stage1.repaired(query, cells, bounds, laws, near, True)
            space = Space(query, origin, bounds.settled(cells), laws, normal)
            run = Evolution(space, near, self.seed_, 1, True).run()
            values = space.decode(run.best).values
            found = np.flatnonzero(np.isfinite(run.best_cost))
            answers = Answers(found, values[found, 0], space.kinds(values, run.best)[found, 0], np.zeros(len(found)))
        return verified(answers, query, normal)


PaperIARC = IARC
