"""The commonest decision: pay a fee to review a row, or pass it and risk a loss."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.decision.costs import decide

_PASS, _REVIEW = range(2)


class Queue(NamedTuple):
    review: Array
    expected_saving: Floats  # of a review over a pass; NaN where a cost is missing


def review_queue(probability: Floats, miss_cost: Floats, review_cost: Floats) -> Queue:
    """A row with a missing cost is reviewed, since nothing shows that passing it is safe."""
    unknown = np.isnan(miss_cost) | np.isnan(review_cost)
    cost = np.zeros((len(probability), 2, 2))
    cost[:, _PASS, 1] = miss_cost
    cost[:, _REVIEW] = review_cost[:, None]
    cost[unknown] = 0.0
    action, _, action_costs = decide(probability, cost)
    saving = np.where(unknown, np.nan, action_costs[:, _PASS] - action_costs[:, _REVIEW])
    return Queue((action == _REVIEW) | unknown, saving)
