"""A model bound to a table: it scores rows, whatever the model's habits."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from iarc_plugin.models.model import Kind, Model, Shortcut
from iarc_plugin.tables import Normal, Rows, Table

PROBE_ROWS = 32
CELLS_A_CALL = 1_000_000


class Scorer:
    """Scores the training sample once, and learns on it how the model behaves."""

    def __init__(self, model: Model, table: Table) -> None:
        self.model, self.table = model, table
        self.shape: tuple[int, ...] | None = None  # of one row's output
        self.batch_dependent = self._logits = False
        self.sample_outputs = self._score_sample()
        if self.shape and (self.sample_outputs < -1e-6).any():  # No probability is negative.
            self._logits, self.sample_outputs = True, softmax(self.sample_outputs, axis=1)
        self.kind: Kind = model.kind or ("classifier" if self.shape else "regressor")
        count = self.shape[0] if self.shape else 2
        self.classes = list(range(count) if model.classes is None else model.classes)
        scored = np.flatnonzero(np.isfinite(self.sample_outputs).reshape(len(table.sample), -1).all(axis=1))
        if not len(scored):
            raise ValueError("The model returns NaN for every training row")
        self._tolerance = 1e-4 * self.sample_outputs[scored].std() + 1e-12
        # Rows from all along the range of outputs, since the flagged end matters most.
        ranked = scored[np.argsort(self.sample_outputs[scored].reshape(len(scored), -1)[:, 0], kind="stable")]
        probe = table.sample.take(ranked[np.linspace(0, len(ranked) - 1, PROBE_ROWS).astype(int)])
        self._probe = probe
        self.batch_dependent = self._depends_on_batch(probe)
        self.shortcut = self._checked_shortcut(probe)

    def outputs(self, rows: Rows) -> np.ndarray:
        """The model's own outputs, each as if its row were scored alone; NaN for a row on which it raises."""
        size = 1 if self.batch_dependent else max(1, CELLS_A_CALL // len(rows.cells))
        if len(rows) <= size:
            return self._isolating_errors(rows)
        parts = [np.arange(start, min(start + size, len(rows))) for start in range(0, len(rows), size)]
        return np.concatenate([self._isolating_errors(rows.take(part)) for part in parts])

    def quick_outputs(self, rows: Rows, values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        """Outputs for changed copies of `rows`, through the shortcut if there is one."""
        if (shortcut := self.shortcut) is not None:
            with suppress(Exception):  # The model's own call below finds which rows are at fault.
                return shortcut.predict(shortcut.encode(rows.changed_to(values, owner)) if shortcut.encode else values)
        return self.outputs(rows.changed_to(values, owner))

    def normal(self) -> Normal:
        """The training rows that a detector accepts; for any other model, all of them."""
        values = self.table.sample.values
        if self.kind == "detector":
            values = values[self.sample_outputs <= self.model.threshold]
            if len(values) < 2:
                raise ValueError(f"The detector finds {len(values)} training rows normal. Is its threshold right?")
        distinct = np.array(
            [
                column.role == "integer" and len(np.unique(cells)) == len(cells)
                for column, cells in zip(self.table.features, values.T, strict=True)
            ]
        )
        return Normal(self.table, values, serial=distinct & ~self.used_features if distinct.any() else None)

    @cached_property
    def used_features(self) -> np.ndarray:
        """Which features the model was seen to respond to, on training rows with one cell replaced."""
        sample, width = self.table.sample, len(self.table.features)
        if self.batch_dependent and self.shortcut is None:
            return np.ones(width, dtype=bool)
        rows, used = self._probe, []
        replacements = np.vstack([self.table.low, self.table.high, sample.values[:2]])[np.arange(len(rows)) % 4]
        replacements = np.where(np.isfinite(replacements), replacements, self.table.low)
        usual = self.quick_outputs(rows, rows.values, np.arange(len(rows)))
        for features in np.array_split(np.arange(width), -(-len(rows) * width**2 // CELLS_A_CALL)):
            values = np.where((features[:, None] == np.arange(width))[:, None], replacements, rows.values)
            outputs = self.quick_outputs(rows, values.reshape(-1, width), np.tile(np.arange(len(rows)), len(features)))
            moved = np.abs(outputs.reshape(len(features), *usual.shape) - usual) > 1e-3 * self._tolerance
            used.append(moved.reshape(len(features), -1).any(axis=1))
        return np.concatenate(used)

    def failure(self, row: Rows) -> str:
        """Why the model has no output for a row."""
        try:
            self._call(row)
        except Exception as error:
            texts = [
                c.name
                for c in self.table.columns
                if c.dtype.kind == "M" != row.as_trained([c.name]).dtypes.iloc[0].kind
            ]
            advice = f" (the date in {texts[0]!r} is unclear; write it as year-month-day)" if texts else ""
            return f"the model raised {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}{advice}"
        return "the model returned NaN"

    def _call(self, rows: Rows) -> np.ndarray:
        return self._shaped(self.model.predict(self.model.batch(rows)), len(rows))

    def _shaped(self, output: Any, count: int) -> np.ndarray:
        output = np.asarray(output.detach().cpu() if hasattr(output, "detach") else output, dtype=float)
        if output.size == count:
            output = output.reshape(count)
            output = np.column_stack([1 - output, output]) if self.model.kind == "classifier" else output
        elif output.ndim != 2 or len(output) != count or self.model.kind in ("detector", "regressor"):
            raise ValueError(f"The model must return one number a row, but gave shape {output.shape} for {count} rows")
        return softmax(output, axis=1) if self._logits else output

    def _isolating_errors(self, rows: Rows) -> np.ndarray:
        with suppress(Exception):
            if len(rows):
                return self._call(rows)
        if len(rows) <= 1:
            return np.full((len(rows), *(self.shape or ())), np.nan)
        halves = np.array_split(np.arange(len(rows)), 2)
        return np.concatenate([self._isolating_errors(rows.take(half)) for half in halves])

    def _score_sample(self) -> np.ndarray:
        """Outputs for the training sample. A model that fails on some rows, such as those with gaps, skips them."""
        sample = self.table.sample
        try:
            outputs = self._call(sample)
        except Exception as error:
            complete = np.flatnonzero(np.isfinite(sample.values).all(axis=1))
            for position in complete[:: max(1, len(complete) // 5)]:
                with suppress(Exception):
                    self.shape = self._call(sample.take(np.array([position]))).shape[1:]
            if self.shape is None:
                raise ValueError(f"The model cannot score the training table: {error!r}") from error
            outputs = np.full((len(sample), *self.shape), np.nan)
            outputs[complete] = self._isolating_errors(sample.take(complete))
        self.shape = outputs.shape[1:]
        return outputs

    def _depends_on_batch(self, probe: Rows) -> bool:
        """Whether a row's score moves with its company, as with PyOD's ECOD and COPOD."""
        last = len(probe) - 1
        for position in (last, last - 1):
            alone = self.outputs(probe.take(np.array([position])))
            crowd = self.outputs(probe.take(np.r_[position, np.arange(last), np.full(8 * PROBE_ROWS, last)]))
            if (np.abs(alone[0] - crowd[0]) > self._tolerance).any():
                return True
        return False

    def _checked_shortcut(self, probe: Rows) -> Shortcut | None:
        # A shortcut reads a model's internals, which a new release may rename or use differently.
        with suppress(Exception):
            shortcut = self.model.shortcut(self.table)
            if shortcut and np.allclose(_run(shortcut, probe), self.outputs(probe), rtol=1e-6, atol=self._tolerance):
                return shortcut
        return None


def _run(shortcut: Shortcut, rows: Rows) -> np.ndarray:
    return shortcut.predict(rows.values if shortcut.encode is None else shortcut.encode(rows))
