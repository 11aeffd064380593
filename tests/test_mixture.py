"""`Gaussian` and `GaussianMixture`, against SciPy, scikit-learn and known figures."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from problems import gaussian_classes, marginal_logpdf, with_gaps
from samples import KINDS, any_weights, normal_quantiles
from scipy import optimize, stats
from scipy.special import logsumexp, softmax
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import oddsmith as od
from oddsmith.density.normal.em import Form
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.density.normal.swaps import swaps

every_form = pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])


def matrices(model):
    covariances, eye = model.covariances_, np.eye(model.n_features_in_)
    if model.covariance_type in ("diag", "spherical"):
        return [np.diag(np.broadcast_to(variances, len(eye))) for variances in covariances]
    return np.broadcast_to(covariances, (model.n_components_, *eye.shape))


def joint(model, X):
    parts = zip(model.weights_, model.means_, matrices(model), strict=True)
    return np.transpose([np.log(weight) + marginal_logpdf(X, mean, matrix) for weight, mean, matrix in parts])


@pytest.mark.parametrize("n_columns", [1, 2, 3, 7, 8, 9, 21])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_gaussian_is_the_weighted_mean_and_covariance(n_columns, order):
    X, weight = gaussian_classes(0, 301, n_columns)[0].copy(order), np.random.default_rng(0).random(301)
    model = od.Gaussian().fit(X, sample_weight=weight)
    np.testing.assert_allclose(model.mean_, np.average(X, axis=0, weights=weight), atol=1e-13)
    np.testing.assert_allclose(model.covariance_, np.atleast_2d(np.cov(X.T, aweights=weight, ddof=0)), atol=1e-12)
    np.testing.assert_allclose(model.logpdf(X), stats.multivariate_normal(model.mean_, model.covariance_).logpdf(X))
    variances = model.covariance_.diagonal()
    for form, expected in (("diag", variances), ("spherical", variances.mean() + 0 * variances)):
        np.testing.assert_allclose(od.Gaussian(form).fit(X, sample_weight=weight).covariance_, np.diag(expected))


def test_a_gaussian_has_exact_tails_and_boxes():
    model = od.Gaussian().fit([-1, 1])
    assert model.sf(12) == pytest.approx(stats.norm.sf(12), rel=1e-12, abs=0)
    assert model.quantile(0.975) == pytest.approx(1.959963984540054)
    X = gaussian_classes(1, 100, 2)[0]
    model = od.Gaussian().fit(X)
    np.testing.assert_allclose(
        model.cdf(X), stats.multivariate_normal(model.mean_, model.covariance_).cdf(X), atol=1e-4
    )


def test_incomplete_rows_correct_the_bias_of_complete_ones():
    random = np.random.default_rng(0)
    x = random.standard_normal(300)
    y = np.where(x < 0.3, 2 * x + random.standard_normal(300), np.nan)
    model, seen = od.Gaussian().fit(np.column_stack([x, y])), ~np.isnan(y)
    slope, intercept = np.polyfit(x[seen], y[seen], 1)  # With one column complete, the likelihood factorises.
    np.testing.assert_allclose(model.mean_, [x.mean(), intercept + slope * x.mean()], atol=1e-6)
    residual = np.var(y[seen] - slope * x[seen])
    expected = x.var() * np.outer([1, slope], [1, slope]) + np.diag([0, residual])
    np.testing.assert_allclose(model.covariance_, expected, rtol=1e-5)
    assert (model.n_observed_, model.n_missing_) == (300, 0)


@every_form
@pytest.mark.parametrize("n_columns", [1, 3, 10])
def test_scikit_learn_cannot_improve_a_fit(form, n_columns):
    X = gaussian_classes(2, 600, n_columns, 3, apart=2)[0]
    model = od.GaussianMixture(3, form).fit(X)
    precisions = np.linalg.inv(model.covariances_) if form in ("full", "tied") else 1 / model.covariances_
    start = {"weights_init": model.weights_, "means_init": model.means_, "precisions_init": precisions}
    settings = {"covariance_type": form, "reg_covar": 0, "tol": 1e-12, "max_iter": 50_000, "random_state": 0}
    onward = mixture.GaussianMixture(3, **settings, **start).fit(X)
    assert model.score(X) == pytest.approx(onward.score(X), abs=1e-9) == model.log_likelihood_ / len(X)
    assert model.bic(X) == pytest.approx(onward.bic(X)) and model.aic(X) == pytest.approx(onward.aic(X))
    assert model.score(X) > mixture.GaussianMixture(3, **settings | {"tol": 1e-5}).fit(X).score(X) - 1e-9


@every_form
@pytest.mark.parametrize("n_columns", [2, 9])
def test_gaps_are_marginalised_in_responsibilities_and_in_the_fit(form, n_columns):
    X = with_gaps(gaussian_classes(3, 200, n_columns, 2, apart=3)[0], 0.2)
    X = X[~np.isnan(X).all(axis=1)]
    model = od.GaussianMixture(2, form).fit(X)
    logs = joint(model, X)
    np.testing.assert_allclose(model.predict_proba(X), softmax(logs, axis=1), atol=1e-11)
    assert np.array_equal(model.predict(X), logs.argmax(axis=1))
    assert model.log_likelihood_ == pytest.approx(logsumexp(logs, axis=1).sum())
    np.testing.assert_allclose(model.predict_proba(np.full((1, n_columns), np.nan))[0], model.weights_)

    def nudged(shift, stretch):
        parts = zip(model.weights_, model.means_, matrices(model), strict=True)
        logs = [np.log(weight) + marginal_logpdf(X, mean + shift, matrix * stretch) for weight, mean, matrix in parts]
        return logsumexp(logs, axis=0).sum()

    assert all(nudged(*step) < model.log_likelihood_ for step in [(2e-3, 1), (-2e-3, 1), (0, 1.002), (0, 0.998)])


def test_the_faithful_figures(tables):
    model = od.GaussianMixture().fit(pd.read_csv(tables / "faithful.csv")[["eruptions", "waiting"]])
    assert model.log_likelihood_ == pytest.approx(-1130.26396, abs=1e-5)
    np.testing.assert_allclose(model.weights_, [0.644127, 0.355873], atol=1e-6)


def test_em_goes_on_to_the_optimum():
    x = np.concatenate([normal_quantiles(160), 2 + normal_quantiles(40)])
    model = od.GaussianMixture(2).fit(x)

    def loss(p):
        return -np.log(p[0] * stats.norm.pdf(x, p[1], p[2]) + (1 - p[0]) * stats.norm.pdf(x, p[3], p[4])).sum()

    best = optimize.minimize(loss, [0.2, 2, 1, 0, 1], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=1e-7) == pytest.approx(-329.44, abs=0.005)
    assert model.weights_[1] == pytest.approx(best.x[0], abs=1e-4) and model.n_iter_ < 60


def test_a_wide_noise_column_hides_no_clusters():
    for seed in range(5):
        random = np.random.default_rng(seed)
        side = random.choice([-1, 1], 300)
        X = np.column_stack([side + random.normal(0, 0.1, 300), random.normal(0, 1000, (300, 1 + seed))])
        for count in (2, "auto"):
            assert adjusted_rand_score(side, od.GaussianMixture(count).fit_predict(X)) == 1


def test_ties_cause_no_collapse():
    for count in (100, 50_000):
        assert od.GaussianMixture().fit(normal_quantiles(count).round()).n_components_ == 1
    assert od.GaussianMixture(3).fit(normal_quantiles(100).round()).pdf(np.arange(-3, 4)).max() < 0.5
    zeros = np.concatenate([np.zeros(300), 5 + normal_quantiles(700)])
    assert od.GaussianMixture().fit(zeros).covariances_.min() > 0.005
    assert np.isfinite(
        od.GaussianMixture().fit([[1, 0.3], [2, 0.6], [4, 1.2], [7, 2.1]]).logpdf([[3, 0.9], [3, 1]])
    ).all()


def test_bic_finds_the_number_of_components():
    random = np.random.default_rng(0)
    for count in (1, 2, 5, 9):
        labels = np.arange(900) % count
        X = 8 * np.column_stack([labels % 3, labels // 3]) + random.standard_normal((900, 2))
        assert od.GaussianMixture().fit(X).n_components_ == count
    assert od.GaussianMixture(max_components=4).fit(X).n_components_ <= 4


def test_an_outlier_and_a_narrow_cluster_keep_their_own_widths():
    x = np.concatenate([normal_quantiles(400), 3 + 1e-4 * normal_quantiles(100), [1e9]])
    model = od.GaussianMixture().fit(x)
    np.testing.assert_allclose(np.sqrt(model.covariances_[:2, 0, 0]), [1, 1e-4], rtol=0.02)


@pytest.mark.parametrize("kind", KINDS)
@every_form
def test_em_never_lowers_its_objective(kind, form):
    random = np.random.default_rng(0)
    for n_columns in (1, 2, 5):
        X, weight = KINDS[kind](random, (150, n_columns)), any_weights(random, 150)
        model = od.GaussianMixture(3, form).fit(X, sample_weight=weight)
        assert model.converged_ and (np.diff(model.history_) >= 0).all()
        assert model.log_likelihood_ == pytest.approx(np.sum(model.logpdf(X) * (1 if weight is None else weight)))


@pytest.mark.parametrize("form", ["full", "tied", "diag"])
def test_units_change_no_responsibility(form):
    X = gaussian_classes(4, 400, 3, 3, apart=1.5)[0]
    X[:, 2] = (3 * X[:, 2]).round()
    expected, moved = od.GaussianMixture(3, form).fit(X).predict_proba(X), X * [1e-6, 1, 1e6] + [0, 1.7e9, 0]
    np.testing.assert_allclose(od.GaussianMixture(3, form).fit(moved).predict_proba(moved), expected, atol=1e-4)


def test_a_large_fit_starts_on_a_sample_and_ends_on_all_rows():
    X, y, _ = gaussian_classes(5, 60_000, 4, 5, apart=6)
    model = od.GaussianMixture(5).fit(X[np.argsort(y)])
    chances = model.predict_proba(X)
    assert adjusted_rand_score(y, chances.argmax(axis=1)) > 0.99
    np.testing.assert_allclose(model.means_, chances.T @ X / chances.sum(axis=0)[:, None], atol=1e-5)


def test_trouble_is_named():
    X = gaussian_classes(0, 50, 2)[0]
    for model, message in [
        (od.GaussianMixture(0), "n_components must be"),
        (od.GaussianMixture(2.5), "n_components must be"),
        (od.GaussianMixture(51), "51 components need as many rows"),
        (od.GaussianMixture(2, "round"), "covariance_type must be"),
        (od.GaussianMixture(n_init=0), "n_init must be"),
    ]:
        with pytest.raises(od.InputError, match=message):
            model.fit(X)
    with pytest.raises(od.InputError, match="past the limit"):
        od.Gaussian().fit(np.random.default_rng(0).random((3, 9_000)))
    with pytest.raises(od.InputError, match="column 'x1', row 0: inf"):
        od.GaussianMixture(2).fit(X).predict([[0, np.inf]])
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert not od.GaussianMixture(3, max_iter=1).fit(X).converged_
    with pytest.warns(UserWarning, match="no spread in 'b'"):
        assert np.isfinite(od.GaussianMixture().fit({"a": X[:, 0], "b": np.ones(50)}).logpdf([0, 1]))


def test_memory_does_not_grow_with_rows_times_components():
    X = gaussian_classes(6, 300_000, 4, 20, apart=30)[0]
    tracemalloc.start()
    od.GaussianMixture(20, n_init=2, tol=1e-3).fit(X).score_samples(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 20 * 8 / 2


def test_two_components_on_one_cluster_are_traded_for_one_on_two():
    means = np.array([[-0.5], [0.5], [25.0]])
    trapped = Gaussians(np.log([1 / 6, 1 / 6, 2 / 3]), means, np.array([0.75, 0.75, 26]).reshape(3, 1, 1))
    swapped = swaps(trapped, Form.FULL, np.full(1, 1e-6), 1_000)
    np.testing.assert_allclose(np.sort(swapped.means.ravel()), [0, 21, 29], atol=0.1)
    np.testing.assert_allclose(np.exp(swapped.log_weights), 1 / 3)


@every_form
def test_a_cluster_may_lack_a_column(form):
    for seed in (0, 30, 39):
        labels = np.arange(600) % 3
        X = np.random.default_rng(seed).standard_normal((600, 2)) + 6 * labels[:, None]
        X[labels == 2, 1] = np.nan
        model = od.GaussianMixture(covariance_type=form).fit(X)
        assert adjusted_rand_score(labels, model.predict(X)) > 0.97 and np.abs(model.sample(100, 0)).max() < 100


def test_a_small_cluster_that_the_sample_barely_shows_is_found():
    for seed in range(8):
        random = np.random.default_rng(seed)
        x = random.permutation(np.concatenate([random.normal(0, 1, 20_000), random.normal(30, 1, 20)]))
        assert od.GaussianMixture(2).fit(x).weights_[1] == pytest.approx(20 / 20_020)


def test_a_spike_blurs_no_clusters():
    x = np.concatenate([np.zeros(50), *(mean + 3 * normal_quantiles(500) for mean in (100, 200, 5_000))])
    model = od.GaussianMixture().fit(x)
    np.testing.assert_allclose(np.sort(model.means_.ravel()), [0, 100, 200, 5_000], atol=1e-6)
    np.testing.assert_allclose(model.covariances_[:3], 9, rtol=0.01)


def test_more_columns_than_rows_give_one_component():
    X = np.random.default_rng(0).standard_normal((30, 200))
    model = od.GaussianMixture().fit(X)
    assert model.n_components_ == 1 and np.isfinite(model.logpdf(X + 1)).all()
