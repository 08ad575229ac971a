import dice_ml
import pytest

PROTECTED = {"HolderAge", "marital_status"}
NUMBERS = ["HolderAge", "income", "debt"]


def changed(explanation):
    return set(explanation.result.changes["feature"])


def dice_of(bank, data=None, **options):
    table = bank.people.assign(y=(bank.outcome == "refused").astype(int))
    data = data or dice_ml.Data(dataframe=table, continuous_features=NUMBERS, outcome_name="y")
    return dice_ml.Dice(data, dice_ml.Model(bank.model, backend="sklearn"), method="iarc", **options)


def test_through_dice_a_list_frees_a_column_and_all_does_not(bank):
    dice, rows = dice_of(bank, names={"debt": "money owed"}), bank.refused.head(12)
    held = dice.generate_counterfactuals(rows, 2, features_to_vary="all")
    assert not changed(held) & PROTECTED and held.result.sentences.str.contains("money owed").any()
    assert held.result.by(bank.people["job"])["rows"].sum() == 12
    assert "HolderAge" in changed(dice.generate_counterfactuals(rows, 2, features_to_vary=["HolderAge", "debt"]))
    assert dice.global_feature_importance(rows, total_CFs=10).summary_importance["HolderAge"] > 0.1


def test_private_data_gets_advice_too(bank):
    features = {"HolderAge": [21, 69], "marital_status": ["single", "married"], "job": ["casual", "part time", "fixed"]}
    data = dice_ml.Data(features=features | {"income": [2_000, 22_000], "debt": [0, 9_000]}, outcome_name="y")
    assert changed(dice_of(bank, data).generate_counterfactuals(bank.refused.head(12), 2)) <= {"job", "income", "debt"}


def test_through_alibi_with_arrays_and_a_saved_folder(bank, tmp_path):
    pytest.importorskip("alibi")
    from sklearn.linear_model import LogisticRegression

    from iarc_alibi import IARCExplainer
    from iarc_plugin import Constraints

    table = (bank.people[NUMBERS] / [1, 1000, 1000]).to_numpy()
    model = LogisticRegression().fit(table, bank.outcome)
    refused = table[model.predict(table) == "refused"][:12]
    explainer = IARCExplainer(model.predict_proba, feature_names=NUMBERS, names={"debt": "money owed"}).fit(table)
    explainer.save(tmp_path)
    explanation = IARCExplainer.load(tmp_path, model.predict_proba).explain(refused)
    assert (
        changed(explanation) <= {"income", "debt"}
        and all(explanation.success)
        and any("money owed (" in why for why in explanation.why)
    )
    assert "HolderAge" in changed(explainer.explain(refused, constraints=Constraints(mutable=["HolderAge"])))
