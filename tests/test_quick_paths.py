"""Each shortcut against the plain way of getting the same answer."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from problems import dense
from scipy import stats
from threadpoolctl import threadpool_limits

import oddsmith as od
from oddsmith.kernels.normal_masses import normal_masses

RANDOM = np.random.default_rng(0)
MANY = 150_001  # Several strips, and a last one that is short.


@pytest.mark.parametrize("count", [1, 7, 8, 9, 70_003])
def test_normal_masses_keep_their_digits_in_both_tails(count):
    z, one = np.linspace(-36, 37, count), np.ones(1)
    rounding = 2e-14 + 3e-16 * z**2  # That of z squared, which SciPy has too.
    assert (np.abs(normal_masses(one, 0 * one, one, None, z) / stats.norm.cdf(z) - 1) < rounding).all()
    assert (np.abs(normal_masses(one, 0 * one, one, z, None) / stats.norm.sf(z) - 1) < rounding).all()


def test_a_gaussian_has_half_its_mass_below_its_mean():
    model = od.Gaussian().fit([1.0, 2.0, 6.0])
    assert model.cdf([-np.inf, 3, np.inf]).tolist() == model.sf([np.inf, 3, -np.inf]).tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("bins", [37, [-9, -1, -0.5, 0.1, 4, 9]])
def test_a_histogram_answers_many_queries_as_scipy_does(bins):
    values, queries = RANDOM.standard_normal(500), RANDOM.uniform(-10, 10, MANY)
    model = od.Histogram(bins).fit(values)
    peer = stats.rv_histogram(np.histogram(values, model.edges_[0]), density=False)
    for method in ("pdf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(model, method)(queries), getattr(peer, method)(queries), 1e-11, 1e-14)
    assert (np.diff(model.cdf(np.sort(queries))) >= 0).all()


def test_a_histogram_keeps_the_digits_of_a_light_upper_tail():
    model = od.Histogram([0, 1, 2]).fit([0.5, 1.5], sample_weight=[1, 1e-20])
    assert model.sf(1.5) == pytest.approx(0.5e-20, rel=1e-12, abs=0)


@pytest.mark.parametrize("kind", [od.Histogram, od.KDE, od.Gaussian, od.GaussianMixture, od.Independent])
def test_a_large_sample_follows_the_cdf_whatever_the_threads(kind):
    model = kind().fit(RANDOM.gamma(3, size=200), sample_weight=RANDOM.random(200))
    drawn, shares = model.sample(MANY, 1), np.linspace(0.02, 0.98, 25)
    with threadpool_limits(1):
        assert np.array_equal(model.sample(MANY, 1), drawn)
    assert len(np.unique(drawn)) == MANY and not np.isin(model.sample(MANY, 2), drawn).any()
    np.testing.assert_allclose(model.cdf(np.quantile(drawn, shares)), shares, atol=0.006)


@pytest.mark.parametrize("holder", [np.ascontiguousarray, np.asfortranarray])
def test_many_decisions_equal_numpy_s(holder):
    chances, costs = holder(RANDOM.dirichlet([1, 2, 3], MANY)), holder(RANDOM.random((MANY, 4, 3)))
    expected, decision = np.einsum("rac,rc->ra", costs, chances), od.decide(chances, costs)
    np.testing.assert_allclose(decision.action_costs, expected)
    assert np.array_equal(decision.action, expected.argmin(axis=1))
    chances[[140_000, 149_000]] = 0.5
    with pytest.raises(od.InputError, match=r"row 140000: .* sum to 1\.5"):
        od.decide(chances, costs)


@pytest.mark.parametrize(("hidden", "n_classes"), [((5,), 2), ((18, 7, 3), 6)])
def test_a_network_scores_as_it_trains(hidden, n_classes):
    X, y = dense(0, 203, 3, n_classes)
    table = {"a": X[:, 0], "b": np.where(X[:, 1] > 1, np.nan, X[:, 1]), "c": np.where(X[:, 2] > 0, "up", "down")}
    model = od.LogisticRegression(od.MLP(hidden)).fit(table, y)
    network, block = model._model.network, model._source(table).whole()
    scores = network.forward(model.theta_, network.prepare(block))[0]
    np.testing.assert_allclose(model.decision_function(table), scores.T.squeeze(), 1e-12, 1e-13)


def test_two_class_lda_takes_plain_rows_and_gaps_alike():
    X, y = dense(0, 1_000, 5, 2)
    model, X = od.LDA(0, calibrate=False).fit(X + 1e6, y), X + 1e6
    X[700, 2] = np.nan
    np.testing.assert_allclose(model.decision_function(X), np.diff(model.predict_joint_log_proba(X))[:, 0], atol=1e-8)
    X[300, 4] = np.inf
    with pytest.raises(od.InputError, match="'x4', row 300"):
        model.predict(X)


@pytest.mark.parametrize("holder", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("kind", [od.LogisticRegression, od.QDA])
def test_the_target_and_weights_may_be_named(holder, kind):
    (X, y), weight = dense(0, 60, 2, 2), RANDOM.random(60)
    columns = {"a": X[:, 0], "b": X[:, 1]}
    table, expected = holder({"y": y, "w": weight} | columns), kind().fit(columns, y, weight)
    model = kind().fit(table, "y", "w")
    np.testing.assert_allclose(model.predict_proba(table), expected.predict_proba(columns))
    assert model.score(table, "y", "w") == pytest.approx(np.average(model.predict(columns) == y, weights=weight))
    with pytest.raises(od.InputError, match="no column 'Y'; the nearest is 'y'"):
        kind().fit(table, "Y")


def test_a_score_refuses_labels_that_could_never_be_right():
    X, y = dense(0, 60, 2, 2)
    model = od.LDA().fit(X, y)
    assert model.score(X, y.astype(float)) == model.score(X, y.astype(object)) == np.mean(model.predict(X) == y)
    for labels, cause in ((y.astype(str), "another type"), (y + 0.5, "not a class"), (y[1:], "60 values")):
        with pytest.raises(od.InputError, match=cause):
            model.score(X, labels)
