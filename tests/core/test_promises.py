"""The five promises, over random tables, graphs and constraints."""

import io
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import OneClassSVM

from iarc_plugin import IARC, CausalModel, Constraints


@dataclass
class World:
    train: pd.DataFrame
    rows: pd.DataFrame
    model: object
    causal: CausalModel
    limits: Constraints
    weights: dict  # effect -> {cause: weight}

    def explainer(self, **options):
        return IARC(self.model, self.causal, self.limits, **options).fit(self.train)


def world(seed):
    rng = np.random.default_rng(seed)
    count, columns, weights = 400, {}, {}
    for k in range(rng.integers(3, 8)):
        causes = {name: rng.choice([-1.5, 0.8, 2]) for name in columns if rng.random() < 0.3}
        values = sum((weight * columns[name] for name, weight in causes.items()), rng.normal(0, 5, count))
        columns[f"x{k}"] = [values.round().astype(int), values.round(2), values, values.round(1).astype("f4")][k % 4]
        weights |= {f"x{k}": causes} if causes else {}
    numeric = list(columns)
    table = pd.DataFrame(columns).assign(total=lambda t: t.x0 + t.x1, colour=rng.choice(["r", "g", "b"], count))
    table = table[list(rng.permutation(table.columns))]
    detectors = [
        IsolationForest(n_estimators=30, contamination=0.05, random_state=0),
        LocalOutlierFactor(novelty=True, contamination=0.05),
        OneClassSVM(nu=0.05),
    ]
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=StandardScaler())
    model = make_pipeline(encoder, detectors[seed % 3]).fit(table)
    flagged = table[model.predict(table) == -1].head(8)
    first, second, third = map(str, rng.permutation(numeric)[:3])
    options = {
        "immutable": [first],
        "increase_only": [second],
        "decrease_only": [third],
        "ranges": {third: tuple(table[third].astype(float).quantile([0.02, 0.9])), "colour": ["r", "g"]},
        "max_changes": 3,
        "rules": ["x0 <= x1 + 25"],
    }
    limits = Constraints(**{name: option for name, option in options.items() if rng.random() < 0.4})
    edges = [(cause, effect) for effect, causes in weights.items() for cause in causes]
    causal = CausalModel(edges, formulas={"total": "x0 + x1"})
    return World(table.drop(flagged.index), flagged, model, causal, limits, weights)


@pytest.fixture(scope="module", params=range(12))
def case(request):
    made = world(request.param)
    result = made.explainer().explain(made.rows, n=2)
    assert len(result.counterfactuals)
    return made, result, made.rows.iloc[result.positions], result.counterfactuals


def test_answers_are_verified(case):
    made, _, _, after = case
    through_csv = pd.read_csv(io.StringIO(after.to_csv(index=False)))
    single = after.astype(dict.fromkeys(after.select_dtypes("float"), "float32"))
    for version in (after, through_csv, single):
        assert (made.model.predict(version) == 1).all()


def test_answers_are_lawful(case):
    made, result, before, after = case
    limits = made.limits
    assert np.allclose(after.total, after.x0 + after.x1)
    for effect, causes in made.weights.items():
        residual = after[effect] - sum(weight * after[cause] for cause, weight in causes.items())
        assert residual.abs().max() < 4 * 5
    for name in limits.immutable:
        assert (after[name].to_numpy() == before[name].to_numpy()).all()
    for name in limits.increase_only:
        assert (after[name].to_numpy() >= before[name].to_numpy()).all()
    for name in limits.decrease_only:
        assert (after[name].to_numpy() <= before[name].to_numpy()).all()
    for name, allowed in limits.ranges.items():
        assert (after[name].isin(allowed) if name == "colour" else after[name].astype(float).between(*allowed)).all()
    for rule in limits.rules:
        assert after.eval(rule).all()
    counted = result.changes.query("kind != 'consequence'").groupby(["position", "rank"]).size()
    assert counted.max() <= (limits.max_changes or np.inf)


def test_answers_are_typed(case):
    made, result, before, after = case
    assert after.dtypes.equals(before.dtypes)
    changed = after.to_numpy() != before.to_numpy()
    assert changed.sum() == len(result.changes)
    for name, cells in zip(after, changed.T, strict=True):
        new = after[name][cells]
        assert new.between(made.train[name].min(), made.train[name].max()).all()
    assert after.x1.round(2).equals(after.x1)
    assert set(after.colour) <= {"r", "g", "b"}


def test_answers_do_not_depend_on_company(case):
    made, result, _, _ = case
    explainer = made.explainer()
    apart = [explainer.explain(made.rows.iloc[part], n=2).counterfactuals for part in ([0], [1], slice(2, None))]
    together = pd.concat([part for part in apart if len(part)])
    pd.testing.assert_frame_equal(together, result.counterfactuals, check_exact=True, check_index_type=False)


def test_every_row_has_an_answer_or_a_reason(case):
    made, result, _, _ = case
    status = result.status
    assert status.index.equals(made.rows.index)
    assert set(status.index[status["status"] == "found"]) == set(result.counterfactuals.index.get_level_values("row"))
    assert status.query("status == 'not_found'")["reason"].str.startswith("no answer within").all()


def test_workers_give_the_same_answers():
    made = world(1)
    alone, shared = (made.explainer(n_jobs=jobs).explain(made.rows, n=2) for jobs in (1, 2))
    pd.testing.assert_frame_equal(alone.counterfactuals, shared.counterfactuals, check_exact=True)
    pd.testing.assert_frame_equal(alone.status, shared.status)


def test_a_dask_cluster_gives_the_same_answers():
    distributed = pytest.importorskip("distributed")
    from joblib import parallel_config

    made = world(0)
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster), distributed.get_task_stream() as stream, parallel_config("dask"):
        shared = made.explainer(n_jobs=-1).explain(made.rows)
    assert stream.data
    alone = made.explainer().explain(made.rows)
    pd.testing.assert_frame_equal(alone.counterfactuals, shared.counterfactuals, check_exact=True)


def test_another_process_gives_the_same_answers(pytestconfig):
    script = (
        "from tests.core.test_promises import world; made = world(2);"
        "print(made.explainer().explain(made.rows, n=2).counterfactuals.to_csv(lineterminator=';'), end='')"
    )
    other = subprocess.run([sys.executable, "-c", script], cwd=pytestconfig.rootpath, capture_output=True, check=True)
    made = world(2)
    assert other.stdout.decode() == made.explainer().explain(made.rows, n=2).counterfactuals.to_csv(lineterminator=";")


def test_the_users_data_and_random_state_are_left_alone():
    made = world(3)
    train, rows, state = made.train.copy(), made.rows.copy(), np.random.get_state()  # noqa: NPY002
    made.explainer().explain(made.rows, n=2)
    assert made.train.equals(train) and made.rows.equals(rows)
    assert all(map(np.array_equal, state, np.random.get_state()))  # noqa: NPY002
