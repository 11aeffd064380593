import math

import numpy as np
import pandas as pd
import pytest
from samples import TRAVEL, normal_quantiles
from scipy import integrate, stats

import oddsmith as od
from benchmarks.kde_reference import log_density

MATRIX = np.array([[0.5, 0.3], [0.3, 0.4]])


def test_an_empty_region_has_its_true_log_density():
    angles = np.arange(81) * 2 * np.pi / 81
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    assert od.KDE(0.05).fit(circle).logpdf([0, 0]) == pytest.approx(-195.8464, abs=1e-4)


def test_one_outlier_does_not_move_the_bulk():
    model = od.KDE(0.4).fit(np.append(normal_quantiles(99), 10_000))
    assert model.pdf(0) == pytest.approx(0.366704, abs=1e-6)
    assert model.grid(2, range=(0, 10_000)).density[0] == pytest.approx(0.366704, abs=1e-6)
    (values,), density = model.grid()
    np.testing.assert_allclose(density, model.pdf(values), rtol=2e-6, atol=1e-305)


def test_tail_probabilities():
    model = od.KDE(1).fit([0, 1, 2])
    assert model.quantile(0.99) == pytest.approx(3.908863, abs=1e-6)
    assert model.sf(12) == pytest.approx(2.540015e-24, rel=1e-6, abs=0)
    assert model.cdf(model.quantile(1e-200)) == pytest.approx(1e-200, rel=1e-6, abs=0)
    assert model.quantile([0, 1]).tolist() == [-np.inf, np.inf]


def test_a_quantile_is_the_start_of_a_level_stretch():
    assert od.KDE(2, "box").fit([0, 10]).quantile([0, 0.25, 0.5, 1]) == pytest.approx([-1, 0, 1, 11])


def test_bounds_keep_the_density_level_and_the_mass_inside():
    model = od.KDE(bounds=(0, 1)).fit((np.arange(200) + 0.5) / 200)
    assert model.pdf([0, 0.5, 1]) == pytest.approx(1, abs=1e-3)
    assert model.pdf([-1e-9, 1 + 1e-9]).tolist() == [0, 0]
    assert model.cdf([0, 1]).tolist() == [0, 1]
    assert model.quantile([0, 0.25, 1]) == pytest.approx([0, 0.25, 1], abs=1e-4)
    assert model.grid(5).axes[0].tolist() == [0, 0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize("n_columns", [1, 2, 3, 7])
def test_each_kernel_has_its_closed_form_peak(n_columns):
    ball = math.pi ** (n_columns / 2) / math.gamma(n_columns / 2 + 1)
    peaks = {"gaussian": (2 * math.pi) ** (-n_columns / 2), "box": 1, "epanechnikov": (n_columns + 2) / (2 * ball)}
    origin = np.zeros((1, n_columns))
    for kernel, peak in [*peaks.items(), (lambda u: 7 * np.exp(-np.abs(u)), 0.5**n_columns)]:
        assert od.KDE(2.0, kernel).fit(origin).pdf(origin)[0] == pytest.approx(peak / 2**n_columns, rel=1e-6)


@pytest.mark.parametrize(
    "truth", [stats.laplace(), stats.cauchy(), stats.uniform(-0.3, 1), stats.expon(), stats.norm(0, 50)]
)
def test_an_own_kernel_is_its_distribution(truth):
    model, values = od.KDE(1, lambda u: 3 * truth.pdf(u)).fit([0.0]), truth.ppf([1e-4, 0.2, 0.5, 0.9, 1 - 1e-6])
    np.testing.assert_allclose(model.pdf(values), truth.pdf(values), rtol=1e-9)
    np.testing.assert_allclose(model.cdf(values), truth.cdf(values), rtol=1e-7)
    np.testing.assert_allclose(model.sf(values), truth.sf(values), rtol=1e-5)
    np.testing.assert_allclose(model.quantile([0.2, 0.9]), values[[1, 3]], rtol=1e-7)


def test_a_bandwidth_matrix_matches_scipy():
    X = np.random.default_rng(0).multivariate_normal([5, -3], MATRIX, 200)
    theirs = stats.gaussian_kde(X.T)
    ours = od.KDE(theirs.covariance).fit(X)
    np.testing.assert_allclose(ours.bandwidth_matrix_, theirs.covariance)
    np.testing.assert_allclose(ours.logpdf(X + 1), theirs.logpdf(X.T + 1), atol=1e-6)
    np.testing.assert_allclose(ours.marginal(1).pdf(X[:, 1]), theirs.marginal(1).pdf(X[:, 1]), rtol=1e-6)
    assert ours.box_probability([4.5, -3.5], [5.2, -2]) == pytest.approx(
        theirs.integrate_box([4.5, -3.5], [5.2, -2]), abs=1e-4
    )


@pytest.mark.parametrize("kernel", ["gaussian", "box", "epanechnikov"])
@pytest.mark.parametrize("n_columns", [2, 3])
def test_box_probabilities_match_the_samples_under_a_matrix(kernel, n_columns):
    matrix, X = 0.6 + 0.5 * np.eye(n_columns), np.random.default_rng(0).normal(0, 0.3, (4, n_columns))
    model = od.KDE(matrix, kernel).fit(X)
    drawn = model.sample(400_000, random_state=0)
    share = ((drawn > -0.2) & (drawn <= 0.5)).all(axis=1).mean()
    assert model.box_probability([-0.2] * n_columns, [0.5] * n_columns) == pytest.approx(share, abs=3e-3)
    root = np.linalg.cholesky(matrix)
    whitened = log_density(np.linalg.solve(root, X.T).T, 1, np.linalg.solve(root, drawn[:9].T).T, kernel)
    np.testing.assert_allclose(model.logpdf(drawn[:9]), whitened - np.log(root.diagonal()).sum(), atol=1e-6)


def test_the_epanechnikov_marginal_is_an_integral():
    model = od.KDE([1.5, 0.7], "epanechnikov").fit([[0, 0], [1, 0.5]])
    along = np.linspace(-2, 2, 40_001)
    for value in (-1.0, 0.3, 2.2):
        expected = integrate.trapezoid(model.pdf(np.stack([np.full(len(along), value), along], axis=1)), along)
        assert model.marginal(0).pdf(value) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("n_columns", [1, 3])
def test_the_adaptive_box_holds_the_root_of_the_rows(n_columns):
    random = np.random.default_rng(0)
    X, queries = np.split(random.standard_normal((120, n_columns)) * [1, 1e3, 1e-3][:n_columns], [90])
    counts = random.integers(1, 4, 90)
    repeated = np.repeat(X, counts, axis=0)
    scale, wanted = repeated.std(axis=0, ddof=1), math.ceil(math.sqrt(len(repeated)))
    sides = 2 * np.sort(np.abs((queries[:, None] - repeated) / scale).max(axis=2))[:, wanted - 1]
    expected = wanted / (len(repeated) * sides**n_columns * scale.prod())
    model = od.KDE("adaptive", "box")
    np.testing.assert_allclose(model.fit(repeated).pdf(queries), expected)
    np.testing.assert_allclose(model.fit(X, sample_weight=counts).pdf(queries), expected)
    assert np.isfinite(model.fit([1] * 50 + [2, 3]).pdf(1))
    with pytest.raises(od.InputError, match="does not integrate to 1"):
        model.cdf(1)


def test_leave_one_out_ranks_an_anomaly_lowest_and_keeps_row_numbers():
    with pytest.warns(od.LeftOutWarning):
        scores = od.KDE().fit([np.nan, *TRAVEL, 300]).leave_one_out()
    assert np.isnan(scores[0]) and np.nanargmin(scores) == 11


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bandwidth": 0}, "finite and above zero"),
        ({"bandwidth": [1, -1]}, "finite and above zero"),
        ({"bandwidth": np.nan}, "finite and above zero"),
        ({"bandwidth": [1, 2, 3]}, "each of the 2 columns"),
        ({"bandwidth": [[1, 2], [2, 1]]}, "positive definite"),
        ({"bandwidth": np.timedelta64(48, "h")}, "days for dates"),
        ({"bandwidth": "best"}, "one of 'auto'.*but is 'best'"),
        ({"bandwidth": "adaptive"}, 'needs kernel="box"'),
        ({"kernel": "tophat"}, "kernel must be"),
        ({"kernel": np.sin}, "0 or more"),
        ({"kernel": np.ones_like}, "finite integral"),
        ({"kernel": np.sum}, "a height for each"),
        ({"kernel": stats.cauchy.pdf}, "no finite variance"),
        ({"rtol": -1}, "rtol"),
        ({"bounds": (2, 1)}, "low below high"),
        ({"bounds": 0}, "pair"),
        ({"bounds": [(0, None), (0, 3.5)]}, "column 'b', row 2: 4 is outside"),
        ({"bounds": (0, 5), "bandwidth": 1e4}, "mirror each query"),
    ],
)
def test_bad_settings_name_their_cause(settings, message):
    with pytest.raises(od.InputError, match=message):
        od.KDE(**settings).fit({"a": [1, 2, 3], "b": [3, 1, 4]})


def test_labels_and_huge_grids_are_refused():
    with pytest.raises(od.InputError, match="column 'code': it holds categories"):
        od.KDE().fit(pd.Series([0, 0, 0, 100], dtype="category", name="code"))
    with pytest.raises(od.InputError, match="past the limit"):
        od.KDE(1).fit(np.eye(3)).grid(10_000)


def test_a_sliver_beside_a_bound_keeps_its_digits():
    model = od.KDE(1, bounds=(0, None)).fit([1.0])
    for value in (1e-5, 1e-13, 1e-20):
        assert model.cdf(value) == pytest.approx(2 * stats.norm.pdf(1) * value, rel=1e-6, abs=0)


def test_none_is_no_limit_in_any_box():
    assert od.KDE(1).fit([0.0]).box_probability([None, 0], [0, None]).tolist() == [0.5, 0.5]
    assert od.KDE(1).fit([[0, 0]]).box_probability([[0, None], [0, 0]], [None, None]).tolist() == [0.5, 0.25]


def test_saved_parameters_can_be_refitted(tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 4], "b": [3, 1, 2]})
    for bandwidth in (frame.cov(), np.array(0.5), frame.std()):
        model = od.KDE(bandwidth, bounds=(0, np.inf)).fit(frame)
        od.save(model, tmp_path / "m.odds")
        np.testing.assert_allclose(od.load(tmp_path / "m.odds").fit(frame).pdf(frame), model.pdf(frame))


def test_a_float32_row_on_a_bound_is_inside():
    assert od.KDE(0.1, bounds=(0.1, 0.3)).fit(np.array([0.1, 0.3], np.float32)).cdf(0.2) == pytest.approx(0.5)
