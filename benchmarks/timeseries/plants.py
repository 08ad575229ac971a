"""Simulated plants whose sensors drive each other with lags, and the faults to plant in them or in any other log."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

KINDS = ("spike", "shift", "drift", "stuck", "spreading shift", "spreading push")
WARM_UP = 300


@dataclass(frozen=True)
class Fault:
    """A fault over the steps from `start` up to `stop`. `size` is in the sensor's standard deviations."""

    kind: str
    sensor: int
    start: int
    stop: int
    size: float

    @property
    def spreads(self) -> bool:
        return self.kind.startswith("spreading")


class Plant:
    """Each sensor remembers its last value, and most follow one or two others after 2 to 8 steps.

    A `rough` plant is one that the explainer's model does not describe: its links saturate, its first sensors follow
    a cycle, its noise has heavy tails, and each reading has an error of its own on top.
    """

    def __init__(self, seed: int, sensors: int = 8, rough: bool = False) -> None:
        random = np.random.default_rng(seed)
        self.rough, self.memory = rough, random.uniform(0.3, 0.9, sensors)
        self.noise = np.sqrt(1 - self.memory**2)
        self.links = []  # cause, effect, lag, weight
        for effect in range(2, sensors):
            self.noise[effect] *= 0.5
            for cause in random.choice(effect, random.integers(1, 3), replace=False):
                weight = random.choice([-1, 1]) * random.uniform(0.6, 1) * (1 - self.memory[effect])
                self.links.append((cause, effect, random.integers(2, 9), weight))
        self.level, self.unit = random.uniform(10, 500, sensors), random.uniform(0.5, 10, sensors)
        self.columns = random.permutation(sensors)  # The order of the columns must not give the causes away.
        self.spread = self._states(3000, seed, []).std(axis=0)

    @property
    def causes(self) -> list[int]:
        """The columns that have an effect."""
        return [column for column, sensor in enumerate(self.columns) if any(link[0] == sensor for link in self.links)]

    def log(self, steps: int, seed: int, faults: list[Fault] = ()) -> pd.DataFrame:
        """One row a minute. The same seed gives the same noise, with or without faults."""
        states = self._states(steps, seed, [fault for fault in faults if fault.spreads])
        if self.rough:
            states += np.random.default_rng([seed, 1]).normal(0, 0.15, states.shape) * self.spread
        readings = (self.level + self.unit * states)[:, self.columns].round(2)
        times = pd.date_range("2024-05-01", periods=steps, freq="min")
        log = pd.DataFrame(readings, times, [f"s{column}" for column in range(len(self.columns))])
        return misread(log, [fault for fault in faults if not fault.spreads], (self.unit * self.spread)[self.columns])

    def _states(self, steps: int, seed: int, faults: list[Fault]) -> np.ndarray:
        random, shape = np.random.default_rng(seed), (WARM_UP + steps, len(self.memory))
        states = self.noise * (random.standard_t(5, shape) * 0.77 if self.rough else random.normal(size=shape))
        if self.rough:
            states[:, :2] += (1 - self.memory[:2]) * np.sin(np.arange(len(states))[:, None] / [23, 61])
        for fault in faults:
            sensor, start, stop = self.columns[fault.sensor], WARM_UP + fault.start, WARM_UP + fault.stop
            size, memory = fault.size * self.spread[sensor], self.memory[sensor]
            states[start:stop, sensor] += size * (1 - memory)  # A push builds up and dies down; a shift jumps.
            if fault.kind == "spreading shift":
                states[[start, stop], sensor] += size * memory * np.array([1, -1])
        causes, effects, lags, weights = map(np.array, zip(*self.links, strict=True))
        for step in range(lags.max(), len(states)):
            inputs = states[step - lags, causes]
            inputs = 6 * np.tanh(inputs / 6) if self.rough else inputs
            states[step] += self.memory * states[step - 1] + np.bincount(effects, weights * inputs, shape[1])
        return states[WARM_UP:]


def random_fault(kind: str, sensors: list[int], start: int, random: np.random.Generator) -> Fault:
    steps = random.integers(1, 4) if kind == "spike" else random.integers(30, 91)
    size = random.uniform(6, 10) if kind == "spike" else random.uniform(4, 8)
    return Fault(kind, int(random.choice(sensors)), start, start + int(steps), size * random.choice([-1, 1]))


def misread(log: pd.DataFrame, faults: list[Fault], spread: np.ndarray) -> pd.DataFrame:
    """The log with faults of the sensors alone, which nothing follows."""
    values = log.to_numpy(copy=True)
    for fault in faults:
        cells = values[fault.start : fault.stop, fault.sensor]
        growth = np.linspace(0, 1, len(cells) + 1)[1:] if fault.kind == "drift" else 1
        cells[:] = cells[0] if fault.kind == "stuck" else cells + fault.size * spread[fault.sensor] * growth
    return pd.DataFrame(values, log.index, log.columns)


def water_network(hours: int, seed: int) -> pd.DataFrame:
    """Seven tanks in a daily demand, each with a pump that its level switches. There are 43 sensors."""
    random, times = np.random.default_rng(seed), pd.date_range("2014-01-06", periods=hours, freq="h")
    daily = 1 + 0.4 * np.sin((times.hour.to_numpy() - 8) / 24 * 2 * np.pi) - 0.1 * (times.day_of_week > 4)
    yearly = 1 + 0.1 * np.sin(np.arange(hours) / 8760 * 2 * np.pi)
    demand = (daily * yearly)[:, None] * random.uniform(0.15, 0.35, 7) * random.lognormal(0, 0.15, (hours, 7))
    levels, running = np.full((hours, 7), 3.0), np.zeros((hours, 7))
    for hour in range(1, hours):
        levels[hour] = levels[hour - 1] + 0.6 * running[hour - 1] - demand[hour]
        running[hour] = (levels[hour] < 1.5) | (running[hour - 1] > 0) & (levels[hour] < 4.5)
    flows = running * (90 - 3 * levels + random.normal(0, 0.5, levels.shape))
    heads = 30 + levels + 8 * running - 20 * demand**2
    pressures = heads @ random.dirichlet(np.full(7, 0.2), 22).T + random.normal(0, 0.05, (hours, 22))
    parts = {"level": levels, "flow": flows, "pump": running, "pressure": pressures}
    return pd.concat([pd.DataFrame(part, times).add_prefix(name) for name, part in parts.items()], axis=1).round(2)


def services(seconds: int, seed: int) -> pd.DataFrame:
    """Eight services: bursty processors, memory that creeps, latency in buckets, and errors seldom reported."""
    random, columns = np.random.default_rng(seed), {}
    load = 1 + pd.Series(random.normal(0, 0.5, seconds + 200)).ewm(span=30).mean().to_numpy()[200:]
    for name in "abcdefgh":
        steps = (random.random(seconds) < random.choice([0.0005, 0.01, 0.1])) * random.exponential(4096, seconds)
        columns[f"{name}_cpu"] = random.uniform(0.5, 5) * load * random.lognormal(0, 0.15, seconds)
        columns[f"{name}_memory"] = (random.uniform(2e7, 2e8) + steps.cumsum()).round()
        columns[f"{name}_latency"] = 0.00495 * (1 + random.poisson(random.choice([0, 0.02, 2]), seconds))
        is_silent = np.repeat(random.random(seconds) < 0.6, random.geometric(0.05, seconds))[:seconds]
        columns[f"{name}_errors"] = np.where(is_silent, np.nan, random.poisson(0.5, seconds))
    return pd.DataFrame(columns, pd.date_range("2024-05-01", periods=seconds, freq="s"))
