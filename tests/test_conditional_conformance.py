"""What holds for every conditional density, on tables of every kind."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from samples import trips
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddsmith as od

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = {
    "learned": od.ConditionalDensity(),
    "textbook": od.ConditionalDensity(od.KDE("scott")),
    "mixture": od.ConditionalDensity(od.GaussianMixture(2)),
}
TARGETS = {
    "plain": lambda y: y,
    "whole": np.rint,
    "counts": lambda y: np.floor(y / 15),
    "zeros": lambda y: np.maximum(y - 25, 0),
    "capped": lambda y: np.minimum(np.rint(y), 40),
    "halves": lambda y: np.clip(np.rint(y / 10), 1, 6) / 2,
}
SHARES = np.array([0, 1e-12, 0.05, 0.3, 0.3 + 1e-15, 0.5, 0.8, 0.999, 1])


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def summary(model, X):
    rows = model.predict_distribution(X)
    return np.column_stack([rows.mean(), rows.quantile([0.1, 0.5, 0.9])])


@parametrize_with_checks(
    [MODELS["learned"], od.ConditionalDensity(od.KDE(0.5), loss="absolute"), od.ConditionalDensity(od.Gaussian())]
)
@pytest.mark.filterwarnings("ignore::oddsmith.LeftOutWarning", "ignore:no spread")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("bounds", ["auto", (0, 400)])
@pytest.mark.parametrize("target", TARGETS)
def test_the_answers_agree_with_each_other(model, target, bounds):
    X, y = trips(400)
    rows = model.set_params(bounds=bounds).fit(X, TARGETS[target](y)).predict_distribution(trips(12, seed=1)[0])
    quantiles, (low, high, step) = rows.quantile(SHARES), rows.support
    assert (quantiles[:, 1:] >= quantiles[:, :-1]).all() and low <= quantiles.min() <= quantiles.max() <= high
    assert (rows.below(quantiles) <= SHARES + 1e-10).all() and (rows.cdf(quantiles) >= SHARES - 1e-10).all()
    assert_allclose(rows.cdf(quantiles) + rows.sf(quantiles), 1, atol=1e-10)
    assert_allclose(rows.cdf(quantiles) - rows.below(quantiles), rows.pmf(quantiles), atol=1e-10)
    assert_array_equal(np.column_stack([*rows.interval(0.9), rows.median()]), rows.quantile([0.05, 0.95, 0.5]))
    even = rows.quantile((np.arange(4_000) + 0.5) / 4_000)
    assert_allclose(even.mean(axis=1), rows.mean(), atol=0.01 * rows.std().max())
    assert_allclose(even.std(axis=1), rows.std(), rtol=0.1, atol=0.02)
    assert_allclose(
        np.maximum(even[:, [3_000]] - even, 0).mean(axis=1), rows.excess(even[:, 3_000]), atol=0.01 * rows.std().max()
    )
    draws = rows.sample(4_000, random_state=0)
    assert_allclose((draws <= quantiles[:, [3]]).mean(axis=1), rows.cdf(quantiles[:, 3]), atol=0.04)
    if step or not rows.point_masses.size:
        assert (rows.pdf(rows.mode()) >= rows.pdf(even).max(axis=1) * (1 - 1e-6)).all()
    if step:
        assert_array_equal(np.column_stack([draws, rows.mode()]) % step, 0)
        assert_allclose(rows.pmf([np.arange(-600, 900)]).sum(axis=1), 1, atol=1e-9)
    else:
        at = even[:, [700, 3_900]] + 0.0123
        assert_allclose((rows.cdf(at + 1e-5) - rows.cdf(at - 1e-5)) / 2e-5, rows.pdf(at), rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("n_rows", [150, 3_000])
def test_units_labels_and_order_change_nothing(model, n_rows):
    (X, y), queries = trips(n_rows), trips(40, seed=1)[0]
    expected = summary(model.fit(X, y), queries)
    assert_array_equal(np.vstack([summary(model, queries[at : at + 1]) for at in range(5)]), expected[:5])
    order = np.random.default_rng(0).permutation(n_rows)
    for change in (lambda x: x + 1.7e9, lambda x: x * 1e-6, lambda x: x * 1e6):
        moved, asked = (table.assign(km=change(table["km"])) for table in (X, queries))
        assert_allclose(summary(model.fit(moved, y), asked), expected, rtol=1e-4)
    renamed, asked = (table.replace({"bike": "z", "bus": "a"}) for table in (X, queries))
    assert_allclose(summary(model.fit(renamed.iloc[order], y[order]), asked), expected, rtol=1e-9)
    assert_allclose(summary(model.fit(X, y * 1e-6 - 1), queries), expected * 1e-6 - 1, atol=1e-9)


@pytest.mark.parametrize("target", ["plain", "counts"])
def test_counts_equal_repeated_rows(model, target):
    (X, y), counts = trips(300), np.random.default_rng(0).integers(0, 4, 300)
    y, rows = TARGETS[target](y), np.repeat(np.arange(300), counts)
    expected = summary(model.fit(X.iloc[rows], y[rows]), X)
    assert_allclose(summary(model.fit(X, np.where(counts, y, np.nan), counts), X), expected, rtol=1e-9)


def test_the_size_of_sampling_weights_does_not_matter(model):
    (X, y), weight = trips(300), np.random.default_rng(0).lognormal(size=300)
    assert_allclose(summary(model.fit(X, y, 1e-9 * weight), X), summary(model.fit(X, y, weight), X), rtol=1e-5)


def test_frames_agree_and_are_not_held(model):
    X, y = trips(200)
    expected = summary(model.fit(X, y), X)
    assert_array_equal(summary(model.fit(pl.from_pandas(X), pl.Series(y)), X[X.columns[::-1]]), expected)
    numbers = X[["km", "hour"]].to_numpy().copy()
    rows, expected = model.fit(numbers, y).predict_distribution(numbers), model.predict(numbers)
    numbers[:], y[:] = 0, 0
    assert_array_equal(rows.mean(), expected)


@pytest.mark.parametrize("target", TARGETS)
def test_a_saved_model_gives_the_same_answers(model, target, tmp_path):
    X, y = trips(400)
    od.save(model.fit(X, TARGETS[target](y)), tmp_path / "m.odds")
    queries = X.assign(km=X["km"].mask(X.index % 5 == 0), mode=X["mode"].mask(X.index % 7 == 0, "boat"))
    assert_array_equal(summary(od.load(tmp_path / "m.odds"), queries), summary(model, queries))


@pytest.mark.parametrize("name", MODELS)
def test_released_files_still_give_their_answers(name):
    released = json.loads((FIXTURES / "format1-conditional.json").read_text())
    assert_allclose(
        summary(od.load(FIXTURES / f"format1-conditional-{name}.odds"), released["rows"]), released[name], rtol=1e-6
    )


def test_shapes_follow_the_question():
    X, y = trips(100)
    rows = od.ConditionalDensity().fit(X, y).predict_distribution(X[:3])
    assert rows.cdf(20).shape == rows.cdf([1, 2, 3]).shape == rows.quantile(0.5).shape == rows.mode().shape == (3,)
    assert rows.quantile([0.1, 0.5, 0.9]).shape == rows.pdf([[1, 2, 3]]).shape == rows.sample(3).shape == (3, 3)
    assert rows[0].sf([1, 2, 3, 4]).shape == (4,) and len(rows[[True, False, True]]) == 2
    assert rows[:0].mean().shape == (0,) and rows[:0].quantile([0.1, 0.9]).shape == (0, 2)
    assert_array_equal(rows.cdf([-np.inf, np.nan, np.inf]), [0, np.nan, 1])
    assert_array_equal(rows.pdf([-np.inf, np.nan, np.inf]), [0, np.nan, 0])
    assert_array_equal(np.isnan(rows.quantile([0.9, np.nan, 0.1])[0]), [False, True, False])
    with pytest.raises(od.InputError, match=r"3 rows.*\[values\]"):
        rows.cdf([1, 2])
    with pytest.raises(od.InputError, match="from 0 to 1"):
        rows.quantile(90)


@pytest.mark.parametrize(
    ("X", "y", "mean"),
    [
        ([[1.0]], [2.5], 2.5),
        ([[1.0], [2.0]], [7, 7], 7),
        ([[1.0]] * 30, [0.1 + 0.2] * 29 + [0.3], 0.3),
        ([[1.0], [1.0]], [1.5, 2.5], 2),
    ],
)
def test_tables_with_almost_nothing_in_them(X, y, mean):
    rows = od.ConditionalDensity().fit(X, y).predict_distribution([[5.0], [np.nan]])
    assert_allclose(rows.mean(), mean, rtol=0.05)
    assert np.isfinite([rows.median(), rows.mode(), rows.var()]).all()


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, [1, np.nan, 3], "column 'y', row 1: the target is missing"),
        ({}, [1, 2, np.inf], "row 2: inf is not a finite number"),
        ({}, ["1", "two", "3"], "row 1: 'two' is not a number"),
        ({"bounds": (0, 2)}, [1, 2, 3], "row 2: 3 is outside the bounds"),
        ({"bounds": (2, 0)}, [1, 2, 3], "low below high"),
        ({"whole_numbers": True}, [1, 2.5, 3], "row 1: 2.5 is not a whole number"),
        ({"loss": "huber"}, [1, 2, 3], "loss must be one of"),
        ({"trend": "yes"}, [1, 2, 3], "trend must be"),
        ({"density": od.Histogram()}, [1, 2, 3], "KDE, GaussianMixture or Gaussian"),
        ({"density": od.KDE(kernel="box")}, [1, 2, 3], "Gaussian kernel"),
        ({"density": od.KDE([1, 2, 3])}, [1, 2, 3], "each of the 1 columns and then y"),
        ({"density": od.KDE(bounds=(0, 9)), "bounds": (0, 9)}, [1, 2, 3], "not to both"),
    ],
)
def test_mistakes_are_named(settings, y, message):
    with pytest.raises(od.InputError, match=message):
        od.ConditionalDensity(**settings).fit([[0.0], [1.0], [2.0]], y)


def test_limits_are_refused():
    with pytest.raises(od.InputError, match="limit of 500"):
        od.ConditionalDensity().fit(np.zeros((3, 501)), [1, 2, 3])
    model = od.ConditionalDensity().fit(pd.DataFrame({"km": [1.0, 2, 3]}), [1, 2, 3])
    with pytest.raises(od.InputError, match="column 'km', row 1: inf"):
        model.predict({"km": [1, np.inf]})


def test_plots_show_the_answers():
    X, y = trips(300)
    rows = od.ConditionalDensity().fit(X, pd.Series(y, name="minutes")).predict_distribution(X)
    ax = rows[:2].plot(Figure().subplots())
    assert ax.get_xlabel() == "minutes"
    assert_allclose(ax.lines[1].get_ydata(), rows[1].pdf(ax.lines[1].get_xdata()))
    assert_allclose(rows.plot(Figure().subplots()).lines[0].get_ydata(), np.sort(rows.median()))
