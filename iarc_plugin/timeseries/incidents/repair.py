"""`WindowRepair`: explain a detector's alarms on a long log, or on ready-made windows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from numbers import Integral
from typing import Any

from sklearn.base import BaseEstimator
from tqdm import tqdm

from iarc_plugin.explainers.arguments import check_margin
from iarc_plugin.laws import CausalModel
from iarc_plugin.models import Detector
from iarc_plugin.tables import Constraints
from iarc_plugin.timeseries.incidents import clock, surprise
from iarc_plugin.timeseries.incidents.detector import Watch, sample_windows, scorer_for, window_scores
from iarc_plugin.timeseries.incidents.log import Log
from iarc_plugin.timeseries.incidents.mending import Mender
from iarc_plugin.timeseries.incidents.plant import Lags, Plant
from iarc_plugin.timeseries.incidents.result import Incidents
from iarc_plugin.timeseries.incidents.summary import Summary
from iarc_plugin.timeseries.incidents.sweep import Sweep
from iarc_plugin.timeseries.incidents.windows import repair_windows
from iarc_plugin.timeseries.panel import Panel, read
from iarc_plugin.timeseries.result import RepairResult

DEFAULT_WINDOW = 30  # Without a detector.
PACE_SLACK = 1.5


class WindowRepair(BaseEstimator):
    """Says which sensors were at fault, when and how, and what they should have read. The detector confirms it.

    Parameters
    ----------
    detector : a torch module or a function from (window, time, sensor) to one score a window or a step, with its
        `threshold`; or a `Detector`, which has its own and whose function gets a numpy array. Left out, the model of
        normal series is the detector.
    threshold : any score above it is an alarm.
    causal_model : which sensors drive which. An edge may act with a lag, which is learned. Left out, the laws within
        one step are learned too; `CausalModel([])` means that there are none.
    random_state : the seed for learning the laws.
    lags : the steps by which effects follow their causes, as in `{("valve", "flow"): 3}`. Other lags are learned.
    max_lag : the longest lag to look for.
    constraints : hard rules for every changed step. `max_changes` counts sensors.
    immutable : sensors that must not change; short for `Constraints(immutable=...)`.
    margin : how far inside the normal region to aim, from 0 (the threshold) to 1 (the median normal score). Left out,
        undoing the faults is enough if the detector then agrees, and a further change to a window aims for 0.25.
    progress : whether work that takes more than two seconds shows a progress bar.

    Attributes
    ----------
    lags_ : after `fit`, one line a law between two sensors: `cause`, `effect`, its strongest `lag`, its `weight` in
        the sensors' own units, and whether it was `learned`.
    laws_ : the formulas and stated laws that act within one step.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> log = pd.DataFrame(np.random.default_rng(0).normal(20, 1, (900, 2)).round(1), columns=["flow", "heat"])
    >>> log.loc[700:739, "heat"] += 8
    >>> WindowRepair().fit(log[:600]).incidents(log[600:]).faults
       incident sensor  start  end   kind
    0         0   heat    700  739  shift
    """

    def __init__(
        self,
        detector: Callable[..., Any] | Detector | None = None,
        threshold: float | None = None,
        causal_model: CausalModel | None = None,
        random_state: int = 0,
        *,
        lags: Lags | None = None,
        max_lag: int = 12,
        constraints: Constraints | None = None,
        immutable: Iterable[Hashable] = (),
        margin: float | None = None,
        progress: bool = True,
    ) -> None:
        self.detector = detector
        self.threshold = threshold
        self.causal_model = causal_model
        self.random_state = random_state
        self.lags = lags
        self.max_lag = max_lag
        self.constraints = constraints
        self.immutable = immutable
        self.margin = margin
        self.progress = progress

    def fit(self, train: Any, feature_names: Sequence[Hashable] | None = None) -> WindowRepair:
        """Learn each sensor's range, precision and laws from normal operation, and return this explainer.

        `train` is one long series, several, or ready-made windows, and may have gaps. `feature_names` names an
        array's columns, or picks a DataFrame's.
        """
        self._checked_detector()
        if not isinstance(self.max_lag, Integral) or self.max_lag < 0:
            raise ValueError(f"max_lag is a whole number of steps, not {self.max_lag!r}")
        panel = read(train, features=feature_names, sort=True)
        self._plant: Plant = Plant.fit(
            panel, self.causal_model, self.lags or {}, self.max_lag, self._constraints(), self.random_state or 0
        )
        self.lags_, self.laws_ = self._plant.lagged_laws(), self._plant.laws
        return self

    def incidents(self, log: Any, window: int | None = None, *, constraints: Constraints | None = None) -> Incidents:
        """Slide the detector over a log, join its alarms into incidents, and explain each.

        `log` is one series of (time, sensor), and may have gaps and uneven timestamps. `window` is the number of rows
        that the detector scores at once; without a detector it is 30 by default. `constraints` add to the explainer's.
        """
        plant = self._fitted(constraints)
        if window is None and self.detector is None:
            window = DEFAULT_WINDOW
        if not isinstance(window, Integral) or window < 1:
            raise ValueError(f"Pass window=, the number of steps that the detector scores at once, not {window!r}")
        series = Log.read(log, plant.features)
        if len(series.readings) < window:
            raise ValueError(f"The log has {len(series.readings):,} steps, which is less than one window of {window:,}")
        pace = clock.usual_pace([series.times])
        if pace and plant.pace and max(pace / plant.pace, plant.pace / pace) > PACE_SLACK:
            paces = f"The log has a row every {pace:g} s, but the training series one every {plant.pace:g} s"
            warnings.warn(f"{paces}. Laws and lags count rows, so resample one of them", stacklevel=2)
        mender = self._mender(plant, int(window), series.panel, log)
        sweep = Sweep(mender, series.readings, clock.ticks(series.times), self.progress)
        return Summary(series, sweep).of(sweep.repair())

    def explain(
        self, x: Any, *, lengths: Sequence[int] | None = None, constraints: Constraints | None = None
    ) -> RepairResult:
        """Repair each ready-made window that the detector flags. For a long log, use `incidents`.

        `x` is one window of (time, sensor) or several, and `lengths` are their true lengths if they are padded.
        `constraints` add to the explainer's. Each repair is scored once more, alone and exactly as returned.
        """
        plant = self._fitted(constraints)
        panel = read(x, lengths, plant.features)

        @cache
        def mender_for(steps: int) -> Mender:
            try:
                return self._mender(plant, steps, panel, x)
            except (ValueError, RuntimeError) as error:
                advice = f"If these {steps:,} steps are a log and not one window, call incidents(log, window=...)"
                raise ValueError(f"{str(error).rstrip('.')}. {advice}") from error

        positions = tqdm(range(len(panel)), unit="window", delay=2, leave=False, disable=not self.progress)
        return repair_windows(type(self).__name__, panel, plant, mender_for, positions)

    def _constraints(self) -> list[Constraints | None]:
        return [Constraints(immutable=self.immutable), self.constraints]  # type: ignore[arg-type]

    def _fitted(self, constraints: Constraints | None) -> Plant:
        """The plant under the constraints as they are now, which may have been set since `fit`."""
        if not hasattr(self, "_plant"):
            raise ValueError("This WindowRepair is not fitted yet. Call `fit(train)` first.")
        return self._plant.under([*self._constraints(), constraints])

    def _checked_detector(self) -> Detector | None:
        check_margin(self.margin)
        if isinstance(self.detector, Detector | None) and self.threshold is None:
            return self.detector
        if callable(self.detector) and self.threshold is not None:
            return Detector(self.detector, self.threshold)
        raise ValueError(
            "Pass a function or torch model with its threshold; or a Detector, which has its own; or neither"
        )

    def _mender(self, plant: Plant, window: int, panel: Panel, given: Any) -> Mender:
        if detector := self._checked_detector():
            _, examples, _ = sample_windows(plant, window)
            scorer = scorer_for(detector.score, isinstance(self.detector, Detector), examples[:1], given)
            watch = Watch(lambda windows, _: window_scores(scorer, windows), detector.threshold, window, plant)
        else:
            watch = Watch(surprise.Surprise(plant, window, panel.values), surprise.THRESHOLD, window, plant)
        return Mender(plant, watch, plant.normal.table.grid_for([panel.dtype] * len(plant.features)), self.margin)
