"""The bound on the error, against a brute-force sum."""

import numpy as np
import pytest
from samples import KINDS, any_weights
from scipy.special import logsumexp, ndtr
from threadpoolctl import threadpool_limits

import oddsmith as od
from benchmarks.kde_reference import log_density
from oddsmith.density.grids import grid_points
from oddsmith.density.smoothing.lattice import Lattice
from oddsmith.density.smoothing.taps import LOG_NEGLECTED, LOG_SCALE, STEPS, taps_for
from oddsmith.kernels.splines import ORDER, SHARES


def assert_within(found, exact, rtol):
    """Logs. The slack is rounding, which grows with the log's size."""
    finite = np.isfinite(exact)
    assert np.array_equal(found[~finite], exact[~finite])
    assert (np.abs(found[finite] - exact[finite]) <= -np.log1p(-rtol) + 1e-11 + 2e-15 * np.abs(exact[finite])).all()


def problem(kind, n_rows, n_columns, *seed):
    """Rows, weights, widths, and queries from on top of the rows to a hundred widths away."""
    random = np.random.default_rng([list(KINDS).index(kind), n_rows, n_columns, *seed])
    X, width = KINDS[kind](random, (n_rows, n_columns)), random.uniform(0.15, 0.6, n_columns) * n_columns**0.5
    away = 10 ** random.uniform(-1, 2, (8_000, 1)) * (random.random((8_000, 1)) < 0.9)
    queries = X[random.integers(n_rows, size=8_000)] + random.standard_normal((8_000, n_columns)) * width * away
    return X, any_weights(random, n_rows), width, queries


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n_rows", "n_columns"), [(1, 2), (37, 1), (900, 2), (30_000, 1), (30_000, 2), (30_000, 3), (3_000, 9)]
)
def test_the_gaussian_density_is_within_rtol(kind, n_rows, n_columns):
    X, weight, width, queries = problem(kind, n_rows, n_columns)
    exact = od.KDE(width, rtol=0).fit(X, sample_weight=weight).logpdf(queries)
    assert_within(exact[:40], log_density(X, width, queries[:40], weight=weight), 0)
    for rtol in (1e-9, 1e-6, 1e-2):
        model = od.KDE(width, rtol=rtol).fit(X, sample_weight=weight)
        assert_within(model.logpdf(queries), exact, rtol)
        assert_within(model.logpdf(queries[:5]), exact[:5], rtol)


@pytest.mark.parametrize("kernel", ["box", "epanechnikov"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_compact_kernels_are_exact(kernel, kind, n_columns):
    X, weight, width, queries = problem(kind, 5_000, n_columns)
    width = np.full(n_columns, 2.0) if kind == "tied" else 4 * width  # Tied rows then lie on the kernel's edge.
    found = od.KDE(width, kernel).fit(X, sample_weight=weight).logpdf(queries)
    assert_within(found[:150], log_density(X, width, queries[:150], kernel, weight), 1e-10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [(3_001,), (131, 90), (27, 22, 25)], ids=len)
def test_every_point_of_a_grid_is_within_rtol(kind, size):
    X, weight, width, _ = problem(kind, 30_000, len(size))
    low, high = np.quantile(X, [0.02, 0.98], axis=0)
    exact = od.KDE(width, rtol=0).fit(X, sample_weight=weight)
    for limits in (None, list(zip(low - 15 * width, high + 15 * width, strict=True))):
        axes, density = od.KDE(width).fit(X, sample_weight=weight).grid(size, limits)
        assert density.shape == size
        np.testing.assert_allclose(density.ravel(), exact.pdf(grid_points(axes)), rtol=1e-6, atol=1e-305)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_rows", [20, 30_000])
def test_both_tails_are_within_rtol(kind, n_rows):
    X, weight, width, queries = problem(kind, n_rows, 1)
    model, shares = od.KDE(width).fit(X, sample_weight=weight), np.ones(n_rows) if weight is None else weight
    offsets = (queries[:60] - X[:, 0]) / width
    for found, sign in ((model.cdf(queries), 1), (model.sf(queries), -1)):
        np.testing.assert_allclose(found[:60], ndtr(sign * offsets) @ shares / shares.sum(), rtol=1e-6, atol=1e-300)


@pytest.mark.parametrize("kernel", ["gaussian", "box", "epanechnikov"])
@pytest.mark.parametrize("kind", ["clustered", "heavy-tailed", "tied"])
@pytest.mark.parametrize("n_rows", [30, 20_000])
@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_equals_refitting(kernel, kind, n_rows, seed):
    X, weight, width, _ = problem(kind, n_rows, 2, seed)
    scores = od.KDE(width, kernel).fit(X, sample_weight=weight).leave_one_out()
    for row in [*range(5), *np.argsort(scores)[:5]]:
        others = np.ones(n_rows) if weight is None else weight.astype(float)
        others[row] = others[row] - 1 if (others % 1 == 0).all() else 0
        assert_within(scores[[row]], log_density(X, width, X[[row]], kernel, others), 1e-6)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize(("n_rows", "width"), [(3, 0.02), (200, 0.7), (20_000, 0.05)])
def test_bounds_equal_mirrored_rows(kernel, n_rows, width):
    random = np.random.default_rng(0)
    X, queries = random.random((n_rows, 2)) ** 2, random.random((4_000, 2)).round(2)
    shifts = 2.0 * np.arange(-4, 5) if width > 0.1 else [0.0, 2.0]
    images = [X * [across, up] + [shift, 0] for across in (1, -1) for up in (1, -1) for shift in shifts]
    model = od.KDE(width, kernel, bounds=[(0, 1), (0, None)]).fit(X)
    exact = logsumexp([log_density(image, width, queries[:25], kernel) for image in images], axis=0)
    assert_within(model.logpdf(queries)[:25], exact, 1e-6)
    others = logsumexp([log_density(image[1:], width, X[:1], kernel) for image in images], axis=0)
    assert_within(model.leave_one_out()[:1], others, 1e-6)


@pytest.mark.parametrize("step", STEPS)
def test_the_filters_bound_every_pair(step):
    """For a point and a query anywhere within their cells, at every distance."""
    rests = np.linspace(0, 1, 12, endpoint=False)
    shares, (lower, upper) = np.vander(rests, ORDER, increasing=True) @ SHARES, taps_for(step)
    apart = np.arange(len(lower) // 2 + 2 * ORDER)[:, None, None]
    nodes = len(lower) // 2 + apart + np.subtract.outer(np.arange(ORDER), np.arange(ORDER))
    exact = np.exp(LOG_SCALE - (step * (apart + np.subtract.outer(rests, rests))) ** 2 / 2)
    least, most = (shares @ np.pad(taps, (0, 4 * ORDER))[nodes] @ shares.T for taps in (lower, upper))
    assert (least <= exact).all()
    assert (most + np.exp(LOG_SCALE + LOG_NEGLECTED) >= exact).all()


def test_large_problems_use_lattices_whatever_the_threads(monkeypatch):
    built, build = [], Lattice.__init__
    monkeypatch.setattr(Lattice, "__init__", lambda *arguments: built.append(build(*arguments)))
    X, weight, _, queries = problem("clustered", 150_000, 2)

    def answers():
        model = od.KDE().fit(X, sample_weight=weight)
        return np.concatenate(
            [model.logpdf(queries), model.grid(100).density.ravel(), model.marginal(0).cdf(X[:99, 0])]
        )

    with threadpool_limits(1):
        alone = answers()
    assert built and np.array_equal(answers(), alone)


def test_queries_that_overflow_have_no_density():
    for kernel in ("gaussian", "box", "epanechnikov"):
        model = od.KDE(1e-3, kernel).fit(np.random.default_rng(0).standard_normal(30_000))
        far = np.tile([1e308, -1e200], 2_000)
        assert (model.logpdf(far) == -np.inf).all()
        assert model.cdf(far[:2]).tolist() == [1, 0]
