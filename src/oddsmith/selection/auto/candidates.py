"""The models that are tried: how each is fitted, and how it gets predictions for rows that it has not seen."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from oddsmith.arrays import Floats
from oddsmith.deadline import current_deadline
from oddsmith.discriminative.fitting import LinearFitting
from oddsmith.discriminative.functions.linear import Linear
from oddsmith.discriminative.functions.mlp import MLP
from oddsmith.discriminative.functions.spline import Spline
from oddsmith.discriminative.loss import Loss
from oddsmith.discriminative.models import LinearModel, NetworkModel
from oddsmith.discriminative.training import fit_network, network_loss
from oddsmith.errors import listed
from oddsmith.generative.base import GenerativeClassifier
from oddsmith.generative.bayes import BayesClassifier
from oddsmith.generative.gaussian import LDA, QDA
from oddsmith.optimize.newton import converge
from oddsmith.optimize.stopping import Rules
from oddsmith.selection.auto.members import GenerativeMember, Member, ScoreMember
from oddsmith.selection.auto.study import Study

_REFIT_GAP, _REFIT_SHARE = 0.02, 1e-6  # The log loss that a refit may leave: over all rows, or as a share.
_ROWS_FOR_PAIRS = 100_000
_HIDDEN, _MOST_RAMPS, _MOST_INPUTS = (64, 64), 8, 192
_MOST_PAIRS, _MOST_CLASSES_FOR_PAIRS, _MOST_COLUMNS_FOR_PAIRS = 12, 5, 200
_MOST_CURVES = 1_000  # numeric columns times scores
_MOST_KDE_ROWS, _MOST_KDE_COLUMNS, _MOST_TUNED_COLUMNS = 20_000, 64, 20
_MOST_GAUSSIAN_COLUMNS = 200


class Fitted(NamedTuple):
    member: Member
    held_out: dict[int, Floats]  # The log-probabilities of each fold's test rows.
    description: str


Job = Callable[[], Fitted]


def _linear(function: Linear, study: Study) -> Fitted:
    """The prior, and a spline's knots and pairs, are chosen once. Each fold then refits the coefficients."""
    task, name = study.task(), type(function).__name__
    expansion = function._expansion(task)
    fitting = LinearFitting(task, expansion)
    fit, whole, held_out = fitting.run(), fitting.loss, {}
    assert whole.hessian is not None
    solve = whole.hessian.solver(whole.penalty)
    for number, (train, _) in enumerate(study.folds):
        loss = Loss(expansion.expanded(study.source_of(train)), whole.design, whole.penalty)
        rules = Rules(max(_REFIT_GAP / (study.worth * fit.objective), _REFIT_SHARE), settled=loss.settled)
        theta = converge(loss, fit.theta.ravel(), rules, solve).point.reshape(loss.shape)
        refit = ScoreMember(name, LinearModel(expansion, whole.design, fit._replace(theta=theta), None))
        held_out[number] = refit.log_probabilities(study.test_tables[number])
    pairs = [" * ".join(pair) for pair in expansion.pairs]
    description = "a straight line in each number" if name == "Linear" else "a curve in each number"
    description += f", and surfaces for {listed(pairs, 3)}" * bool(pairs)
    return Fitted(ScoreMember(name, LinearModel(expansion, whole.design, fit, None)), held_out, description)


def _spline(n_pairs: int, study: Study) -> Fitted:
    function = Spline(n_pairs)
    if n_pairs and (sample := study.sampled_task(_ROWS_FOR_PAIRS)) is not None:
        function = Spline(function._expansion(sample).pairs)
    return _linear(function, study)


def _network(number: int, study: Study) -> Fitted:
    """One for each fold, which stops by that fold's loss. They are averaged, which does more than a refit would."""
    train, test = study.folds[number]
    ramps = min(_MOST_INPUTS // max(len(study.table.schema.numeric), 1), _MOST_RAMPS)
    task, function = study.task(train, number), MLP(_HIDDEN, ramps=ramps)
    loss = network_loss(task, network := function._network(task))
    fit = fit_network(task, loss, function.patience, loss.over(network.prepared_once(study.source_of(test))))
    member = ScoreMember("MLP", NetworkModel(network, fit, None))
    description = f"neural networks of {network.start.size:,} weights, one for each fold"
    return Fitted(member, {number: member.log_probabilities(study.test_tables[number])}, description)


def _generative(model: GenerativeClassifier, description: str, study: Study) -> Fitted:
    """The bandwidth and the calibration are chosen once."""
    model.fit(study.table.table, study.target, study.as_sampling_weights(study.weight))
    held_out = {}
    for number, (train, _) in enumerate(study.folds):
        current_deadline().check()
        rows, target, weight = study.rows_of(train)
        refit = model._refitted(rows.table, target, study.as_sampling_weights(weight))
        held_out[number] = refit.predict_log_proba(study.test_tables[number].table)
    return Fitted(GenerativeMember(model), held_out, description)


def _spline_jobs(study: Study) -> list[Job] | str:
    schema, n_scores = study.table.schema, study.design.n_scores
    if n_scores * len(schema.numeric) > _MOST_CURVES:
        return "too many columns and classes"
    has_pairs = n_scores <= _MOST_CLASSES_FOR_PAIRS and len(schema.columns) <= _MOST_COLUMNS_FOR_PAIRS
    return [partial(_spline, has_pairs * _MOST_PAIRS // n_scores, study)]


def _kde_jobs(study: Study) -> list[Job] | str:
    if study.n_rows > _MOST_KDE_ROWS:
        return f"over {_MOST_KDE_ROWS:,} rows"
    model = BayesClassifier()
    model._most_tuned_columns = _MOST_TUNED_COLUMNS
    return _unsuited(study, _MOST_KDE_COLUMNS) or [
        partial(_generative, model, "a kernel density for each class", study)
    ]


def _gaussian_jobs(kind: type[GenerativeClassifier], description: str, study: Study) -> list[Job] | str:
    return _unsuited(study, _MOST_GAUSSIAN_COLUMNS) or [partial(_generative, kind(), description, study)]


def _unsuited(study: Study, most: int) -> str | None:
    count = len(study.table.schema.numeric)
    return "no column holds numbers" if not count else f"over {most} numeric columns" if count > most else None


# Each one's jobs, or why it is skipped. They start in this order, so that a short time budget buys the most.
CANDIDATES: dict[str, Callable[[Study], list[Job] | str]] = {
    "logistic": lambda study: [partial(_linear, Linear(), study)],
    "spline": _spline_jobs,
    "mlp": lambda study: [partial(_network, number, study) for number in range(len(study.folds))],
    "kde": _kde_jobs,
    "qda": partial(_gaussian_jobs, QDA, "a Gaussian for each class"),
    "lda": partial(_gaussian_jobs, LDA, "Gaussians with one covariance"),
}
