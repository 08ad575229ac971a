import networkx as nx
import pandas as pd
import pytest

from iarc_plugin import IARC, CausalModel, Detector

dowhy = pytest.importorskip("dowhy")
gcm = pytest.importorskip("dowhy.gcm")
pytestmark = pytest.mark.filterwarnings("ignore:::dowhy")

EDGES = [("x", "y"), ("y", "z")]


@pytest.fixture
def train(rng):
    return pd.DataFrame(rng.normal(0, [1, 0.2, 0.2], (500, 3)).cumsum(axis=1), columns=list("xyz"))


@pytest.mark.parametrize(
    "kind", ["StructuralCausalModel", "InvertibleStructuralCausalModel", "ProbabilisticCausalModel"]
)
def test_a_fitted_dowhy_model_serves_as_the_causal_model(train, kind):
    model = getattr(gcm, kind)(nx.DiGraph(EDGES))
    model.set_causal_mechanism("x", gcm.EmpiricalDistribution())
    for effect in "yz":
        model.set_causal_mechanism(effect, gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor()))
    gcm.fit(model, train)
    explainer = IARC(Detector(lambda rows: rows["z"], threshold=2.5), causal_model=model, random_state=0).fit(train)
    row = {"x": 0.0, "y": 4.0, "z": 4.0}
    assert explainer.causal_model_ == CausalModel(EDGES)
    assert explainer.root_causes(row).idxmax(axis=1).item() == "y"
    answer = explainer.explain(row).counterfactuals.iloc[0]
    assert abs(answer["y"] - answer["x"]) < 0.7


def test_an_effect_estimation_model_gives_its_observed_graph(train):
    model = dowhy.CausalModel(train, "x", "z", graph=nx.DiGraph([*EDGES, ("hidden", "z")]))
    assert CausalModel(model) == CausalModel(EDGES)
