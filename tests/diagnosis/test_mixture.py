import numpy as np
from scipy import stats

from iarc_plugin.normal.mixture import FREEDOM, Mixture, log_sum

RNG = np.random.default_rng(0)
ROOTS = RNG.normal(size=(2, 5, 8))
MIXTURE = Mixture(np.array([0.3, 0.7]), RNG.normal(size=(2, 5)), ROOTS @ ROOTS.transpose(0, 2, 1))
POINTS = np.where(RNG.random((30, 5)) < [0, 0, 0.4, 0.4, 0.4], np.nan, 3 * RNG.normal(size=(30, 5)))


def log_density(point):
    seen = ~np.isnan(point)
    parts = zip(MIXTURE.weights, MIXTURE.means, MIXTURE.covariances, strict=True)
    return np.log(
        sum(w * stats.multivariate_t(m[seen], c[seen][:, seen], FREEDOM).pdf(point[seen]) for w, m, c in parts)
    )


def test_the_density_of_any_subset_of_cells_is_scipy_s():
    reading = MIXTURE.residuals(POINTS)
    np.testing.assert_allclose(reading.log_density(), [log_density(point) for point in POINTS])
    without_first = [log_density(np.r_[np.nan, point[1:]]) for point in POINTS]
    np.testing.assert_allclose(log_sum(reading.without_each_cell()[0])[:, 0], without_first)


def test_the_median_of_a_cell_halves_its_density():
    grid, point = np.linspace(-40, 40, 4001), POINTS[0]
    density = np.exp(MIXTURE.residuals(np.column_stack([grid, np.tile(point[1:], (len(grid), 1))])).log_density())
    median = MIXTURE.given_rest(point[None], np.array([0])).quantiles((0.5,)).item()
    assert abs(density[grid < median].sum() / density.sum() - 0.5) < 0.05
