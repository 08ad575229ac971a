"""Data as users really have it."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import OneClassSVM

from iarc_plugin import IARC, Constraints, Detector
from iarc_plugin.tables import table
from tests.core.tables import above, best, fitted, kinds, people, readings, row


@pytest.fixture(scope="module")
def messy():
    train = people()
    numbers, categories = ["age", "visits", "income", "year"], ["married", "job", "home", "branch"]
    encoder = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(handle_unknown="ignore"), categories))
    model = make_pipeline(encoder, OneClassSVM(nu=0.05, gamma=0.1)).fit(train)
    explainer = IARC(model).fit(train, categorical=["branch"])
    rows = train[model.predict(train) == -1].head(6)
    return model, explainer, rows, explainer.explain(rows, n=2).counterfactuals


def test_roles_come_from_dtypes_and_overrides(messy):
    assert messy[1].roles_ == {
        **{"id": "ignored", "seen": "ignored", "income": "numeric"},
        **dict.fromkeys(["age", "visits", "year"], "integer"),
        **dict.fromkeys(["married", "job", "home", "branch"], "categorical"),
    }


def test_dtypes_and_categories_come_back_and_labels_never_change(messy):
    model, _, rows, answers = messy
    assert len(answers) == 12 and (model.predict(answers) == 1).all()
    assert answers.dtypes.equals(rows.dtypes) and set(answers.branch) <= {10, 20, 70}
    fixed = ["id", "seen", "year"]
    assert answers[fixed].droplevel("rank").equals(rows[fixed].loc[answers.index.get_level_values("row")])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: rows[rows.columns[::-1]],
        lambda rows: rows.rename(columns=str.upper),
        lambda rows: rows.assign(job=rows.job.str.title() + " "),
        lambda rows: rows.astype({"job": "category", "home": object, "age": float, "visits": int}),
        lambda rows: rows.astype({"age": str, "branch": str, "married": str, "seen": str}),
        lambda rows: rows.assign(note="extra"),
        lambda rows: rows.to_dict("records"),
        lambda rows: rows.to_dict("list"),
        lambda rows: rows.to_numpy(),
    ],
)
def test_other_spellings_of_the_rows_give_the_same_answers(messy, spoil):
    _, explainer, rows, expected = messy
    answers = explainer.explain(spoil(rows), n=2).counterfactuals.rename(columns=str.lower)
    for name in ["age", "married", "job", "home", "branch", "visits"]:
        assert answers[name].tolist() == expected[name].tolist()
    assert np.allclose(answers.income, expected.income)


def test_one_row_as_a_series_or_a_dict(messy):
    _, explainer, rows, expected = messy
    for single in (rows.iloc[0], rows.iloc[0].to_dict()):
        answers = explainer.explain(single, n=2).counterfactuals
        pd.testing.assert_frame_equal(answers.reset_index(drop=True), expected.head(2).reset_index(drop=True))


@pytest.mark.parametrize("index", [["a", "a", "b"], pd.MultiIndex.from_tuples([(1, "x"), (1, "y"), (1, "x")])])
def test_answers_map_back_under_any_index(index):
    rows = pd.concat([row(speed=75.0, load=1), row(load=2), row(speed=70.0, load=3)]).set_axis(index)
    result = fitted(above("speed", 60)).explain(rows)
    assert result.status["status"].tolist() == ["found", "already_normal", "found"]
    assert result.counterfactuals.index.tolist() == [(index[0], 0), (index[2], 0)]
    assert result.counterfactuals.load.tolist() == [1, 3] and result.changes["position"].tolist() == [0, 2]


def test_no_rows_and_empty_rows():
    explainer = fitted(above("speed", 60), pd.concat([readings(), pd.DataFrame(index=[9000])]))
    nothing = explainer.explain(row().head(0))
    assert nothing.status.empty and nothing.changes.empty and list(nothing.counterfactuals) == list(row())
    status = explainer.explain(row(speed=75.0).reindex([0, 1])).status
    assert status["status"].tolist() == ["found", "not_found"] and status["reason"][1] == "the row is empty"


def test_a_gap_stays_a_gap_unless_filling_it_is_the_change():
    train = readings().mask(np.random.default_rng(1).random((600, 4)) < 0.1)
    result = fitted(above("speed", 60), train, None).explain(row(speed=75.0, heat=np.nan, noise=np.nan))
    assert best(result)[["heat", "noise"]].isna().all()
    filled = fitted(Detector(lambda rows: rows.noise.isna(), 0.5), train).explain(row(noise=np.nan))
    assert list(kinds(filled)) == ["noise"] and np.isnan(filled.changes["before"][0]) and 0 < best(filled).noise < 1


def test_a_forest_that_takes_gaps():
    train = readings().mask(np.random.default_rng(1).random((600, 4)) < 0.1)
    model = IsolationForest(contamination=0.05, random_state=0).fit(train)
    explainer = IARC(model).fit(train)
    result = explainer.explain(train[model.predict(train) == -1])
    assert explainer.scorer_.shortcut and set(result.status["status"]) == {"found"}
    assert (model.predict(result.counterfactuals) == 1).all()


def test_infinity_and_unseen_categories_are_replaced():
    train = people()
    detector = Detector(lambda rows: rows.income / 100 + ~rows.job.isin(train.job), 0.9)
    answer = best(fitted(detector, train).explain(train.head(1).assign(income=np.inf, job="wizard")))
    assert answer.job in set(train.job) and train.income.min() <= answer.income <= train.income.max()


def test_a_serial_number_and_a_constant_are_left_alone_even_when_new():
    train = readings().assign(serial=np.arange(600), year=2020, day=["1 Jan 2020", "2 Jan 2020"] * 300)
    explainer = fitted(above("speed", 60), train)
    assert list(kinds(explainer.explain(row(speed=75.0, serial=10**6, year=2021, day="2021-05-01")))) == ["speed"]
    assert explainer.roles_["day"] == "ignored"


def test_an_ignored_column_reaches_the_model_unchanged():
    answer = best(fitted(above("speed + load", 120), ignore=["load"]).explain(row(speed=60.0, load=80)))
    assert answer.load == 80 and 39 < answer.speed <= 40


def test_whole_numbers_in_the_rows_do_not_round_the_answer():
    assert 59.9 < best(fitted(above("speed", 60.5)).explain(row(speed=75))).speed <= 60.5


def test_the_model_gets_the_type_that_it_was_trained_on():
    polars = pytest.importorskip("polars")
    train, flagged, seen = (
        people().drop(columns="visits"),
        people().drop(columns="visits").head(3).assign(age=68),
        set(),
    )

    def score(rows):
        seen.add(type(rows))
        return rows[:, 0] if isinstance(rows, np.ndarray) else rows["age"]

    expected = fitted(above("age", 60), train).explain(flagged).counterfactuals.age.tolist()
    for convert in (polars.from_pandas, lambda frame: frame[["age", "income"]].to_numpy()):
        seen.clear()
        result = fitted(Detector(score, 60), convert(train)).explain(convert(flagged))
        assert seen == {type(convert(train))} and result.changes["after"].tolist() == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (row().drop(columns="load"), "lack .* 'load'"),
        (scipy.sparse.csr_matrix(np.eye(4)), "sparse matrix.*toarray"),
        (np.broadcast_to(1.0, (10**11, 4)), "limit is 1,000,000,000"),
        (np.zeros((1, 3)), "3 columns"),
        (pd.concat([row(), row()[["load"]]], axis=1), "'load' appears more than once"),
    ],
)
def test_rows_that_cannot_be_read_get_one_clear_error(rows, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fitted(above("speed", 60)).explain(rows)


def test_limits_on_size():
    with pytest.raises(ValueError, match="limit is 2,000"):
        fitted(above("x", 0), np.zeros((3, 2001)))
    with pytest.raises(ValueError, match=r"from 1 to 1,?000"):
        fitted(above("speed", 60)).explain(row(), n=1001)


def test_a_long_table_is_sampled_but_keeps_its_whole_range():
    train, sizes = readings(3 * table.SAMPLE_ROWS), []
    explainer = fitted(Detector(lambda rows: sizes.append(len(rows)) or rows.speed, 60), train)
    assert max(sizes) < 1.01 * table.SAMPLE_ROWS and explainer.table_.high.tolist() == train.max().tolist()


def test_a_wide_range_never_overflows_a_narrow_dtype():
    limits = Constraints(ranges={"load": (0, 1000)}, immutable=["speed"])
    explainer = fitted(above("speed - load", 0), readings().astype({"load": "int8"}), constraints=limits)
    rows = pd.concat([row(speed=120.0), row(speed=140.0)], ignore_index=True).astype({"load": "int8"})
    result = explainer.explain(rows)
    assert result.status["status"].tolist() == ["found", "not_found"] and 120 <= best(result).load <= 127


@pytest.mark.parametrize("text", ["yes", "Y", "1", " TRUE"])
def test_a_boolean_written_as_text_is_the_boolean(text):
    train = people()
    explainer = fitted(Detector(lambda rows: rows["married"].eq(True), 0.5), train)
    assert not best(explainer.explain(train.head(1).assign(married=text))).married


def test_what_names_a_row_or_cannot_be_a_category_is_ignored():
    train = people(200)
    labels = {"day": train["seen"].dt.strftime("%Y%m%d"), "month": train["seen"].dt.strftime("%Y-%m")}
    train = train.assign(**labels, tags=[["a"]] * 200, code=train["branch"].astype(str)).iloc[[0, *range(200)]]
    roles = table.Table(train).roles
    assert [roles[name] for name in ("id", "day", "month", "tags", "code")] == ["ignored"] * 4 + ["categorical"]


def test_a_new_id_or_customer_is_not_to_blame():
    customers = np.random.default_rng(0).integers(400, size=600)
    train = readings().assign(id=range(600), customer=[f"c{number}" for number in customers])
    blame = fitted(above("speed", 70), train).root_causes(row(speed=85.0, load=20, id=5000, customer="new")).iloc[0]
    assert blame[blame > 3].index.tolist() == ["speed"]


def test_a_column_of_mostly_gaps_is_no_serial_number():
    train = readings().assign(rare=[1.0, 2.0, 3.0] + [np.nan] * 597)
    assert fitted(above("speed", 90), train).root_causes(row(rare=50.0))["rare"].item() > 3
