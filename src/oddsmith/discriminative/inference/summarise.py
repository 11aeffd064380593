"""Work out a model's summary."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr

from oddsmith.arrays import Array, Floats
from oddsmith.data.cells import label_of
from oddsmith.data.levels import FIRST_LEVEL, LevelCoder
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.inference.examination import SEARCHED_FOR_SEPARATION
from oddsmith.discriminative.inference.findings import Findings
from oddsmith.discriminative.inference.intervals import why_no_errors
from oddsmith.discriminative.inference.spread import half_width, undetermined
from oddsmith.discriminative.inference.summary import INTERCEPT, Coefficient, Summary
from oddsmith.discriminative.models import LinearModel, Model
from oddsmith.errors import InputError, counted, listed, no_such_column


def summarise(
    model: Model,
    name: str,
    theta: Floats | None,
    classes: list[Any],
    event: int | None,
    level: float,
    references: Mapping[str, Any],
) -> Summary:
    """`theta` is a linear model's coefficients as they score: for two classes, the log-odds of the event."""
    found, fit = model.findings, model.fit
    if len(classes) == 2:
        classes = classes[::-1] if event == 0 else classes
        outcome = f"log-odds of {classes[1]} against {classes[0]}"
    else:
        outcome = f"log-odds of each of {len(classes):,} classes against {classes[0]}"
    ending = "converged" if fit.stop.name == "CONVERGED" else f"stopped because {fit.stop}"
    summary = Summary(name, f"{_prior(model)}; {ending} after {counted(fit.n_steps, 'step')}", outcome, level)
    reach = half_width(level)
    if found is not None:
        summary.n_rows, summary.log_likelihood, summary.separating = (
            found.n_rows,
            found.log_likelihood,
            list(found.separating or ()),
        )
        summary.degrees_of_freedom = float(found.freedom.sum()) if found.freedom.size else math.nan
    if isinstance(model, LinearModel) and theta is not None:
        _add_coefficients(summary, model, theta, classes[1:], reach, _references(model.design, references))
        _add_terms(summary, model, found)
    elif fit.history.validation.size:
        summary.notes.append(
            f"In the best round, the log loss of the held-out rows was {fit.history.validation.min():.4g} a row."
        )
    summary.notes += _notes(summary, model)
    return summary


def _prior(model: Model) -> str:
    variance, is_linear = model.fit.variance, isinstance(model, LinearModel)
    priors = ["Firth's penalised likelihood"] * (is_linear and model.is_firth)  # type: ignore[union-attr]
    if variance < math.inf:
        kind = "a Laplace or elastic-net" if is_linear and model.has_zeros else "a"  # type: ignore[union-attr]
        priors.append(f"{kind} prior with C = {variance:.3g}")
    return " and ".join(priors) or "maximum likelihood"


def _is_likelihood(model: LinearModel) -> bool:
    return model.fit.variance == math.inf and not model.is_firth


def _references(design: Design, chosen: Mapping[str, Any]) -> list[int]:
    """The feature of each categorical column's reference level."""
    references, names = list(design.references), [column.name for column in design.schema.categorical]
    for name, level in chosen.items():
        if name not in names:
            raise no_such_column(str(name), names)
        at = names.index(name)
        levels = design.schema.categorical[at].levels
        if (code := LevelCoder(levels).code(label_of(level))) < FIRST_LEVEL:
            raise InputError(f"there is no level {level!r}; the levels are {listed(levels)}", column=name)
        references[at] = int(design.offsets[at]) + code
    return references


def _reported(model: LinearModel, theta: Floats, references: list[int]) -> Floats:
    """Each row's intercept and coefficients in the data's units, with levels against their column's reference."""
    return np.column_stack(model.in_data_units(model.design.against_levels(theta, references)))


def _standard_errors(model: LinearModel, found: Findings, references: list[int]) -> Floats:
    n_scores, n_features = model.fit.theta.shape
    mapping, blocks = (
        _reported(model, np.eye(n_features), references),
        found.covariance.reshape(2 * model.fit.theta.shape),
    )
    apart = [blocks[k, :, k] - blocks[k, :, 0] - blocks[0, :, k] + blocks[0, :, 0] for k in range(1, n_scores)]
    errors = np.sqrt(np.abs([(mapping * (each @ mapping)).sum(axis=0) for each in apart or [found.covariance]]))
    errors[:, undetermined(mapping.T, found.loose, model.design.reach)] = np.nan
    return np.where(errors > 0, errors, np.nan)


def _add_coefficients(
    summary: Summary, model: LinearModel, theta: Floats, classes: list[Any], reach: float, references: list[int]
) -> None:
    design, found = model.design, model.findings
    features, origins, names = design.terms
    estimates = _reported(model, theta[1:] - theta[0] if len(theta) > 1 else theta, references)
    errors, p_values = np.full((2, *estimates.shape), np.nan)
    if found is not None and found.covariance.size:
        errors = _standard_errors(model, found, references)
        if _is_likelihood(model) and found.is_optimum:
            p_values = 2 * ndtr(-np.abs(estimates / errors))
    bounds = estimates - reach * errors, estimates + reach * errors
    with np.errstate(over="ignore"):
        figures: Array = np.stack([estimates, errors, *bounds, p_values, *np.exp([estimates, *bounds])], axis=-1)
    figures[:, 0, -3:] = np.nan  # The intercept is no ratio.
    hidden, is_level = set(references), features >= design.width
    for feature, origin, name in zip(features.tolist(), origins, names, strict=True):
        if feature in hidden:
            summary.references[origin] = name.removeprefix(origin).removeprefix("=").removeprefix(" is ")
    hidden.update(1 + feature for feature in [*model.expansion.parts_of_curves(), *model.expansion.idle(design)])
    rows = [(0, INTERCEPT, None)] + [
        (1 + place, names[place], summary.references[origins[place]] if is_level[place] else None)
        for place, feature in enumerate(features.tolist())
        if feature not in hidden
    ]
    for label, of_class in zip(classes, figures, strict=True):
        summary.coefficients += [
            Coefficient._make([label, name, *of_class[at].tolist(), against]) for at, name, against in rows
        ]


def _add_terms(summary: Summary, model: LinearModel, found: Findings | None) -> None:
    design = model.design
    freedom = found.freedom if found is not None and found.freedom.size else np.full(design.n_features, np.nan)
    for feature in model.expansion.parts_of_curves():
        term = model.expansion.origins[feature]
        summary.curves[term] = summary.curves.get(term, 0.0) + float(freedom[1 + feature])
    for column, deviation in zip(model.inputs.schema.numeric, model.inputs.profile.deviation, strict=True):
        if not deviation:
            summary.redundant[column.name] = [INTERCEPT]
    if found is not None:
        summary.redundant |= {name: list(others) for name, *others in found.redundant}


def _notes(summary: Summary, model: Model) -> list[str]:
    notes, found = [], model.findings
    if found is not None and found.separating:
        outcome = "the rows put no limit on those coefficients"
        if model.fit.stop.name == "NO_MINIMUM":
            outcome = "those coefficients are arbitrary" if found.covariance.size else "the coefficients are arbitrary"
        notes.append(f"Separation: the classes are separated by {listed(found.separating_terms)}, so {outcome}.")
    elif found is not None and found.separating is None:
        notes.append(f"Separation was not looked for, as there are over {SEARCHED_FOR_SEPARATION} coefficients.")
    constant = [name for name, others in summary.redundant.items() if others == [INTERCEPT]]
    notes += [f"Constant: {listed(constant)}."] * bool(constant)
    combined = [(name, others) for name, others in summary.redundant.items() if others != [INTERCEPT]]
    notes += [f"Redundant: {name!r} is a combination of {listed(others, 4)}." for name, others in combined[:12]]
    notes += [f"{len(combined) - 12:,} more terms are redundant."] * (len(combined) > 12)
    if not isinstance(model, LinearModel):
        return notes
    if (reason := why_no_errors(model)) is not None:
        return [*notes, f"There are no standard errors, because {reason}."]
    assert found is not None
    if found.is_weighted:
        notes.append(
            "The weights are not counts, so rows and errors are those of the effective sample size. That is rough if "
            "the weights depend on the class or on a column."
        )
    if combined and model.fit.variance == math.inf:
        notes.append("The rows cannot tell those terms apart, so they have no standard errors.")
    if model.has_zeros:
        notes.append(
            "Intervals take the zeros as known, and ignore that the same rows chose them. There are no p-values."
        )
    elif not _is_likelihood(model):
        notes.append(
            "Intervals are the posterior's, in its normal approximation. Maximum likelihood (C=inf) has p-values."
        )
    elif not found.is_optimum:
        notes.append("The optimiser stopped short of the maximum of the likelihood, so there are no p-values.")
    return notes
