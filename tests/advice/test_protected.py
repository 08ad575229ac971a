import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from iarc_plugin import IARC, CausalModel, Constraints, Detector
from iarc_plugin.tables import Table
from iarc_plugin.tables.personal import protected_features

PROTECTED = {"HolderAge", "marital_status"}


def changed(result):
    return set(result.changes["feature"])


def test_whole_words_tell_what_is_protected():
    held = ["HolderAge", "AGE", "age2", "DAYS_BIRTH", "Sex_male", "native-country", "is_white", "numKids", "DOB"]
    free = ["mileage", "average", "PAGES", "Essex", "trace", "white_blood_cells", "single_family_home", "manager", 3]
    held += ["ismale", "ageyears", "custage", "hasdependents", "personal_status", "public_assistance"]
    free += ["usage", "coverage", "appraisal", "storage"]
    table = pd.DataFrame({name: [1.5, 2.5, 4.0] for name in held + free})
    assert [name for name, is_held in zip(table, protected_features(Table(table)), strict=True) if is_held] == held


def test_categories_tell_it_too():
    table = pd.DataFrame({"role": ["Husband", "Wife", "Other"] * 9, "colour": ["black", "white", "red"] * 9})
    assert protected_features(Table(table)).tolist() == [True, False]


def test_advice_holds_protected_columns_and_says_so(bank):
    result = IARC(bank.model).fit(bank.people).explain(bank.refused, n=3)
    assert (result.status["status"] == "found").all() and not changed(result) & PROTECTED
    assert "'HolderAge' and 'marital_status'" in result.notes[0] and "mutable" in result.notes[0]


def test_naming_a_column_frees_it_alone(bank, tmp_path):
    free = Constraints(mutable=["holderage"])
    IARC(bank.model, constraints=free).fit(bank.people).save(tmp_path / "adviser.iarc")
    loaded = IARC.load(tmp_path / "adviser.iarc", bank.model)
    for result in (
        loaded.explain(bank.refused),
        IARC(bank.model).fit(bank.people).explain(bank.refused, 1, None, free),
    ):
        assert changed(result) & PROTECTED == {"HolderAge"} and "HolderAge" not in result.notes[0]
    assert "HolderAge" not in changed(loaded.explain(bank.refused, constraints=Constraints(immutable=["HolderAge"])))
    with pytest.raises(ValueError, match="both mutable and immutable"):
        Constraints(immutable=["age"], mutable=["age"])


def test_nearest_answers_and_detectors_change_anything(bank):
    too_old = Detector(lambda rows: rows["HolderAge"], threshold=60)
    for explainer in (IARC(bank.model, prefer="nearest"), IARC(too_old)):
        result = explainer.fit(bank.people).explain(bank.refused)
        assert "HolderAge" in changed(result) and result.notes == []


def test_a_group_of_dummies_is_held_and_freed_as_one():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"status": rng.choice(["married", "alone", "other"], 400), "pay": rng.normal(size=400)})
    people = pd.get_dummies(people, dtype=int)
    model = LogisticRegression().fit(people, 8 * people["status_other"] + people["pay"] + rng.normal(size=400) > 4)
    explainer, rows = IARC(model).fit(people), people[people["status_alone"] == 1].head(3)
    stuck = explainer.explain(rows)
    assert (stuck.status["status"] == "not_found").all() and stuck.status["reason"].str.contains("is protected").all()
    assert "status_other" in changed(explainer.explain(rows, constraints=Constraints(mutable=["status_married"])))


def test_a_protected_column_does_not_change_as_a_consequence():
    rng = np.random.default_rng(0)
    staff = pd.DataFrame({"years": rng.integers(0, 30, 400), "grade": rng.integers(0, 30, 400)})
    staff["age"] = staff["years"] + rng.integers(20, 30, 400)
    model = LinearRegression().fit(staff, 2 * staff["years"] + staff["grade"])
    result = IARC(model, CausalModel([("years", "age")])).fit(staff).explain(staff.head(20), target=(50, None))
    assert changed(result) == {"years", "grade"}
