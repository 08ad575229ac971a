"""Columns that never pass each other."""

from __future__ import annotations

import networkx as nx
import numpy as np

from iarc_plugin.laws.discovery.known import Known, shuffled
from iarc_plugin.tables import Normal

LEAST_CROSSING = 0.02  # Unrelated columns would cross at least this often,
FALSE_ALARM = 1e-4  # and would not stay apart by luck, in any of the pairs, but with this chance.
MOST_ORDERINGS = 100
TRIAL_ROWS, FIRST_ROWS = 2000, 30  # The first few rows rule out most pairs at little cost.
MOST_PARTNERS = 20  # of one column, that are checked on all rows


def find_orderings(rows: np.ndarray, normal: Normal, known: Known) -> list[str]:
    """Conditions `a <= b` that every normal row meets, though neither the ranges nor the formulas force it to."""
    features = np.array([j for j in known.written if j not in known.one_hot and normal.high[j] > normal.low[j]], int)
    trial = _unrelated(rows[:TRIAL_ROWS], normal, known)
    needed = np.log(max(len(features), 1) ** 2 / FALSE_ALARM)
    columns, first, graph = np.ascontiguousarray(rows.T), rows[:FIRST_ROWS, features], nx.DiGraph()
    for a in features:
        above = features[~(rows[:FIRST_ROWS, [a]] > first).any(axis=0) & (normal.low[features] < normal.high[a])]
        shares = (trial[:, [a]] > trial[:, above]).sum(axis=0) / np.maximum(_both(trial, a, above), 1)
        for k in np.argsort(-shares, kind="stable")[:MOST_PARTNERS]:
            b, share = above[k], shares[k]
            if share < LEAST_CROSSING or (columns[a] > columns[b]).any() or not (columns[a] < columns[b]).any():
                continue
            if -np.count_nonzero(columns[a] <= columns[b]) * np.log1p(-min(share, 0.99)) > needed:
                graph.add_edge(a, b, share=share)
    if nx.is_directed_acyclic_graph(graph):  # Only gaps can make a cycle.
        graph = graph.edge_subgraph(nx.transitive_reduction(graph).edges)
    conditions: dict[str, np.ndarray] = {}  # each with the trial rows that it rules out
    for a, b in sorted(graph.edges, key=lambda edge: (-graph.edges[edge]["share"], len(known.formulas.keys() & edge))):
        crossing = trial[:, a] > trial[:, b]
        # Through the formulas, one ordering may imply another: `a <= b` says the same as `a / c <= b / c`.
        if len(conditions) < MOST_ORDERINGS and all((crossing & ~other).any() for other in conditions.values()):
            conditions[f"{known.written[a]} <= {known.written[b]}"] = crossing
    return list(conditions)


def _both(rows: np.ndarray, feature: int, others: np.ndarray) -> np.ndarray:
    return (~np.isnan(rows[:, [feature]] + rows[:, others])).sum(axis=0)


def _unrelated(rows: np.ndarray, normal: Normal, known: Known) -> np.ndarray:
    """Rows whose columns have nothing to do with each other, but for the formulas."""
    rows = shuffled(rows)
    for j in nx.topological_sort(known.graph):
        if j in known.formulas and not normal.table.categorical[j]:
            computed = np.asarray(known.formulas[j](rows), dtype=float)
            rows[:, j] = np.where(np.isfinite(computed), computed, np.nan)
    return rows
