"""A model bound to a table: it scores and judges rows, whatever the model's habits."""

from __future__ import annotations

import operator
from collections.abc import Hashable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from iarc_plugin.models import probes
from iarc_plugin.models.calls import CELLS_A_CALL, Caller, ModelFailure
from iarc_plugin.models.model import Kind, Model, Shortcut
from iarc_plugin.models.quiet import quietly
from iarc_plugin.models.readings import STANDING, Reading, ScoreReading, has_output, stated_reading
from iarc_plugin.models.shortcuts import ensemble_of
from iarc_plugin.models.trees.ensemble import Ensemble
from iarc_plugin.tables import Normal, Rows, Table

_FAR_WIDTHS = (3, 1000)  # A model that ignores a column this many ranges beyond its range does not read it.
_CHECKED_AT_ONCE = 2_000  # rows, which a shortcut may spread over as many dense columns
_NOISE_REACH = 6  # standard deviations


class ModelChanged(ValueError):
    """The model has been fitted again since the explainer was."""


class Scorer:
    """Learns at `fit` how a model behaves, and then gives its outputs in one form (see `readings`).

    The model's verdict, where it has one, is the judge: `verdicts` obeys it. `outputs` guide the search.

    Attributes
    ----------
    kind, classes : what the model is, and its labels. A detector's are 0 for normal and 1 for anomalous.
    decides : whether the model has verdicts of its own, beside its scores.
    sample_outputs : the outputs for the training sample.
    draws : outputs for some training rows, by draw and by row. There is one draw, unless the model is random.
    shortcut : a faster way to the same scores, if the model offers one that holds. Only the search uses it.
    """

    def __init__(self, model: Model, table: Table) -> None:
        self.model, self.table = model, table
        self._caller = caller = Caller(model, table.sample)
        self.kind: Kind = model.kind or ("classifier" if caller.shape else "regressor")
        count = caller.shape[0] if caller.shape else 2
        self.classes = list(range(count) if model.classes is None else model.classes)
        if self.kind == "classifier" and len(self.classes) != count:
            raise ValueError(f"The model has {len(self.classes)} classes, but its output is for {count}")
        self._probe = probes.along_the_range(caller, table.sample)
        with quietly():
            self.decides = caller.decides(self._probe)
            draws = self._learn_habits()
            self._reading, self._score_suffices = self._checked_reading()
            self.shortcut = self._checked_shortcut() if self._score_suffices else None
        self.draws = np.array([self._reading(draw) for draw in draws])
        self.sample_outputs = self._reading(caller.sample_scores)
        if not self._score_suffices:
            scored = caller.scored
            labels = caller.labels(table.sample.take(scored), together=True)
            self.sample_outputs[scored] = self._reading.overruled(self.sample_outputs[scored], labels)
        self._as_fitted = model.state(), model.threshold, draws[0]

    @property
    def threshold(self) -> float:
        """A detector flags the outputs above this."""
        return self._reading.threshold if isinstance(self._reading, ScoreReading) else np.nan

    @property
    def batch_dependent(self) -> bool:
        """Whether each row needs a call of its own."""
        return self._caller.alone

    @property
    def is_random(self) -> bool:
        """Whether the same row gets different scores. Each output is then the mean of several."""
        return self._caller.repeats > 1

    @property
    def trees(self) -> Ensemble | None:
        """The model as trees that split on the table's features, if its shortcut is that."""
        return ensemble_of(self.shortcut)

    def outputs_at(self, sums: np.ndarray) -> np.ndarray:
        """The outputs of rows for which the `trees` add up to `sums`."""
        assert self.trees is not None
        return self._reading(self.trees.link(sums))

    def outputs(self, rows: Rows) -> np.ndarray:
        """The model's own outputs, each as if its row were scored alone; NaN for a row on which it raises."""
        return self._reading(self._caller.scores(rows)) if self._score_suffices else self.verdicts(rows)

    def quick_outputs(self, rows: Rows, values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        """Outputs for copies of the `rows` at `owner` that are set to `values`, through any shortcut."""
        if (shortcut := self.shortcut) is not None:
            with suppress(Exception):  # The model's own call below finds which rows are at fault.
                inputs = shortcut.encode(rows.changed_to(values, owner)) if shortcut.encode else values
                return self._reading(shortcut.predict(inputs))
        return self.outputs(rows.changed_to(values, owner))

    def verdicts(self, rows: Rows) -> np.ndarray:
        """Outputs that agree with the model's own verdict on each row."""
        return self.judge(rows)[0]

    def judge(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The `verdicts`, and the rows for which they overrule what `outputs` would have said."""
        outputs = self._reading(self._caller.scores(rows))
        if not self.decides or self._are_verdicts(outputs):
            return outputs, np.zeros(len(rows), dtype=bool)
        labels = self._caller.labels(rows)
        outputs[np.isnan(labels)] = np.nan
        misread = self._reading.disagrees(outputs, labels) & ~np.isnan(labels)
        return self._reading.overruled(outputs, labels), misread & (self._score_suffices and not self.is_random)

    def _are_verdicts(self, outputs: np.ndarray) -> bool:
        """Whether the model's verdicts can only repeat these outputs. On the very threshold, libraries differ."""
        is_plain = self._score_suffices and not self.is_random and self.threshold == self.model.threshold
        return is_plain and self.model.only_cuts_score() and not (outputs == self.threshold).any()

    def labels(self, rows: Rows) -> np.ndarray:
        """For each row, the position among `classes` of the one that the model predicts; -1 where it fails."""
        outputs = self.verdicts(rows)
        labels = outputs[:, STANDING].argmax(axis=1) if self.kind == "classifier" else outputs > self.threshold
        return np.where(has_output(outputs), labels, -1)

    @cached_property
    def wary(self) -> Scorer:
        """A scorer whose `outputs` are verdicts too, for rows on which the score turns out to mislead."""
        wary = copy(self)
        wary._score_suffices, wary.shortcut = False, None
        return wary

    def check_unchanged(self) -> None:
        """Raise if the model has been fitted again, since all that was learned of it is then out of date."""
        state, threshold, scores = self._as_fitted
        now = self.model.state()
        if len(now) == len(state) and all(map(operator.is_, now, state)) and self.model.threshold == threshold:
            return
        # Copying a model renews its state too, so only other scores or another threshold are proof.
        scores_now = self._caller.scores(self._probe, together=True)
        same = np.allclose(scores_now, scores, 0, self._caller.tolerance, equal_nan=True)
        if not same or self.model.threshold != threshold:
            raise ModelChanged(
                "The model has changed since the explainer was fitted. Call the explainer's `fit` again."
            )
        self._as_fitted = now, threshold, scores

    def failure(self, row: Rows) -> str:
        """Why the model has no output for a row."""
        return "; ".join(filter(None, [self._caller.failure(row, self.decides), row.unseen(0)]))

    def doubts(self, rows: Rows, accepted: np.ndarray) -> dict[int, str]:
        """For those of a detector's `accepted` rows that the user may have seen flagged, where that was."""
        if self.kind != "detector" or not len(accepted):
            return {}
        doubts = {}
        if self._flagged_in_training:
            text = "the model accepts this row now; its `labels_` flag it as a training row, which it scores otherwise"
            doubts = {p: text for p in accepted.tolist() if rows.values[p].tobytes() in self._flagged_in_training}
        if self.batch_dependent and self._caller.takes_batches and len(rows) > 1:
            outputs = self._reading(self._caller.scores(rows, together=True))
            text = "the model flags this row only in the company of the other rows; scored alone, it is accepted"
            doubts |= dict.fromkeys(accepted[outputs[accepted] > self.threshold].tolist(), text)
        return doubts

    def normal(self) -> Normal:
        """The training rows that a detector accepts; for any other model, all of them."""
        values = self.table.sample.values
        if self.kind == "detector":
            values = values[self.sample_outputs <= self.threshold]
            if len(values) < 2:
                raise ValueError(f"The detector finds {len(values)} training rows normal. Is its threshold right?")
        return Normal(self.table, values, serial=self._serial_numbers(values))

    @cached_property
    def used_features(self) -> np.ndarray:
        """Which features the model was seen to respond to, on training rows with one cell replaced."""
        table, rows = self.table, self._probe
        others = np.vstack([table.low, table.high, table.sample.values[:2]])[np.arange(len(rows)) % 4]
        others = np.where(np.isfinite(others), others, table.low)
        return np.asarray(self._responses(rows, others, np.arange(len(table.features))).any(axis=0))

    def responds_to(self, rows: Rows) -> np.ndarray:
        """Which features the model reads, by row: the `used_features`, and any that its own values bring out."""
        responds = np.tile(self.used_features, (len(rows), 1))
        if len(unused := np.flatnonzero(~self.used_features)):
            # The row is tried with another's cell, and another row with its cell: either may hide a second alarm.
            usual = self._probe.values[len(self._probe) // 2]
            usual = np.broadcast_to(np.where(np.isfinite(usual), usual, self.table.low), rows.values.shape)
            twice = rows.take(np.tile(np.arange(len(rows)), 2))
            both = self._responses(twice, np.r_[usual, rows.values], unused, start=np.r_[rows.values, usual])
            responds[:, unused] = both[: len(rows)] | both[len(rows) :]
        return responds

    @cached_property
    def unread_columns(self) -> set[Hashable]:
        """The ignored columns that the model was not seen to respond to, with their cells reversed or left empty."""
        probe, unread = self._probe, set()
        usual = self._caller.scores(probe, together=True)
        for name in (name for name, role in self.table.roles.items() if role == "ignored"):
            cells = pd.Series(probe.column(name))
            versions = (cells[::-1], cells.reindex(np.full(len(cells), -1)))
            probed = [replace(probe, cells=probe.cells | {name: version.array}) for version in versions]
            if all(np.allclose(self._caller.scores(rows, together=True), usual) for rows in probed):
                unread.add(name)
        return unread

    def _responses(
        self, rows: Rows, others: np.ndarray, features: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        """By row and feature, whether the output moves when that one cell of `start` is replaced from `others`."""
        if self.batch_dependent and self.shortcut is None:  # That would take a call for every cell.
            return np.ones((len(rows), len(features)), dtype=bool)
        start = rows.values if start is None else start
        (count, width), responses = start.shape, []
        for block in np.array_split(features, min(len(features), -(-count * width * len(features) // CELLS_A_CALL))):
            replaced = np.r_[-1, block][:, None] == np.arange(width)  # The first copy has no cell replaced.
            values = np.where(replaced[:, None], others, start).reshape(-1, width)
            outputs = self.quick_outputs(rows, values, np.tile(np.arange(count), len(replaced)))
            outputs = outputs.reshape(len(replaced), count, -1)
            responses.append((np.abs(outputs[1:] - outputs[0]) > self._least_response).any(axis=2))
        return np.concatenate(responses).T

    def _serial_numbers(self, values: np.ndarray) -> np.ndarray:
        """Which features are distinct whole numbers that the model ignores, within their range and far beyond it."""
        table, probe = self.table, self._probe
        serial = np.array([column.role == "integer" for column in table.features])
        serial[serial] = [len(np.unique(cells)) == len(cells) for cells in values.T[serial]]
        if serial.any():
            serial &= ~self.used_features
        if serial.any():
            steps = np.outer(_FAR_WIDTHS, table.high - table.low)
            far = np.vstack([table.low - steps, table.high + steps])[np.arange(len(probe)) % (2 * len(steps))]
            far = probes.on_grid(probe, far, np.arange(len(probe)))
            with quietly():
                serial[serial] = ~self._responses(probe, far, np.flatnonzero(serial)).any(axis=0)
        return serial

    @cached_property
    def _flagged_in_training(self) -> set[bytes]:
        labels, outputs = self.model.training_labels(), self.sample_outputs
        if labels is None or len(labels) != len(outputs):
            return set()
        flagged = np.asarray(labels) == 1
        is_same_table = flagged.any() and np.mean(outputs[flagged] >= np.nanmedian(outputs)) > 0.75
        return {row.tobytes() for row in self.table.sample.values[flagged]} if is_same_table else set()

    def _learn_habits(self) -> np.ndarray:
        """Find out whether the model is random or depends on its batch, and return its draws for the probe."""
        caller, probe = self._caller, self._probe
        draws = probes.draws(caller, probe)
        noise = _NOISE_REACH * np.nanmax(draws.std(axis=0))
        self._least_response = 1e-3 * caller.tolerance + noise / 2
        caller.tolerance += 2 * noise
        caller.repeats = len(draws)
        try:
            dependent = probes.batch_dependent_call(caller, probe, with_labels=self.decides and not self.is_random)
            caller.alone |= dependent is not None
            works = dependent is None or (caller.takes_one_row and probes.works_alone(dependent, probe))
        except ModelFailure:  # It is down, unless it is only small batches that it fails on.
            caller.scores(probe, together=True)
            dependent, works = None, False
        if dependent == caller.labels and len({dependent(probe, together=True).tobytes() for _ in range(2)}) > 1:
            raise ValueError("The model's `predict` is random although its score is not, so no answer would hold")
        if not works:
            raise ValueError(
                "The model judges a row only against the rest of its batch, and says nothing useful of a row alone, "
                "so no answer could be verified. Use a model that learns from its training rows, or pass "
                "Detector(score=function, threshold=number) with a function that scores each row beside fixed rows."
            )
        return draws

    def _checked_reading(self) -> tuple[Reading, bool]:
        """The reading of the model's numbers that its own verdicts bear out, and whether they do so without fail."""
        caller = self._caller
        reading = stated_reading(self.kind, self.model.threshold, caller.sample_scores[caller.scored])
        if not self.decides:
            return reading, True
        scores, labels = probes.labelled_scores(caller, self.table)
        fitted = reading.fitted(scores, labels)
        if not self.is_random:
            return fitted, not fitted.disagrees(fitted(scores), labels).any()
        # Noise makes some verdicts differ from any reading, and a cut fitted to them is no better than the stated one.
        stated = replace(fitted, threshold=self.model.threshold) if isinstance(fitted, ScoreReading) else reading
        errors = [candidate.disagrees(candidate(scores), labels).mean() for candidate in (stated, fitted)]
        return stated if errors[0] <= errors[1] + 0.1 else fitted, True

    def _checked_shortcut(self) -> Shortcut | None:
        """The model's shortcut, if it has the model's own score for every sampled row."""
        caller = self._caller
        # A shortcut reads a model's internals, which a new release may rename or use differently.
        with suppress(Exception):
            if self.is_random or (shortcut := self.model.shortcut(self.table)) is None:
                return None
            if self.batch_dependent and caller.takes_batches:  # The sample was scored together, and alone is too slow.
                rows, scores = self._probe, caller.scores(self._probe)
            else:
                rows, scores = self.table.sample.take(caller.scored), caller.sample_scores[caller.scored]
            parts = np.array_split(np.arange(len(rows)), -(-len(rows) // _CHECKED_AT_ONCE))
            if all(shortcut.agrees(rows.take(part), scores[part], caller.tolerance) for part in parts):
                return shortcut
        return None
