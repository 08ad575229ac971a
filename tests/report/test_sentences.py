import numpy as np
import pandas as pd
import pytest

from iarc_plugin import CausalModel, Constraints
from iarc_plugin.report import words

EDGE = [("sugar", "density")]
STATED, LEARNED = CausalModel(EDGE), CausalModel(EDGE, learned=EDGE)
DRIER = {"sugar": 19.2, "density": (0.999, "consequence")}
ORDINARY = {"sugar": 10.0, "density": 0.995, "age": 9, "acid": 3.0, "cask": "oak", "organic": True}
RED = {"colour_red": 1, "colour_rose": 0, "colour_white": 0}


@pytest.fixture
def one(wines, answered):
    def build(before, changes, **options):
        return answered(wines, wines.head(1).assign(**ORDINARY | RED | before), [(0, changes)], **options)

    return build


@pytest.mark.parametrize(
    ("before", "changes", "causal", "sentence", "because"),
    [
        (
            {"sugar": 31.6, "density": 1.006},
            DRIER,
            STATED,
            "lower sugar from 31.6 to 19.2; density then falls to 0.999",
            "follows from sugar",
        ),
        (
            {"sugar": 31.6, "density": 1.006},
            DRIER,
            LEARNED,
            "lower sugar from 31.6 to 19.2; to match a learned pattern, density falls to 0.999",
            "moves with sugar (learned)",
        ),
        (
            {"density": 1.003},  # At 1, the sugar could as well be the odd cell.
            {"density": (0.996, "repair")},
            STATED,
            "lower density from 1.003 to 0.996",
            "the rest of the row",
        ),
        (
            {"density": 0.995},
            {"density": (0.996, "repair")},
            LEARNED,
            "raise density from 0.995 to 0.996 (to fit a learned pattern)",
            "did not fit sugar (learned)",
        ),
        ({"age": 1000}, {"age": (10, "repair")}, None, "correct age from 1,000 to 10", "100 times a value"),
        ({"age": 40}, {"age": 20}, None, "lower age from 40 to 20", "too high (normal rows run from 1 to 29)"),
        ({"sugar": 1.2}, {"sugar": 5}, None, "raise sugar from 1.2 to 5", "lower than in 95% of normal rows"),
        ({"acid": np.inf}, {"acid": (3, "repair")}, None, "correct acid from infinity to 3", "placeholder"),
        ({"age": 1000}, {"age": 29}, None, "lower age from 1,000 to 29", "far out of range"),
        ({"acid": np.nan}, {"acid": 3.14159}, None, "fill in the missing acid with 3.142", "filling the gap"),
        ({"cask": None}, {"cask": "oak"}, None, "fill in the missing cask with oak", "filling the gap"),
        ({}, {"acid": np.nan}, None, "clear acid (now 3)", "helps to make the row normal"),
        ({"acid": 3.0000012}, {"acid": 3.0000034}, None, "raise acid from 3.000001 to 3.000003", "helps"),
        ({"cask": "clay"}, {"cask": "oak"}, None, "change cask from clay to oak", "rare among normal rows"),
        ({"cask": "tin"}, {"cask": "oak"}, None, "change cask from tin to oak", "no normal row has its category"),
        ({}, {"organic": False}, None, "switch organic from yes to no", "helps"),
        (
            {},
            {"colour_red": (0, "consequence"), "colour_white": 1},
            None,
            "change colour from red to white",
            "helps",
        ),
        ({"colour_rose": 1}, {"colour_rose": 0}, None, "switch colour_rose from 1 to 0", "helps"),
        (
            {},
            {"sugar": 12, "age": 8, "cask": "steel"},
            None,
            "raise sugar from 10 to 12, lower age from 9 to 8 and change cask from oak to steel",
            "helps",
        ),
    ],
)
def test_wording(one, before, changes, causal, sentence, because):
    result = one(before, changes, causal=causal)
    assert result.sentences.tolist() == [sentence]
    assert because in result.changes["because"].iloc[-1]


def test_a_learned_edge_is_marked_beside_a_stated_one(one):
    causal = CausalModel([*EDGE, ("age", "density")], learned=EDGE)
    assert "learned" in one({}, DRIER, causal=causal).sentences.iloc[0]
    assert "learned" not in one({}, {"age": 12, "density": (0.996, "consequence")}, causal=causal).sentences.iloc[0]


def test_a_change_forced_by_a_range_says_so(one):
    result = one({}, {"age": 18}, constraints=Constraints(ranges={"age": (18, 25)}))
    assert result.changes["because"].tolist() == ["its value was outside the permitted range"]


@pytest.mark.parametrize("dtype", [int, bool])
def test_one_hot_columns_without_a_shared_name(answered, dtype):
    train = pd.get_dummies(pd.Series(["north", "south", "west"] * 5), dtype=dtype)
    result = answered(train, train.head(1), [(0, {"north": dtype(0), "west": dtype(1)})])
    assert result.sentences.tolist() == ["change north/south/west from north to west"]


def test_single_precision_shows_no_noise(answered):
    train = pd.DataFrame({"x": np.float32([0.1, 1234.56, 1234.57])})
    result = answered(train, train[1:2], [(0, {"x": float(train.x[2])})])
    assert result.sentences.tolist() == ["raise x from 1,234.56 to 1,234.57"]


def test_a_long_sentence_names_the_largest_changes(answered):
    train = pd.DataFrame([[0] * 30, [100] * 30]).add_prefix("x")
    sentence = answered(train, train.head(1), [(0, {f"x{j}": j + 1 for j in range(30)})]).sentences.iloc[0]
    assert sentence.startswith("raise x29 from 0 to 30, ")
    assert sentence.endswith("raise x20 from 0 to 21 and 20 more")


def test_sentences_are_indexed_like_the_counterfactuals(queue):
    assert queue.sentences.index.equals(queue.counterfactuals.index)
    assert "raise age from 9 to 12" in queue.sentences["a", 1]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1987, "1,987"),
        (412345.6, "412,346"),
        (999.7, "1,000"),
        (0.000012345, "1.23e-05"),
        (-0.0, "0"),
        (1e300 / 3, "3.33e+299"),
    ],
)
def test_numbers(value, text):
    assert words.number(value) == text


def test_different_numbers_never_read_alike_or_in_the_wrong_order():
    random = np.random.default_rng(0)
    first = random.normal(size=5000) * 10.0 ** random.integers(-25, 25, 5000)
    second = np.nextafter(first + np.abs(first) * 10.0 ** random.uniform(-17, 1, 5000), np.inf)
    for low, high in zip(first.tolist(), second.tolist(), strict=True):
        shown = [float(text.replace(",", "")) for text in words.pair(low, high)]
        assert shown[0] < shown[1]
        assert shown == pytest.approx([low, high], rel=0.006, abs=0)


def test_a_repair_that_rests_on_an_action_comes_after_it(one):
    result = one({"density": 1.01}, {"sugar": 5.0, "density": (0.993, "repair")}, causal=STATED)
    assert (
        result.sentences.item()
        == "correct density from 1.01 to 0.995; lower sugar from 10 to 5; then lower density from 0.995 to 0.993"
    )


@pytest.mark.parametrize("odd", ["south", "South "])
def test_a_second_spelling_of_a_category_is_named_as_the_cause(answered, odd):
    train = pd.DataFrame({"shop": [odd, *["South", "North"] * 20], "sales": range(41)})
    result = answered(train, train.head(1), [(0, {"shop": "South"}), (0, {"shop": "North"})])
    assert result.sentences.iloc[0] == f"change the spelling of shop from {odd!r} to 'South'"
    assert set(result.changes["because"]) == {"its spelling differs from 'South', and the training table has both"}


def test_dummies_without_their_first_level_change_as_one_category(answered):
    train = pd.get_dummies(pd.DataFrame({"job": ["clerk", "driver", "pilot"] * 9}), drop_first=True)
    result = answered(train, train.iloc[1:2], [(0, {"job_driver": (False, "consequence"), "job_pilot": True})])
    assert result.sentences.tolist() == ["change job from driver to pilot"]
