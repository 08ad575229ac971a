"""A file that was read with the wrong separator is refused, with the call that reads it."""

import re
from io import StringIO

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import IARC
from iarc_plugin.tables import Table

STEPS = np.arange(60)
TABLE = pd.DataFrame({"shop": ["north", "south"] * 30, "count": STEPS % 7, "price": STEPS % 11 + 0.5})


def advice(separator):
    return "separator.*" + re.escape(f"sep={separator!r}")


@pytest.mark.parametrize("separator", [";", "\t", "|"])
@pytest.mark.parametrize("decimal", [".", ","])
@pytest.mark.parametrize("is_stated", [False, True])
def test_the_separator_is_named(separator, decimal, is_stated):
    text = TABLE.to_csv(sep=separator, decimal=decimal, index=False)
    if is_stated:  # With decimal commas, pandas itself refuses this file unless it may skip lines.
        text = f"sep={separator}\n{text}"
    with pytest.raises(ValueError, match=advice(separator) + ", skiprows=1" * is_stated):
        IARC().fit(pd.read_csv(StringIO(text), on_bad_lines="skip"))


def test_commas_a_missing_header_and_the_rows_to_explain():
    commas, semicolons = (TABLE.to_csv(sep=separator, index=False) for separator in ",;")
    for misread in (pd.read_csv(StringIO(commas), sep=";"), pd.read_csv(StringIO(f"sep=,\n{commas}"))):
        with pytest.raises(ValueError, match=advice(",")):
            Table(misread)
    with pytest.raises(ValueError, match=advice(";")):
        Table(TABLE).read(pd.read_csv(StringIO(semicolons), header=None))


@pytest.mark.parametrize(
    "column", [{"town, state": ["Austin, TX", "Reno, NV"]}, {"genres": ["a|b|c", "d|e|f"]}, {"|z|": [1.5, 2.5]}]
)
def test_one_true_column_is_read(column):
    assert len(Table(pd.concat([pd.DataFrame(column)] * 5)).features) == 1
