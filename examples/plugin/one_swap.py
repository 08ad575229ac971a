"""A plugin that offers an explainer, and teaches iarc-plugin a new kind of model."""

import pandas as pd
from scipy import stats

from iarc_plugin import Explainer, Method, Model, Query, hookimpl


class OneSwap(Explainer):
    """Set one feature to its median among the accepted rows, trying the most helpful first."""

    def propose(self, query: Query) -> pd.DataFrame:
        medians = query.accepted.median(numeric_only=True)
        candidates = pd.concat([query.frame.assign(**{name: median}) for name, median in medians.items()])
        return candidates.iloc[query.loss(candidates).argsort()]


class Gaussian(Model):
    """A `scipy.stats.multivariate_normal` as a detector: a row outside its 99% ellipsoid is anomalous."""

    kind = "detector"

    def __init__(self, distribution):
        self.distribution = distribution
        self.threshold = stats.chi2.ppf(0.99, distribution.dim)

    def predict(self, batch):
        return 2 * (self.distribution.logpdf(self.distribution.mean) - self.distribution.logpdf(batch))


@hookimpl
def iarc_explainers():
    return [Method("one-swap", OneSwap)]


@hookimpl
def iarc_wrap_model(model):
    return Gaussian(model) if isinstance(model, type(stats.multivariate_normal())) else None
