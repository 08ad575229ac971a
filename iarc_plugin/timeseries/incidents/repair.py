"""`WindowRepair`: explain a detector's alarms on a long log, or on ready-made windows."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from numbers import Integral, Real
from os import PathLike
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator
from tqdm import tqdm

from iarc_plugin.explainers.arguments import check_margin
from iarc_plugin.laws import CausalModel
from iarc_plugin.models import Detector
from iarc_plugin.saving import archive
from iarc_plugin.saving.settings import Settings
from iarc_plugin.tables import Constraints
from iarc_plugin.timeseries import stamps
from iarc_plugin.timeseries.incidents import clock
from iarc_plugin.timeseries.incidents.baseline import Series
from iarc_plugin.timeseries.incidents.detector import BuiltIn, Given, Watch, sample_windows, scorer_for
from iarc_plugin.timeseries.incidents.log import Log, Logs, machines
from iarc_plugin.timeseries.incidents.mending import Mender
from iarc_plugin.timeseries.incidents.plant import Lags, Plant
from iarc_plugin.timeseries.incidents.result import Incidents
from iarc_plugin.timeseries.incidents.states import States, machine_column, spelt_sensors, with_numbers
from iarc_plugin.timeseries.incidents.summary import Summary, combined
from iarc_plugin.timeseries.incidents.sweep import Sweep
from iarc_plugin.timeseries.incidents.windows import repair_windows
from iarc_plugin.timeseries.panel import Panel, read, series_of
from iarc_plugin.timeseries.result import RepairResult

FORMAT = "iarc-window-repair"
DEFAULT_WINDOW = 30  # Without a detector.
_READ_BY_FIT = ("causal_model", "lags", "max_lag", "constraints", "immutable", "random_state")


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
    false_alarms : with no detector, the rate of false incidents to aim for, over all sensors: one in 10,000 steps.
    machine : the column that names each row's machine. Left out, it is found if the machines' timestamps overlap.
    progress : whether work that takes more than two seconds shows a progress bar.

    Attributes
    ----------
    lags_ : after `fit`, one line a law between two sensors: `cause`, `effect`, its strongest `lag`, its `weight` in
        the sensors' own units, and whether it was `learned`.
    laws_ : the formulas and stated laws that act within one step; of several machines, those of the first.
    sensors_ : one line a sensor: its `kind`, its `season`, and whether its level `wanders`.
    machine_ : the column that names the machines, or None. `lags_` and `sensors_` then have it too.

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
        false_alarms: float = 1e-4,
        machine: Hashable | None = None,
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
        self.false_alarms = false_alarms
        self.machine = machine
        self.progress = progress

    def fit(self, train: Any, feature_names: Sequence[Hashable] | None = None) -> WindowRepair:
        """Learn each sensor's range, precision, seasons and laws from normal operation, and return this explainer.

        `train` is one long series, several, or ready-made windows, and may have gaps. `feature_names` names an
        array's columns, or picks a DataFrame's.
        """
        self._checked_detector()
        if not isinstance(self.max_lag, Integral) or self.max_lag < 0:
            raise ValueError(f"max_lag is a whole number of steps, not {self.max_lag!r}")
        frames = list(series_of(train).values())
        self.machine_: Hashable = machine_column(frames[0]) if self.machine is None else self.machine
        parts: dict[Hashable, list[pd.DataFrame]] = {}
        sensors = {name for frame in frames for name in spelt_sensors(frame)} - {self.machine_}
        for frame in (with_numbers(frame, sensors) for frame in frames):
            for name, rows in machines(frame, self.machine_).items():
                part = frame.iloc[rows] if self.machine_ is None else frame.iloc[rows].drop(columns=[self.machine_])
                parts.setdefault(name, []).append(_picked(part, feature_names))
        return self._fit(parts)

    def _fit(self, parts: dict[Hashable, list[pd.DataFrame]]) -> WindowRepair:
        self._states = {name: States.of(frames) for name, frames in parts.items()}
        self._train = {
            name: [frame.drop(columns=self._states[name].unread) for frame in frames] for name, frames in parts.items()
        }
        self._as_fitted = self.get_params(deep=False)
        self._settings = self.causal_model, self.lags or {}, self.max_lag, self._constraints(), self.random_state or 0
        self._plants = {name: self._learned(name, all(map(_is_dated, frames))) for name, frames in parts.items()}
        self._undated: dict[Hashable, Plant] = {}
        self.lags_, self.sensors_ = map(self._by_machine, (Plant.lagged_laws, Plant.sensors))
        self.laws_ = next(iter(self._plants.values())).laws
        return self

    def _learned(self, machine: Hashable, is_dated: bool) -> Plant:
        frames, states = self._train[machine], self._states[machine]
        if len(states.known) == frames[0].shape[1]:
            raise ValueError(f"None of the columns {[*states.known, *states.unread]} holds numbers")
        panel = read([frame.drop(columns=list(states.known)) for frame in frames])
        return Plant.fit(panel, list(map(states.codes, frames)), is_dated, *self._settings)

    def incidents(self, log: Any, window: int | None = None, *, constraints: Constraints | None = None) -> Incidents:
        """Slide the detector over a log, join its alarms into incidents, and explain each.

        `log` is one series of (time, sensor), and may have gaps and uneven timestamps. `window` is the number of rows
        that the detector scores at once; without a detector it is 30 by default. `constraints` add to the explainer's.
        """
        features = self._features()
        if window is None and self.detector is None:
            window = DEFAULT_WINDOW
        if not isinstance(window, Integral) or window < 1:
            raise ValueError(f"Pass window=, the number of steps that the detector scores at once, not {window!r}")
        logs = Logs(log, features, self.machine_)
        return combined(logs, [self._summary(one, int(window), constraints, log) for one in logs.logs])

    def explain(
        self, x: Any, *, lengths: Sequence[int] | None = None, constraints: Constraints | None = None
    ) -> RepairResult:
        """Repair each ready-made window that the detector flags. For a long log, use `incidents`.

        `x` is one window of (time, sensor) or several, and `lengths` are their true lengths if they are padded.
        `constraints` add to the explainer's. Each repair is scored once more, alone and exactly as returned.
        """
        features = self._features()
        if self.machine_ is not None:
            raise ValueError("Windows are explained for one machine at a time; fit on the rows of that machine")
        frames = {label: with_numbers(frame, features) for label, frame in series_of(x).items()}
        panel, plant = (
            read(frames, lengths, features),
            self._plant(None, all(map(_is_dated, frames.values())), constraints),
        )

        @cache
        def mender_for(steps: int) -> Mender:
            try:
                return self._mender(plant, steps, panel, x)
            except (ValueError, RuntimeError) as error:
                advice = f"If these {steps:,} steps are a log and not one window, call incidents(log, window=...)"
                raise ValueError(f"{str(error).rstrip('.')}. {advice}") from error

        contexts = (
            plant.context(Series(values, times, self._states[None].codes(frame[: len(times)])), self.false_alarms)
            for values, times, frame in zip(panel.values, panel.times, frames.values(), strict=True)
        )
        bar = tqdm(contexts, total=len(panel), unit="window", delay=2, leave=False, disable=not self.progress)
        return repair_windows(type(self).__name__, panel, plant, mender_for, bar)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and the training series to a file. It holds no detector, no free text and no pickle."""
        self._features()
        arguments = {name: value for name, value in self.get_params(deep=False).items() if name != "detector"}
        # What `fit` read may have been set anew since.
        earlier = {name: self._as_fitted[name] for name in _READ_BY_FIT if self._as_fitted[name] is not arguments[name]}
        train = {
            name: [[frame.index, frame.columns, [cells.array for _, cells in frame.items()]] for frame in frames]
            for name, frames in self._train.items()
        }
        content = {"arguments": vars(Settings.of(arguments)), "as_fitted": earlier, "train": train}
        archive.write(path, FORMAT, content | {"has_detector": self.detector is not None, "machine": self.machine_})

    @classmethod
    def load(
        cls, path: str | PathLike[str], detector: Callable[..., Any] | Detector | None = None, **arguments: Any
    ) -> WindowRepair:
        """Read a file that `save` wrote, and fit again on the series in it. No code in a file is ever run.

        Leave `detector` out only if the saved explainer had none. `arguments` replace saved ones of the constructor.
        """
        content = archive.read(path, FORMAT)
        with archive.refusing(path):
            saved, has_detector, earlier = (
                Settings(**content["arguments"]),
                content["has_detector"],
                content["as_fitted"],
            )
            parts = {
                name: [
                    pd.DataFrame(dict(enumerate(cells))).set_axis(index).set_axis(columns, axis=1)
                    for index, columns, cells in frames
                ]
                for name, frames in content["train"].items()
            }
        if has_detector and detector is None:
            raise ValueError(f"{path} holds no detector. Pass it again: {cls.__name__}.load(path, detector).")
        settings = saved.completed(arguments) | ({"threshold": None} if isinstance(detector, Detector) else {})
        explainer = cls(detector, **settings | earlier | arguments)
        explainer.machine_ = content["machine"]
        return explainer._fit(parts).set_params(**settings)

    def _summary(self, log: Log, window: int, constraints: Constraints | None, given: Any) -> Summary:
        machine = None if self.machine_ is None else log.machine
        if machine not in self._plants:
            raise ValueError(f"The training series have no rows of {self.machine_} {machine!r}; fit on those too")
        plant, states = self._plant(machine, _is_dated(log.frame), constraints), self._states[machine]
        if len(log.readings) < window:
            whose = "" if self.machine_ is None else f" of {self.machine_} {machine!r}"
            raise ValueError(
                f"The log{whose} has {len(log.readings):,} steps, which is less than one window of {window:,}"
            )
        pace, usual = clock.usual_pace([log.times]), plant.baseline.pace
        if pace and usual and max(pace / usual, usual / pace) > 1.5:
            paces = f"The log has a row every {pace:g} s, but the training series one every {usual:g} s"
            warnings.warn(f"{paces}. Laws and lags count rows, so resample one of them", stacklevel=4)
        context = plant.context(Series(log.readings, log.times, states.codes(log.frame)), self.false_alarms)
        sweep = Sweep(self._mender(plant, window, log.panel, given), context, self.progress)
        return Summary(log, sweep, plant.routine_gaps(self.false_alarms), states)

    def _by_machine(self, table_of: Callable[[Plant], pd.DataFrame]) -> pd.DataFrame:
        if self.machine_ is None:
            return table_of(self._plants[None])
        tables = {name: table_of(plant) for name, plant in self._plants.items()}
        return pd.concat(tables, names=[self.machine_]).reset_index(level=0).reset_index(drop=True)

    def _constraints(self) -> list[Constraints | None]:
        return [Constraints(immutable=self.immutable), self.constraints]  # type: ignore[arg-type]

    def _features(self) -> pd.Index:
        if not hasattr(self, "laws_"):
            raise ValueError("This WindowRepair is not fitted yet. Call `fit(train)` first.")
        return next(iter(self._plants.values())).features

    def _plant(self, machine: Hashable, is_dated: bool, constraints: Constraints | None) -> Plant:
        """The plant under the constraints as they are now. Series without dates get one that has no calendar."""
        plant = self._plants[machine]
        if plant.baseline.cycles and not is_dated:
            plant = self._undated[machine] = self._undated.get(machine) or self._learned(machine, is_dated=False)
        return plant.under([*self._constraints(), constraints])

    def _checked_detector(self) -> Detector | None:
        check_margin(self.margin)
        if not isinstance(self.false_alarms, Real) or not 0 < self.false_alarms <= 0.1:
            raise ValueError(f"false_alarms is a rate a step, above 0 and at most 0.1, not {self.false_alarms!r}")
        if isinstance(self.detector, Detector | None) and self.threshold is None:
            return self.detector
        if callable(self.detector) and self.threshold is not None:
            return Detector(self.detector, self.threshold)
        raise ValueError(
            "Pass a function or torch model with its threshold; or a Detector, which has its own; or neither"
        )

    def _mender(self, plant: Plant, window: int, panel: Panel, given: Any) -> Mender:
        watch: Watch
        if detector := self._checked_detector():
            probe = sample_windows(plant.train, window)[1][:1]
            scorer = scorer_for(detector.score, isinstance(self.detector, Detector), probe, given)
            watch = Given(scorer, detector.threshold, window, plant.train)
        else:
            watch = BuiltIn(plant.surprise(self.false_alarms), window)
        return Mender(plant, watch, plant.normal.table.grid_for([panel.dtype] * len(plant.features)), self.margin)


def _is_dated(frame: pd.DataFrame) -> bool:
    return stamps.wall(frame.index) is not None


def _picked(frame: pd.DataFrame, names: Sequence[Hashable] | None) -> pd.DataFrame:
    """An array's columns under these names, or those of a table that have them."""
    if names is None:
        return frame
    if isinstance(frame.columns, pd.RangeIndex) or not pd.Index(names).isin(frame.columns).all():
        return frame.set_axis(read(frame, features=names).features, axis=1)
    return frame[list(names)]
