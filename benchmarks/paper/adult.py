"""Section 2.2: married teenagers (tables 1 and 2), and the person aged 1000."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.cells import MOST_TRAINING_ROWS, Cell
from benchmarks.paper.setting import Setting
from benchmarks.tables import markdown
from iarc_plugin import CausalModel, Constraints, compare

NUMBERS = ["age", "education_num", "hours_per_week"]
OURS = ["iarc", "iarc-paper"]
YOUNG = 18


def report(setting: Setting) -> Iterator[str]:
    adult = pd.read_csv(setting.data / "adult.csv.gz").sample(MOST_TRAINING_ROWS, random_state=setting.seed)
    yield from _marriage(adult, setting)
    yield from _age_1000(adult, setting)


def _marriage(adult: pd.DataFrame, setting: Setting) -> Iterator[str]:
    train = adult[[*NUMBERS, "marital_status"]]
    encode = make_column_transformer((OneHotEncoder(), ["marital_status"]), remainder=StandardScaler())
    income = make_pipeline(encode, LogisticRegression()).fit(train, adult["income"])
    rows = train[(train["age"] <= YOUNG) & (train["marital_status"] == "Never-married")].head(setting.rows)
    methods = {f"{name}, {laws}": name for name in OURS for laws in ("no laws", "with the law")}
    options = {label: {"causal_model": CausalModel([])} for label in methods if label.endswith("no laws")}
    law = CausalModel([("age", "marital_status")])
    comparison = compare(income, train.drop(rows.index), rows, methods, law, options=options, random_state=setting.seed)
    answers = comparison.answers
    wedding_age = answers["age"].where(answers["marital_status"].str.startswith("Married"))
    table = comparison.table[["valid", "usable", "distance"]].assign(rows=len(rows))
    table[f"married at {YOUNG} or under"] = (wedding_age <= YOUNG).groupby("method").sum()
    table["youngest married"] = wedding_age.groupby("method").min().astype("Int64")
    yield "## Adult: age and marital status\n"
    yield markdown(table)
    yield markdown(comparison.side_by_side().rename_axis("feature"))


def _age_1000(adult: pd.DataFrame, setting: Setting) -> Iterator[str]:
    law = CausalModel([("age", "education_num", 1)])
    cell = Cell.of("adult", adult[NUMBERS], law, "svm", setting.seed)
    row = {"age": 1000, "education_num": 3, "hours_per_week": 40}  # Primary school.
    methods = {name: name for name in [*OURS, "dice-genetic"]} | {"iarc-paper, no stage 1": "iarc-paper"}
    options = {"iarc-paper, no stage 1": {"stage1": False}}
    limits = Constraints(increase_only=["age", "education_num"])
    comparison = compare(
        cell.detector, cell.train, row, methods, law, constraints=limits, options=options, random_state=setting.seed
    )
    yield "## Age 1000\n"
    yield markdown(comparison.side_by_side().rename_axis("feature"))
