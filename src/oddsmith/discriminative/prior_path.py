"""The coefficients along a path of prior variances."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, brief
from oddsmith.discriminative.fitting import loss_of
from oddsmith.discriminative.functions.linear import Linear
from oddsmith.discriminative.models import LinearModel
from oddsmith.discriminative.priors.elastic_net import ElasticNet
from oddsmith.discriminative.task import Fit, Task
from oddsmith.drawing import new_axis_unless, shortened, with_fonts
from oddsmith.errors import InputError
from oddsmith.settings import number_in, whole_number
from oddsmith.tabulate import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_LINES, _DRAWN_LINES = 10, 500
_MOST_CELLS = 250_000_000
_TOLERANCE = 1e-10  # What a large fit leaves.


class Path(NamedTuple):
    """For each of `Cs`: what `coef_`, `intercept_` and `objective_` would be."""

    Cs: Floats
    coefs: Floats
    intercepts: Floats
    objectives: Floats
    names: Array
    deviations: Floats  # of each coefficient's feature, to compare them by

    def __repr__(self) -> str:
        return brief(self)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each coefficient's effect for one standard deviation, against C. The largest are named."""
        ax = new_axis_unless(ax)
        effects = (self.coefs * self.deviations).reshape(len(self.Cs), -1)[np.argsort(self.Cs)]
        for rank, line in enumerate(np.argsort(-np.abs(effects).max(axis=0), kind="stable")[:_DRAWN_LINES]):
            name = shortened(printable(self.names[line % len(self.names)]))
            style = {"label": f" {name}"} if rank < _NAMED_LINES else {"color": "0.75", "lw": 0.6, "zorder": 1}
            ax.plot(np.sort(self.Cs), effects[:, line], **style)
        ax.set(xscale="log", xlabel="C", ylabel="log-odds for one standard deviation")
        for text in ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
            text.set_parse_math(False)
        return with_fonts(ax)


def path_of(function: Any, task: Task, Cs: Any, shifts: Floats, sign: float) -> Path:
    if not isinstance(function, Linear) or task.firth or task.optimizer is not None:
        raise InputError("a path needs a linear, polynomial or spline function, the default optimizer, and no firth")
    expansion = function._expansion(task)
    loss = loss_of(task, expansion)
    design, net = loss.design, ElasticNet(loss, loss.penalty, task.l1_ratio)
    count = whole_number("the number of Cs", Cs if np.ndim(Cs) == 0 else len(Cs), most=_MOST_CELLS // loss.size)
    if np.ndim(Cs) == 0:
        decades = 2 if task.l1_ratio and loss.size > task.n_rows else 4
        variances = net.first_variance() * np.logspace(-1e-9, decades, count)
    else:
        variances = np.array([number_in("each of Cs", each, "(0, inf)") for each in Cs])
    coefs = np.empty((count, design.n_scores, len(design.terms[0])))
    intercepts, objectives = np.empty((count, design.n_scores)), np.empty(count)
    for at in np.argsort(variances):
        result = net.fit(variances[at], _TOLERANCE)
        model = LinearModel(
            expansion, design, Fit.of(result, result.point.reshape(loss.shape), variances[at], None), None
        )
        (intercepts[at], coefs[at]), objectives[at] = model.in_data_units(sign * model.shifted(shifts)), result.value
    deviations = design.deviations.copy()
    deviations[design.numbers] = expansion.deviations(design)
    return Path(
        variances, coefs, intercepts, objectives, np.array(design.terms[2], object), deviations[design.terms[0]]
    )
