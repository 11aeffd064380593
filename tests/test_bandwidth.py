import numpy as np
import pandas as pd
import pytest
from samples import TRAVEL, normal_quantiles
from scipy import stats

import oddsmith as od
from benchmarks.marron_wand import MIXTURES, mean_squared_errors, read_mixtures
from oddsmith.density.widths import selectors

DATA_DRIVEN = ["auto", "sj", "cv"]


def width(rule, X, weight=None, **settings):
    return od.KDE(rule, **settings).fit(X, sample_weight=weight).bandwidth_.squeeze()


def test_the_rules_of_thumb():
    assert width("silverman", TRAVEL) == pytest.approx(6.852279)
    assert width("scott", [1000, 2000, 3000, 4000, 5000]) == pytest.approx(1145.977)
    assert width("scott", [0, 1, 5], [50, 30, 20]) == pytest.approx(0.760214)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_the_rules_of_thumb_match_scipy_under_sampling_weights(rule):
    random = np.random.default_rng(0)
    X, weight = random.normal(0, [1, 10, 100], (50, 3)), random.random(50)
    np.testing.assert_allclose(width(rule, X, weight) ** 2, stats.gaussian_kde(X.T, rule, weight).covariance.diagonal())


def test_sheather_jones_matches_r(tables):
    assert width("sj", pd.read_csv(tables / "galaxies.csv").iloc[:, -1]) == pytest.approx(638.27, rel=2e-5)
    assert width("sj", pd.read_csv(tables / "faithful.csv")["eruptions"]) == pytest.approx(0.139683, rel=2e-5)


def test_cross_validation_minimises_the_exact_criterion():
    values = np.append(*np.random.default_rng(1).normal([[0], [3]], [[1], [0.3]], (2, 100)))
    apart, candidates = np.subtract.outer(values, values), np.linspace(0.05, 0.6, 221)
    others = apart[~np.eye(200, dtype=bool)]
    scores = [stats.norm.pdf(apart, 0, h * 2**0.5).mean() - 2 * stats.norm.pdf(others, 0, h).mean() for h in candidates]
    assert width("cv", values) == pytest.approx(candidates[np.argmin(scores)], rel=0.02)


def test_other_kernels_get_the_equivalent_width():
    gaussian = width("silverman", TRAVEL)
    assert width("silverman", TRAVEL, kernel="epanechnikov") == pytest.approx(2.2138 * gaussian, rel=1e-4)
    assert width("silverman", TRAVEL, kernel="box") == pytest.approx(3.4801 * gaussian, rel=1e-4)
    assert width("silverman", TRAVEL, kernel=stats.norm(0, 2).pdf) == pytest.approx(gaussian / 2)


@pytest.mark.parametrize("rule", DATA_DRIVEN)
def test_ties_do_not_collapse_the_width(rule):
    random = np.random.default_rng(0)
    assert 0.4 < width(rule, np.repeat([1, 2, 3], 5)) < 0.8
    assert 0.3 < width(rule, [0, 1, 5], [50, 30, 20]) < 3
    assert 0.4 < width(rule, random.poisson(0.3, 5_000)) < 1
    assert 0.04 < width(rule, random.standard_normal(100_000).round(1)) < 0.25
    assert 0.1 < width(rule, random.standard_normal(2_000) * (random.random(2_000) < 0.2)) < 0.6
    assert (width(rule, random.integers(0, 4, (500, 2))) >= 0.5).all()


@pytest.mark.parametrize("rule", ["auto", "cv"])
def test_copies_of_rows_narrow_the_width_no_more_than_new_rows_would(rule):
    values = normal_quantiles(300) + np.random.default_rng(0).normal(0, 0.1, 300)
    assert width(rule, np.repeat(values, 20)) == pytest.approx(width(rule, values) * 20**-0.2, rel=0.1)


@pytest.mark.parametrize("rule", DATA_DRIVEN)
def test_outliers_and_tiny_samples(rule):
    values = normal_quantiles(99)
    assert 0.7 < width(rule, [*values, 1e12]) / width(rule, values) < 1.6
    for X in ([0, 1], [0, 0, 1], [0, 1, 3], [[0, 0], [1, 1]], [[0, 1], [1, 0], [1, 1]]):
        assert ((width(rule, X) > 0.1) & (width(rule, X) < 4)).all()


def test_auto_finds_clusters_that_are_far_apart():
    X = np.random.default_rng(0).standard_normal((2_000, 2)) + 1e4 * (np.arange(2_000) % 2)[:, None]
    assert 0.15 < width("auto", X[:, 0]) < 0.4
    assert ((width("auto", X) > 0.15) & (width("auto", X) < 0.7)).all()


def test_auto_is_not_misled_by_the_edges_of_margins():
    train, test = np.random.default_rng(0).exponential(size=(2, 2_000, 3))
    assert np.median(od.KDE().fit(train).logpdf(test) - od.KDE("scott").fit(train).logpdf(test)) > 0


def test_a_bound_is_not_taken_for_detail():
    values = np.random.default_rng(0).exponential(size=5_000)
    assert width("auto", values, bounds=(0, None)) > 2 * width("auto", values)


@pytest.mark.parametrize("rule", DATA_DRIVEN)
def test_a_large_sample_gets_the_same_width_unsorted(rule, monkeypatch):
    values = np.random.default_rng(0).gamma(3, size=200_000)
    quick = width(rule, values)
    monkeypatch.setattr(selectors, "_ROWS_TO_COARSEN", np.inf)
    assert quick == pytest.approx(width(rule, values), rel=5e-3)


@pytest.mark.parametrize("rule", [*DATA_DRIVEN, "scott", "silverman"])
def test_dependent_columns_fit_and_a_constant_one_is_named(rule):
    x = np.array([1, 2, 4, 7])
    assert np.isfinite(od.KDE(rule).fit({"x": x, "y": 0.3 * x}).logpdf([3, 2]))
    with pytest.raises(od.InputError, match="column 'y': it is constant"):
        od.KDE(rule).fit({"x": x, "y": [0.3, 0.3, 0.1 + 0.2, 0.3]})


@pytest.mark.skipif(not MIXTURES.exists(), reason="the mixtures are not here")
@pytest.mark.parametrize("n_rows", [200, 2_000])
def test_auto_is_no_worse_than_sheather_jones_on_the_standard_mixtures(n_rows):
    errors = np.array([mean_squared_errors(mixture, n_rows, 20) for mixture in read_mixtures()])
    auto, sheather_jones, scipys = np.log(errors).mean(axis=0)
    assert auto <= sheather_jones < scipys


def test_a_mass_of_zeros_is_not_smeared_over_the_rest():
    random = np.random.default_rng(0)
    gains = np.where(random.random(30_000) < 0.92, 0, random.choice(random.lognormal(8.5, 1, 100).round(), 30_000))
    assert od.KDE(bounds=(0, None)).fit(gains).sf(1_000) == pytest.approx((gains > 1_000).mean(), abs=0.01)


def test_a_sharp_peak_does_not_make_noise_of_the_rest():
    random = np.random.default_rng(0)
    values = np.append(random.normal(20, 0.5, 300), random.gamma(1, 2_000, 6_700))
    assert width("auto", values) > width("sj", values) / 4


@pytest.mark.parametrize("rule", DATA_DRIVEN)
@pytest.mark.parametrize("seed", range(40))
def test_rounded_values_get_the_same_width_in_any_unit(rule, seed):
    random = np.random.default_rng(seed)
    values = np.round(random.normal(0, 8, random.integers(8, 200))) / 8
    assert width(rule, values * 1e-6) * 1e6 == pytest.approx(width(rule, values), rel=1e-4)


def test_a_rule_needs_more_than_one_weighty_row():
    with pytest.raises(od.InputError, match="nearly all the weight"):
        width("scott", [0, 1, 2], [0.7, 1e-20, 1e-20])
