"""What a generative classifier or a density of either kind holds, as `explain` prints it."""

from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.cli.conditional import column_roles, describe_values
from oddsmith.cli.console import Facts
from oddsmith.cli.descriptions import describe_model
from oddsmith.data.column import Column, Kind
from oddsmith.data.dates import spell_day
from oddsmith.errors import counted, some

_LEVELS_SHOWN, _COMPONENTS_SHOWN = 6, 12
_QUARTILES = [0.25, 0.5, 0.75]


def contents(model: Any) -> Facts:
    if hasattr(model, "predict_distribution"):
        facts = [
            ("Model", describe_model(model)),
            ("Target", f"{model.target_name_}: {describe_values(model)}"),
            ("", ""),
        ]
        return facts + [(name, "; ".join(roles) or "in the mixture") for name, roles in column_roles(model).items()]
    if not hasattr(model, "classes_"):
        rows = f"{model.n_observed_:,} used" + f", {model.n_missing_:,} skipped" * bool(model.n_missing_)
        return [("Model", type(model).__name__), ("Rows", rows), *_density(model, model.schema_.columns)]
    facts = [("Model", describe_model(model)), ("Columns", some([*model.schema_.names]))]
    facts += [("Left out", some([column.name for column in model.schema_.left_out]))] * bool(model.schema_.left_out)
    facts += [("Event", str(model.event_))] * (model.event_ is not None)
    columns = [column for column in model.schema_.columns if column.name in set(model.numeric_names_)]
    for k, label in enumerate(model.classes_.tolist()):
        prior = f"prior {model.priors_[k]:.4g}, from a weight of {model.class_weights_[k]:,.10g} in training"
        facts += [("", ""), (f"Class {label}", prior)]
        if not hasattr(model, "densities_"):
            facts += _moments(columns, model.means_[k], model.variances_[k])
        elif model.densities_:
            facts += _density(model.densities_[k], columns)
        facts += [(f"  {name}", _shares(levels, shares[k])) for name, (levels, shares) in model.pmfs_.items()]
    return facts


def _density(density: Any, columns: Any) -> Facts:
    """`columns` are as the user's table had them, which a class's density does not know."""
    if hasattr(density, "densities_"):
        parts = zip(density.densities_.values(), columns, strict=True)
        return [fact for part, column in parts for fact in _density(part, [column])]
    if hasattr(density, "n_components_"):
        gaussians, facts = density._fitted_gaussians(), []
        for k, weight in enumerate(density.weights_[:_COMPONENTS_SHOWN]):
            facts.append((f"  Component {k + 1} of {density.n_components_}", f"{100 * weight:.3g}%"))
            facts += [
                (f"  {name}", fact)
                for name, fact in _moments(columns, gaussians.means[k], gaussians.matrix(k).diagonal())
            ]
        return facts
    if hasattr(density, "mean_"):
        return _moments(columns, density.mean_, density.covariance_.diagonal())
    return [(f"  {column.name}", _marginal(density, position, column)) for position, column in enumerate(columns)]


def _marginal(density: Any, position: int, column: Column) -> str:
    marginal = density if density.n_features_in_ == 1 else density.marginal(position)
    if marginal.schema_.columns[0].kind in (Kind.CATEGORY, Kind.BOOLEAN) and hasattr(marginal, "values_"):
        return _shares(np.ravel(marginal.values_).tolist(), marginal.probabilities_)
    parts = []
    if hasattr(density, "bandwidth_"):
        parts.append(f"{density.kernel} kernel of bandwidth {density.bandwidth_[position]:.4g}")
    if hasattr(density, "edges_"):
        edges = density.edges_[position]
        parts.append(f"{counted(len(edges) - 1, 'bin')} from {_spelt(column, edges[0])} to {_spelt(column, edges[-1])}")
    if column.kind is not Kind.BOOLEAN and getattr(density, "bandwidth", None) != "adaptive":
        parts.append(
            "quartiles " + ", ".join(_spelt(column, value) for value in marginal._quantile(np.array(_QUARTILES)))
        )
    return "; ".join(parts) or "a box that adapts to the rows"


def _moments(columns: Any, means: Floats, variances: Floats) -> Facts:
    return [
        (
            f"  {column.name}",
            f"mean {_spelt(column, mean)}, standard deviation {np.sqrt(variance):.4g}"
            + " days" * (column.kind is Kind.DATE),
        )
        for column, mean, variance in zip(columns, means, variances, strict=True)
    ]


def _shares(levels: Any, shares: Floats) -> str:
    return some([f"{levels[at]} {100 * shares[at]:.3g}%" for at in np.argsort(-shares, kind="stable")], _LEVELS_SHOWN)


def _spelt(column: Column, value: float) -> str:
    return spell_day(value) if column.kind is Kind.DATE else f"{value:.6g}"
