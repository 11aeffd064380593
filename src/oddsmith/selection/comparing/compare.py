"""`compare`"""

from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats, how_many
from oddsmith.conditional.outcome import read_target
from oddsmith.data.column import Kind
from oddsmith.data.encoded import Encoded
from oddsmith.data.in_parts import reweighted
from oddsmith.data.inference import infer_schema
from oddsmith.data.labelled import named_columns, weighted_table
from oddsmith.data.parts.parted import parted
from oddsmith.data.parts.sample import sample_of
from oddsmith.data.profile import profile_of
from oddsmith.data.source import MemorySource
from oddsmith.data.spelling import find_name
from oddsmith.data.table import Table, is_parted
from oddsmith.data.target import as_target, class_totals, name_of, read_classes, why_measurements
from oddsmith.decision.costs import read_costs, refuse_missing
from oddsmith.decision.event import find_event
from oddsmith.decision.plan import Costs
from oddsmith.errors import InputError, listed
from oddsmith.selection.catalogue import MAKERS, Model, Task
from oddsmith.selection.comparing.comparison import Comparison, Run
from oddsmith.selection.comparing.entrants import Entrant, Rows, listed_models, named_models, notes_on
from oddsmith.selection.comparing.judges import ClassJudge, Judge, NumberJudge
from oddsmith.selection.comparing.splitting import Splitting
from oddsmith.selection.copies import Cases
from oddsmith.selection.leaks import find_leaks
from oddsmith.settings import whole_number

MOST_FOLDS = 100
_SLOW_MODELS = (Model.POLYNOMIAL, Model.MIXTURE)
_MOST_KDE_ROWS = 50_000
_SHOWN = 150  # characters, from each end of a long error


def compare(
    X: Any,
    y: Any,
    models: Any = None,
    *,
    sample_weight: Any = None,
    folds: int = 5,
    groups: Any = None,
    time: Any = None,
    cost: Any = None,
    positive: Any = None,
    base_rate: float | None = None,
    task: str | None = None,
    random_state: int = 0,
) -> Comparison:
    """Cross-validate models on the same folds, beside a row that uses no column.

    Parameters
    ----------
    models : a list, or a dict by name, optional
        Names such as "spline", our estimators, and any scikit-learn classifier or pipeline.
    groups, time : a column's name, or a value for each row, optional
        Keep each group within one fold; or judge each period by the rows before it. Otherwise folds are stratified.
    cost : (actions, classes) or (rows, actions, classes), optional
        Adds the cost of each model's decisions.
    positive, base_rate
        The event, by default the rarer of two classes; and its true share, if the rows were sampled by class.
    task : "classification" or "regression", optional
        By default it follows the models, or else what the target looks like.
    """
    n_folds = whole_number("folds", folds, 2, MOST_FOLDS)
    seed = whole_number("random_state", random_state, 0, 2**32 - 1)
    sample = None
    if is_parted(X):
        if not all(each is None or isinstance(each, str) for each in (groups, time)) or np.ndim(cost) > 2:
            raise InputError(
                "a table in parts is sampled, so groups and time must be columns' names, and cost one matrix"
            )
        X, y, sample_weight = (sample := sample_of(parted(X, y, sample_weight), task != Task.REGRESSION))[:3]
    X, y, sample_weight = named_columns(X, y, sample_weight, None if task is None else task == Task.REGRESSION)
    sample_weight = sample_weight if sample is None else reweighted(sample_weight, sample.stands_for)
    table, given_weight = weighted_table(X, sample_weight, sparse=True)
    weight = np.ones(table.n_rows) if given_weight is None else given_weight
    kind, notes = _task(task, models, y, weight), list[str]()
    target: Array
    if kind is Task.CLASSIFICATION:
        classes, target = read_classes(y, table.n_rows, given_weight)
        strata = target
    else:
        for name, value in {"cost": cost, "positive": positive, "base_rate": base_rate}.items():
            if value is not None:
                raise InputError(f"{name} is for classes, and the target is taken as a number; see task")
        target, strata = read_target(y, table.n_rows, given_weight)[1], np.zeros(table.n_rows, np.uint32)
    rows = _read_rows(X, table, groups, strata, given_weight)
    cases = Cases.of(rows.encoded.features, target, weight)
    splitting = Splitting.of(table, groups, time, cases, strata, weight, n_folds, seed)
    facts = {"Target": name_of(y) or "y", "Task": str(kind), "Rows": f"{how_many(weight):,}"}
    if kind is Task.CLASSIFICATION:
        event = _event(classes, class_totals(target, weight), positive, base_rate)
        costs = _costs(cost, table.n_rows, len(classes))
        judge: Judge = ClassJudge(splitting.folds, classes, target, event, base_rate, costs)
        if event is not None:
            facts["Event"] = str(classes[event]) + f", reweighted to a base rate of {base_rate}" * bool(base_rate)
    else:
        judge = NumberJudge(splitting.folds, np.asarray(target, np.float64))
    named = named_models(_usual_models(kind, table.n_rows, notes) if models is None else models, kind, judge.baseline)
    entrants = {name: Entrant(model, rows, seed) for name, model in named.items()}
    runs = [Run(judge.baseline, judge.measure(None)), *(_run(judge, *each) for each in entrants.items())]
    notes = notes_on(rows, {run.name: entrants[run.name] for run in runs[1:] if run.error is None}) + notes
    notes += [*splitting.notes, *judge.notes]
    notes += [] if sample is None or sample.is_whole else [f"The models are compared on {sample.in_words()}."]
    leaks = find_leaks(rows.encoded, target, cases, splitting.group_of)
    return Comparison.of(runs, judge.fold_weights, facts | {"Folds": splitting.description}, leaks, notes)


def _task(asked: str | None, models: Any, y: Any, weight: Floats) -> Task:
    if asked is not None:
        if not isinstance(asked, str) or asked not in MAKERS:
            raise InputError(f"task must be one of {listed(map(str, Task))}, but is {asked!r}")
        return Task(asked)
    values = as_target(y, len(weight))[1][weight > 0]
    is_number = values.dtype.kind == "m" or (values.dtype.kind in "fiu" and why_measurements(values) is not None)
    given = [model for _, model in listed_models(models)] if models is not None else []
    if not is_number and values.dtype.kind in "fiu" and given:
        is_number = all(hasattr(model, "predict_distribution") for model in given)
    return Task.REGRESSION if is_number else Task.CLASSIFICATION


def _read_rows(X: Any, table: Table, groups: Any, strata: Array, weight: Floats | None) -> Rows:
    """Which kind each column is owes nothing to the target, so it is settled once for all folds."""
    kept = list(range(table.n_columns))
    if isinstance(groups, str) and table.names is not None:
        kept.remove(table.names.index(find_name(groups, table.names)))
    schema, features = infer_schema(table if len(kept) == table.n_columns else table.with_columns(kept))
    encoded = Encoded.of_used_columns(schema, features)
    # This names an unusable number by its row in the whole table.
    profile = profile_of(MemorySource(features, strata, weight), encoded.schema, int(strata.max()) + 1)
    is_plain = all(column.kind is Kind.NUMBER for column in encoded.schema.columns) and not profile.missing.any()
    return Rows(None if isinstance(X, Table) else X, table.n_columns, kept, schema, encoded, is_plain)


def _event(classes: Array, totals: Floats, positive: Any, base_rate: float | None) -> int | None:
    if positive is None and len(classes) == 2 and totals[0] < totals[1]:
        positive = classes.tolist()[0]
    return find_event(classes, totals, positive, base_rate)


def _costs(cost: Any, n_rows: int, n_classes: int) -> Costs | None:
    if cost is None or isinstance(cost, Costs):
        return cost
    matrix = read_costs(cost, n_rows, n_classes)
    refuse_missing(matrix)
    if matrix.shape[-2] < 2:
        raise InputError("cost needs two or more actions to choose between")
    return Costs(tuple(map(str, range(matrix.shape[-2]))), matrix.reshape(-1, *matrix.shape[-2:]))


def _usual_models(task: Task, n_rows: int, notes: list[str]) -> list[Model]:
    if task is Task.REGRESSION:
        return list(MAKERS[task])
    if is_large := n_rows > _MOST_KDE_ROWS:
        notes.append(f"Past {_MOST_KDE_ROWS:,} rows, kde is slow and runs only if it is asked for.")
    return [model for model in MAKERS[task] if model not in _SLOW_MODELS and not (is_large and model is Model.KDE)]


def _run(judge: Judge, name: str, entrant: Entrant) -> Run:
    try:
        return Run(name, judge.measure(entrant))
    except Exception as error:  # Any model may fail in any way, and the others still count.
        why = " ".join((str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}").split())
    failure = Run(name, {}, why if len(why) <= 2 * _SHOWN else f"{why[:_SHOWN]} ... {why[-_SHOWN:]}")
    if entrant.is_ours or entrant.one_hot or entrant.is_pipeline:  # A pipeline has its own preparation.
        return failure
    entrant.one_hot = True
    again = _run(judge, name, entrant)
    return failure if again.error is not None and entrant.rows.is_plain else again
