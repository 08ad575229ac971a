"""Learned edges against true ones, beside causal-learn: `python -m benchmarks.causal.discovery DATA`."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.causal.networks import Network
from iarc_plugin.laws import fit_laws
from iarc_plugin.tables import Normal, Table

Edges = set[tuple[str, str]]  # An edge without a direction is there both ways round.


def ours(data: pd.DataFrame) -> Edges:
    table = Table(data)
    return set(fit_laws(None, Normal(table, table.sample.values)).model.graph.edges)


def rivals() -> dict[str, Callable[[pd.DataFrame], Edges]]:
    from causallearn.search.ConstraintBased.PC import pc
    from causallearn.search.FCMBased.lingam import DirectLiNGAM
    from causallearn.search.PermutationBased.BOSS import boss

    def named(data: pd.DataFrame, adjacent: np.ndarray) -> Edges:
        return {(data.columns[cause], data.columns[effect]) for cause, effect in np.argwhere(adjacent)}

    return {  # causal-learn marks an edge's tail with -1.
        "PC": lambda data: named(data, pc(data.to_numpy(), 0.01, show_progress=False).G.graph == -1),
        "BOSS": lambda data: named(data, boss(data.to_numpy(), verbose=False).graph == -1),
        "DirectLiNGAM": lambda data: named(data, DirectLiNGAM().fit(data).adjacency_matrix_.T),
    }


def tables(data: Path, networks: int) -> Iterator[tuple[str, pd.DataFrame, nx.DiGraph]]:
    consensus = nx.from_pandas_edgelist(pd.read_csv(data / "graphs/sachs.csv"), "cause", "effect", None, nx.DiGraph)
    sachs = pd.read_csv(data / "sachs.csv")
    yield "Sachs", sachs, consensus
    yield "Sachs, logarithms", np.log(sachs), consensus
    for name, curved, noise in (
        ("linear, normal noise", False, "normal"),
        ("linear, uniform noise", False, "uniform"),
        ("curved, normal noise", True, "normal"),
    ):
        for seed in range(networks):
            network = Network(15, curved, seed, noise)
            yield name, network.sample(3000), network.graph


def correlated(rows: int, columns: int) -> pd.DataFrame:
    """Noisy mixtures of ten hidden factors."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(rows, 10)) @ rng.normal(size=(10, columns)) + rng.normal(size=(rows, columns)))


def marks(found: Edges, true: Edges) -> dict[str, float]:
    """An edge without a direction counts as half right."""
    links, true_links = set(map(frozenset, found)), set(map(frozenset, true))
    directed = sum(0.5 if edge[::-1] in found else 1 for edge in found & true)
    return {
        "link precision": len(links & true_links) / max(len(links), 1),
        "link recall": len(links & true_links) / len(true),
        "edge precision": directed / max(len(links), 1),
        "edge recall": directed / len(true),
    }


def seconds(function: Callable[[pd.DataFrame], Edges], data: pd.DataFrame) -> tuple[Edges, float]:
    start = time.process_time()
    return function(data), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--networks", type=int, default=10, help="of each kind")
    parser.add_argument("--alone", action="store_true", help="without causal-learn")
    parser.add_argument("--widths", type=int, nargs="*", default=[10, 40, 200, 2000], help="to time, at 10,000 rows")
    arguments = parser.parse_args()
    methods, lines = {"iarc": ours} | ({} if arguments.alone else rivals()), []
    with threadpool_limits(1):
        for name, data, graph in tables(arguments.data, arguments.networks):
            for method, function in methods.items():
                found, spent = seconds(function, data)
                lines.append({"table": name, "method": method, **marks(found, set(graph.edges)), "seconds": spent})
        print(pd.DataFrame(lines).groupby(["table", "method"], sort=False).mean().round(2).to_string())
        for width in arguments.widths:
            print(f"10,000 x {width}: {seconds(ours, Network(width, True, 0).sample(10_000))[1]:.1f} s")
        print(f"5,000 x 1,000, all correlated: {seconds(ours, correlated(5_000, 1_000))[1]:.1f} s")


if __name__ == "__main__":
    main()
