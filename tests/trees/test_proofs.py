"""A proof holds for every objective, link and target, and for values that `fit` took for errors."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from iarc_plugin import Constraints, Target
from iarc_plugin.exact import Exact, method
from iarc_plugin.exact.program import Program, Solution
from iarc_plugin.search.query import Answers
from iarc_plugin.tables import table

EVERY_ROW = pd.DataFrame(itertools.product(range(12), range(-3, 7), range(4)), columns=["age", "power", "zone"])
TRAIN = EVERY_ROW.sample(400, random_state=0).reset_index(drop=True)
RISK = TRAIN.eval("(6 - age) / 4 + power / 5") + TRAIN["zone"].isin([0, 2])
TRUTHS = {
    "signed": RISK,
    "large": 1e6 + 1e4 * RISK,
    "positive": 0.05 * np.exp(RISK),
    "share": 1 / (1 + np.exp(-2 * RISK)),
    "two": 1 * (RISK > 0.8),
    "three": pd.qcut(RISK, 3, labels=False),
}
MODELS = [
    *(("LGBMRegressor", "positive", {"objective": name}) for name in ("poisson", "gamma", "tweedie", "quantile")),
    *(("LGBMRegressor", "share", {"objective": name}) for name in ("cross_entropy", "cross_entropy_lambda")),
    ("LGBMRegressor", "positive", {"objective": "poisson", "n_estimators": 150, "learning_rate": 0.05}),
    ("LGBMRegressor", "signed", {"reg_sqrt": True}),
    ("LGBMRegressor", "signed", {"categorical_feature": [2], "min_data_per_group": 5}),
    ("LGBMClassifier", "two", {"sigmoid": 0.4}),
    ("LGBMClassifier", "two", {"objective": "cross_entropy"}),
    ("LGBMClassifier", "three", {}),
    ("LGBMClassifier", "three", {"objective": "multiclassova", "sigmoid": 2.0}),
    *(("XGBRegressor", "positive", {"objective": name}) for name in ("count:poisson", "reg:gamma", "reg:tweedie")),
    ("XGBRegressor", "share", {"objective": "reg:logistic"}),
    ("XGBRegressor", "large", {}),
    *(("XGBClassifier", "two", {"objective": f"binary:{name}"}) for name in ("logistic", "hinge", "logitraw")),
    ("XGBClassifier", "three", {"objective": "multi:softmax"}),
    ("GradientBoostingClassifier", "two", {"loss": "exponential"}),
    ("HistGradientBoostingRegressor", "positive", {"loss": "gamma"}),
    ("RandomForestRegressor", "signed", {}),
    ("RandomForestClassifier", "three", {}),
]


def fitted(name, truth, options):
    options, fit_options = dict(options), {}
    if "categorical_feature" in options:
        fit_options["categorical_feature"] = options.pop("categorical_feature")
    library = {"LGB": "lightgbm", "XGB": "xgboost"}.get(name[:3])
    model = getattr(pytest.importorskip(library) if library else ensemble, name)()
    small = {"n_estimators": 8, "max_iter": 8, "max_depth": 3, "learning_rate": 0.5, "random_state": 0, "n_jobs": 1}
    small = {key: value for key, value in small.items() if key in model.get_params()}
    model.set_params(**small | options | ({"verbose": -1} if library == "lightgbm" else {}))
    return model.fit(TRAIN, TRUTHS[truth], **fit_options)


def targets(model, rng):
    """Some targets, each with the rows that meet it: wide and narrow, open and closed, and one that none meets."""
    said = model.predict(EVERY_ROW)
    if not hasattr(model, "classes_"):
        levels = np.unique(said).astype(float)
        cuts = (levels[1:] + levels[:-1])[np.diff(levels) > 1e-3 * said.std()] / 2
        (low, high), k = np.sort(rng.choice(cuts, 2, replace=False)), rng.integers(len(cuts) - 1)
        ranges = [(low, high), (cuts[k], cuts[k + 1]), (-np.inf, low), (cuts[-1], np.inf), (-1e9, cuts[0])]
        for low, high in [*ranges, (levels[-1] + said.std(), 1e12)]:
            yield (low, high), (said >= low) & (said <= high)
        return
    for label in model.classes_:
        yield label, said == label
        if getattr(model, "objective", "") != "binary:logitraw":  # It has no probabilities.
            for least in (rng.uniform(0.1, 0.45), rng.uniform(0.55, 0.95)):
                likely = model.predict_proba(EVERY_ROW)[:, label] >= least
                yield Target(label, least), likely & ((said == label) | (least < 0.5))


@pytest.fixture
def unaided(monkeypatch):
    """The search and the training rows find nearly every answer here, which would hide a fault in the program."""
    monkeypatch.setattr(Exact, "_searched", lambda self, query: Answers.join([], query.rows.values.shape[1]))
    monkeypatch.setattr(method, "_TRAINING_ROWS", 0)


@pytest.mark.parametrize(("name", "truth", "options"), MODELS, ids=str)
def test_what_is_proven_agrees_with_brute_force(name, truth, options, unaided):
    model, rng = fitted(name, truth, options), np.random.default_rng(0)
    exact, proofs = Exact(model, time_limit=60).fit(TRAIN), []
    for target, meets in targets(model, rng):
        if meets.all():
            continue
        row = EVERY_ROW[~meets].sample(1, random_state=rng)
        result = exact.explain(row, target=target)
        lengths = (EVERY_ROW - row.iloc[0]).abs() @ (1 / TRAIN.std(ddof=0))
        least, reason = np.min(lengths[meets].to_numpy(), initial=np.inf), result.status["reason"].item()
        answer = EVERY_ROW.reset_index().merge(result.counterfactuals)["index"]
        assert meets[answer].all()
        if reason.startswith("proven"):
            assert np.min(lengths[answer].to_numpy(), initial=np.inf) == pytest.approx(least, abs=1e-3), target
        else:  # Among three classes, the program only bounds a probability.
            assert truth == "three" and isinstance(target, Target) and float(reason.split()[-1]) <= least, reason
        proofs.append(reason.startswith("proven nearest"))
    assert any(proofs)


@pytest.mark.parametrize(
    ("name", "options", "setting"),
    [
        ("LGBMRegressor", {"linear_tree": True}, "linear_tree"),
        ("LGBMRegressor", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}, "boosting_type='rf'"),
        ("XGBRegressor", {"booster": "dart", "rate_drop": 0.5}, "booster='dart'"),
        ("XGBRegressor", {"booster": "gblinear"}, "booster='gblinear'"),
        ("XGBClassifier", {"multi_strategy": "multi_output_tree"}, "multi_strategy"),
        ("GradientBoostingRegressor", {"init": LinearRegression()}, "init=LinearRegression"),
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_refusal_names_the_setting(name, options, setting):
    with pytest.raises(ValueError, match=setting):
        Exact(fitted(name, "three", options)).fit(TRAIN)


def rare_doses(rare, share=0.01, count=600):
    """Whole doses from 10 to 39 but for a few, and a tree that accepts only those few."""
    rng = np.random.default_rng(0)
    train = pd.DataFrame({"dose": rng.integers(10, 40, count).astype(type(rare)), "age": rng.integers(20, 40, count)})
    train.loc[: int(share * count), "dose"] = rare
    return train, DecisionTreeClassifier(random_state=0).fit(train, train["dose"] == rare)


@pytest.mark.parametrize(("rare", "share"), [(22.5, 0.01), (22.125, 0.01), (99, 0.15), (-999, 0.02), (-1, 0.05)])
def test_placeholders_and_stray_decimals_narrow_no_proof(rare, share, unaided):
    train, tree = rare_doses(rare, share)
    result = Exact(tree).fit(train).explain(train.tail(1), target=True)
    assert result.status["reason"].item().startswith("proven nearest")
    assert tree.predict(result.counterfactuals).item()
    own = train["dose"].iloc[-1]
    assert abs(result.counterfactuals["dose"].item() - own) <= abs(rare - own)


@pytest.mark.parametrize("rare", [22.5, 999])
def test_a_value_outside_the_sample_narrows_no_proof(rare, monkeypatch, tmp_path):
    monkeypatch.setattr(table, "SAMPLE_ROWS", 50)
    train, tree = rare_doses(rare, share=0, count=2000)
    Exact(tree).fit(train).save(tmp_path / "saved.iarc")
    result = Exact.load(tmp_path / "saved.iarc", tree).explain(train.tail(1), target=True)
    assert result.status["reason"].item().startswith("proven nearest")


def test_where_an_encoder_hides_a_rare_value_a_training_row_is_the_answer():
    train, _ = rare_doses(999, share=0.02)
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier(random_state=0))
    result = Exact(model.fit(train, train["dose"] == 999)).fit(train).explain(train.tail(1), target=True)
    assert result.counterfactuals["dose"].item() == 999
    assert result.status["reason"].item().startswith("not proven")


def test_a_training_row_refutes_a_solver_that_finds_no_answer(monkeypatch):
    monkeypatch.setattr(Exact, "_searched", lambda self, query: Answers.join([], query.rows.values.shape[1]))
    monkeypatch.setattr(Program, "solve", lambda self: Solution(None, np.inf))
    train, tree = rare_doses(25)
    row = train[train["dose"] != 25].tail(1)
    result = Exact(tree, constraints=Constraints(immutable=["age"])).fit(train).explain(row, target=True)
    assert result.counterfactuals.to_numpy().tolist() == [[25, row["age"].item()]]
    assert result.status["reason"].item().startswith("not proven")


def test_a_booster_that_was_fitted_again_gets_no_proof_from_its_old_trees():
    model = fitted("XGBRegressor", "signed", {})
    exact = Exact(model).fit(TRAIN)
    model.fit(TRAIN, 10 + RISK)
    with pytest.raises(ValueError, match="has changed"):
        exact.explain(TRAIN.head(1), target=(12, None))
