"""Known answers for the generative classifiers: textbook formulas, worked figures, and inputs that trouble peers."""

import numpy as np
import pandas as pd
import pytest
from problems import card_fraud, gaussian_classes, marginal_logpdf, mixed, with_gaps
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn import discriminant_analysis, mixture, naive_bayes
from sklearn.neighbors import KernelDensity

import oddsmith as od

TEXTBOOK = {"shrinkage": 0, "calibrate": False}
CORNERS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]], float)
PAIR, SIDES = np.vstack([CORNERS, CORNERS + np.array([2, 0])]), np.repeat([0, 1], 4)
every_gaussian = pytest.mark.parametrize("kind", [od.QDA, od.LDA, od.NaiveBayes])


def mistakes(model, n_rows, seed):
    X, y, test, labels = card_fraud(n_rows, seed)
    return np.count_nonzero(model.fit(X, y).predict(test) != labels)


def test_the_worked_figures():
    assert mistakes(od.BayesClassifier(od.KDE(4), calibrate=False), 250, 1) == 6
    assert mistakes(od.QDA(**TEXTBOOK), 225, 1) == 0 and mistakes(od.LDA(**TEXTBOOK), 225, 1) == 1
    by_ddof = [[348.76, -42.63, 333.98], [796.42, 711.28, 722.15]], [[350.92, -42.89, 336.05], [817.95, 730.51, 741.66]]
    for ddof, expected in enumerate(by_ddof):
        model = od.QDA(**TEXTBOOK, ddof=ddof)
        assert mistakes(model, 250, 0) == 4
        np.testing.assert_allclose(model.priors_, [0.81, 0.19])
        np.testing.assert_allclose(model.means_, [[55.147, 54.599], [54.358, 55.240]], atol=5e-4)
        np.testing.assert_allclose(model.covariances_[:, [0, 0, 1], [0, 1, 1]], expected, atol=5e-3)


def test_a_mixture_finds_both_fraud_regions():
    model = od.BayesClassifier(od.GaussianMixture()).fit(*card_fraud(250, 0)[:2])
    assert [density.n_components_ for density in model.densities_] == [1, 2]
    np.testing.assert_allclose(np.sort(model.densities_[1].means_, axis=0), [[27, 27], [81, 81]], atol=3)
    assert model.predict([[27, 27], [54, 54], [81, 81]]).tolist() == [1, 0, 1]


@pytest.mark.parametrize(("n_columns", "n_classes"), [(1, 2), (2, 3), (5, 2), (8, 5), (19, 4)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_textbook_fit_is_scikit_learns(n_columns, n_classes, order):
    X, y, _ = gaussian_classes(0, 1_003, n_columns, n_classes, apart=0.5)
    for ours, theirs in [
        (od.LDA(**TEXTBOOK), discriminant_analysis.LinearDiscriminantAnalysis("lsqr")),
        (od.NaiveBayes(**TEXTBOOK), naive_bayes.GaussianNB(var_smoothing=0)),
    ]:
        expected = theirs.fit(X, y).predict_proba(X)
        np.testing.assert_allclose(ours.fit(X.copy(order), y).predict_proba(X.copy(order)), expected, atol=1e-11)
        assert np.array_equal(ours.predict(X), theirs.predict(X))


@every_gaussian
@pytest.mark.parametrize("ddof", [0, 1])
def test_many_blocks_give_the_textbook_moments(kind, ddof):
    X, y, _ = gaussian_classes(1, 50_000, 9, 3)
    X, y = 1e6 + X[np.argsort(y)], np.sort(y)
    model, sizes = kind(**TEXTBOOK, ddof=ddof).fit(X, y), np.bincount(y) - ddof
    expected = np.array([np.cov(X[y == k].T, ddof=ddof) for k in range(3)])
    expected = {od.QDA: expected, od.LDA: [np.average(expected, 0, sizes)] * 3, od.NaiveBayes: expected * np.eye(9)}
    np.testing.assert_allclose(model.covariances_, expected[kind], atol=1e-9)
    np.testing.assert_allclose(model.means_, [X[y == k].mean(axis=0) for k in range(3)], rtol=1e-13)


@every_gaussian
@pytest.mark.parametrize("n_columns", [1, 3, 12])
def test_the_joint_density_marginalises_gaps(kind, n_columns):
    X, y, _ = gaussian_classes(2, 300, n_columns, 3)
    model = kind(calibrate=False).fit(X, y)
    for queries in (X[:50], with_gaps(X[:50], 0.4)):
        parts = zip(model.means_, model.covariances_, strict=True)
        expected = np.log(model.priors_) + np.transpose([marginal_logpdf(queries, *part) for part in parts])
        np.testing.assert_allclose(model.predict_joint_log_proba(queries), expected, atol=1e-10)
        np.testing.assert_allclose(model.score_samples(queries), logsumexp(expected, axis=1), atol=1e-10)
        np.testing.assert_allclose(model.predict_proba(queries), softmax(expected, axis=1), atol=1e-11)


def test_gaps_in_training_give_the_likeliest_gaussians():
    X, y, _ = gaussian_classes(3, 400, 3)
    X = with_gaps(X, 0.25)
    X, y = X[~np.isnan(X).all(axis=1)], y[~np.isnan(X).all(axis=1)]
    qda, lda, naive = (kind(**TEXTBOOK).fit(X, y) for kind in (od.QDA, od.LDA, od.NaiveBayes))
    for k in (0, 1):
        np.testing.assert_allclose(qda.covariances_[k], od.Gaussian().fit(X[y == k]).covariance_, atol=1e-5)
        np.testing.assert_allclose(naive.variances_[k], np.nanvar(X[y == k], axis=0))

    def likelihood(change):
        return sum(marginal_logpdf(X[y == k], lda.means_[k], lda.covariance_ + change).sum() for k in (0, 1))

    assert all(likelihood(change) < likelihood(0) for change in (1e-3, -1e-3, 1e-3 * np.eye(3), -1e-3 * np.eye(3)))


@pytest.mark.parametrize("scale", [0.005, 1, 1e9])
@pytest.mark.parametrize("columns", [[0, 1], [0, 0, 1], [0, 1, 0, 1]])
@pytest.mark.parametrize("kind", [od.QDA, od.LDA])
def test_small_units_and_repeated_columns(kind, scale, columns):
    model = kind(**TEXTBOOK).fit(scale * PAIR[:, columns], SIDES)
    assert model.predict_proba(scale * np.array([[1.5, 0]])[:, columns])[0, 1] == pytest.approx(
        1 / (1 + np.exp(-1)), abs=1e-12
    )
    drawn = model.sample(5, random_state=0)[0]
    np.testing.assert_allclose(drawn, drawn[:, [columns.index(column) for column in columns]], atol=1e-9 * scale)


@every_gaussian
def test_no_spread_within_a_class(kind):
    X, y, _ = gaussian_classes(0, 40, 2, 3, apart=0)
    X[:, 0] = y
    assert np.array_equal(kind().fit(X, y).predict(X), y)
    with pytest.warns(UserWarning, match="is singular"):
        assert np.array_equal(kind(**TEXTBOOK).fit(X, y).predict(X), y)


@every_gaussian
def test_shrinkage_fades_as_rows_grow(kind):
    X, y, _ = gaussian_classes(4, 50_000, 4)

    def distance(count):
        shrunk, plain = (kind(share, calibrate=False).fit(X[:count], y[:count]) for share in ("auto", 0))
        return np.abs(shrunk.covariances_ - plain.covariances_).max()

    assert distance(50_000) < 2e-4 and distance(50) > 50 * distance(50_000)


def test_full_shrinkage_is_the_simpler_model():
    X, y, _ = gaussian_classes(4, 200, 3)
    np.testing.assert_allclose(od.QDA(1).fit(X, y).covariances_, od.LDA().fit(X, y).covariances_)
    np.testing.assert_allclose(od.LDA(1).fit(X, y).covariance_, od.LDA(0).fit(X, y).covariance_ * np.eye(3))


def test_a_wide_class_does_not_swamp_narrow_ones():
    X, y, _ = gaussian_classes(5, 900, 2, 3)
    X[y == 2] *= 1e4
    np.testing.assert_allclose(od.QDA().fit(X, y).variances_, od.QDA(0).fit(X, y).variances_, rtol=0.1)


def test_categories_enter_by_smoothed_shares():
    frame, y = mixed(0, 400, 3)
    frame = frame[["town", "region", "c"]]
    codes = frame.apply(lambda column: pd.factorize(column)[0])
    model = od.NaiveBayes(calibrate=False, smoothing=0.5).fit(frame, y)
    np.testing.assert_allclose(
        model.predict_proba(frame), naive_bayes.CategoricalNB(alpha=0.5).fit(codes, y).predict_proba(codes)
    )
    levels, chances = model.pmfs_["c"]
    assert levels == ("false", "true") and chances.sum(axis=1) == pytest.approx(1)


def test_a_kde_is_the_brute_force_sum_over_the_values_present():
    X, y, _ = gaussian_classes(6, 120, 3)
    queries = with_gaps(X[:40] + 0.1, 0.3)
    model = od.BayesClassifier(od.KDE(0.7, rtol=0), calibrate=False).fit(X, y)
    logs = np.nansum(stats.norm.logpdf(queries[:, None], X, 0.7), axis=2)
    expected = np.transpose([logsumexp(logs[:, y == k], axis=1) for k in (0, 1)]) - np.log(120)
    np.testing.assert_allclose(model.predict_joint_log_proba(queries), expected, atol=1e-10)
    own = od.BayesClassifier(KernelDensity(bandwidth=0.7), calibrate=False).fit(X, y)
    np.testing.assert_allclose(own.predict_joint_log_proba(queries), expected, atol=1e-8)


def test_the_default_bandwidth_has_the_least_leave_one_out_loss():
    X, y, *_ = card_fraud(250, 1)
    widths = od.BayesClassifier().fit(X, y).bandwidth_

    def loss(widths):
        heights = np.exp(-(((X[:, None] - X) / widths) ** 2).sum(axis=2) / 2) - np.eye(len(X))
        return -np.log((heights * (y[:, None] == y)).sum(axis=1) / heights.sum(axis=1)).mean()

    assert loss(widths) < 1.02 * min(loss(widths * factor) for factor in np.geomspace(0.4, 5, 30))


def test_the_default_bandwidth_smooths_a_noise_column_away():
    random = np.random.default_rng(0)
    X = random.standard_normal((600, 2))
    widths = od.BayesClassifier().fit(X, np.sin(4 * X[:, 0]) + random.normal(0, 0.3, 600) > 0).bandwidth_
    assert widths[1] > 5 * widths[0]


@pytest.mark.parametrize("calibrate", [False, True])
def test_zero_density_everywhere_gives_the_priors(calibrate):
    X, y, *_ = card_fraud(250, 0)
    for density in (od.Histogram(4), od.KDE(10, "box"), od.Independent(od.Histogram())):
        model = od.BayesClassifier(density, calibrate, priors=[0.3, 0.7]).fit(X, y)
        np.testing.assert_allclose(model.predict_proba([[1e4, 1e4]]), [[0.3, 0.7]])
        assert model.predict([[1e4, 1e4]]) == 1 and model.score_samples([[1e4, 1e4]]) == -np.inf


def test_any_density_is_fitted_to_each_class():
    X, y, *_ = card_fraud(250, 0)
    for density in (od.Histogram(4), od.KDE("scott"), od.Independent(), od.Gaussian(), od.GaussianMixture(2)):
        model = od.BayesClassifier(density, calibrate=False).fit(X, y)
        expected = np.transpose([density.fit(X[y == k]).logpdf(X) for k in (0, 1)]) + np.log([0.81, 0.19])
        np.testing.assert_allclose(model.predict_joint_log_proba(X), expected, atol=1e-6)


class Laplace:
    """A density that knows nothing of scikit-learn, weights or gaps."""

    def fit(self, X):
        self.centre = np.median(X, axis=0)

    def logpdf(self, X):
        return stats.laplace(self.centre).logpdf(X).sum(axis=1)


def test_a_density_of_your_own_needs_only_fit_and_logpdf():
    X, y, _ = gaussian_classes(7, 60, 2)
    counts = np.arange(60) % 3
    model = od.BayesClassifier(Laplace()).fit(X, y, counts)
    np.testing.assert_allclose(model.densities_[1].centre, np.median(X.repeat(counts * y, axis=0), axis=0))
    expected = [stats.laplace(density.centre[1]).logpdf(0.5) for density in model.densities_] + np.log(model.priors_)
    np.testing.assert_allclose(model.predict_joint_log_proba([[np.nan, 0.5]])[0], expected)
    for call, message in [
        (model.sample, "no sample method"),
        (lambda: model.fit(X, y, counts + 0.5), "takes no sample_weight"),
        (lambda: od.BayesClassifier("kde").fit(X, y), "density must be"),
    ]:
        with pytest.raises(od.InputError, match=message):
            call()


def test_gaps_do_not_bias_a_kde():
    random = np.random.default_rng(0)
    X, y = random.standard_normal((4_000, 1)) + random.normal(0, 0.5, (4_000, 2)), np.arange(4_000) % 2
    hidden = np.where((X[:, :1] > 0) & [False, True] & (random.random((4_000, 1)) < 0.8), np.nan, X)
    rows = od.BayesClassifier(od.KDE(0.05), calibrate=False).fit(hidden, y).sample(20_000, random_state=0)[0]
    np.testing.assert_allclose(rows.mean(axis=0), X.mean(axis=0), atol=0.05)
    np.testing.assert_allclose(np.cov(rows.T), np.cov(X.T), atol=0.1)


def test_a_seed_reaches_scikit_learns_mixture():
    model = od.BayesClassifier(mixture.GaussianMixture(random_state=0)).fit(*gaussian_classes(0, 100, 2)[:2])
    first, again, other = (model.sample(20, seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.isin(first, other).any()


@every_gaussian
def test_a_light_outlier_in_the_first_row_costs_no_digits(kind):
    X, y, _ = gaussian_classes(0, 100, 2)
    expected = kind(**TEXTBOOK).fit(X[1:], y[1:]).covariances_
    X[0] = 1e9
    np.testing.assert_allclose(kind(**TEXTBOOK).fit(X, y, np.append(1e-30, np.ones(99))).covariances_, expected)
