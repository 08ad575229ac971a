"""Time-series methods side by side, on one model and the same series."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from iarc_plugin import plugins
from iarc_plugin.models.quiet import quietly
from iarc_plugin.tables.frames import find
from iarc_plugin.tables.table import listed
from iarc_plugin.timeseries import metrics
from iarc_plugin.timeseries.panel import Panel, read

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class SeriesComparison:
    """What `compare_series` found.

    Attributes
    ----------
    table : one line a method, with its metrics, its processor milliseconds a series, and how often it failed.
    failures : one line for each method and series left unexplained, with the reason.
    results : each method's own result, by its label.
    """

    table: pd.DataFrame
    failures: pd.DataFrame
    results: dict[str, Any]

    def plot(self) -> Figure:
        """Draw each column of `table` as bars, one a method."""
        import matplotlib.pyplot as plt

        from iarc_plugin.timeseries.plots import bars

        return bars(plt.figure(layout="constrained"), self.table)

    def __repr__(self) -> str:
        counts = self.failures.groupby(["method", "reason"], sort=False).size().reset_index().to_numpy()
        notes = [f"{method}, {count} series: {reason}" for method, reason, count in counts]
        return "\n".join([self.table.round(3).to_string(), *notes])


def compare_series(
    model: Any,
    train: Any,
    series: Any,
    methods: Iterable[Any] | Mapping[str, Any] | None = None,
    *,
    truth: Any = None,
    classifier: bool = False,
    share: float = 0.2,
    replacement: Any = "mean",
    random_state: int | None = 0,
    progress: bool = True,
) -> SeriesComparison:
    """Explain `series` with each method, fitted on `train` unless that is None, and measure the saliency.

    Parameters
    ----------
    methods : a list, or a dict from your own labels, of registered names or explainers that you have set up. Left
        out: every registered method for time series.
    truth : booleans shaped like `series` that mark the salient cells, where they are known.
    classifier : whether to report `metrics.faithfulness` rather than `metrics.output_shift`.
    share, replacement : the arguments of those two.
    random_state : the seed of the methods that are given by name. An explainer that you set up keeps its own.
    progress : whether to show a bar, in a run that takes a while.
    """
    explainers = _explainers(model, methods, random_state)
    panel = read(series, features=None if train is None else read(train).features)
    if not isinstance(panel.features, pd.RangeIndex):  # Every method and metric sees the columns in the model's order.
        series = {label: panel.frame(position) for position, label in enumerate(panel.labels)}

    def figures(saliency: Any) -> dict[str, float]:
        measure = metrics.faithfulness if classifier else metrics.output_shift
        shifts = measure(model, series, saliency, share=share, replacement=replacement)
        return shifts if truth is None else metrics.against_truth(saliency, truth) | shifts

    columns = [*figures(panel.values), "ms", "failures"]  # A bad model or option fails here, before any work.
    lines, failures, results = {}, [], {}
    for name, build in tqdm(explainers.items(), unit="method", delay=2, leave=False, disable=not progress):
        try:
            results[name], seconds = _run(build(), train, series)
            line = figures(results[name].saliency) | {"ms": 1000 * seconds / len(panel)}
            reasons = _unexplained(results[name], panel)
        except Exception as error:  # One method's failure must not lose the others.
            line, reasons = {}, dict.fromkeys(panel.labels, f"{type(error).__name__}: {error}")
        lines[name] = line | {"failures": len(reasons)}
        failures += [(name, label, reason) for label, reason in reasons.items()]
    table = pd.DataFrame(list(lines.values()), pd.Index(list(lines), name="method", tupleize_cols=False), columns)
    return SeriesComparison(table, pd.DataFrame(failures, columns=["method", "series", "reason"]), results)


def _explainers(model: Any, methods: Any, random_state: int | None) -> dict[str, Callable[[], Any]]:
    offered = plugins.methods("series")

    def builder(method: Any) -> Callable[[], Any]:
        if not isinstance(method, str):
            return lambda: copy.copy(method)  # Fitting must not alter the user's explainer.
        offer = offered[str(find(method, list(offered), "time-series method"))]
        return lambda: offer.load()(model, random_state=random_state)

    if not isinstance(methods, Mapping):
        given = list(offered) if methods is None else listed(methods)
        methods = {method if isinstance(method, str) else type(method).__name__: method for method in given}
        if len(methods) < len(given):
            raise ValueError("Two methods have the same name; pass a dict from labels to methods")
    if not methods:
        raise ValueError(f"Name at least one method of {list(offered)}")
    return {label: builder(method) for label, method in methods.items()}


def _run(explainer: Any, train: Any, series: Any) -> tuple[Any, float]:
    if train is not None and hasattr(explainer, "fit"):
        explainer.fit(train)
    with quietly():  # Masks that come out empty or full warn, and here they are counted as failures.
        start = time.process_time()
        return explainer.explain(series), time.process_time() - start


def _unexplained(result: Any, panel: Panel) -> dict[Any, str]:
    reasons = result.status["reason"] if hasattr(result, "status") else ["the saliency is NaN"] * len(panel)
    lines = zip(panel.labels, result.saliency, reasons, strict=True)
    return {label: reason for label, cells, reason in lines if np.isnan(np.asarray(cells)).any()}
