import numpy as np
import pytest

from iarc_plugin.tables.screening import is_counter, sentinels, stragglers

RNG = np.random.default_rng(0)
AGES, PRICES = RNG.integers(18, 60, 1000).astype(float), RNG.lognormal(8, 1, 1000).round()


@pytest.mark.parametrize(
    ("column", "value", "count"),
    [(AGES, -999, 10), (AGES, 999, 300), (AGES, -1, 50), (PRICES, -999, 10), (AGES + 100, 0, 5)],
)
def test_a_placeholder_apart_from_the_other_values_is_a_sentinel(column, value, count):
    spoilt = np.r_[np.full(count, value), column]
    assert sentinels(spoilt).nonzero()[0].tolist() == list(range(count))


@pytest.mark.parametrize(
    "column",
    [np.r_[np.zeros(300), AGES + 100], np.r_[0, PRICES], np.arange(100.0), RNG.normal(3, 1.2, 1000).round(), AGES - 19],
    ids=["common zeros", "a zero among amounts", "99 in a run", "-1 on a scale", "-1 in a run"],
)
def test_a_placeholder_that_belongs_to_its_column_is_none(column):
    assert not sentinels(column).any()


def test_a_few_far_values_straggle_but_a_long_tail_and_a_large_group_do_not():
    assert stragglers(np.r_[AGES[:8] * 1000, AGES]).nonzero()[0].tolist() == list(range(8))
    assert not stragglers(PRICES).any() and not stragglers(np.r_[AGES[:200] * 1000, AGES]).any()


def test_counters_are_told_from_amounts():
    assert is_counter(RNG.permutation(500)[:450] * 60.0) and is_counter(RNG.random(500).cumsum())
    assert not any(map(is_counter, [np.sort(PRICES), RNG.permutation(9000)[:300] * 1.0, AGES]))


def test_a_few_flipped_signs_do_not_hide_a_sentinel():
    column = np.r_[np.arange(20, 5000, 10), -35, -60, -999, -999]
    assert column[sentinels(column)].tolist() == [-999, -999]
