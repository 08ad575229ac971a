"""Labelling: which changes are actions, which are consequences, and which are repairs."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws import breach_in
from iarc_plugin.search.query import ACTION, CONSEQUENCE, REPAIR
from iarc_plugin.search.space import Decoded, Space
from iarc_plugin.tables.rows import differs


def broken_effects(space: Space) -> np.ndarray:
    """The cells of the origin that are at fault for a broken law."""
    broken, origin, normal = np.zeros(space.origin.shape, dtype=bool), space.origin, space.normal
    for link in space.links:
        law = link.law
        broken[..., law.effect] = link.broken
        if link.broken.any() and not (law.exact or law.categorical):
            # Far from the normal rows a fitted law is a guess. An effect that went along with its causes, and so is
            # much nearer to that guess than to what the law says at the edge of those rows, is no fault.
            at_edge = law.expect(origin.clip(normal.low, normal.high))
            broken[..., law.effect] &= 2 * np.abs(link.effect - law.expect(origin)) >= np.abs(link.effect - at_edge)
    return broken


def kinds(space: Space, decoded: Decoded) -> np.ndarray:
    """The kind of each cell's change."""
    before, values, inside = space.before, decoded.values, space.bounds.inside
    changed, broken = differs(before, values), broken_effects(space)
    repaired = differs(before, space.origin) | space.normal.impossible(before)
    labels = np.where(broken | repaired, REPAIR, ACTION).astype(np.int8) * changed
    for law in space.laws.mechanisms:
        j = law.effect
        followed = changed[..., j] & ~broken[..., j] & ~decoded.touched[..., j] & changed[..., law.causes].any(axis=-1)
        if not law.exact:  # Where it stands only because it had to come into range, it did not just follow.
            followed &= (inside[..., j] == space.origin[..., j]) | (values[..., j] != inside[..., j])
        if repaired[..., j].any():  # A repaired value is a fault of its own unless a firm law held.
            followed &= ~repaired[..., j] | ((breach_in(law, before) == 0) & (not law.loose))
        labels[..., j][followed] = CONSEQUENCE
    for group in space.query.limits.dummies:
        switched = (changed & (values == 1))[..., group].any(axis=-1, keepdims=True)
        labels[..., group] = np.where(switched & (changed & (values == 0))[..., group], CONSEQUENCE, labels[..., group])
    return labels
