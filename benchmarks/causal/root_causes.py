"""Planted faults, beside DoWhy and z-scores: `python -m benchmarks.causal.root_causes`."""

from __future__ import annotations

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer
from threadpoolctl import threadpool_limits

from benchmarks.causal.networks import Network
from iarc_plugin import IARC, CausalModel

TRAINING_ROWS, FAULTY_ROWS, WIDTH = 3000, 400, 10

Method = Callable[[pd.DataFrame], pd.DataFrame]


def z_scores(train: pd.DataFrame) -> Method:
    return lambda rows: ((rows - train.mean()) / train.std()).abs()


def dowhy_methods(train: pd.DataFrame, graph: nx.DiGraph, curved: bool, samples: int) -> dict[str, Method]:
    """DoWhy gets mechanisms of the right form. Those that it picks itself make it many times slower."""
    from dowhy import gcm

    gcm.config.disable_progress_bars()
    gcm.config.set_default_n_jobs(1)
    gcm.util.general.set_random_seed(0)
    model = gcm.InvertibleStructuralCausalModel(graph)
    for name in graph:
        splines = [SplineTransformer(n_knots=8, extrapolation="linear", include_bias=False)] if curved else []
        regression = gcm.ml.SklearnRegressionModel(make_pipeline(*splines, LinearRegression()))
        mechanism = gcm.AdditiveNoiseModel(regression) if graph.pred[name] else gcm.EmpiricalDistribution()
        model.set_causal_mechanism(name, mechanism)
    gcm.fit(model, train)

    def attribute(rows: pd.DataFrame) -> pd.DataFrame:
        """DoWhy explains one column at a time: it is asked about the row's most extreme one."""
        groups = rows.groupby(z_scores(train)(rows).idxmax(axis=1))
        attribute_to = partial(gcm.attribute_anomalies, model, num_distribution_samples=samples)
        parts = [pd.DataFrame(attribute_to(name, part), part.index) for name, part in groups]
        return pd.concat(parts).loc[rows.index]

    return {
        "dowhy attribute_anomalies": attribute,
        "dowhy anomaly_scores": lambda rows: pd.DataFrame(gcm.anomaly_scores(model, rows), rows.index),
    }


def trials(networks: int, dowhy_networks: int, dowhy_rows: int, dowhy_samples: int) -> Iterator[dict[str, Any]]:
    for curved, seed in product((False, True), range(networks)):
        network = Network(WIDTH, curved, seed)
        train, graph = network.sample(TRAINING_ROWS), nx.create_empty_copy(network.graph)
        graph.add_edges_from(network.graph.edges)
        detector = IsolationForest(contamination=0.05, random_state=seed).fit(train)
        methods: dict[str, Method] = {
            "iarc": IARC(detector, causal_model=CausalModel(graph), random_state=0).fit(train).root_causes,
            "iarc, no graph": IARC(detector, random_state=0).fit(train).root_causes,
            "z-scores": z_scores(train),
        }
        rivals = dowhy_methods(train, graph, curved, dowhy_samples) if seed < dowhy_networks else {}
        for fault in ("mechanism", "reading"):
            rows, culprits = network.faulty(FAULTY_ROWS, spreads=fault == "mechanism")
            flagged = rows[detector.predict(rows) == -1]
            samples = {"all": (flagged, methods), "beside DoWhy": (flagged.head(dowhy_rows), methods | rivals)}
            for sample, (chosen, contenders) in list(samples.items())[: 1 + bool(rivals)]:
                for method, function in contenders.items():
                    start = time.process_time()
                    first = function(chosen).idxmax(axis=1)
                    yield {
                        "sample": sample,
                        "method": method,
                        "case": f"{'curved' if curved else 'linear'} {fault}",
                        "ms": 1e3 * (time.process_time() - start),
                        "right": np.sum(first.to_numpy() == culprits[chosen.index]),
                        "rows": len(chosen),
                    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", type=int, default=12, help="of each kind")
    parser.add_argument("--dowhy-networks", type=int, default=4, help="how many of them DoWhy gets; 0 for none")
    parser.add_argument("--dowhy-rows", type=int, default=8, help="of each network and fault")
    parser.add_argument("--dowhy-samples", type=int, default=500, help="its own default is 3,000")
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="dowhy|sklearn")
        results = pd.DataFrame(trials(**vars(arguments)))
    for sample, part in results.groupby("sample"):
        cases = part.groupby(["method", "case"], sort=False)[["right", "rows"]].sum()
        totals = part.groupby("method", sort=False)[["ms", "rows"]].sum()
        table = (cases["right"] / cases["rows"]).unstack().assign(ms=totals["ms"] / totals["rows"], rows=totals["rows"])
        print(f"Share of flagged rows with the planted cause first: {sample}\n{table.round(3).to_string()}\n")


if __name__ == "__main__":
    main()
