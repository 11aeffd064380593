"""Decisions on a predicted distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import trips
from scipy import stats

import oddsmith as od


@pytest.fixture(scope="module")
def normal():
    """Rows whose outcomes are normal, and those normals."""
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 1))
    rows = (
        od.ConditionalDensity(od.Gaussian()).fit(X, 5 + 3 * X[:, 0] + random.normal(0, 2, 300)).predict_distribution(X)
    )
    return rows, stats.norm(rows.mean(), rows.std())


@pytest.fixture(scope="module")
def counts():
    X, y = trips(500)
    return od.ConditionalDensity().fit(X, np.floor(y / 10)).predict_distribution(X[:20])


def test_uneven_costs_give_the_newsvendors_answer(normal):
    rows, truth = normal
    over, under = np.linspace(0.1, 9, 300), 3
    decision, share = od.decide(rows, over_cost=over, under_cost=under), under / (over + under)
    assert_allclose(decision.action, truth.ppf(share))
    assert_allclose(decision.expected_cost, (over + under) * truth.std() * stats.norm.pdf(stats.norm.ppf(share)))


def test_named_losses(normal, counts):
    rows, truth = normal
    assert_allclose(od.decide(rows, "squared")[:2], [truth.mean(), truth.var()])
    assert_allclose(od.decide(rows, "absolute")[:2], [truth.mean(), truth.std() * np.sqrt(2 / np.pi)], atol=1e-9)
    chances = counts.pmf([np.arange(60)])
    assert_allclose(od.decide(counts, "zero_one")[:2], [chances.argmax(axis=1), 1 - chances.max(axis=1)])


@pytest.mark.parametrize(
    ("loss", "best", "cost"),
    [
        (lambda a, y: (a - y) ** 2, lambda m, s: m, lambda m, s: s**2),
        (lambda a, y: np.exp((y - a) / 2) - (y - a) / 2 - 1, lambda m, s: m + s**2 / 4, lambda m, s: s**2 / 8),
        (lambda a, y: np.maximum(a - y, 9 * (y - a)), lambda m, s: m + 1.281552 * s, lambda m, s: 1.754983 * s),
        (lambda a, y: (a - y - 1_000) ** 2, lambda m, s: m + 1_000, lambda m, s: s**2),
        (lambda a, y: (a - y + 40) ** 2, lambda m, s: m - 40, lambda m, s: s**2),
    ],
    ids=["squared", "linex", "pinball", "far above", "far below"],
)
def test_any_loss_matches_its_closed_form(normal, loss, best, cost):
    rows, truth = normal
    decision = od.decide(rows, loss)
    assert_allclose(decision.action, best(truth.mean(), truth.std()), atol=0.02)
    assert_allclose(decision.expected_cost, cost(truth.mean(), truth.std()), rtol=2e-3)


def test_a_rare_disaster_is_priced(normal):
    rows, truth = normal
    decision = od.decide(rows, lambda a, y: a + 1e5 * (y > a))
    z = np.sqrt(-2 * np.log(truth.std() * np.sqrt(2 * np.pi) / 1e5))
    assert_allclose(decision.action, truth.mean() + z * truth.std(), atol=0.15)


def test_whole_targets_get_whole_answers(counts):
    values = np.arange(80)
    costs = counts.pmf([values]) @ np.maximum(values - values[:, None], 4 * (values[:, None] - values))
    for decision in (
        od.decide(counts, over_cost=1, under_cost=4),
        od.decide(counts, lambda a, y: np.maximum(a - y, 4 * (y - a))),
    ):
        assert_array_equal(decision.action, costs.argmin(axis=1))
        assert_allclose(decision.expected_cost, costs.min(axis=1), atol=2e-3)
    assert_array_equal(od.decide(counts, lambda a, y: a != y).action, counts.mode())
    listed = od.decide(counts, over_cost=1, under_cost=4, actions=[0, 3, 6])
    assert_allclose(listed.action_costs, costs[:, [0, 3, 6]], atol=2e-3)
    assert_array_equal(listed.action, 3 * costs[:, [0, 3, 6]].argmin(axis=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a loss, or both"),
        ({"over_cost": 1}, "either a loss, or both"),
        ({"cost": "squared", "over_cost": 1, "under_cost": 1}, "either a loss, or both"),
        ({"cost": [[0, 1], [1, 0]]}, "not a matrix"),
        ({"over_cost": [1, np.nan, 1], "under_cost": 1}, "row 1: over_cost .* missing"),
        ({"over_cost": 1, "under_cost": -1}, "0 or more"),
        ({"over_cost": [1, 1, 0], "under_cost": 1}, "row 2: .* none is best"),
        ({"cost": lambda a, y: y - a}, "none is best"),
        ({"cost": lambda a, y: np.mean(a - y)}, "a cost for each pair"),
        ({"cost": lambda a, y: np.where(y < 0, np.nan, 1)}, "give the model bounds"),
        ({"cost": "squared", "actions": []}, "actions must be"),
    ],
)
def test_mistakes_are_named(normal, arguments, message):
    with pytest.raises(od.InputError, match=message):
        od.decide(normal[0][:3], **arguments)


def test_class_probabilities_need_a_matrix():
    with pytest.raises(od.InputError, match="need a cost matrix"):
        od.decide([0.2, 0.9], over_cost=1, under_cost=2)


def test_a_steep_loss_is_not_ruled_by_the_smoothing():
    random = np.random.default_rng(0)
    row = (
        od.ConditionalDensity()
        .fit(random.random((3_000, 1)), random.normal(100, 10, 3_000))
        .predict_distribution([[0.5]])
    )
    assert_allclose(od.decide(row, lambda a, y: np.exp((y - a) / 10) - (y - a) / 10).action, 105, atol=1)
