"""Conditional densities against brute-force sums and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from sklearn.model_selection import KFold

import oddsmith as od
from benchmarks import datasets

SHARES = [1e-9, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6]


def textbook(bandwidth, **settings):
    return od.ConditionalDensity(od.KDE(bandwidth), **settings)


def weights_of(queries, X, widths, weight=1.0):
    logs = np.log(weight) - np.nansum(((queries[:, None] - X) / widths) ** 2, axis=2) / 2
    return special.softmax(logs, axis=1)


def test_a_query_far_from_the_data_takes_after_the_nearest_row():
    x = np.arange(4.0)[:, None]
    far = textbook(0.5).fit(x, x[:, 0] ** 2).predict_distribution([[30], [1e140], [-1e12]])
    assert_allclose(far.pdf([9, 9, 0]), 0.797885, atol=5e-7)
    assert_allclose(far.mean(), [9, 9, 0], atol=1e-12)
    assert_allclose(far.logpdf(1009)[0], stats.norm.logpdf(1009, 9, 0.5))


@pytest.mark.parametrize("seed", range(6))
def test_given_bandwidths_give_the_textbook_sums(seed):
    random = np.random.default_rng(seed)
    n_rows, n_columns = random.integers(3, 400), random.integers(1, 5)
    X, queries = random.standard_t(4, (n_rows, n_columns)), 2 * random.normal(size=(30, n_columns))
    y, weight = X[:, 0] ** 2 + random.normal(size=n_rows), random.lognormal(size=n_rows)
    *widths, width = random.uniform(0.2, 1, n_columns + 1)
    queries[::7, 0] = np.nan
    rows = textbook([*widths, width]).fit(X, y, weight).predict_distribution(queries)
    shares, values = weights_of(queries, X, widths, weight), 4 * random.normal(size=30)
    z = (values[:, None] - y) / width
    assert_allclose(rows.logpdf(values), special.logsumexp(stats.norm.logpdf(z), 1, shares / width), rtol=1e-9)
    assert_allclose(rows.cdf(values), (shares * stats.norm.cdf(z)).sum(1), rtol=1e-9, atol=1e-290)
    assert_allclose(rows.sf(values), (shares * stats.norm.sf(z)).sum(1), rtol=1e-9, atol=1e-290)
    assert_allclose(rows.mean(), shares @ y, rtol=1e-10)
    assert_allclose(rows.var(), shares @ y**2 - (shares @ y) ** 2 + width**2, rtol=1e-9)
    assert_allclose(
        rows.excess(values), width * (shares * (z * stats.norm.cdf(z) + stats.norm.pdf(z))).sum(1), atol=1e-10
    )
    reached = np.einsum("rn,rkn->rk", shares, stats.norm.cdf((rows.quantile(SHARES)[..., None] - y) / width))
    assert_allclose(reached, np.tile(SHARES, (30, 1)), rtol=1e-9)
    grid = np.linspace(y.min(), y.max(), 4_001)
    assert (rows.pdf(rows.mode()) >= (shares @ stats.norm.pdf(grid, y[:, None], width)).max(1) * (1 - 1e-9)).all()


@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_many_densities_are_within_rtol(n_columns):
    random = np.random.default_rng(0)
    X, queries = random.normal(size=(3_000, n_columns)), 2 * random.normal(size=(400, n_columns))
    y, values = X.sum(1) + random.normal(size=3_000), 4 * random.normal(size=400)
    queries[0, 0], queries[1, 0], values[2] = np.nan, 1e7, 1e5
    expected = special.logsumexp(stats.norm.logpdf(values[:, None], y, 0.3), 1, weights_of(queries, X, 0.3))
    assert_allclose(textbook(0.3).fit(X, y).predict_distribution(queries).logpdf(values), expected, 1e-9, 1e-6)


def test_a_rule_takes_its_widths_from_the_joint_kde():
    X = np.random.default_rng(0).normal(size=(90, 3)) * [1, 50, 0.1]
    assert_allclose(textbook("scott").fit(X[:, :2], X[:, 2]).bandwidth_, od.KDE("scott").fit(X).bandwidth_)


def test_levels_are_one_apart():
    model = textbook([1.0, 0.1]).fit({"kind": ["a", "b", "c"]}, [0.5, 10.5, 20.5])
    other = np.exp(-0.5)
    assert_allclose(model.predict({"kind": ["a", "new", None]}), [(0.5 + 31 * other) / (1 + 2 * other), 10.5, 10.5])


@pytest.mark.parametrize("bounds", [(0, None), (None, 1), (0, 1)])
@pytest.mark.parametrize("width", [0.03, 0.4, 5.0])
def test_bounds_reflect_as_a_kde_does(bounds, width):
    y = np.random.default_rng(0).beta(0.7, 2, 60)
    row = textbook([np.inf, width], bounds=bounds).fit(y[::-1, None], y).predict_distribution([[0.0]])
    kde, values = od.KDE(width, bounds=bounds, rtol=0).fit(y), np.linspace(-0.5, 1.5, 21)
    assert_allclose(row.pdf(values), kde.pdf(values), rtol=1e-7, atol=1e-15)
    assert_allclose(row.cdf(values), kde.cdf(values), rtol=1e-7, atol=1e-14)
    assert_allclose(row.quantile([0, 0.01, 0.5, 0.99, 1])[0], kde.quantile([0, 0.01, 0.5, 0.99, 1]), rtol=1e-7)
    grid = np.linspace(*kde.quantile([1e-14, 1 - 1e-14]), 40_001)
    mean = np.trapezoid(grid * (heights := kde.pdf(grid)), grid)
    assert_allclose([row.mean()[0], row.var()[0]], [mean, np.trapezoid((grid - mean) ** 2 * heights, grid)], 1e-5)
    assert row.pdf(row.mode()) >= heights.max() * (1 - 1e-7)


@pytest.mark.parametrize("bounds", [None, (0, None), (0, 12)])
@pytest.mark.parametrize("width", [0.1, 0.7, 1.9, 2.1, 6.0])
def test_a_whole_target_is_the_rounded_estimate(bounds, width):
    y = np.random.default_rng(1).binomial(12, 0.2, 50)
    row = textbook([np.inf, width], bounds=bounds).fit(y[::-1, None], y).predict_distribution([[0]])
    walls = bounds and (-0.5, bounds[1] and 12.5)
    values = np.arange(-70.0, 90)
    chances = od.KDE(width, bounds=walls, rtol=0).fit(y).box_probability(values - 0.5, values + 0.5)
    assert_allclose(row.pmf(values), chances, atol=1e-12)
    assert_allclose(row.pdf(values + 0.3), chances, atol=1e-12)
    assert_array_equal(row.pmf(values + 0.3), 0)
    assert_allclose(row.cdf(values), np.cumsum(chances), atol=1e-12)
    assert_allclose(row.cdf(values + 0.9), np.cumsum(chances), atol=1e-12)
    assert_allclose(row.below(values), np.cumsum(chances) - chances, atol=1e-12)
    assert_allclose(row.below(values + 0.1), np.cumsum(chances), atol=1e-12)
    assert_allclose(row.sf(values), 1 - np.cumsum(chances), atol=1e-12)
    assert_array_equal(row.quantile(SHARES)[0], values[np.searchsorted(np.cumsum(chances), SHARES)])
    assert_allclose(row.mean(), chances @ values, atol=2e-4)
    assert_allclose(row.var(), chances @ values**2 - (chances @ values) ** 2, rtol=3e-4)
    assert_allclose(row.excess([3, 3.4]), [chances @ np.maximum(at - values, 0) for at in (3, 3.4)], atol=2e-4)
    assert row.mode() == values[chances.argmax()]


def two_peaks(n_rows, seed):
    """The taller peak is the lighter one, and the median lies in the other."""
    random = np.random.default_rng(seed)
    x, narrow = random.normal(size=n_rows), random.random(n_rows) < 0.35
    return x[:, None], 2 * x + np.where(narrow, random.normal(-4, 0.3, n_rows), random.normal(2, 1.5, n_rows))


@pytest.mark.parametrize("density", [None, od.GaussianMixture()], ids=["kde", "mixture"])
def test_mean_median_and_mode_of_two_peaks_all_differ(density):
    def cdf(y):
        return 0.35 * stats.norm.cdf(y, -4, 0.3) + 0.65 * stats.norm.cdf(y, 2, 1.5)

    model, queries = od.ConditionalDensity(density).fit(*two_peaks(20_000, 0)), np.array([[-0.5], [0.0], [0.6]])
    answers = {"squared": -0.1, "absolute": optimize.brentq(lambda y: cdf(y) - 0.5, -9, 9), "zero_one": -4}
    for loss, answer in answers.items():
        assert_allclose(model.set_params(loss=loss).predict(queries), 2 * queries[:, 0] + answer, atol=0.2)
    rows, grid = model.predict_distribution(queries), np.linspace(-7, 7, 57)
    assert_allclose(rows.cdf([grid]), cdf(grid - 2 * queries), atol=0.04)


def test_one_gaussian_is_least_squares():
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3)) @ random.normal(size=(3, 3))
    y, model = X @ [1, -2, 0.5] + random.normal(size=200), od.ConditionalDensity(od.Gaussian())
    for known in ([0, 1, 2], [0, 2], []):
        design, queries = np.column_stack([np.ones(200), X[:, known]]), np.full((200, 3), np.nan)
        fitted, queries[:, known] = design @ np.linalg.lstsq(design, y)[0], X[:, known]
        rows = model.fit(X, y).predict_distribution(queries)
        assert_allclose(rows.quantile(0.9), stats.norm.ppf(0.9, fitted, (y - fitted).std()), atol=1e-8)


def test_a_mixture_gives_its_joint_over_its_marginal():
    X, y = two_peaks(500, 1)
    joint = od.GaussianMixture(2).fit(np.column_stack([X, y]))
    expected = joint.logpdf(np.column_stack([X, y])) - joint.marginal(0).logpdf(X)
    assert_allclose(
        od.ConditionalDensity(od.GaussianMixture(2)).fit(X, y).predict_distribution(X).logpdf(y), expected, atol=1e-3
    )


def curved(n_rows, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (n_rows, 3))
    mean, spread = np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1] / 2, 0.3 + 0.15 * X[:, 0] ** 2
    return X, random.normal(mean, spread), stats.norm(mean, spread)


def test_more_rows_come_closer_to_the_truth_and_noise_drops_out():
    queries, values, truth = curved(4_000, 9)
    for n_rows, most in ((300, 0.2), (3_000, 0.06), (120_000, 0.012)):
        model = od.ConditionalDensity().fit(*curved(n_rows, 0)[:2])
        rows = model.predict_distribution(queries)
        assert (truth.logpdf(values) - rows.logpdf(values)).mean() < most
        assert model.unused_columns_ == ["x2"] and model.bandwidth_[2] == np.inf
        assert_array_equal(model.predict(queries[:50] * [1, 1, -99]), rows[:50].mean())
    low, high = rows.interval(0.9)
    assert abs((truth.cdf(high) - truth.cdf(low)).mean() - 0.9) < 0.01


def test_the_trend_is_followed_only_where_it_helps():
    random = np.random.default_rng(0)
    X, queries = random.uniform(size=(400, 4)), random.uniform(size=(500, 4))
    y = X @ [9, 7, -8, 5] + 0.1 * random.normal(size=400)
    errors = {
        trend: np.std(od.ConditionalDensity(trend=trend).fit(X, y).predict(queries) - queries @ [9, 7, -8, 5])
        for trend in ("auto", False)
    }
    assert errors["auto"] < 0.03 < 0.3 < errors[False]
    # Here the peaks stay put, and only their shares move.
    x = random.uniform(size=(3_000, 1))
    model = od.ConditionalDensity().fit(x, 10 * (random.random(3_000) < x[:, 0]) + random.normal(0, 0.2, 3_000))
    assert model.trend_columns_ == []
    assert_allclose(model.predict_distribution([[0.2], [0.7]]).sf(5), [0.2, 0.7], atol=0.06)


@pytest.mark.parametrize("density", [None, od.GaussianMixture()], ids=["kde", "mixture"])
@pytest.mark.parametrize("share_missing", [0, 0.2])
def test_what_is_not_known_is_integrated_out(density, share_missing):
    random = np.random.default_rng(0)
    x, group = random.normal(size=6_000), random.integers(2, size=6_000)
    y = 3 * x + 12 * group + 0.5 * random.normal(size=6_000)
    table = pd.DataFrame(
        {"x": np.where(random.random(6_000) < share_missing, np.nan, x), "group": np.array(["a", "b"])[group]}
    )
    rows = (
        od.ConditionalDensity(density)
        .fit(table, y)
        .predict_distribution({"x": [np.nan, 1, 1, np.nan], "group": ["b", "new", None, None]})
    )
    grid, wide = np.linspace(-8, 20, 57), np.hypot(3, 0.5)

    def either(centre, spread):
        return (stats.norm.cdf(grid, centre, spread) + stats.norm.cdf(grid, centre + 12, spread)) / 2

    expected = [stats.norm.cdf(grid, 12, wide), either(3, 0.5), either(3, 0.5), either(0, wide)]
    assert_allclose(rows.cdf([grid]), expected, atol=0.08)


def test_a_gap_that_means_something_is_learned():
    random = np.random.default_rng(0)
    x, absent = random.normal(size=2_000), random.random(2_000) < 0.2
    model = od.ConditionalDensity().fit(
        np.where(absent, np.nan, x)[:, None], np.where(absent, 9, x) + random.normal(size=2_000)
    )
    assert_allclose(model.predict([[np.nan], [0.0]]), [9, 0], atol=0.2)


def test_counts_follow_poisson_and_are_never_negative():
    random = np.random.default_rng(0)
    x, queries = random.uniform(-1, 2, (20_000, 1)), np.array([[-0.7], [0.5], [1.7]])
    rows = od.ConditionalDensity().fit(x, random.poisson(np.exp(x[:, 0]))).predict_distribution(queries)
    assert rows.support == (0, np.inf, 1)
    assert_allclose(rows.pmf([np.arange(-2, 15)]), stats.poisson.pmf(np.arange(-2, 15), np.exp(queries)), atol=0.04)
    assert_array_equal(rows.below(0), 0)


def test_multiples_of_a_step_keep_their_ties():
    random = np.random.default_rng(0)
    x = random.uniform(size=(5_000, 1))
    row = od.ConditionalDensity().fit(x, 5 * random.binomial(8, 0.4, 5_000)).predict_distribution([[0.5]])
    assert_allclose([row.below(15), row.cdf(15)], stats.binom.cdf([[2], [3]], 8, 0.4), atol=0.02)
    assert row.median() == 15 and row.pmf(16) == 0


def test_a_point_mass_stays_a_point():
    random = np.random.default_rng(0)
    x = random.uniform(size=(10_000, 1))
    y = np.where(random.random(10_000) < x[:, 0], random.gamma(3, 100, 10_000), 0)
    rows = od.ConditionalDensity().fit(x, y).predict_distribution([[0.2], [0.8]])
    assert_allclose([rows.sf(0), 1 - rows.pmf(0), rows.mean() / 300], [[0.2, 0.8]] * 3, atol=0.05)
    assert_array_equal([rows.below(0), rows.quantile(0.1), rows.mode()], 0)
    assert rows.median()[0] == 0
    assert_allclose(rows.median()[1], stats.gamma.ppf(0.3 / 0.8, 3, scale=100), rtol=0.1)


def test_repeated_rows_do_not_vouch_for_each_other():
    X, y, _ = curved(300, 0)
    (queries, values, _), counts = curved(2_000, 1), np.random.default_rng(0).integers(5, 9, 300)
    scores = [
        od.ConditionalDensity().fit(X, y, weight).predict_distribution(queries).logpdf(values).mean()
        for weight in (None, counts)
    ]
    assert abs(scores[0] - scores[1]) < 0.05


@pytest.mark.parametrize("where", ["x", "y"])
def test_one_absurd_value_spoils_no_quantile(where):
    X, y, _ = curved(3_000, 0)
    queries, _, truth = curved(500, 1)
    (X[:, 0] if where == "x" else y)[7] = 999_999_999
    found = od.ConditionalDensity().fit(X, y).predict_distribution(queries).quantile([0.1, 0.5, 0.9])
    assert np.abs(found - truth.ppf([[0.1], [0.5], [0.9]]).T).mean() < 0.12


@pytest.mark.parametrize(("n_rows", "n_columns"), [(60, 100), (250, 300)])
def test_more_columns_than_rows_do_not_breed_confidence(n_rows, n_columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows + 1_000, n_columns))
    y = 2 * X[:, 0] + random.normal(size=len(X))
    model = od.ConditionalDensity().fit(X[:n_rows], y[:n_rows])
    low, high = model.predict_distribution(X[n_rows:]).interval(0.9)
    assert ((low < y[n_rows:]) & (y[n_rows:] < high)).mean() > 0.75
    assert "x0" not in model.unused_columns_ and len(model.unused_columns_) >= 0.95 * n_columns


def covered(rows, values):
    low, high = rows.interval(0.9)
    return ((low <= values) & (values <= high)).mean()


@pytest.mark.parametrize("most", [3, 4, 3_000])
def test_survey_weights_on_coarse_columns_do_not_memorise(most):
    random = np.random.default_rng(0)
    X = random.integers([18, 0, 0], [80, 2, 5], (4_000, 3))
    y = np.rint(X @ [0.3, 5, 0] + random.normal(40, 10, 4_000))
    model = od.ConditionalDensity().fit(X[:1_500], y[:1_500], random.integers(2 + most // 6, most, 1_500))
    assert 0.87 < covered(model.predict_distribution(X[1_500:]), y[1_500:]) < 0.94


def test_rows_that_tie_by_chance_still_count():
    random = np.random.default_rng(0)
    size = random.integers(4, size=8_000)
    y = 10 * size + random.choice([0, 1, 2], 8_000, p=[0.6, 0.1, 0.3])
    row = od.ConditionalDensity().fit(size[:, None], y).predict_distribution([[2]])
    assert_allclose(row.pmf([19, 20, 21, 22]), [0, 0.6, 0.1, 0.3], atol=0.03)


def test_a_crowd_of_equal_rows_does_not_drown_the_others():
    random = np.random.default_rng(0)
    x = np.append(random.uniform(1, 2, 500), np.zeros(20_000))
    model = od.ConditionalDensity().fit(x[:, None], (x > 0) * (5 * x + random.normal(0, 0.1, len(x))))
    assert_allclose(model.predict([[0], [1.2], [1.8]]), [0, 6, 9], atol=0.1)


def test_a_gap_in_a_column_that_only_the_kernel_uses_is_integrated_out():
    random = np.random.default_rng(0)
    X = random.normal(size=(3_000, 2))
    y = 5 * np.sign(X.prod(axis=1)) + random.normal(0, 0.3, 3_000)
    row = od.ConditionalDensity().fit(X, y).predict_distribution([[1, np.nan]])
    assert_allclose(row.quantile([0.25, 0.75]), [[-5, 5]], atol=0.15)
    twin = X[:, 0] + 0.2 * X[:, 1]
    model = od.ConditionalDensity().fit(np.column_stack([X[:, 0], twin]), (X[:, 0] > 0) * random.lognormal(size=3_000))
    assert_allclose(model.predict_distribution([[np.nan, 2], [np.nan, -2]]).pmf(0), [0, 1], atol=0.02)


def test_a_rare_level_with_a_huge_effect_is_no_outlier():
    random = np.random.default_rng(0)
    x, kind = random.random(5_000), np.where(np.arange(5_000) < 30, "rare", "usual")
    model = od.ConditionalDensity().fit(
        {"x": x, "kind": kind}, 5 * x + 1_000 * (kind == "rare") + random.normal(size=5_000)
    )
    assert_allclose(model.predict({"x": [0.5, 0.5], "kind": ["rare", "usual"]}), [1_002.5, 2.5], rtol=0.05)


def test_point_masses_follow_many_columns_and_end_the_support():
    random = np.random.default_rng(0)
    X = random.normal(size=(4_000, 10))
    model = od.ConditionalDensity().fit(X[:3_000], np.clip(X.sum(axis=1) + random.normal(0, 0.5, 4_000), -1, 4)[:3_000])
    rows, total = model.predict_distribution(X[3_000:]), X[3_000:].sum(axis=1)
    assert rows.support == (-1, 4, 0)
    assert np.abs(rows.pmf([[-1, 4]]) - stats.norm.cdf(np.column_stack([-1 - total, total - 4]) / 0.5)).mean() < 0.02


def test_a_heavy_tail_is_not_carried_out_of_all_proportion(tables):
    table = pd.read_csv(tables / "sales_fraud.csv").dropna(subset="Val").sample(7_000, random_state=1)
    y = table.pop("Val").to_numpy()
    means = od.ConditionalDensity().fit(table[:6_000], y[:6_000]).predict(table[6_000:])
    assert means.max() < 1.5 * y.max() and 0.6 < means.mean() / y.mean() < 1.6


@pytest.mark.parametrize(("name", "boosted", "allowed"), [("flights", 9.642, 1), ("diamonds", 114.4, 1.15)])
def test_real_tables_against_boosted_quantiles(tables, name, boosted, allowed):
    """`boosted` is HistGradientBoosting's loss on this split, as the benchmarks fit it."""
    X, y = datasets.numeric_table(name)
    train, test = next(KFold(5, shuffle=True, random_state=0).split(X))
    rows = od.ConditionalDensity().fit(X.iloc[train], y[train]).predict_distribution(X.iloc[test])
    assert datasets.pinball(y[test], rows.quantile(datasets.DECILES)) <= allowed * boosted
    assert 0.88 <= covered(rows, y[test]) <= 0.92


@pytest.mark.parametrize("as_labels", [False, True])
@pytest.mark.parametrize(
    ("n_values", "level", "jump", "chance"),
    [
        (24, lambda x: 0 * x, 1, lambda x: 0.3 * (x < 6)),
        (2, lambda x: x, 0, lambda x: 0 * x),
        (7, lambda x: 15 + 10 * (x > 4), 0, lambda x: 0 * x),
        (2, lambda x: 10 * x, 3, lambda x: 0.1 + 0 * x),
        (16, lambda x: 7 * x % 5 * 3, -1, lambda x: 2e-4 + 0 * x),
    ],
    ids=["empty cells", "a copy", "weekends", "far apart", "a few slips"],
)
def test_a_tally_of_coarse_columns_counts_in_full(n_values, level, jump, chance, as_labels):
    random = np.random.default_rng(0)
    x, values = random.integers(n_values, size=20_000), np.arange(n_values)
    y, spell = (
        level(x) + jump * (random.random(20_000) < chance(x)),
        (lambda x: np.char.add("v", x.astype(str))) if as_labels else np.array,
    )
    assert_allclose(
        od.ConditionalDensity().fit({"x": spell(x)}, y).predict({"x": spell(values)}),
        level(values) + jump * chance(values),
        atol=0.05,
    )


def test_routes_settle_distances(tables):
    flights = pd.read_csv(tables / "flights.csv")
    routes = flights[["origin", "dest"]]
    assert (
        np.abs(od.ConditionalDensity().fit(routes, flights["distance"]).predict(routes) - flights["distance"]).mean()
        < 1
    )


@pytest.mark.parametrize("n_rows", [12, 100])
def test_a_heavy_row_is_no_point_mass_and_no_bound(n_rows):
    for seed in range(5):
        random = np.random.default_rng(seed)
        X, weight = random.random((n_rows, 1)), np.ceil(20 + random.lognormal(3, 1.5, n_rows))
        rows = od.ConditionalDensity().fit(X, random.normal(4 * X[:, 0]), weight).predict_distribution(X)
        assert rows.support == (-np.inf, np.inf, 0) and not rows.point_masses.size


@pytest.mark.parametrize("density", [od.Gaussian(), od.GaussianMixture(2)], ids=str)
def test_in_a_mixture_a_level_speaks_for_a_missing_number(density):
    random = np.random.default_rng(0)
    kind = random.choice(["low", "high"], 2_000)
    x = random.normal(4 * (kind == "high"))
    model = od.ConditionalDensity(density).fit({"x": x, "kind": kind}, random.normal(2 * x))
    assert_allclose(model.predict({"x": [np.nan] * 2, "kind": ["low", "high"]}), [0, 8], atol=0.3)


def test_a_line_does_not_bounce_off_a_bound():
    x = np.linspace(0, 1, 200)
    model = od.ConditionalDensity(od.Gaussian(), bounds=(0, None)).fit(
        x[:, None], np.abs(10 - 10 * x + np.sin(99 * x) / 2)
    )
    assert model.predict([[2], [9]]).max() < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_weekly_season_is_found_in_a_date(seed):
    random = np.random.default_rng(seed)
    days, other = random.integers(700, size=6_000), random.normal(size=6_000)
    table, mean = (
        pd.DataFrame({"date": np.datetime64("2024-01-01") + days, "other": other}),
        5.0 * (days % 7 > 4) + other,
    )
    model = od.ConditionalDensity().fit(table[:5_000], random.normal(mean)[:5_000])
    assert np.abs(model.predict(table[5_000:]) - mean[5_000:]).mean() < 0.6


def test_a_skewed_sum_is_not_taken_for_a_product():
    random = np.random.default_rng(0)
    X = random.lognormal(0, 1.5, (3_000, 6))
    y = X.sum(axis=1) * random.normal(1, 0.02, 3_000)
    medians = od.ConditionalDensity(loss="absolute").fit(X[:2_500], y[:2_500]).predict(X[2_500:])
    assert np.median(np.abs(medians / X[2_500:].sum(axis=1) - 1)) < 0.01


def test_an_interval_can_reach_a_bound_that_rows_lie_on():
    random = np.random.default_rng(0)
    x = random.uniform(size=(4_000, 1))
    y = 5.25 + random.poisson(12 * x[:, 0]) / 2
    row = od.ConditionalDensity().fit(x, y).predict_distribution([[0.05]])
    assert row.interval(0.9).lower == 5.25
    assert_allclose(row.pmf(5.25), np.exp(-0.6), atol=0.1)
