"""Laws from data alone: lookups and identities, then orderings and exclusions, then dependencies, then proportions."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws.discovery.dependencies import find_dependencies
from iarc_plugin.laws.discovery.exclusions import find_exclusions
from iarc_plugin.laws.discovery.identities import find_identities
from iarc_plugin.laws.discovery.known import Known
from iarc_plugin.laws.discovery.lookups import find_lookups
from iarc_plugin.laws.discovery.orderings import find_orderings
from iarc_plugin.laws.discovery.proportions import find_proportions
from iarc_plugin.laws.model import CausalModel
from iarc_plugin.tables import Normal

LEAST_ROWS = 20


def discover(
    model: CausalModel, rows: np.ndarray, normal: Normal, fixed: np.ndarray | None, ids: np.ndarray | None
) -> CausalModel:
    """`model` with the laws added that the normal `rows`, in random order, obey."""
    if len(rows) < LEAST_ROWS:
        return model
    known = Known(model, normal.table, fixed, ids)
    rows = np.where(known.categories | ~normal.table.categorical, rows, np.nan)
    find_lookups(rows, normal.table, known)
    identities = find_identities(rows, normal, known)
    orderings = find_orderings(rows, normal, known) + find_exclusions(normal, known)
    signs = {(cause, effect): sign for cause, effect, sign in find_dependencies(rows, normal, known)}
    known.graph.add_edges_from(signs)
    orderings += find_proportions(rows, normal, known)
    names = normal.table.feature_names
    edges = [(names[cause], names[effect], signs.get((cause, effect), 0)) for cause, effect in known.graph.edges]
    return model.replace(
        edges=model.signed_edges + edges,
        formulas=model.formulas | {names[effect]: text for effect, text in identities.items()},
        learned_formulas=model.learned_formulas + [names[effect] for effect in identities],
        orderings=list(dict.fromkeys(model.orderings + orderings)),
        learned=model.learned_edges + [edge for edge in edges if not model.graph.has_edge(*edge[:2])],
    )
