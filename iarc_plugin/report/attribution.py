"""What the model reacted to in each row, worked out when it is first read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.laws import Laws, breach_in
from iarc_plugin.models import ModelChanged, ModelFailure
from iarc_plugin.report.contrasts import Contrast, Contrasts
from iarc_plugin.report.judges import Judge, ModelJudge
from iarc_plugin.report.peers import LEAST_PEERS, Peers, peers_of
from iarc_plugin.tables import Normal, Rows
from iarc_plugin.tables.table import SAMPLE_ROWS

MOST_NAMED = 3  # cells in a sentence
WORTH_NAMING = 0.25  # of the blame of the row's most blamed cell
MOST_COMPANIONS = 4  # the row's most blamed other cells, beside which an ordinary one may be unusual
FAR_OUT = 0.95  # of the normal rows


@dataclass(frozen=True, eq=False)
class Attribution:
    """The blame of a result's rows. There is one judge for each goal."""

    rows: Rows
    judges: Sequence[Judge]
    normal: Normal
    laws: Laws
    troubles: list[str] = field(default_factory=list)  # why the model could not be asked; its blame is then zero

    @cached_property
    def of_alerts(self) -> np.ndarray:
        """By row and feature, the blame of the rows that miss their goal."""
        blame = np.zeros(self.rows.values.shape)
        for judge in self.judges:
            self._fill(blame, judge, judge.alerts)
        return blame

    @cached_property
    def of_all(self) -> np.ndarray:
        """The same for every row."""
        blame = self.of_alerts.copy()
        for judge in self.judges:
            self._fill(blame, judge, np.setdiff1d(judge.positions, judge.alerts))
        return blame

    def named(self, position: int) -> list[int]:
        """The few cells that are most to blame for an alert, in order."""
        blame = self.of_alerts[position]
        ranked = np.argsort(-blame, kind="stable")[:MOST_NAMED].tolist()
        return [j for j in ranked if blame[j] > 0 and blame[j] >= WORTH_NAMING * blame.max()]

    @cached_property
    def exceeded(self) -> np.ndarray:
        """For each blamed number, the share of the normal rows that it is higher than; negative, lower than."""
        shares, is_blamed = np.zeros(self.rows.values.shape), (self.of_alerts > 0) & ~np.isnan(self.rows.values)
        for j in np.flatnonzero(is_blamed.any(axis=0) & ~self.normal.table.discrete):
            known, cells = self.normal.values[:, j], self.rows.values[is_blamed[:, j], j]
            known = np.sort(known[~np.isnan(known)])
            below, above = known.searchsorted(cells), len(known) - known.searchsorted(cells, "right")
            shares[is_blamed[:, j], j] = np.where(below > above, below, -above) / max(len(known), 1)
        return shares

    @cached_property
    def contrasts(self) -> dict[tuple[int, int], Contrast]:
        """By position and feature, for the named cells of those alerts that do not lead with a far-out number."""
        normal, contrasts, found = self.normal, Contrasts(self.normal), {}
        is_fit = ~(normal.ids | normal.serial | normal.table.dates)
        for judge in self.judges:
            if not (isinstance(judge, ModelJudge) and judge.aim.clears_alarms):
                continue
            for position in judge.alerts.tolist():
                named, row, blame = self.named(position), self.rows.values[position], self.of_alerts[position]
                if not named or abs(self.exceeded[position, named[0]]) >= FAR_OUT:
                    continue
                ranked = [k for k in np.argsort(-blame, kind="stable").tolist() if is_fit[k] and blame[k] != 0]
                for j in (
                    j for j in named if is_fit[j] and np.isfinite(row[j]) and abs(self.exceeded[position, j]) < FAR_OUT
                ):
                    if contrast := contrasts.of(row, j, [k for k in ranked if k != j][:MOST_COMPANIONS]):
                        found[position, j] = contrast
        return found

    @cached_property
    def peers(self) -> dict[int, Peers]:
        """For each blamed number that a category explains."""
        table, blame = self.normal.table, self.of_alerts
        labels = np.flatnonzero(table.discrete & ~self.normal.ids).tolist()
        is_named = ((blame > 0) & (blame >= WORTH_NAMING * blame.max(axis=1, keepdims=True))).any(axis=0)
        numbers = np.flatnonzero(is_named & ~table.discrete & ~self.normal.ids).tolist() if labels else []
        return {j: peers for j in numbers if (peers := peers_of(j, self.normal, self.rows.values, labels))}

    @cached_property
    def flagged_segments(self) -> dict[tuple[int, float], float]:
        """By feature and code, the share of the training rows that is flagged, for blamed labels where most are."""
        table = self.normal.table
        segments: dict[tuple[int, float], float] = {}
        for judge in (judge for judge in self.judges if judge.is_model):
            for j in np.flatnonzero(table.discrete & (self.of_alerts > 0).any(axis=0)).tolist():
                flagged = pd.Series(judge.sample_flagged).groupby(table.sample.values[:, j]).agg(["mean", "size"])
                flagged = flagged[flagged.index.isin(self.rows.values[judge.alerts, j])]
                shares = flagged["mean"][(flagged["mean"] > 0.5) & (flagged["size"] >= LEAST_PEERS)]
                segments |= {(j, code): share for code, share in shares.items()}
        return segments

    @cached_property
    def followed(self) -> dict[tuple[int, int], tuple[list[int], bool]]:
        """By position and blamed effect, its unusual causes under a stated law or a formula, and if that is learned."""
        values, (low, high), followed = self.rows.values, self.normal.usual, {}
        is_unusual = ((values < low) | (values > high)) & ~self.normal.table.discrete
        for law in (law for law in self.laws.mechanisms if (law.exact or not law.learned) and not law.loose):
            positions = np.flatnonzero((self.of_alerts[:, law.effect] > 0) & is_unusual[:, law.causes].any(axis=1))
            if law.categorical or not len(positions):
                continue
            with np.errstate(all="ignore"):
                holds = np.isfinite(law.expect(values[positions])) & (breach_in(law, values[positions]) == 0)
            for p in positions[holds & is_unusual[positions, law.effect]].tolist():
                followed[p, law.effect] = [j for j in law.causes if is_unusual[p, j]], law.learned
        return followed

    @cached_property
    def is_sampled(self) -> bool:
        """Whether some training rows were not scored, so that a normal one may lie beyond the normal range."""
        return len(self.normal.table.sample) > SAMPLE_ROWS

    def finished(self) -> Attribution:
        """A copy with everything worked out, and without the model and the training rows."""
        nothing: Any = None
        copy = Attribution(nothing, (), nothing, nothing, self.troubles)
        names = ("of_alerts", "of_all", "exceeded", "contrasts", "peers", "flagged_segments", "followed", "is_sampled")
        vars(copy).update({name: getattr(self, name) for name in names})
        return copy

    def _fill(self, blame: np.ndarray, judge: Judge, positions: np.ndarray) -> None:
        try:
            if len(positions):
                blame[positions] = judge.blame(positions)
        except (ModelFailure, ModelChanged) as trouble:  # The answers must stay readable.
            self.troubles.append(str(trouble))
