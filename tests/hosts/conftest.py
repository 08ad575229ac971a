"""Each host behind the same two calls, so that one list of cases runs through both."""

import dice_ml
import numpy as np
import pandas as pd
import pytest


class ThroughDice:
    def __init__(self, model, train, categorical=(), **options):
        numbers = [name for name in train if train[name].dtype.kind in "if" and name not in categorical]
        continuous = [name for name in numbers if not pd.api.types.is_extension_array_dtype(train[name])]
        data = dice_ml.Data(dataframe=train.assign(flag=0), continuous_features=continuous, outcome_name="flag")
        model = None if model is None else dice_ml.Model(model, backend="sklearn")
        self.host = dice_ml.Dice(data, model, method="iarc", **options)
        self.root_causes = self.host.explainer.root_causes

    def ask(self, rows, n=1):
        found = self.host.generate_counterfactuals(rows, total_CFs=n)
        self.result = found.result
        assert found.to_json()
        frames = [examples.final_cfs_df for examples in found.cf_examples_list]
        self.reasons = [examples.reason for examples in found.cf_examples_list]
        self.verdicts = [(examples.verdict, examples.severity, examples.why) for examples in found.cf_examples_list]
        return [None if frame is None else frame.drop(columns="flag") for frame in frames]


class ThroughAlibi:
    def __init__(self, model, train, categorical=(), ignore=(), **options):
        from iarc_alibi import IARCExplainer

        self.host = IARCExplainer(model, **options).fit(train, categorical=categorical, ignore=ignore)
        self.root_causes = self.host.root_causes

    def ask(self, rows, n=1):
        found = self.host.explain(rows, n=n)
        self.result = found.result
        assert found.to_json()
        self.reasons = [found.reason] if isinstance(found.reason, str) else list(found.reason)
        self.verdicts = list(zip(*map(np.atleast_1d, (found.verdict, found.severity, found.why)), strict=True))
        return [pd.concat([cf["X"] for cf in answers]) if answers else None for answers in found.all.values()]


@pytest.fixture(params=["dice", "alibi"])
def Host(request):
    """`Host(model, train).ask(rows)` gives each row's answers, read from the host's own objects."""
    if request.param == "dice":
        return ThroughDice
    pytest.importorskip("alibi")
    return ThroughAlibi
