"""The five promises, for every common model: bare, in a pipeline, and inside the meta-estimators."""

from functools import partial
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, multiclass
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from iarc_plugin import IARC, CausalModel, Classifier, Constraints, Regressor

pytestmark = pytest.mark.filterwarnings("ignore")

_rng = np.random.default_rng(0)
TRAIN = pd.DataFrame(
    {
        "a": _rng.normal(0, 1, 120).round(2),
        "b": _rng.normal(0, 1, 120).round(2).astype("float32"),
        "count": _rng.integers(-1, 2, 120),
    }
).assign(total=lambda rows: (rows.a + rows["count"]).round(2))
VALUES = TRAIN.a + TRAIN.b + _rng.normal(0, 0.7, 120)
LABELS = (VALUES > 0.7).astype(int)
ALERTS = TRAIN.head(3).assign(a=[4.5, -4.0, 3.5], b=np.float32([4, 3.5, -4]), total=lambda rows: rows.a + rows["count"])
LAWS, LIMITS = CausalModel(formulas={"total": "a + count"}), Constraints(immutable=["count"])

FEW_TREES, QUIET = {"n_estimators": 8}, {"verbose": 0}
NETWORK = {"epoch_num": 3, **QUIET}
CATBOOST = {"iterations": 12, "eta": 0.4, "depth": 3, "thread_count": 1, "allow_writing_files": False} | QUIET
DETECTORS = {
    "sklearn.covariance.EllipticEnvelope": {},
    "sklearn.ensemble.IsolationForest": FEW_TREES | {"contamination": 0.1},
    "sklearn.linear_model.SGDOneClassSVM": {},
    "sklearn.neighbors.LocalOutlierFactor": {"novelty": True},
    "sklearn.svm.OneClassSVM": {"nu": 0.1},
    "pyod.models.abod.ABOD": {},
    "pyod.models.ae1svm.AE1SVM": {"epochs": 2},
    "pyod.models.auto_encoder.AutoEncoder": NETWORK,
    "pyod.models.cblof.CBLOF": {"alpha": 0.7, "beta": 1.1},
    "pyod.models.cd.CD": {},
    "pyod.models.cof.COF": {},
    "pyod.models.copod.COPOD": {},
    "pyod.models.deep_svdd.DeepSVDD": {"n_features": 4, "epochs": 2, **QUIET},
    "pyod.models.dif.DIF": {"n_ensemble": 2, "n_estimators": 2},
    "pyod.models.ecod.ECOD": {},
    "pyod.models.gmm.GMM": {},
    "pyod.models.hbos.HBOS": {},
    "pyod.models.hdbscan.HDBSCAN": {"contamination": 0.4},
    "pyod.models.iforest.IForest": FEW_TREES,
    "pyod.models.inne.INNE": FEW_TREES,
    "pyod.models.kde.KDE": {},
    "pyod.models.knn.KNN": {},
    "pyod.models.kpca.KPCA": {"n_components": 8},
    "pyod.models.lmdd.LMDD": {"n_iter": 2},
    "pyod.models.loda.LODA": {"n_random_cuts": 10},
    "pyod.models.lof.LOF": {},
    "pyod.models.lscp.LSCP": {"detector_list": ["hbos.HBOS", "pca.PCA"], "n_bins": 2},
    "pyod.models.lunar.LUNAR": {"n_epochs": 10},
    "pyod.models.mcd.MCD": {},
    "pyod.models.ocsvm.OCSVM": {},
    "pyod.models.pca.PCA": {"n_components": 3},
    "pyod.models.qmcd.QMCD": {},
    "pyod.models.rod.ROD": {},
    "pyod.models.sampling.Sampling": {},
    "pyod.models.sod.SOD": {},
    "pyod.models.sos.SOS": {},
    "pyod.models.vae.VAE": NETWORK,
    "pyod.models.xgbod.XGBOD": {"estimator_list": ["knn.KNN"], "standardization_flag_list": [False], **FEW_TREES},
}
CLASSIFIERS = {
    "sklearn.linear_model.LogisticRegression": {},
    "sklearn.linear_model.RidgeClassifier": {},
    "sklearn.naive_bayes.GaussianNB": {},
    "sklearn.neighbors.KNeighborsClassifier": {"n_neighbors": 4},
    "sklearn.ensemble.RandomForestClassifier": FEW_TREES,
    "sklearn.svm.SVC": {"probability": True, "class_weight": "balanced"},
    "xgboost.XGBClassifier": FEW_TREES,
    "lightgbm.LGBMClassifier": {"n_estimators": 20, "verbose": -1, "min_child_samples": 5},
    "catboost.CatBoostClassifier": CATBOOST,
}
REGRESSORS = {
    "sklearn.linear_model.Ridge": {},
    "sklearn.ensemble.RandomForestRegressor": FEW_TREES,
    "sklearn.svm.SVR": {},
    "xgboost.XGBRegressor": FEW_TREES,
    "lightgbm.LGBMRegressor": {"n_estimators": 20, "verbose": -1, "min_child_samples": 5},
    "catboost.CatBoostRegressor": CATBOOST,
}
ENSEMBLE_MEMBERS = ("estimator_list", "detector_list")
SLOW = ("LSCP", "SOS")  # Each case of these takes seconds, so they are only tried bare.
REFUSED = {"CD", "COF", "DIF", "LMDD", "ROD", "SOD", "SOS"}

ANY_MODEL = {
    "bare": lambda model: model,
    "pipeline": lambda model: make_pipeline(StandardScaler(), model),
    "search": lambda model: GridSearchCV(model, {}, scoring=lambda *_: 0, cv=[(np.arange(90), np.arange(90, 120))]),
    "frozen": FrozenEstimator,
}
AROUND_CLASSIFIERS = {
    "cutoff": partial(FixedThresholdClassifier, threshold=0.7),
    "tuned": partial(TunedThresholdClassifierCV, cv=0.5, thresholds=10, random_state=0),
    "calibrated": partial(CalibratedClassifierCV, cv=2),
    "one-vs-rest": multiclass.OneVsRestClassifier,
    "bagging": partial(ensemble.BaggingClassifier, n_estimators=2, random_state=0),
    "voting": lambda model: ensemble.VotingClassifier([("own", model), ("other", LogisticRegression())]),
    "stacking": lambda model: ensemble.StackingClassifier([("own", model)], cv=2),
}
AROUND_REGRESSORS = {
    "target": partial(TransformedTargetRegressor, transformer=StandardScaler()),
    "bagging": partial(ensemble.BaggingRegressor, n_estimators=2, random_state=0),
    "voting": lambda model: ensemble.VotingRegressor([("own", model), ("other", LinearRegression())]),
}


def pyod_detector(path):
    module, name = path.split(".")
    return getattr(import_module(f"pyod.models.{module}"), name)()


def estimator(path, options, wrapper):
    """The fitted model, the target, and whether the model's own `predict` accepts each row of a table."""
    module, name = path.rsplit(".", 1)
    pytest.importorskip(module)
    np.random.seed(0)  # noqa: NPY002  # Some of PyOD's detectors have no seed of their own.
    members = {key: list(map(pyod_detector, names)) for key, names in options.items() if key in ENSEMBLE_MEMBERS}
    model = getattr(import_module(module), name)(**options | members)
    model.set_params(**{key: value for key, value in (("random_state", 0), ("n_jobs", 1)) if key in model.get_params()})
    is_pyod, truth = module.startswith("pyod"), VALUES if path in REGRESSORS else LABELS
    given = (lambda rows: rows.to_numpy()) if is_pyod else (lambda rows: rows)
    training = (given(TRAIN),) if path in DETECTORS and name != "XGBOD" else (given(TRAIN), truth)
    model = wrapper(model.fit(*training)) if wrapper is FrozenEstimator else wrapper(model).fit(*training)
    if path in REGRESSORS:
        return model, (1, None), lambda rows: model.predict(rows) >= 1
    normal = 0 if is_pyod else 1
    return model, 1 if path in CLASSIFIERS else None, lambda rows: model.predict(given(rows)) == normal


def network(outputs, kind):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    layers = torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.1), torch.nn.Linear(8, outputs)
    net = torch.nn.Sequential(*layers)

    def run(rows):
        return net(torch.tensor(rows.to_numpy(), dtype=torch.float32))

    optimiser = torch.optim.Adam(net.parameters(), 0.05)
    for _ in range(30):
        optimiser.zero_grad()
        (run(TRAIN)[:, -1] - torch.tensor(VALUES.to_numpy())).square().mean().backward()
        optimiser.step()

    def accepts(rows):
        assert net.training  # It is left in the mode that it was given in.
        net.eval()
        numbers = run(rows).detach().numpy()
        net.train()
        return numbers.argmax(axis=1) == 1 if outputs == 2 else numbers[:, 0] > (kind is Regressor)

    return net if kind is None else kind(net), (1, None) if kind is Regressor else 1, accepts


CASES = {
    f"{path.split('.')[0]}.{path.split('.')[-1]}-{name}": partial(estimator, path, options, wrapper)
    for family, wrappers in ((DETECTORS, {}), (CLASSIFIERS, AROUND_CLASSIFIERS), (REGRESSORS, AROUND_REGRESSORS))
    for path, options in family.items()
    for name, wrapper in (ANY_MODEL | wrappers).items()
    if name == "bare" or not path.endswith(SLOW)
} | {
    "torch.logits-bare": partial(network, 2, None),
    "torch.logit-classifier": partial(network, 1, Classifier),
    "torch.value-regressor": partial(network, 1, Regressor),
}


@pytest.mark.parametrize("case", CASES)
def test_the_five_promises_hold_or_fit_refuses(case):
    model, target, accepts = CASES[case]()
    explainer = IARC(model, LAWS, LIMITS)
    if case.split("-")[0].removeprefix("pyod.") in REFUSED:
        with pytest.raises(ValueError, match="rest of its batch"):
            explainer.fit(TRAIN)
        return
    rows = pd.concat([ALERTS, TRAIN[~accepts(TRAIN)].head(1), TRAIN[accepts(TRAIN)].head(1)], ignore_index=True)
    result = explainer.fit(TRAIN).explain(rows, target=target)
    status, before, after = result.status, rows.iloc[result.positions], result.counterfactuals

    def accepted_alone(table):
        copies = 2 if "AE1SVM" in case else 1  # Its `predict` raises for a batch of one.
        return [accepts(table.iloc[[k] * copies])[0] for k in range(len(table))]

    # Verified: the answers are accepted.
    assert len(after) and all(accepted_alone(after))
    # Lawful.
    assert after["count"].tolist() == before["count"].tolist() and np.allclose(after.total, after.a + after["count"])
    # Typed.
    assert after.dtypes.equals(rows.dtypes) and (after.to_numpy() != before.to_numpy()).sum() == len(result.changes)
    # Bounded: a row with no answer has a reason.
    assert (status["reason"][status["status"] == "not_found"] != "").all()
    # Reproducible, and with the model's own status. A random model has no one verdict to compare with.
    assert explainer.scorer_.is_random == ("VAE" in case)
    if "VAE" not in case:
        assert (status["status"] == "already_normal").tolist() == accepted_alone(rows)
        alone = explainer.explain(before.head(1), target=target).counterfactuals
        assert alone.to_numpy().tolist() == after.head(1).to_numpy().tolist()
