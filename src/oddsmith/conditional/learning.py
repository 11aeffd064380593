"""From rows to a kernel model: with a trend or without, whichever predicts held-out rows better."""

from operator import attrgetter

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.conditional.axes import NUMBER, Axes
from oddsmith.conditional.examples import Examples
from oddsmith.conditional.kernel_model import KernelModel
from oddsmith.conditional.leaning import Leaning
from oddsmith.conditional.outcome import Outcome
from oddsmith.conditional.problem import Binned, Problem
from oddsmith.conditional.search import Search
from oddsmith.conditional.trend import fit_trend

_MOST_SEARCHED = 100_000  # rows, until the last steps
_ASKED_AT_FIRST, _ROWS_AN_ASKED = 1_500, 8
_FEWEST_TO_CALIBRATE, _FEWEST_TO_ZOOM, _MOST_TO_ZOOM = 3_000, 500, 20  # rows, rows, axes
_MAJOR_GAIN = 0.03  # nats a row
_BY_SCORE = attrgetter("score")
_HEAT, _FINAL, _POLISH, _GLANCE = 8, 18, 7, 4  # steps
_CLEAR, _HOPELESS = 3.0, 12.0  # standard errors, at the end and before it


def _lead(gaps: Floats, importance: Floats) -> float:
    """In standard errors."""
    mean = importance @ gaps / importance.sum()
    return float(importance @ gaps / (np.linalg.norm(importance * (gaps - mean)) + 1e-300))


def _contenders(searches: list[Search], enough: float) -> list[Search]:
    """Quantiles count first, since likelihood would give up much of their accuracy to fit ties in the target."""
    if len(searches) == 1:
        return searches
    first, second = searches
    lead = _lead(second.quantile_losses() - first.quantile_losses(), first.problem.importance)
    by_likelihood = _lead(first.likelihoods - second.likelihoods, first.problem.importance)
    if abs(lead) < (enough if lead * by_likelihood > 0 else _CLEAR):
        lead = by_likelihood
    return searches if abs(lead) < enough else [first if lead > 0 else second]


def _zoomed(search: Search, axes: Axes) -> Search:
    """The search, or a better one that starts from one number seen up close."""
    numbers = np.flatnonzero(axes.kinds == NUMBER).tolist()
    if search.problem.rows.size < _FEWEST_TO_ZOOM or not 0 < len(numbers) <= _MOST_TO_ZOOM:
        return search
    close = max((Search(search.problem, axes, search).up_close(axis) for axis in numbers), key=_BY_SCORE)
    if close.climb(_GLANCE).score <= search.score:
        return search
    close.use(close.active | search.active)
    return max(search, close.climb(_FINAL), key=_BY_SCORE)


def learn(rows: Examples, outcome: Outcome, trend: bool | None, most_asked: int) -> KernelModel:
    """A `trend` of None is to be chosen."""
    smooth = np.flatnonzero(~np.isin(rows.y, outcome.masses))
    carried = None if trend is False else fit_trend(rows, smooth, outcome.support)
    leaning = Leaning.fit(rows, outcome.masses) if outcome.masses.size and trend is not False else None
    axes = Axes.of(placed := rows if leaning is None else leaning.beside(rows))
    points, plain = axes.coordinates(placed.columns), Binned.of(rows, outcome, smooth, None)
    entries = [plain] * (carried is None or trend is None)
    entries += [] if carried is None else [Binned.of(rows, outcome, smooth, carried)]

    def begin(binned: Binned, most_rows: int, n_asked: int, start: Search | None = None) -> Search:
        return Search(Problem.of(rows, points, binned, outcome, most_rows, n_asked, plain.bins.spread), axes, start)

    few, many = (min(count, most_asked) for count in (_ASKED_AT_FIRST, _ASKED_AT_FIRST + len(rows) // _ROWS_AN_ASKED))
    searches = [begin(binned, _MOST_SEARCHED, few) for binned in entries]
    if len(rows) > few:
        searches = _contenders([search.climb(_HEAT) for search in searches], _HOPELESS)
    searches = [_zoomed(search.climb(_FINAL), axes) for search in searches]
    if len(rows) > few < many:
        searches = _contenders(searches, _HOPELESS)
        searches = [begin(search.problem.binned, _MOST_SEARCHED, many, search).climb(_POLISH) for search in searches]
    search = max(_contenders(searches, _CLEAR), key=_BY_SCORE)
    if search.drop_idle_axes():
        search.climb(_POLISH)
    if len(rows) > _MOST_SEARCHED:
        search = begin(search.problem.binned, len(rows), many, search).climb(_POLISH)
    if min(rows.size, most_asked) >= _FEWEST_TO_CALIBRATE and search.active.any():
        search = begin(search.problem.binned, len(rows), 3 * most_asked, search).calibrate()
    return _model_of(search, rows, axes, leaning)


def _model_of(search: Search, rows: Examples, axes: Axes, leaning: Leaning | None) -> KernelModel:
    binned, kept, major = search.problem.binned, axes.keep(search.active), np.zeros(len(rows.columns) + 1, bool)
    # Axes that stand in for each other gain little one at a time, so the one that gains most always counts.
    gains = search.gains[search.active]
    major[kept.columns[gains >= min(_MAJOR_GAIN, gains.max(initial=0))]] = True
    major[[] if binned.carried is None else binned.carried.major] = True
    if leaning is None or len(rows.columns) not in kept.columns:
        leaning = None
    elif major[-1]:
        major[leaning.used] = True
    fit = search.precisions, binned.row_bins, search.prior, search.curves
    return KernelModel(rows, kept, *fit, major[:-1], binned.trend, leaning)
