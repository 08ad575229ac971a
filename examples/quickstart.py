"""Find and mend entry errors in scikit-learn's diabetes table, and then explain a detector's alerts through DiCE."""

import dice_ml
from sklearn.datasets import load_diabetes
from sklearn.ensemble import IsolationForest

from iarc_plugin import IARC, CausalModel

diabetes = load_diabetes(as_frame=True, scaled=False)
names = {"s1": "cholesterol", "s2": "ldl", "s3": "hdl", "s4": "ratio", "s5": "log_triglycerides", "s6": "glucose"}
patients = diabetes.data.rename(columns=names)

# Three errors of the kinds that people make while typing records in.
typed = patients.copy()
typed.loc[7, "bmi"] *= 10
typed.loc[21, ["bmi", "bp"]] = patients.loc[21, ["bp", "bmi"]].to_numpy()
typed.loc[40, "cholesterol"] = -999

print("With no detector and no rules, the table is checked against itself.\n")
mended = IARC().fit(typed).explain(typed)
print(mended)
changes = mended.changes[["row", "feature", "before", "after", "fault"]]
truth = [patients.at[row, feature] for row, feature in zip(changes["row"], changes["feature"], strict=True)]
print(f"\n{changes.assign(truth=truth).to_string(index=False)}")

print("\nThrough DiCE, the alerts of an isolation forest are explained, with age and sex held fixed.\n")
detector = IsolationForest(contamination=0.02, random_state=0).fit(typed)
flagged = typed[detector.predict(typed) == -1]
data = dice_ml.Data(dataframe=typed.assign(y=diabetes.target), continuous_features=list(typed), outcome_name="y")
laws = CausalModel(formulas={"cholesterol": "ldl + hdl + exp(log_triglycerides) / 5"})
dice = dice_ml.Dice(data, dice_ml.Model(detector, backend="sklearn"), method="iarc", causal_model=laws)
explained = dice.generate_counterfactuals(flagged, 1, features_to_vary=list(typed.columns.drop(["age", "sex"]))).result
print(explained)
