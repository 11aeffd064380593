"""A fitted model, in a line."""

import math
from typing import Any

from oddsmith.cli.conditional import describe_conditional
from oddsmith.errors import some
from oddsmith.settings import is_auto

_GAUSSIAN_MODELS = {
    "QDA": "QDA, a Gaussian for each class",
    "LDA": "LDA, a Gaussian for each class with one covariance",
    "NaiveBayes": "naive Bayes, with independent columns in each class",
}


def describe_model(model: Any) -> str:
    if hasattr(model, "predict_distribution"):
        return describe_conditional(model)
    if hasattr(model, "trials_"):
        shares = sorted(((weight, name) for name, weight in model.weights_.items() if weight), reverse=True)
        parts = some([f"{name} {weight:.0%}" for weight, name in shares])
        return (
            f"a calibrated blend, by held-out log loss: {parts}"
            if parts
            else "the class shares, since no model beat them"
        )
    if hasattr(model, "stop_reason_"):
        return _logistic(model)
    return _generative(model) + ("; calibrated on held-out predictions" if model.calibrate else "; not calibrated")


def _logistic(model: Any) -> str:
    kind = "logistic regression" if len(model.classes_) == 2 else "softmax regression"
    function, how = type(model.function).__name__, " chosen from the data" * (model.C == "auto")
    prior = "by maximum likelihood" if math.isinf(model.C_) else f"with C = {model.C_:.3g}{how}"
    if function == "Polynomial":
        kind += f" on a polynomial of degree {model.function.degree}"
    elif function == "Spline":
        kind += " on a spline for each column"
        if pairs := model.interactions_:
            kind += f" and surfaces for {some([' * '.join(pair) for pair in pairs])}"
        prior = "with the smoothness chosen from the data" if how and not model.l1_ratio else prior
    elif function == "MLP":
        kind, prior = f"{kind} on a neural network of {len(model.theta_):,} weights", prior.removesuffix(how)
    if model.firth:
        prior = "by Firth's method" + f", {prior}" * math.isfinite(model.C_)
    if model.l1_ratio and hasattr(model, "coef_"):
        prior += f", keeping {(model.coef_ != 0).sum():,} of {model.coef_.size:,} coefficients"
    ending = model.stop_reason_ if model.converged_ else f"not converged: {model.stop_reason_}"
    return f"{kind}, {prior}; {ending}"


def _generative(model: Any) -> str:
    densities = getattr(model, "densities_", None)
    if densities is None:
        return _GAUSSIAN_MODELS[type(model).__name__]
    if not densities:
        return "naive Bayes, since no column holds numbers"
    if hasattr(densities[0], "n_components_"):
        counts = [f"{each.n_components_} for {label}" for each, label in zip(densities, model.classes_, strict=True)]
        return f"Bayes' rule over a mixture of Gaussians for each class ({some(counts)})"
    name, bandwidth = type(densities[0]).__name__, getattr(model.density, "bandwidth", "auto")
    chosen = name == "KDE" and is_auto(bandwidth)
    article = "an" if name[0] in "EI" else "a"
    return (
        f"Bayes' rule over {article} {name} for each class"
        + ", with bandwidths chosen by leave-one-out log loss" * chosen
    )
