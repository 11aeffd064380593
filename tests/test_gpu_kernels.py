"""The fused kernels against sums in NumPy. Sizes are small enough for the simulator, and not multiples of a tile."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp
from scipy.stats import multivariate_normal

import oddsmith as od
from oddsmith.data.gpu_source import GpuSource
from oddsmith.data.profile import profile_of
from oddsmith.data.schema import Features
from oddsmith.density.columns import Columns
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.density.normal.moments import Moments
from oddsmith.kernels.linear import add_loss

pytestmark = [pytest.mark.fused, pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")]
RANDOM = np.random.default_rng


def brute_force(points, queries, width, weight, left_out=False):
    logs = np.log(weight) - 0.5 * (((queries[:, None] - points) / width) ** 2).sum(axis=2)
    totals = weight.sum() - (weight if left_out else 0)
    if left_out:
        np.fill_diagonal(logs, -np.inf)
    return logsumexp(logs, axis=1) - np.log(totals) - points.shape[1] * np.log(width * np.sqrt(2 * np.pi))


@pytest.mark.parametrize("rtol", [1e-3, 1e-6, 0])
def test_pair_sums_keep_their_tolerance_near_and_far(xp, rtol):
    points, weight = RANDOM(0).normal(1e6, 1, (260, 2)), RANDOM(1).lognormal(0, 3, 260)
    queries = 1e6 + np.array([[0, 0], [1, -1], [4, 4], [30, 0], [-3e3, 10]])
    found = od.KDE(0.3, rtol=rtol, device="cuda").fit(points, sample_weight=weight).logpdf(queries)
    np.testing.assert_allclose(found, brute_force(points, queries, 0.3, weight), rtol=1e-14, atol=rtol + 1e-13)


def test_pair_sums_leave_a_row_out(xp):
    points = np.append(RANDOM(0).normal(size=(20, 1)), [[50.0]], axis=0)
    found = od.KDE(0.5, device="cuda").fit(points).leave_one_out()
    np.testing.assert_allclose(found, brute_force(points, points, 0.5, np.ones(21), True), rtol=0, atol=1e-6)


@pytest.mark.parametrize("kernel", ["box", "epanechnikov"])
def test_compact_pair_sums_are_exact(xp, kernel):
    points, queries = RANDOM(0).integers(0, 3, (40, 5)) / 2, np.array([[0.5] * 5, [0.25] * 5, [9.0] * 5])
    offsets = queries[:, None] - points
    heights = (np.abs(offsets) <= 0.5).all(axis=2) * 1.0
    if kernel == "epanechnikov":
        heights = np.maximum(1 - (offsets**2).sum(axis=2), 0) / (16 * np.pi**2 / 105)
    found = od.KDE(1.0, kernel, device="cuda").fit(points).pdf(queries)
    np.testing.assert_allclose(found, heights.mean(axis=1), rtol=1e-13)


@pytest.mark.parametrize("with_extras", [False, True])
def test_logistic_loss_and_gradient(xp, with_extras):
    random, nothing = RANDOM(0), np.empty(0, np.int64)
    X, y = random.normal(5, 2, (530, 3)), random.integers(0, 2, 530).astype(np.uint32)
    X[7, 0], weight, codes = 1e4, np.ones(530), np.empty((0, 530), np.uint32)
    design, layout = np.column_stack([np.ones(530), (X - 5) / 2]), (np.full(3, 5.0), np.full(3, 0.5), nothing, nothing)
    if with_extras:
        weight, codes = random.random(530), random.integers(0, 2, (1, 530)).astype(np.uint32)
        X[::9, 1], design[::9, 2], layout = np.nan, 0, (*layout[:2], np.array([1]), np.array([5]))
        design = np.column_stack([design, np.isnan(X[:, 1]), np.eye(2)[codes[0]]])
    theta, sums = random.normal(size=(1, design.shape[1])), np.zeros(design.shape[1] + 2)
    add_loss(*map(xp.asarray, (X, codes, y, weight if with_extras else weight[:0])), layout, theta, sums)
    scores = design @ theta[0]
    loss, chances = weight @ (np.logaddexp(0, scores) - y * scores), expit(scores)
    expected = [*(weight * (chances - y)) @ design, loss, weight @ (chances * (1 - chances))]
    np.testing.assert_allclose(sums, expected, rtol=1e-11)


def test_column_moments(xp):
    X, weight = RANDOM(0).normal(1e9, 1, (200, 3)), RANDOM(1).random(200)
    X[:20, 1], X[:, 2] = np.nan, 0.1
    source = GpuSource(Features(200, xp.asarray(X), []), np.zeros(200, np.uint32), weight)
    profile, seen = profile_of(source, Columns.of(X)[0].schema, 1), np.ma.masked_invalid(X)
    mean = np.ma.average(seen - seen[-1], axis=0, weights=weight)
    np.testing.assert_allclose(profile.mean, seen[-1] + mean, rtol=1e-15)
    np.testing.assert_allclose(profile.deviation**2, weight @ (seen - seen[-1] - mean).filled(0) ** 2 / weight.sum())
    np.testing.assert_allclose(profile.missing, [0, weight[:20].sum(), 0])


@pytest.mark.parametrize("is_full", [True, False])
def test_an_e_step(xp, is_full):
    X, means, weight = RANDOM(0).normal(size=(70, 5)), RANDOM(1).normal(size=(3, 5)), RANDOM(2).random(70)
    matrices = np.array([np.diag([1.0, 2, 3, 2, 1]) + is_full * extra for extra in (0.1, 0.5, 2)])
    model = Gaussians(np.log([0.2, 0.3, 0.5]), means, matrices if is_full else matrices.diagonal(0, 1, 2))
    found = Moments.of_mixtures(GpuSource(Features(70, X, []), np.zeros(70, np.uint32), weight), model)
    logs = model.log_weights[:, None] + [
        multivariate_normal.logpdf(X, *each) for each in zip(means, matrices, strict=True)
    ]
    shares = weight * np.exp(logs - logsumexp(logs, axis=0))
    covariances = np.array([np.cov(X.T, aweights=share, bias=True) for share in shares])
    np.testing.assert_allclose(found.likelihoods, weight @ logsumexp(logs, axis=0), rtol=1e-13)
    np.testing.assert_allclose(found.means, shares @ X / shares.sum(axis=1)[:, None], atol=1e-13)
    np.testing.assert_allclose(found.covariances, covariances if is_full else covariances.diagonal(0, 1, 2), atol=1e-13)
