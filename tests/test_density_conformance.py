"""What every density must do."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddsmith as od

FIXTURES = Path(__file__).parent / "fixtures"


def lopsided(offsets):
    return np.where(offsets < 0, np.maximum(1 + offsets, 0), np.exp(-3 * np.abs(offsets)))


DENSITIES = {
    "empirical": od.Empirical(),
    "smoothed": od.Empirical(smoothing=0.5),
    "histogram": od.Histogram(),
    "histogram fd": od.Histogram("fd"),
    "histogram cv": od.Histogram("cv"),
    "histogram uneven": od.Histogram([0, 0.5, 0.7, 2, 4, 30]),
    "kde": od.KDE(),
    "kde sj": od.KDE("sj"),
    "kde cv": od.KDE("cv"),
    "kde box": od.KDE("scott", "box"),
    "kde epanechnikov": od.KDE("silverman", "epanechnikov"),
    "kde own": od.KDE(0.8, lopsided),
    "kde one bound": od.KDE(bounds=(0, None)),
    "kde two bounds": od.KDE(9.0, bounds=(0, 12)),
    "kde epanechnikov bounds": od.KDE(2.0, "epanechnikov", bounds=(0, 12)),
    "kde own bounds": od.KDE(1.5, lopsided, bounds=(0, None)),
    "gaussian": od.Gaussian(),
    "mixture": od.GaussianMixture(),
    "mixture of two": od.GaussianMixture(2),
    "mixture tied": od.GaussianMixture(2, "tied"),
    "mixture diag": od.GaussianMixture(2, "diag"),
    "mixture spherical": od.GaussianMixture(2, "spherical"),
    "independent": od.Independent(),
    "independent gaussian": od.Independent(od.Gaussian(), {0: od.Histogram()}),
}
UNIT_FREE = ["empirical", "smoothed", "histogram", "histogram fd", "histogram cv", "kde", "kde sj", "kde cv", "kde box"]
UNIT_FREE += ["gaussian", "mixture", "mixture of two", "mixture tied", "mixture diag", "independent"]
KINDS = [od.Empirical, od.Histogram, od.KDE, od.Gaussian, od.GaussianMixture, od.Independent]
every_density = pytest.mark.parametrize("density", DENSITIES.values(), ids=list(DENSITIES))
one_or_two_columns = pytest.mark.parametrize("n_columns", [1, 2])


def rows(n_columns, count=40):
    X = np.random.default_rng(0).gamma(2, size=(count, n_columns))
    X[:, -1] += X[:, 0] / 3
    return X


def masses(model, X, size):
    """Points, and the probability at or around each, from the density alone."""
    if isinstance(model, od.Empirical):
        axes, volume = [np.unique(column) for column in X.T], 1
    else:
        edges = np.linspace(-8, 32, size + 1)
        axes, volume = [(edges[1:] + edges[:-1]) / 2] * X.shape[1], (edges[1] - edges[0]) ** X.shape[1]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, X.shape[1])
    return points, model.pdf(points) * volume


@every_density
@one_or_two_columns
def test_the_mass_is_one_and_the_cdf_agrees(density, n_columns):
    X = rows(n_columns, 40 if n_columns == 1 else 15)
    model, tolerance = clone(density).fit(X), 1e-3 if n_columns == 1 else 2e-2
    points, mass = masses(model, X, 40_000 if n_columns == 1 else 800)
    assert mass.sum() == pytest.approx(1, abs=tolerance)
    for corner in np.array([[1, 2], [2, 3], [4, 1]])[:, :n_columns]:
        assert model.cdf([corner])[0] == pytest.approx(mass[(points <= corner).all(axis=1)].sum(), abs=tolerance)
        assert model.sf([corner])[0] == pytest.approx(mass[(points > corner).all(axis=1)].sum(), abs=tolerance)
        inside = ((points > corner) & (points <= corner + 2)).all(axis=1)
        assert model.box_probability([corner], [corner + 2])[0] == pytest.approx(mass[inside].sum(), abs=tolerance)
    assert model.cdf(np.full((1, n_columns), np.inf)) == pytest.approx(1) == model.box_probability()
    assert model.cdf(np.full((1, n_columns), -np.inf)) == 0 == model.pdf(np.full((1, n_columns), np.inf))


@every_density
def test_quantiles_invert_the_cdf(density):
    model, shares = clone(density).fit(rows(1)), np.array([1e-6, 0.01, 0.25, 0.5, 0.7, 0.99, 1 - 1e-6])
    values = model.quantile(shares)
    assert (model.cdf(values) >= shares - 1e-9).all()
    assert (model.cdf(values - 1e-6) < shares).all()
    assert model.quantile(0) <= values[0] and values[-1] <= model.quantile(1)
    assert (np.diff(model.cdf(np.linspace(-5, 25, 2000))) >= 0).all()


@every_density
@one_or_two_columns
def test_samples_follow_the_cdf(density, n_columns):
    X = rows(n_columns)
    model = clone(density).fit(X, sample_weight=np.arange(1, 41))
    drawn, corners = model.sample(20_000, random_state=1), X[:8]
    shares = (drawn[:, None] <= corners).all(axis=2).mean(axis=0)
    np.testing.assert_allclose(shares, model.cdf(corners), atol=0.014)  # four standard errors
    assert (model.pdf(drawn[:500]) > 0).all()
    assert np.array_equal(model.sample(5, random_state=3), model.sample(5, random_state=3))


@every_density
@one_or_two_columns
def test_counts_equal_repeated_rows(density, n_columns):
    X, counts = rows(n_columns), np.random.default_rng(1).integers(0, 5, 40)
    counted = clone(density).fit(X, sample_weight=counts)
    repeated = clone(density).fit(np.random.default_rng(2).permutation(np.repeat(X, counts, axis=0)))
    for method in ("pdf", "cdf", "sf"):
        np.testing.assert_allclose(getattr(counted, method)(X), getattr(repeated, method)(X), rtol=1e-5, atol=1e-12)


@every_density
def test_the_scale_of_sampling_weights_changes_nothing(density):
    X, weight = rows(1), np.random.default_rng(1).random(40)
    small, large = (clone(density).fit(X, sample_weight=weight * factor) for factor in (1e-9, 1e3))
    np.testing.assert_allclose(small.pdf(X), large.pdf(X), rtol=1e-6)


@pytest.mark.parametrize("name", UNIT_FREE)
@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e6, 0), (1, 1.7e9)])
@one_or_two_columns
def test_units_change_no_probability(name, factor, shift, n_columns):
    X = rows(n_columns, 60)
    moved = X.copy()
    moved[:, 0] = X[:, 0] * factor + shift
    expected = clone(DENSITIES[name]).fit(X).cdf(X)
    np.testing.assert_allclose(clone(DENSITIES[name]).fit(moved).cdf(moved), expected, atol=1e-5)


@every_density
def test_a_marginal_integrates_the_other_column_out(density):
    model, values = clone(density).fit(pd.DataFrame(rows(2), columns=["a", "b"])), np.array([0.5, 2, 5])
    for name, corners in (("a", [values, values + np.inf]), ("b", [values + np.inf, values])):
        np.testing.assert_allclose(model.marginal(name).cdf(values), model.cdf(np.transpose(corners)), atol=1e-6)
    np.testing.assert_allclose(model.marginal([1, 0]).pdf(rows(2)[:, ::-1]), model.pdf(rows(2)), rtol=1e-6)


@every_density
@one_or_two_columns
def test_a_saved_or_pickled_model_is_the_same_model(density, n_columns, tmp_path):
    X = rows(n_columns)
    whole = clone(density).fit(X, sample_weight=np.arange(40))
    for model in (whole, whole.marginal(0)):
        queries, copies = X[:, : model.n_features_in_], [pickle.loads(pickle.dumps(model))]
        if callable(model.get_params().get("kernel")):
            with pytest.raises(od.InputError, match="holds no code"):
                od.save(model, tmp_path / "m.odds")
        else:
            od.save(model, tmp_path / "m.odds")
            copies.append(od.load(tmp_path / "m.odds"))
        for copy in copies:
            assert np.array_equal(copy.logpdf(queries), model.logpdf(queries))
            assert np.array_equal(copy.cdf(queries), model.cdf(queries))
            assert np.array_equal(copy.sample(3, 0), model.sample(3, 0))
            assert copy.n_observed_ == 39


def test_released_files_still_open():
    cases = json.loads((FIXTURES / "format1-densities.json").read_text())
    for name, expected in cases["pdf"].items():
        np.testing.assert_allclose(od.load(FIXTURES / name).pdf(cases["rows"]), expected, rtol=1e-6)


@every_density
def test_every_form_of_one_column_is_alike(density):
    values = rows(1)[:, 0]
    expected = clone(density).fit(values).pdf(values)
    for form in (
        list,
        pd.Series,
        pl.Series,
        np.vstack,
        lambda v: pd.DataFrame({"a": v}),
        lambda v: np.repeat(v, 2)[::2],
    ):
        assert np.array_equal(clone(density).fit(form(values)).pdf(form(values)), expected)
    model = clone(density).fit(values)
    assert np.ndim(model.pdf(1.0)) == np.ndim(model.quantile(0.5)) == 0
    assert model.score_samples(1.0).shape == (1,) and model.sample(3).shape == (3,) and model.pdf([]).shape == (0,)
    assert model.score(values) == pytest.approx(np.log(expected).mean())


@every_density
def test_missing_rows_are_counted_and_missing_queries_are_nan(density):
    X, other = rows(2), np.nan if density._takes_gaps else 1
    with pytest.warns(od.LeftOutWarning, match="2 of 42 rows"):
        model = clone(density).fit(np.vstack([[np.nan, other], X, [other, np.nan]]))
    assert (model.n_observed_, model.n_missing_) == (40, 2)
    for method in ("pdf", "logpdf", "cdf", "sf"):
        found = getattr(model, method)([[np.nan, 1], X[0]])
        assert np.isnan(found[0]) and found[1] == getattr(clone(density).fit(X), method)(X[0])


@every_density
def test_a_fit_keeps_nothing_of_the_callers(density):
    X, weight = rows(2), np.arange(1.0, 41)
    expected = clone(density).fit(X, sample_weight=weight).cdf(X)
    model = clone(density).fit(X, sample_weight=weight)
    X[:], weight[:] = 0, 1
    assert np.array_equal(model.cdf(rows(2)), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_bad_input_names_its_cause(kind):
    for X, weight, message in [
        ([], None, "no rows"),
        (np.empty((0, 2)), None, "no rows"),
        ([np.nan, np.nan], None, "no rows"),
        ({"a": [1, 2, 3], "b": [1, np.inf, 3]}, None, "column 'b', row 1: .*finite"),
        ([1, 2, 3], [1, -1, 1], "row 1: a weight must be"),
        ([1, 2, 3], [0, 0, 0], "every weight is zero"),
        ([1, 2, 3], [1, 1], "there are 3 rows"),
    ]:
        with pytest.raises(od.InputError, match=message):
            kind().fit(X, sample_weight=weight)
    with pytest.raises(NotFittedError):
        kind().pdf(1)
    with pytest.warns(UserWarning, match="sample_weight="):
        kind().fit([1, 2, 3], [3, 2, 1])
    model = kind().fit(pd.DataFrame(rows(2), columns=["a", "b"]))
    for call, message in [
        (lambda: model.quantile(0.5), "needs one column"),
        (lambda: model.marginal("a").quantile(50), "from 0 to 1"),
        (lambda: model.marginal("c"), "no column 'c'"),
        (lambda: model.pdf([[1, 2, 3]]), "3 features"),
        (lambda: model.pdf({"a": [1]}), "no column 'b'"),
        (lambda: model.sample(10**12), "n_samples"),
    ]:
        with pytest.raises(od.InputError, match=message):
            call()


@pytest.mark.parametrize("kind", KINDS)
def test_dates_are_days(kind):
    days = np.random.default_rng(0).integers(19_000, 19_400, 200)
    of_dates, of_days = kind().fit(days.astype("datetime64[D]")), kind().fit(days)
    assert of_dates.cdf(np.datetime64(19_100, "D")) == of_dates.cdf(19_100) == of_days.cdf(19_100)
    assert of_dates.cdf("2022-04-18") == of_days.cdf(19_100)
    assert of_dates.quantile(0.5).astype("datetime64[D]") == np.datetime64(int(of_days.quantile(0.5)), "D")
    assert of_dates.sample(2).dtype.kind == "M"


def test_a_fit_is_close_to_the_truth():
    values, grid = stats.gamma(3).rvs(50_000, random_state=0), np.linspace(0.1, 10, 50)
    for kind in (od.Histogram, od.KDE):
        np.testing.assert_allclose(kind().fit(values).pdf(grid), stats.gamma(3).pdf(grid), atol=0.03)


@pytest.mark.filterwarnings("ignore:a density has no y", "ignore:no spread in", "ignore::oddsmith.LeftOutWarning")
@parametrize_with_checks(
    [kind() for kind in KINDS],
    expected_failed_checks=lambda _: {"check_fit1d": "a 1-D array is one column"},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
