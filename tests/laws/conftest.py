import numpy as np
import pandas as pd
import pytest

from iarc_plugin.diagnosis import ALARM_GAIN, fit_diagnoser
from iarc_plugin.laws import fit_laws
from iarc_plugin.tables import Normal, Table


class Fitted:
    """Laws fitted to a table whose rows count as normal unless `flagged`, addressed by column names."""

    def __init__(self, train, model=None, flagged=None, fixed=()):
        self.train = pd.DataFrame(train)
        self.table = Table(self.train)
        values = self.table.sample.values
        self.accepted = np.ones(len(values), dtype=bool) if flagged is None else ~np.asarray(flagged)
        self.normal = Normal(self.table, values[self.accepted])
        self.laws = fit_laws(model, self.normal, 0, np.array([name in fixed for name in self.train]))
        self.model = self.laws.model

    def law(self, effect):
        return next(law for law in self.laws.mechanisms if law.effect == self.table.position(effect))

    def values(self, **cells):
        """Training rows with some cells replaced."""
        rows = max(map(np.size, cells.values()))
        return self.table.read(self.train.head(rows).assign(**cells)).values

    def expect(self, effect, **cells):
        return self.law(effect).expect(self.values(**cells))

    def breaks(self, effect, **cells):
        law, values = self.law(effect), self.values(**cells)
        return (law.breach(values[:, law.effect], law.expect(values)) > 0).tolist()

    def blame(self, rows):
        diagnoser, read = fit_diagnoser(self.normal, self.laws, 0), self.table.read(rows)
        found = diagnoser.with_root_causes(read, diagnoser.diagnose(read, ALARM_GAIN))
        return pd.DataFrame(found.root_causes, columns=self.train.columns)


@pytest.fixture
def fit():
    return Fitted


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def blocks(rng):
    """Rectangles of ink: whole sizes, and rounded ratios of them."""
    height, length = rng.integers(3, 40, 1500), rng.integers(5, 300, 1500)
    area = height * length
    ink = np.maximum(rng.binomial(area, rng.beta(3, 4, 1500)), 1)
    columns = {"shape": (length / height).round(3), "share": (ink / area).round(3), "area": area}
    return pd.DataFrame(columns | {"ink": ink, "height": height, "length": length})


@pytest.fixture
def people(rng):
    age = rng.integers(16, 80, 4000)
    status = np.where((age >= 18) & (rng.random(4000) < 0.55), "married", "single")
    status = np.where(rng.random(4000) < 0.004, "other", status)
    return pd.DataFrame({"age": age, "status": status, "height": rng.normal(170, 9, 4000).round()})
