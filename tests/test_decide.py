import numpy as np
import pandas as pd
import pytest

import oddsmith as od

PASS_BLOCK_REVIEW = [[0, 100], [20, 0], [4, 4]]


def test_a_matrix_that_is_not_square():
    decision = od.decide([[0.99, 0.01], [0.5, 0.5], [0.1, 0.9]], PASS_BLOCK_REVIEW)
    assert decision.action.tolist() == [0, 2, 1]
    assert decision.expected_cost == pytest.approx([1, 4, 2])


@pytest.mark.parametrize("seed", range(10))
def test_it_matches_a_loop(seed):
    random = np.random.default_rng(seed)
    n_actions, n_classes = random.integers(1, 6), random.integers(2, 6)
    chances = random.dirichlet(np.ones(n_classes), 30)
    for cost in (random.normal(size=(n_actions, n_classes)), random.normal(size=(30, n_actions, n_classes))):
        decision = od.decide(pd.DataFrame(chances), cost)
        for row, matrix in enumerate(np.broadcast_to(cost, (30, n_actions, n_classes))):
            expected = [sum(p * c for p, c in zip(chances[row], costs, strict=True)) for costs in matrix]
            assert decision.action[row] == expected.index(min(expected))
            assert decision.expected_cost[row] == pytest.approx(min(expected))


def test_one_dimension_is_the_events_probability():
    assert od.decide([0.01, 0.5, 0.9], PASS_BLOCK_REVIEW).action.tolist() == [0, 2, 1]


def test_ties_infinities_and_no_rows():
    assert od.decide([[0.5, 0.5]], [[0, 1], [1, 0]]).action.tolist() == [0]
    assert od.decide([[1, 0], [0.999, 0.001]], [[0, np.inf], [5, 5]]).expected_cost.tolist() == [0, 5]
    assert od.decide(np.empty((0, 2)), PASS_BLOCK_REVIEW).action.shape == (0,)


@pytest.mark.parametrize(
    ("chances", "cost", "message"),
    [
        ([[0.5, 0.5]], [[0, np.nan], [1, 1]], "action 0 for class 1 is missing"),
        ([[1, 0]] * 2, [[[0, 1]], [[0, None]]], "row 1: .* missing"),
        ([[0.5, 0.5]], np.ma.masked_equal([[0, 9], [1, 1]], 9), "missing"),
        ([[0.5, 0.5]], [[0, pd.NA]], "missing"),
        ([[0.5, 0.5]], [[0, np.inf]], "every action"),
        ([[0.5, 0.5]], [[0, 1, 2]], r"need \(actions, 2\)"),
        ([[0.5, 0.5]], np.zeros((3, 2, 2)), r"\(1, actions, 2\)"),
        ([[0.5, 0.5], [np.nan, 1]], [[0, 1]], "row 1: .* between 0 and 1"),
        (np.ma.masked_equal([0.5], 0.5), [[0, 1]], "between 0 and 1"),
        ([1.2], [[0, 1]], "between 0 and 1"),
        ([[30, 70]], [[0, 1]], "sum to 100"),
    ],
)
def test_bad_input_is_named(chances, cost, message):
    with pytest.raises(od.InputError, match=message):
        od.decide(chances, cost)


def test_base_rate_correction_is_bayes_rule():
    assert od.correct_base_rate([0, 0.5, 0.9, 1], 0.5, 0.1) == pytest.approx([0, 0.1, 0.5, 1])
