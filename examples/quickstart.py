"""Explain the anomalies in scikit-learn's diabetes table, through DiCE."""

import dice_ml
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import IsolationForest

from iarc_plugin import CausalModel

diabetes = load_diabetes(as_frame=True, scaled=False)
patients = diabetes.data
detector = IsolationForest(contamination=0.05, random_state=0).fit(patients)
flagged = patients[detector.predict(patients) == -1]

data = dice_ml.Data(dataframe=diabetes.frame, continuous_features=list(patients), outcome_name="target")
model = dice_ml.Model(model=detector, backend="sklearn")
# Total cholesterol is LDL plus HDL plus a fifth of the triglycerides, whose logarithm is s5.
cholesterol = CausalModel(formulas={"s1": "s2 + s3 + exp(s5) / 5"})

dice = dice_ml.Dice(data, model, method="iarc", causal_model=cholesterol)
changeable = list(patients.columns.drop(["age", "sex"]))
explanation = dice.generate_counterfactuals(flagged, total_CFs=1, features_to_vary=changeable)
print(explanation.result)

answers = explanation.result.counterfactuals
error = (answers.s1 - answers.s2 - answers.s3 - np.exp(answers.s5) / 5).abs().max()
print(f"\nThe detector accepts {(detector.predict(answers) == 1).sum()} answers for {len(flagged)} flagged patients.")
print(f"The largest error in the cholesterol formula is {error:.2f} mg/dL.")
