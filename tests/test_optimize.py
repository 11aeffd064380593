import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from oddsmith.optimize.newton import converge
from oddsmith.optimize.objective import Curvature
from oddsmith.optimize.stopping import Rules, Stop


class Plain:
    """An objective with no knowledge of its Hessian."""

    curvatures = (Curvature(lambda point: np.copy, cost=0.0, exact=False),)

    def __init__(self, evaluate):
        self.evaluate = evaluate


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_a_quadratic_is_solved_in_any_unit(unit):
    random = np.random.default_rng(0)
    root, centre = random.normal(size=(30, 12)), random.normal(size=12)
    matrix = unit * root.T @ root
    objective = Plain(lambda x: (unit + (x - centre) @ matrix @ (x - centre) / 2, matrix @ (x - centre)))
    result = converge(objective, np.zeros(12), Rules(1e-16))
    assert result.stop is Stop.CONVERGED
    np.testing.assert_allclose(result.point, centre, atol=1e-6)


def test_the_line_search_tames_a_full_newton_step_that_diverges():
    objective = Plain(lambda x: (float(np.hypot(1, x[0])), x / np.hypot(1, x)))
    objective.curvatures = [Curvature(lambda x: lambda gradient: gradient * np.hypot(1, x) ** 3, 0.0, exact=True)]
    assert converge(objective, np.array([30.0]), Rules(1e-16)).point == pytest.approx(0, abs=1e-7)


def test_it_names_the_step_limit():
    result = converge(Plain(lambda x: (1 + rosen(x), rosen_der(x))), np.zeros(4), Rules(1e-12, max_steps=3))
    assert (result.stop, result.n_steps) == (Stop.STEP_LIMIT, 3)


def test_it_names_a_stall():
    wrong_gradient = Plain(lambda x: (1 + float(np.abs(x).sum()), np.ones(2)))
    assert converge(wrong_gradient, np.zeros(2), Rules(1e-12)).stop is Stop.STALLED
