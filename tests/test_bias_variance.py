import numpy as np
import pandas as pd
import pytest
from samples import TRAVEL, normal_quantiles
from scipy import stats
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity

import oddsmith as od


def test_more_bins_trade_bias_for_variance():
    studies = [od.bias_variance(od.Histogram(bins, (-4, 4)), stats.norm(), 50) for bins in (3, 7, 21)]
    assert (np.diff([study.integrated_squared_bias for study in studies]) < 0).all()
    assert (np.diff([study.integrated_variance for study in studies]) > 0).all()


@pytest.mark.parametrize("estimator", [od.KDE(0.6), KernelDensity(bandwidth=0.6)], ids=["ours", "scikit-learn's"])
@pytest.mark.parametrize("truth", [stats.norm(), stats.Normal(), od.KDE(1).fit([0.0])], ids=["frozen", "new", "fitted"])
def test_a_gaussian_kde_of_normal_data_has_its_closed_forms(estimator, truth):
    grid = np.linspace(-6, 6, 121)
    study = od.bias_variance(estimator, truth, 30, n_repeats=600, grid=grid)
    mean = stats.norm.pdf(grid, 0, np.sqrt(1.36))
    variance = (stats.norm.pdf(grid, 0, np.sqrt(1.18)) / (1.2 * np.sqrt(np.pi)) - mean**2) / 30
    np.testing.assert_allclose(study.bias, mean - stats.norm.pdf(grid), atol=0.008)
    np.testing.assert_allclose(study.variance, variance, atol=4e-4)
    exact = np.trapezoid(variance + (mean - stats.norm.pdf(grid)) ** 2, grid)
    assert study.integrated_squared_error == pytest.approx(exact, rel=0.1)
    assert study.integrated_squared_error == pytest.approx(study.integrated_squared_bias + study.integrated_variance)


def test_the_ecdf_is_unbiased_with_a_binomial_variance():
    study = od.bias_variance(od.Empirical(), stats.expon(), 20, n_repeats=1_000)
    assert np.abs(study.bias).max() < 0.015
    np.testing.assert_allclose(study.variance, study.truth * (1 - study.truth) / 20, atol=2e-3)


def test_two_columns():
    study = od.bias_variance(od.KDE(0.5), stats.multivariate_normal([0, 0]), 100, n_repeats=100, grid=41)
    assert study.mean.shape == (41, 41)
    assert study.integrated_variance == pytest.approx((1 / np.pi - 1 / (5 * np.pi)) / 100, rel=0.15)


@pytest.mark.parametrize(
    "estimator", [od.KDE(0.4), od.Histogram(), od.Empirical(), KernelDensity(bandwidth=0.4)], ids=str
)
def test_a_bootstrap_band_narrows_with_the_root_of_the_counts(estimator):
    values, grid = stats.norm.rvs(size=200, random_state=0), [-0.5, 0, 0.5]
    few = od.bootstrap_band(estimator, values, grid=grid)
    assert ((few.lower < few.estimate) & (few.estimate < few.upper)).all()
    if not isinstance(estimator, od.Histogram):
        many = od.bootstrap_band(estimator, values, np.full(200, 16), grid=grid)
        np.testing.assert_allclose((few.upper - few.lower) / (many.upper - many.lower), 4, rtol=0.3)


def test_a_bootstrap_band_has_the_standard_error_of_a_mean():
    values = stats.norm.rvs(size=500, random_state=0)
    band = od.bootstrap_band(od.KDE(0.3), values, n_repeats=1_000, grid=[0, 0.5, 1])
    errors = stats.norm.pdf(values[:, None], [0, 0.5, 1], 0.3).std(axis=0) / np.sqrt(500)
    np.testing.assert_allclose(band.upper - band.lower, 2 * 1.96 * errors, rtol=0.1)


def test_bad_input_names_its_cause():
    for call, message in [
        (lambda: od.bias_variance(od.KDE(), TRAVEL, 50), "the truth must be"),
        (lambda: od.bias_variance(od.KDE(), stats.poisson(3), 50), "no pdf"),
        (lambda: od.bias_variance(od.KDE(), stats.norm(), 0), "n_samples"),
        (lambda: od.bias_variance(od.KDE(), stats.norm(), 50, grid=[2, 1]), "rising"),
        (lambda: od.bias_variance(od.KDE(), stats.norm(), 50, grid=10**9), "past the limit"),
        (lambda: od.bootstrap_band(od.KDE(), TRAVEL, level=95), "level must be"),
    ]:
        with pytest.raises(od.InputError, match=message):
            call()


def test_a_grid_may_be_a_range_or_dates_and_ignores_an_outlier():
    assert len(od.bias_variance(od.KDE(0.5), stats.norm(), 5, 2, grid=(-4, 4)).grid) == 1_001
    days = pd.Series(pd.date_range("2024-01-01", periods=50), index=range(5, 55))
    assert od.bootstrap_band(od.KDE(), days, n_repeats=5, grid=days).estimate[25] == pytest.approx(0.02, rel=0.01)
    band = od.bootstrap_band(od.KDE(0.4), np.append(normal_quantiles(99), 10_000), n_repeats=5)
    assert band.estimate.max() == pytest.approx(0.366704, abs=1e-4)


def test_resamples_keep_the_support_and_missing_rows_are_reported():
    band = od.bootstrap_band(od.Empirical(50), [1] * 30 + [2, 3, 4, 5], grid=[1, 2, 3])
    assert band.upper[0] <= 84 / 284 + 1e-12
    with pytest.warns(od.LeftOutWarning, match="1 of 4 rows"):
        od.bootstrap_band(KernelDensity(), [1, 2, 3, np.nan], n_repeats=2)


def test_a_scikit_learn_mixture_is_a_truth():
    truth = GaussianMixture(1, random_state=0).fit(normal_quantiles(500)[:, None])
    assert od.bias_variance(od.KDE(0.6), truth, 30).integrated_variance == pytest.approx(0.0076, rel=0.25)
