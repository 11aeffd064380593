import numpy as np
import pandas as pd
import pytest
from samples import KINDS, TRAVEL

import oddsmith as od


def test_the_travel_times():
    model = od.Histogram(5, (45, 90)).fit(TRAVEL)
    assert model.probabilities_ == pytest.approx([0.1, 0.2, 0.3, 0.3, 0.1])
    assert model.pdf([44.9, 45, 71.9, 72, 81, 90, 90.1]) * 9 == pytest.approx([0, 0.1, 0.3, 0.3, 0.1, 0.1, 0])
    assert len(od.Histogram().fit(TRAVEL).counts_) == 4


@pytest.mark.parametrize("bins", [10, np.linspace(0, 1, 11)])
@pytest.mark.parametrize("values", [np.arange(10) / 10, np.arange(10) * 0.1, np.cumsum([0] + [0.1] * 9)])
def test_decimal_edges_hold_one_each(bins, values):
    model = od.Histogram(bins, (0, 1)).fit(values)
    assert model.counts_.tolist() == [1] * 10
    assert model.pdf(values) == pytest.approx(1)


def test_cents_fall_in_their_own_bins():
    for low in (-3, 1_000, 1_700_000_000):
        values = np.array([float(f"{low + cents / 100:.2f}") for cents in range(700)])
        assert (od.Histogram(700, (low, low + 7)).fit(values).counts_ == 1).all()


def test_a_rule_is_capped_and_no_spread_is_one_bin():
    assert len(od.Histogram("fd").fit([*range(1, 8), 1e12]).counts_) == 100
    for rule in ("sqrt", "sturges", "scott", "fd", "cv"):
        for values in ([0.3, 0.1 + 0.2], [5], [1e30] * 3):
            model = od.Histogram(rule).fit(values)
            assert model.counts_.tolist() == [len(values)] and np.isfinite(model.pdf(values)).all()


def test_an_unknown_rule_names_its_column():
    with pytest.raises(od.InputError, match=r"column 'cost'.*'sturges'.*but is 'sturgis'"):
        od.Histogram(["fd", "sturgis"]).fit({"size": [1.0, 2.0, 4.0], "cost": [3.0, 5.0, 9.0]})


def test_uneven_bins():
    model = od.Histogram([0, 1, 10]).fit([0.1, 0.2, 0.3, 5])
    assert model.cdf([1, 5.5]).tolist() == [0.75, 0.875]
    assert model.pdf([0.5, 10]) == pytest.approx([0.75, 0.25 / 9])


@pytest.mark.parametrize("rule", ["sqrt", "sturges", "scott", "fd"])
@pytest.mark.parametrize("n_rows", [16, 100, 5_001])
def test_rules_match_numpy(rule, n_rows):
    values = np.random.default_rng(n_rows).gamma(2, size=n_rows)
    counts, edges = np.histogram(values, rule)
    model = od.Histogram(rule).fit(values)
    np.testing.assert_allclose(model.edges_[0], edges)
    assert np.array_equal(model.counts_, counts)


def test_cross_validation_follows_the_detail_and_not_the_ties():
    random = np.random.default_rng(0)
    smooth, spiky = random.random(5_000), np.append(random.random(4_000), random.normal(0.5, 0.004, 1_000))
    assert len(od.Histogram("cv").fit(smooth).counts_) < 10 < 50 < len(od.Histogram("cv").fit(spiky).counts_)
    assert len(od.Histogram("cv").fit(np.repeat([1, 2, 3], 5)).counts_) <= 3


@pytest.mark.filterwarnings("ignore::oddsmith.LeftOutWarning")
@pytest.mark.parametrize("kind", ["normal", "heavy-tailed", "tied", "outliers"])
@pytest.mark.parametrize("sizes", [(1,), (37,), (90_000,), (20, 3), (400, 300), (5, 6, 7)], ids=str)
@pytest.mark.parametrize("even", [True, False])
def test_counts_match_numpy_in_every_layout(kind, sizes, even):
    random = np.random.default_rng(len(sizes))
    X, weight = KINDS[kind](random, (70_001, len(sizes))), random.random(70_001)
    edges = [
        np.linspace(-4.1, 500, size + 1) if even else np.sort([-3, 500, *random.normal(0, 0.5, size - 1)])
        for size in sizes
    ]
    model = od.Histogram(sizes, (-4.1, 500)) if even else od.Histogram(edges)
    for layout in (
        X,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[::-1, ::2][::-1],
        pd.DataFrame(X).astype({0: object}),
    ):
        assert np.array_equal(model.fit(layout).counts_, np.histogramdd(X, edges)[0])
    assert model.outside_ == len(X) - model.counts_.sum()
    np.testing.assert_allclose(model.fit(X, sample_weight=weight).counts_, np.histogramdd(X, edges, weights=weight)[0])


@pytest.mark.parametrize("n_columns", [6, 40])
def test_many_columns_store_only_their_occupied_cells(n_columns):
    X = np.random.default_rng(0).random((500, n_columns))
    model = od.Histogram(100, (0, 1)).fit(np.vstack([X, X[:1]]))
    assert model.cells_.shape == (500, n_columns) and model.cell_counts_.sum() == 501
    assert model.logpdf(X[:2]) == pytest.approx(np.log(np.array([2, 1]) / 501) + n_columns * np.log(100))
    assert model.pdf(np.full(n_columns, 0.5)) == 0
    assert np.array_equal(model.marginal(3).counts_, np.histogram([*X[:, 3], X[0, 3]], 100, (0, 1))[0])
    with pytest.raises(od.InputError, match="too many to hold"):
        _ = model.counts_


def test_rows_outside_or_missing_are_reported():
    with pytest.warns(od.LeftOutWarning) as caught:
        model = od.Histogram(2, (0, 1)).fit([0.2, 0.7, 3, np.nan])
    assert ["outside" in str(caught[0].message), "missing" in str(caught[1].message)] == [True, True]
    assert (model.outside_, model.n_missing_, model.cdf(1)) == (1, 1, 1)
    with pytest.raises(od.InputError, match="row 1: inf is not a finite number"):
        od.Histogram(2, (0, 1)).fit([0.2, np.inf])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bins": 0}, "from 1 to"),
        ({"bins": 10**12}, "from 1 to 10,000,000"),
        ({"bins": 2.5}, "a whole number"),
        ({"bins": "auto"}, "one of 'sqrt'.*but is 'auto'"),
        ({"bins": [0, 2, 1]}, "each above the last"),
        ({"bins": [0, np.inf]}, "finite"),
        ({"bins": [10, 20]}, "no row is within"),
        ({"range": (10, 20)}, "no row is within"),
        ({"range": (1, 1)}, "low below high"),
        ({"bins": 1_000, "range": (1, 1 + 1e-14)}, "too narrow"),
    ],
)
def test_bad_settings_name_their_cause(settings, message):
    with pytest.raises(od.InputError, match=message):
        od.Histogram(**settings).fit([1, 2, 3])


@pytest.mark.parametrize("bins", [10, np.linspace(0, 1, 11)])
def test_float32_decimals_hold_one_each(bins, tmp_path):
    values = (np.arange(10) / 10).astype(np.float32)
    od.save(od.Histogram(bins, (0, 1)).fit(values), tmp_path / "m.odds")
    assert od.load(tmp_path / "m.odds").counts_.tolist() == [1] * 10
    assert od.Histogram(2, (0, 0.3)).fit(values[:4]).counts_.tolist() == [2, 2]


def test_edges_may_be_dates():
    days, months = pd.Series(pd.date_range("2024-01-01", periods=50)), pd.date_range("2024-01-01", periods=3, freq="MS")
    for edges in (months, months.to_numpy(), ["2024-01-01", "2024-02-01", "2024-03-01"]):
        assert od.Histogram(edges).fit(days).counts_.tolist() == [31, 19]
