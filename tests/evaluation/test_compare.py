import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from iarc_plugin import IARC, Constraints, Detector, Explainer, Method, compare, hookimpl, methods, plugins
from iarc_plugin.evaluation import refitted


def run(boxes, chosen, **options):
    options = {"causal_model": boxes.causal, "progress": False} | options
    return compare(boxes.detector, boxes.train, options.pop("rows", boxes.rows), chosen, **options)


def forever(*_):
    while True:
        try:
            time.sleep(0.01)
        except Exception:  # As a careless method would.
            continue


class Stuck(Explainer):
    propose = forever


@pytest.fixture
def strangers():
    class Plugin:
        @hookimpl
        def iarc_explainers(self):
            return [Method("absent", "no_such_module:Explainer", extra="absent[all]"), Method("stuck", Stuck)]

    plugins.manager().register(plugin := Plugin())
    yield
    plugins.manager().unregister(plugin)


@pytest.fixture(scope="module")
def comparison(boxes):
    def unlawful(row):
        return boxes.central.assign(area=boxes.central["area"] + 1)

    rows = pd.concat([boxes.central, boxes.rows])
    return run(boxes, ["iarc", "face", "dice-kdtree", unlawful], rows=rows, options={"iarc": {"prefer": "nearest"}})


def test_the_table_has_every_figure(comparison):
    table = comparison.table
    assert list(table.index) == ["iarc", "face", "dice-kdtree", "unlawful"]
    assert list(table)[:6] == ["valid", "usable", "distance", "changed", "contradiction", "ms"]
    assert table.loc["iarc", ["valid", "usable", "failures"]].tolist() == [1, 1, 0]
    assert table.loc["unlawful", ["valid", "usable"]].tolist() == [1, 0]
    assert table.loc["iarc", "distance"] < 1 <= table.loc["face", "distance"] + 1e-9
    assert (table.loc[["iarc", "face"], ["ms", "one_row_ms", "fit_ms"]] >= 0).all(axis=None)
    assert "4 flagged rows; 1 not flagged" in repr(comparison)


def test_answers_map_back_to_their_rows(comparison, boxes):
    alone = IARC(boxes.detector, boxes.causal, prefer="nearest").fit(boxes.train).explain(boxes.rows).counterfactuals
    pd.testing.assert_frame_equal(comparison.answers.loc["iarc"], alone.droplevel("rank"), check_index_type=False)


def test_side_by_side_marks_broken_laws(comparison, boxes):
    view = comparison.side_by_side(boxes.rows.index[0])
    assert view.equals(comparison.side_by_side())
    assert view.loc["area", "unlawful"].endswith("[breaks its law]")
    assert view.loc["(verdict)", ["iarc", "unlawful"]].tolist() == ["usable", "not usable"]
    assert comparison.side_by_side(position=0).loc["(verdict)", "iarc"] == "not flagged"
    with pytest.raises(KeyError, match="nobody"):
        comparison.side_by_side("nobody")


def test_labels_stay_text_in_the_plot_and_the_notebook(boxes):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    label = r"<b>$\bad{$"
    comparison = run(boxes, {label: lambda row: None})
    figure = comparison.plot()
    figure.canvas.draw()
    assert figure.axes[0].get_yticklabels()[0].get_text() == label
    pyplot.close(figure)
    assert "<b>" not in comparison._repr_html_()


def test_baselines_are_judged_on_their_own_unlawful_answers(boxes):
    table = run(boxes, ["dice-random"], rows=boxes.rows.head(2)).table
    assert table["valid"].item() > table["usable"].item()


def test_failures_are_counted_and_shown(boxes, strangers):
    def picky(row):
        if row["length"].item() == boxes.rows["length"].iloc[1]:
            raise RuntimeError("not this one")
        return boxes.central

    chosen = ["absent", "stuck", forever, picky, "face", lambda row: row]
    comparison = run(boxes, chosen, rows=boxes.rows.head(2), time_limit=0.4, options={"face": {"radius": -1}})
    assert comparison.table["failures"].tolist() == [2, 2, 2, 1, 2, 2]
    reasons = comparison.failures.groupby("method", sort=False)["reason"].first()
    causes = ["install absent[all]", "time limit", "time limit", "not this one", "radius", "rejected"]
    for reason, cause in zip(reasons, causes, strict=True):
        assert cause in reason
        assert cause in repr(comparison)


def test_a_row_that_hangs_costs_a_plugin_no_other_row(boxes):
    class Moody(Explainer):
        def propose(self, query):
            return forever() if query.frame["length"].item() == boxes.rows["length"].iloc[3] else boxes.central

    assert run(boxes, [Moody], time_limit=0.5).scores["valid"].tolist() == [True, True, True, False]


def test_a_late_answer_does_not_count_where_no_alarm_can_stop_it(boxes):
    def late(row):
        time.sleep(0.05)
        return boxes.central

    with ThreadPoolExecutor() as pool:
        comparison = pool.submit(run, boxes, [late], time_limit=0.01).result()
    assert comparison.failures["reason"].str.contains("time limit").tolist() == [True] * 4


def test_the_caller_s_own_alarm_is_put_back(boxes):
    handler, timer = signal.signal(signal.SIGALRM, print), signal.setitimer(signal.ITIMER_REAL, 1000)
    try:
        run(boxes, [forever], rows=boxes.rows.head(1), time_limit=0.01)
        assert (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)[0] > 500) == (print, True)
    finally:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)


def test_answers_at_the_boundary_do_not_survive_a_refit_and_deep_ones_do():
    train = pd.DataFrame({"x": np.random.default_rng(0).normal(size=400)})
    labels = np.where(train["x"] + np.random.default_rng(1).normal(size=400) > 0, "yes", "no")
    model, rows = LogisticRegression().fit(train, labels), pd.DataFrame({"x": [-2.0, 2.0]})
    boundary = -model.intercept_.item() / model.coef_.item()
    chosen = {"edge": lambda row: boundary - 1e-6 * row, "deep": lambda row: -row, "none": lambda row: row}
    survive = compare(model, train, rows, chosen, labels=labels).table["survive"]
    np.testing.assert_array_equal(survive, [0.5, 1, np.nan])  # The boundary moves one way or the other.
    without = compare(model, train, rows, chosen)
    assert "survive" not in without.table
    assert "needs `labels`" in repr(without)
    with pytest.raises(ValueError, match="each of the 400"):
        compare(model, train, rows, chosen, labels=labels[:10])


def test_a_model_that_cannot_be_cloned_has_no_survival_figure(boxes, comparison):
    assert comparison.table.loc["unlawful", "survive"] == 1
    assert "survive" not in run(boxes, [lambda row: row], refit=False).table
    arguments = Detector(lambda rows: -boxes.detector.decision_function(rows), 0), boxes.train, boxes.rows, [print]
    assert "Detector cannot be cloned" in repr(compare(*arguments))
    with pytest.raises(ValueError, match="cannot be cloned"):
        compare(*arguments, refit=True)


def test_the_clean_rows_bring_the_truth_figures(boxes):
    clean = pd.concat([boxes.central] * 3)
    rows = clean.assign(weight=clean["weight"] * [10, 10, 1.001])  # The last is not flagged, so it does not count.
    chosen = {"true": lambda row: boxes.central, "silent": lambda row: None}
    table = run(boxes, chosen, rows=rows, clean=clean).table
    assert table[["exact", "left", "restored"]].to_numpy().tolist() == [[1, 0, 1], [0, 1, 0]]


def test_a_built_iarc_is_given_the_constraints(boxes):
    built = IARC(boxes.detector, boxes.causal).fit(boxes.train)
    answers = run(boxes, [built], constraints=Constraints(immutable=["length"])).answers.droplevel("method")
    assert len(answers)
    assert (answers["length"] == boxes.rows.loc[answers.index, "length"]).all()


def test_a_slow_method_explains_each_row_once(boxes, monkeypatch):
    asked = []

    def every_other(row):
        asked.append(row)
        return boxes.central if len(asked) % 2 else 1 / 0

    monkeypatch.setattr("iarc_plugin.evaluation.run.SLOW_MS", -1)
    comparison = run(boxes, [every_other])
    assert len(asked) == len(boxes.rows)
    assert comparison.scores["valid"].tolist() == [True, False, True, False]
    assert comparison.failures["reason"].str.contains("ZeroDivisionError").tolist() == [True, True]


def test_by_default_every_method_that_loads_runs(boxes, monkeypatch):
    offered = {"face": methods()["face"], "absent": Method("absent", "no_such_module:Explainer")}
    monkeypatch.setattr(plugins, "methods", lambda kind=None: offered)
    assert list(run(boxes, None).table.index) == ["face"]


@pytest.mark.parametrize(
    ("chosen", "options", "error", "message"),
    [
        (["iarc", "fase"], {}, ValueError, "Did you mean 'face'"),
        (["iarc", 3], {}, TypeError, "not 3"),
        (["face", "face"], {}, ValueError, "Two methods"),
        ([], {}, ValueError, "no method"),
        (["face", "dynamask"], {}, ValueError, "time series"),
        (["face"], {"options": {"iarc": {}}}, ValueError, "compared method 'iarc'"),
        (["face"], {"time_limit": 0}, ValueError, "time_limit"),
        (["face"], {"radius": 1}, TypeError, "radius"),
        (["face"], {"random_state": -1}, ValueError, "random_state"),
        (["face"], {"refit": "yes"}, TypeError, "refit"),
        (["face"], {"refit": False, "labels": [0]}, ValueError, "labels"),
        (["occlusion"], {"time_limit": 60}, TypeError, "time_limit"),
        (["occlusion"], {"clean": []}, TypeError, "clean"),
    ],
)
def test_bad_arguments_are_refused_before_the_model_is_called(boxes, chosen, options, error, message):
    calls = []
    with pytest.raises(error, match=message):
        compare(Detector(calls.append, 0), boxes.train, boxes.rows, chosen, **options)
    assert not calls


def test_nothing_to_explain(boxes):
    with pytest.raises(ValueError, match="flags none"):
        run(boxes, ["face"], rows=boxes.central)


def test_constraints_roles_and_repeated_labels():
    rng = np.random.default_rng(0)
    train = pd.DataFrame({"id": range(200), "x": rng.normal(size=200), "code": rng.choice([10, 20, 30], 200)})
    rows = pd.DataFrame({"code": [10, 30], "x": [9.0, -9.0], "id": [998, 999]}, index=["a", "a"])
    detector = Detector(lambda batch: batch["x"].abs(), 2)
    chosen = {"iarc": "iarc", "face": "face", "free": lambda row: row.assign(x=0.0, code=20).drop(columns="id")}
    comparison = compare(
        detector, train, rows, chosen, constraints=Constraints(immutable=["code"]), categorical=["code"], ignore=["id"]
    )
    assert comparison.table["usable"].tolist() == [1, 1, 0]
    assert comparison.answers["id"].tolist() == [998, 999] * 3
    assert "immutable" in comparison.side_by_side(position=1).loc["(verdict)", "free"]
    with pytest.raises(KeyError, match="position"):
        comparison.side_by_side("a")


def test_a_built_iarc_joins_unchanged(boxes):
    built, unfitted = IARC(boxes.detector, boxes.causal).fit(boxes.train), IARC(boxes.detector, boxes.causal)
    before = set(vars(built)), set(vars(unfitted))
    table = run(boxes, {"built": built, "unfitted": unfitted}).table
    assert table["usable"].tolist() == [1, 1]
    assert table["fit_ms"].isna().tolist() == [True, False]
    assert (set(vars(built)), set(vars(unfitted))) == before


class TwoClasses:
    def __init__(self, boxes):
        self.detector, self.names = boxes.detector, list(boxes.train)

    def predict_proba(self, rows):
        margin = self.detector.decision_function(pd.DataFrame(np.asarray(rows, float), columns=self.names))
        return 0.5 + np.outer(np.arctan(margin / 10) / np.pi, [1, -1])

    def predict(self, rows):
        return self.predict_proba(rows).argmax(axis=1)


@pytest.mark.parametrize("method", ["genetic", "iarc"])
def test_a_built_dice_explainer_joins_quietly(boxes, method, capsys):
    dice_ml = pytest.importorskip("dice_ml")
    pytest.importorskip("iarc_dice")
    model = TwoClasses(boxes)
    table = boxes.train.assign(flag=model.predict(boxes.train))
    data = dice_ml.Data(dataframe=table, continuous_features=list(boxes.train), outcome_name="flag")
    dice = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method=method)
    state = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    comparison = run(boxes, {"mine": dice}, rows=boxes.rows.head(2))
    assert comparison.table["valid"].item() == 1, comparison
    assert (random.getstate(), np.random.get_state()[1].tolist()) == state  # noqa: NPY002
    assert capsys.readouterr() == ("", "")


def test_built_alibi_explainers_join():
    tf = pytest.importorskip("tensorflow.compat.v1")
    alibi = pytest.importorskip("alibi.explainers")
    from iarc_alibi import IARCExplainer

    def predictor(rows):
        return 0.5 + np.outer(np.arctan(rows[:, 0] - 1) / np.pi, [-1, 1])

    train, rows = np.random.default_rng(0).normal(size=(200, 2)), np.array([[1.5, 0.0]])
    with tf.Graph().as_default(), tf.Session() as session:
        options = {"target_proba": 0.75, "tol": 0.25, "max_iter": 50, "max_lam_steps": 2, "sess": session}
        wachter = alibi.Counterfactual(predictor, (1, 2), **options)
        comparison = compare(predictor, train, rows, [wachter, IARCExplainer(predictor).fit(train)])
    assert comparison.table["valid"].to_dict() == {"Counterfactual": 1, "IARCExplainer": 1}, comparison


def test_methods_for_time_series_are_delegated():
    torch = pytest.importorskip("torch")
    pytest.importorskip("captum")
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12, 2))
    series = np.random.default_rng(0).normal(size=(8, 6, 2)).astype(np.float32)
    assert list(compare(model, series, series[:2], ["occlusion"]).table.index) == ["occlusion"]


def test_labels_in_another_order_follow_their_rows():
    train = pd.DataFrame({"x": np.linspace(-3, 3, 200)})
    labels = train["x"] > 0
    model = LogisticRegression().fit(train, labels)
    assert refitted(model, train, labels[::-1]).coef_ == refitted(model, train, labels).coef_
