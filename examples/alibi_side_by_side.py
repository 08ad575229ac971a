"""IARC beside Alibi's own `Counterfactual`, in one Alibi workflow. Needs the `alibi` extra, on Python 3.11 or older."""

import time

import numpy as np
import pandas as pd
import tensorflow.compat.v1 as tf
from alibi.explainers import Counterfactual
from scipy.special import expit
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from iarc_alibi import IARCExplainer
from iarc_plugin import CausalModel, Constraints

patients = load_diabetes(scaled=False)
X, names = patients.data, patients.feature_names
scaler = StandardScaler().fit(X)
detector = OneClassSVM(nu=0.05).fit(scaler.transform(X))
patient = X[[detector.decision_function(scaler.transform(X)).argmin()]]


def predict_scaled(Z):
    """The probabilities of normal and anomalous."""
    normal = expit(3 * detector.decision_function(Z))
    return np.column_stack([normal, 1 - normal])


def predict(X):
    return predict_scaled(scaler.transform(X))


iarc = IARCExplainer(
    predict,
    feature_names=names,
    causal_model=CausalModel(formulas={"s1": "s2 + s3 + exp(s5) / 5"}),
    constraints=Constraints(immutable=["age", "sex"]),
).fit(X)
start = time.process_time()
ours = iarc.explain(patient)
our_seconds = time.process_time() - start

# Counterfactual needs scaled input and TensorFlow 1's graph mode, which a graph of its own gives.
low, high = scaler.transform([X.min(axis=0), X.max(axis=0)]).astype("float32")
low[:2] = high[:2] = scaler.transform(patient)[0, :2]  # Age and sex stay.
with tf.Graph().as_default(), tf.Session() as session:
    wachter = Counterfactual(
        predict_scaled,
        patient.shape,
        target_proba=0.75,
        tol=0.25,
        feature_range=(low, high),
        max_iter=200,
        sess=session,
    )
    start = time.process_time()
    theirs = wachter.explain(scaler.transform(patient))
    their_seconds = time.process_time() - start

table = pd.DataFrame(
    np.vstack([patient, ours.cf["X"], scaler.inverse_transform(theirs.cf["X"])]),
    index=["patient", "IARC", "Counterfactual"],
    columns=names,
)
table["class"] = [ours.orig_class, ours.cf["class"], theirs.cf["class"]]
table["s1 off its law by"] = table.eval("s1 - (s2 + s3 + exp(s5) / 5)")
table["seconds"] = [np.nan, our_seconds, their_seconds]
print(table.round(2).T)
print(ours.result.sentences.iloc[0])
