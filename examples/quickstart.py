"""Explain the alerts of an isolation forest on scikit-learn's diabetes table, two of which are typing errors."""

from sklearn.datasets import load_diabetes
from sklearn.ensemble import IsolationForest

from iarc_plugin import IARC, Constraints

names = {"s1": "cholesterol", "s2": "ldl", "s3": "hdl", "s4": "ratio", "s5": "log_triglycerides", "s6": "glucose"}
patients = load_diabetes(as_frame=True, scaled=False).data.rename(columns=names)

typed = patients.copy()
typed.loc[7, "bmi"] *= 10
typed.loc[21, ["bmi", "bp"]] = patients.loc[21, ["bp", "bmi"]].to_numpy()

detector = IsolationForest(contamination=0.01, random_state=0).fit(typed)
flagged = typed[detector.predict(typed) == -1]

result = IARC(detector, constraints=Constraints(immutable=["age", "sex"])).fit(typed).explain(flagged)
print(f"An isolation forest flags {len(flagged)} of {len(typed)} patients. We had mistyped rows 7 and 21.")
print("A 'fault' is a recording error, at odds of nine to one or more. Any other row may well be true.\n")
print(result)
