"""What a row of the sweep is, and how its accuracy is stated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

SIZES = (100, 10_000, 3_000_000)


class Peer(NamedTuple):
    name: str
    call: Callable
    times: float = 1  # A peer that would take too long does this fraction of the rows, and its time is scaled up.


class Contest(NamedTuple):
    ours: Callable
    peers: list[Peer]
    accuracy: Callable  # From our result and the fastest peer's, to words.


class Case(NamedTuple):
    name: str
    prepare: Callable[[], Contest]


def difference(ours, theirs):
    """The largest, over the rows that both answered, as a share of the peer's largest value."""
    theirs = np.asarray(theirs, float).ravel()
    ours = np.asarray(ours, float).ravel()[: len(theirs)]
    differs = ours != theirs
    largest = np.abs(theirs[np.isfinite(theirs)]).max() or 1
    return f"within {np.abs(ours[differs] - theirs[differs]).max(initial=0) / largest:.0e}"


def agreement(ours, theirs):
    return f"{np.mean(ours[: len(theirs)] == theirs):.2%} agree"


def both(label, measure):
    return lambda ours, theirs: f"{label} {measure(ours):.4f}, its {measure(theirs):.4f}"


def some_rows(name, method, X, most):
    """A peer that answers for the first rows alone."""
    return Peer(name, lambda: method(X[:most]), max(len(X) / most, 1))
