"""The method as published, for reproduction."""

from __future__ import annotations

from typing import Any

import numpy as np

from iarc_plugin.explainers.base import Explainer
from iarc_plugin.laws import CausalModel
from iarc_plugin.search.paper import Algorithm, Settings
from iarc_plugin.search.query import Answers, Query
from iarc_plugin.search.verification import Submit
from iarc_plugin.tables import Constraints


class PaperIARC(Explainer):
    """Algorithm 1 of the paper. Laws are a penalty here, so answers may break them.

    The first seven parameters are those of `Explainer`. The paper gives no value for any of the others but `jitter`.

    Parameters
    ----------
    alpha : widens the causal range by this share of a feature's mean (eq. 2 and 3).
    lambda1, lambda2, lambda3 : the weights of the cluster term, the distance and the constraint (eq. 6 and 7).
    model_weight, model_weight_growth, most_model_weight : lambda of eq. 12, its factor a generation, and its limit.
    jitter : parents are multiplied by a factor from 1 - jitter to 1 + jitter.
    tolerance : a stage stops when the worst loss moves by less than this, or after `generations`.
    population, survivors : the number of candidates, and of those that become parents.
    neighbours, clusters : k of the density term (eq. 4), and the number of normal clusters (eq. 5).
    stage1, causal_loss : switches for ablation.
    """

    uses_laws = True

    def __init__(
        self,
        detector: Any,
        causal_model: CausalModel | None = None,
        constraints: Constraints | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = 1,
        margin: float | None = None,
        progress: bool = True,
        *,
        alpha: float = 0.1,
        lambda1: float = 0.5,
        lambda2: float = 0.1,
        lambda3: float = 1.0,
        model_weight: float = 10.0,
        model_weight_growth: float = 1.2,
        most_model_weight: float = 1000.0,
        jitter: float = 0.1,
        tolerance: float = 0.01,
        generations: int = 100,
        population: int = 100,
        survivors: int = 20,
        neighbours: int = 20,
        clusters: int = 3,
        stage1: bool = True,
        causal_loss: bool = True,
    ) -> None:
        super().__init__(detector, causal_model, constraints, random_state, n_jobs, margin, progress)
        self.alpha, self.lambda1, self.lambda2, self.lambda3 = alpha, lambda1, lambda2, lambda3
        self.model_weight, self.model_weight_growth = model_weight, model_weight_growth
        self.most_model_weight, self.jitter, self.tolerance = most_model_weight, jitter, tolerance
        self.generations, self.population, self.survivors = generations, population, survivors
        self.neighbours, self.clusters, self.stage1, self.causal_loss = neighbours, clusters, stage1, causal_loss

    def learn(self) -> None:
        """Find the range, the density and the clusters of the normal rows."""
        if not 2 <= self.survivors <= self.population or min(self.generations, self.neighbours, self.clusters) < 1:
            raise ValueError("survivors lies from 2 to population; generations, neighbours and clusters are 1 or more")
        settings = Settings(*(getattr(self, name) for name in Settings._fields))
        self._algorithm = Algorithm(settings, self.normal_, self.laws_, self.seed_)

    def propose_batch(self, query: Query, submit: Submit) -> None:
        """Submit the fittest of the last population. The algorithm takes one row at a time, and so `query` has one."""
        with np.errstate(all="ignore"):
            population = self._algorithm.run(query)
        _, first = np.unique(population, axis=0, return_index=True)
        values = population[np.sort(first)[: query.n]]
        submit(Answers.proposed(query, np.zeros(len(values), int), values))
