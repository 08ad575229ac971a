"""The method as published, for reproduction."""

from __future__ import annotations

from typing import Any

import numpy as np

from iarc_plugin.explainer import Explainer
from iarc_plugin.query import Answers, Query
from iarc_plugin.search.paper import Algorithm, Settings
from iarc_plugin.verification import verified


class PaperIARC(Explainer):
    """Algorithm 1 of the paper. Laws are a penalty here, so answers may break them.

    It takes the parameters of `Explainer`, and those of `Settings` by name: `PaperIARC(detector, lambda1=0)`.
    """

    uses_laws = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        own = {name: options.pop(name) for name in list(options) if name in Settings.__dataclass_fields__}
        super().__init__(*arguments, **options)
        self.settings = Settings(**own)

    def learn(self) -> None:
        self._algorithm = Algorithm(self.settings, self.normal_, self.laws_, self.seed_)

    def _answer(self, query: Query) -> Answers:
        with np.errstate(all="ignore"):
            population = self._algorithm.run(query)
        _, first = np.unique(population, axis=0, return_index=True)
        values = population[np.sort(first)[: query.n]]
        return verified(Answers.proposed(query, np.zeros(len(values), int), values), query, self.normal_)
