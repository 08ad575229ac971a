"""Results with chosen answers, so that the wording is tested apart from the search."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin.laws import CausalModel, fit_laws
from iarc_plugin.report.attribution import Attribution
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.judges import DiagnosisJudge
from iarc_plugin.report.question import Question
from iarc_plugin.report.verdicts import Alarms
from iarc_plugin.results.result import Result
from iarc_plugin.search.examination import Examination, LazyDiagnoser
from iarc_plugin.search.query import ACTION, KINDS, Answers
from iarc_plugin.tables import Limits, Normal, Table
from tests.report.browsing import browser, visit  # noqa: F401


@pytest.fixture(scope="session")
def wines():
    random = np.random.default_rng(0)
    sugar, colour = random.uniform(1, 20, 400).round(1), random.choice(["red", "rose", "white"], 400)
    return pd.DataFrame(
        {
            "batch": [f"B{i}" for i in range(400)],
            "bottled": pd.date_range("2024-01-01 08:30", periods=400),
            "sugar": sugar,
            "density": (0.99 + sugar / 2000 + random.normal(0, 0.0003, 400)).round(3),
            "age": random.integers(1, 30, 400),
            "acid": random.normal(3, 0.2, 400),
            "cask": random.choice(["oak", "steel", "clay"], 400, p=[0.5, 0.49, 0.01]),
            "organic": random.random(400) < 0.5,
            **{f"colour_{name}": (colour == name).astype(int) for name in ("red", "rose", "white")},
        }
    )


@pytest.fixture(scope="session")
def answered():
    def build(train, rows, answers, causal=None, reasons=None, met=(), constraints=None, severity=2.0):
        """Each answer is `(position, {column: value or (value, kind)})`."""
        table = Table(train)
        normal, read = Normal(table, table.sample.values), table.read(rows)
        owner = np.array([position for position, _ in answers], dtype=int)
        values, kinds = read.values[owner], np.zeros((len(owner), len(table.features)), np.int8)
        for i, (_, changes) in enumerate(answers):
            for name, change in changes.items():
                value, kind = change if isinstance(change, tuple) else (change, KINDS[ACTION])
                j = table.position(name)
                values[i, j] = table.features[j].encode(np.array([value], dtype=object))[0]
                kinds[i, j] = KINDS.tolist().index(kind)
        found = Answers(owner, values, kinds, np.full(len(owner), 0.25), reasons or {})
        laws, question = (
            fit_laws(causal or CausalModel([]), normal),
            Question("detector", (), (), Limits(table, constraints)),
        )
        passed, twos = np.isin(range(len(read)), met), np.full(len(read), 2.0)
        diagnoser, everything = LazyDiagnoser(normal, laws, 0), np.ones(len(table.features), dtype=bool)
        examination = Examination(read, ~passed, passed, {}, diagnoser, lambda: everything)
        blame = Attribution(read, [DiagnosisJudge(examination, table.sample)], normal, laws)
        alarms = Alarms(np.zeros(len(read), dtype=bool), np.full(len(read), severity))
        return Result(Findings(read, twos, passed, found, normal, laws, question, examination, alarms, blame))

    return build


@pytest.fixture(scope="session")
def queue(wines, answered):
    """Three rows with too much sugar, a mistyped age, a row with no answer and a normal one."""
    rows = wines.head(6).assign(sugar=[31.6, 35, 40, 10, 10, 10], density=[1.006, 1.007, 1.01, 0.995, 0.995, 0.995])
    rows = rows.assign(age=[9, 9, 9, 1000, 9, 9], acid=[3, 3, 3, 3, 4.5, 3]).set_axis(list("abcdee"))
    drier = {"sugar": 19.2, "density": (0.999, "consequence")}
    answers = [
        (0, drier),
        (0, drier | {"age": 12}),
        (1, drier),
        (2, drier | {"acid": 3.01}),
        (3, {"age": (10, "repair")}),
    ]
    reasons = {2: "the learned laws gave way", 4: "acid is immutable"}
    return answered(wines, rows, answers, CausalModel([("sugar", "density"), ("sugar", "organic")]), reasons, met=[5])


@pytest.fixture(scope="session")
def awkward(answered):
    """Names, labels and cells that look like markup or mathematics."""
    number, category = "</script><b>x</b> $\\frac{1$", "<!--{{ 7 * 7 }}"
    train = pd.DataFrame(
        {
            "<i>id</i>": [f"<img src=x>{i}" for i in range(40)],
            number: np.arange(40.0),
            category: ["<u>a & b</u>", '"$5 to $9_^"'] * 20,
        }
    )
    rows = train.head(2).assign(**{number: 99.0}).set_axis(pd.Index(["<s>$one^$</s>", "two\x1b[31m"], dtype=object))
    answers = [(0, {number: 30, category: ('"$5 to $9_^"', "consequence")})]
    return answered(train, rows, answers, CausalModel([(number, category)]), {1: "<em>raised</em>"})
