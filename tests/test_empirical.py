import numpy as np
import pandas as pd
import pytest
from samples import KINDS, TRAVEL, any_weights
from scipy import stats

import oddsmith as od

DIE = [3, 2, 5, 1, 2, 6, 2, 5, 5, 3]


def test_the_worked_figures():
    model = od.Empirical().fit(TRAVEL)
    assert model.probability(lambda minutes: minutes < 60) == 0.3
    assert model.cdf([49, 50, 57, 65, 84]).tolist() == [0, 0.1, 0.2, 0.4, 1]
    assert od.Empirical().fit([0, 0, 0, 0, 1, 0, 0, 1, 0, 0]).pmf([0, 1]).tolist() == [0.8, 0.2]
    assert od.Empirical().fit(DIE).pmf(range(1, 7)).tolist() == [0.1, 0.3, 0.2, 0, 0.3, 0.1]


def test_missing_values_are_not_in_the_ecdf():
    with pytest.warns(od.LeftOutWarning):
        model = od.Empirical().fit([1, 2, np.nan, np.nan])
    assert (model.cdf(100), model.n_observed_) == (1, 2) and np.isnan(model.cdf(np.nan))


@pytest.mark.parametrize("limit", [0, 60, 100])
def test_the_interval_is_clopper_and_pearsons(limit):
    estimate = od.Empirical().fit(TRAVEL, sample_weight=np.full(10, 3)).probability(lambda x: x < limit, 0.9)
    assert estimate.interval == pytest.approx(tuple(stats.binomtest(round(30 * estimate), 30).proportion_ci(0.9)))


def test_the_band_covers_the_whole_cdf():
    covered = 0
    for values in np.random.default_rng(0).random((300, 40)):
        edges = np.append(values, np.nextafter(values, 0))
        low, high = od.Empirical().fit(values).cdf_band(edges, 0.8)
        covered += ((low <= edges) & (edges <= high)).all()
    assert 0.77 < covered / 300 < 0.9


def test_quantiles_match_numpy():
    values, shares = np.random.default_rng(0).integers(0, 30, 64), np.arange(129) / 128
    assert np.array_equal(
        od.Empirical().fit(values).quantile(shares), np.quantile(values, shares, method="inverted_cdf")
    )
    assert od.Empirical().fit(range(1, 101)).quantile(np.arange(1, 101) / 100).tolist() == list(range(1, 101))


@pytest.mark.parametrize("kind", ["normal", "tied", "outliers"])
@pytest.mark.parametrize("n_columns", [1, 2, 3, 5])
@pytest.mark.parametrize("n_rows", [30, 1_501])
def test_the_joint_ecdf_equals_counting(kind, n_columns, n_rows):
    random = np.random.default_rng([n_columns, n_rows, len(kind)])
    X, weight = KINDS[kind](random, (n_rows, n_columns)), any_weights(random, n_rows)
    queries = np.vstack(
        [X, KINDS[kind](random, (700, n_columns)), random.choice([-np.inf, 0, np.inf], (20, n_columns))]
    )
    model = od.Empirical().fit(X, sample_weight=weight)
    for found, inside in ((model.cdf, queries[:, None] >= X), (model.sf, queries[:, None] < X)):
        np.testing.assert_allclose(found(queries), np.average(inside.all(axis=2), 1, weight), rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("labels", [[0, 100], ["b", "a"], [True, False], [0.5, -7]])
def test_category_codes_are_like_any_other_labels(labels):
    model = od.Empirical(smoothing=1).fit(pd.Series([labels[0]] * 3 + [labels[1]], dtype="category"))
    assert model.pmf(labels) == pytest.approx([4 / 6, 2 / 6])
    assert model.probability(lambda values: values == labels[1]) == 0.25
    assert set(model.sample(100, 0).tolist()) == set(model.values_.tolist()) == set(labels)


def test_the_pmf_of_mixed_rows():
    frame = pd.DataFrame({"shop": ["a", "A ", "b", "b"], "items": [1, 1, 1, 2], "paid": [True, True, False, True]})
    model = od.Empirical().fit(frame)
    assert model.values_.tolist() == [["A", 1, True], ["b", 1, False], ["b", 2, True]]
    assert model.probabilities_.tolist() == [0.5, 0.25, 0.25]
    assert model.pmf([["a", 1, True], ["b", 2, False], ["c", 1, True]]).tolist() == [0.5, 0, 0]
    assert model.pmf(frame[["paid", "items", "shop"]]).tolist() == [0.5, 0.5, 0.25, 0.25]
    assert model.probability(lambda rows: (rows["shop"] == "b") & rows["paid"]) == 0.25
    assert od.Empirical(smoothing=1).fit(frame).pmf(["b", 2, False]) == pytest.approx(1 / 12)
    with pytest.raises(od.InputError, match="column 'shop': it holds categories"):
        model.cdf(frame)


def test_smoothing_spreads_over_the_support(tmp_path):
    die = od.Empirical(1, range(1, 7)).fit(DIE)
    assert 16 * die.pmf([1, 4, 7]) == pytest.approx([2, 1, 0])
    assert 16 * die.cdf(4) == pytest.approx(10) and die.quantile(0.6) == 4
    od.save(od.Empirical(0.5, ["red", "green", "blue"]).fit(["red", "red", "blue"]), tmp_path / "m.odds")
    assert 4.5 * od.load(tmp_path / "m.odds").pmf(["red", "green", "pink"]) == pytest.approx([2.5, 0.5, 0])
    with pytest.raises(od.InputError, match="row 5: 6 is not in the support"):
        od.Empirical(1, range(6)).fit(DIE)


def test_a_bad_event_or_setting_names_its_cause():
    model = od.Empirical().fit(TRAVEL)
    for call, message in [
        (lambda: model.probability(60), "a function of the rows"),
        (lambda: model.probability(lambda x: x - 60), "True or False for each of 10 rows"),
        (lambda: model.probability(lambda x: x < 60, 95), "level must be"),
        (lambda: od.Empirical(-1).fit(TRAVEL), "smoothing"),
        (lambda: od.Empirical(support=6).fit(TRAVEL), "possible values"),
    ]:
        with pytest.raises(od.InputError, match=message):
            call()


def test_float32_decimals_equal_what_was_typed():
    values = np.array([0.1, 0.2, 0.3, 0.7, 0.9], np.float32)
    model = od.Empirical().fit(values)
    assert model.cdf([0.3, 0.7]).tolist() == [0.6, 0.8] and model.box_probability(0.1, 0.3) == 0.4
    assert model.pmf(0.7) == model.pmf(float(values[3])) == model.probability(lambda x: x == 0.7) == 0.2


@pytest.mark.parametrize("first", [2**53, 4000123412341234001])
def test_long_codes_stay_apart(first):
    codes = [first, first + 1, first + 2, first + 2]
    for data in (codes, pd.Series(codes), [str(code) for code in codes]):
        model = od.Empirical().fit(data)
        assert model.values_.tolist() == codes[:3] and model.pmf(codes[1:3]).tolist() == [0.25, 0.5]
    assert od.Empirical().fit([first, 2 * first]).cdf(1.5 * first) == 0.5


def test_booleans_may_be_missing_in_a_query():
    model = od.Empirical().fit([True, False, True, True])
    assert model.values_.dtype == bool
    np.testing.assert_array_equal(model.pmf([True, None]), [0.75, np.nan])
