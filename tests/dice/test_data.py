"""`Data` casts its table. Our methods get it back as it was, and the users of DiCE's own do not pay for that."""

import datetime
import gc
import pickle
import weakref
from decimal import Decimal

import dice_ml
import numpy as np
import pandas as pd
import pytest

from iarc_dice.inputs import training_table
from iarc_plugin import Detector

RNG = np.random.default_rng(0)
ROWS = 3000
CODES = RNG.integers(0, 3, ROWS)
DAYS = pd.date_range("2024-01-01", periods=ROWS, freq="h")
CONTINUOUS = {
    "price": RNG.normal(20, 5, ROWS).round(2),
    "gappy": np.where(CODES, RNG.normal(size=ROWS).round(3), np.nan),
    "count": CODES.astype("int8"),
    "single": RNG.normal(size=ROWS).astype("float32"),
    "money": RNG.uniform(0, 1e8, ROWS).round(2),
    "epoch": 2**40 + CODES,
    "narrow": 1e9 + RNG.normal(size=ROWS),
    "finer further down": np.r_[np.ones(ROWS - 1), 1.25],
}
CATEGORICAL = {
    "text": np.array(["a", "nan", "None"])[CODES],
    "text with gaps": np.array(["a", "b", None])[CODES],
    "nullable text": pd.array(np.array(["a", "b", None])[CODES], dtype="string"),
    "code": CODES,
    "code with gaps": np.where(CODES, CODES, np.nan),
    "nullable code": pd.array(np.array([1, 2, None])[CODES], dtype="Int64"),
    "flag": CODES > 0,
    "ordered": pd.Categorical.from_codes(CODES - 1, [30, 20, 10], ordered=True),
    "time": DAYS.where(CODES > 0),
    "zoned": DAYS.tz_localize("UTC").tz_convert("Europe/Paris"),
    "objects": np.array([Decimal("1.5"), datetime.date(2024, 1, 2), "x"])[CODES],
}


def data_of(table, continuous):
    return dice_ml.Data(dataframe=table.assign(y=0), continuous_features=list(continuous), outcome_name="y")


def test_every_kind_of_column_comes_back_exactly_even_from_a_pickle():
    table = pd.DataFrame(CONTINUOUS | CATEGORICAL, index=CODES)
    data = pickle.loads(pickle.dumps(data_of(table, CONTINUOUS)))
    pd.testing.assert_frame_equal(training_table(data), table, check_exact=True)


def test_data_keeps_no_second_table_and_nothing_of_ours():
    numbers = {"price": CONTINUOUS["price"], "unrounded": RNG.normal(size=ROWS), "count": CODES}
    table = pd.DataFrame(numbers | {name: CATEGORICAL[name] for name in ("text", "code", "flag")}).assign(y=0)
    data = dice_ml.Data(dataframe=table, continuous_features=list(numbers), outcome_name="y")
    pickled, given = pickle.dumps(data), weakref.ref(table)
    del table
    gc.collect()
    assert given() is None and b"iarc" not in pickled
    del data._cast_notes
    assert len(pickled) - len(pickle.dumps(data)) < 500


def test_a_model_that_needs_every_digit_gets_them_from_train():
    table = pd.DataFrame(RNG.normal(size=(300, 2)), columns=["a", "b"]).eval("total = a + b")
    model = dice_ml.Model(Detector(lambda rows: rows.eval("abs(a + b - total)"), 1e-12), backend="sklearn")
    data = data_of(table, table)
    assert training_table(data).to_numpy() == pytest.approx(table.to_numpy(), rel=1e-7)
    dice = dice_ml.Dice(data, model, method="iarc", train=table)
    pd.testing.assert_frame_equal(dice.explainer.table_.sample.frame(), table, check_exact=True)
    assert dice.generate_counterfactuals(table.head(1), 1).cf_examples_list[0].status == "already_normal"
