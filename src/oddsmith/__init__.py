"""Turn a table into probabilities, and probabilities into the cheapest decision."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddsmith.conditional.distribution import Distribution as Distribution
    from oddsmith.conditional.estimator import ConditionalDensity as ConditionalDensity
    from oddsmith.data.drift import drift as drift
    from oddsmith.data.files.opening import scan as scan
    from oddsmith.decision.correction import correct_base_rate as correct_base_rate
    from oddsmith.decision.costs import Decision as Decision
    from oddsmith.decision.costs import decide as decide
    from oddsmith.density.accuracy.bias_variance import bias_variance as bias_variance
    from oddsmith.density.accuracy.bootstrap import bootstrap_band as bootstrap_band
    from oddsmith.density.empirical import Empirical as Empirical
    from oddsmith.density.gaussian import Gaussian as Gaussian
    from oddsmith.density.histogram import Histogram as Histogram
    from oddsmith.density.independent import Independent as Independent
    from oddsmith.density.kde import KDE as KDE
    from oddsmith.density.mixture import GaussianMixture as GaussianMixture
    from oddsmith.discriminative.functions.linear import Linear as Linear
    from oddsmith.discriminative.functions.mlp import MLP as MLP
    from oddsmith.discriminative.functions.polynomial import Polynomial as Polynomial
    from oddsmith.discriminative.functions.spline import Spline as Spline
    from oddsmith.discriminative.gradient_check import check_gradient as check_gradient
    from oddsmith.discriminative.logistic import LogisticRegression as LogisticRegression
    from oddsmith.discriminative.separation import SeparationWarning as SeparationWarning
    from oddsmith.errors import DivergenceError as DivergenceError
    from oddsmith.errors import DriftWarning as DriftWarning
    from oddsmith.errors import InputError as InputError
    from oddsmith.errors import LeftOutWarning as LeftOutWarning
    from oddsmith.errors import ModelFileError as ModelFileError
    from oddsmith.errors import SampleWarning as SampleWarning
    from oddsmith.generative.bayes import BayesClassifier as BayesClassifier
    from oddsmith.generative.gaussian import LDA as LDA
    from oddsmith.generative.gaussian import QDA as QDA
    from oddsmith.generative.gaussian import NaiveBayes as NaiveBayes
    from oddsmith.optimize.minimize import minimize as minimize
    from oddsmith.optimize.minimize import search_step as search_step
    from oddsmith.optimize.optimizers import LBFGS as LBFGS
    from oddsmith.optimize.optimizers import Adam as Adam
    from oddsmith.optimize.optimizers import GradientDescent as GradientDescent
    from oddsmith.optimize.optimizers import Newton as Newton
    from oddsmith.optimize.stopping import Stop as Stop
    from oddsmith.report.effects import plot_effects as plot_effects
    from oddsmith.report.regions import plot_decision_regions as plot_decision_regions
    from oddsmith.selection.auto.estimator import AutoClassifier as AutoClassifier
    from oddsmith.selection.comparing.compare import compare as compare
    from oddsmith.selection.comparing.comparison import Comparison as Comparison
    from oddsmith.store import load as load
    from oddsmith.store import save as save

__version__ = "0.1.0"

# Resolved on first use: scikit-learn and Numba take over a second to import, and `--help` needs neither.
_HOMES = {
    "Adam": "optimize.optimizers",
    "AutoClassifier": "selection.auto.estimator",
    "BayesClassifier": "generative.bayes",
    "Comparison": "selection.comparing.comparison",
    "ConditionalDensity": "conditional.estimator",
    "Decision": "decision.costs",
    "Distribution": "conditional.distribution",
    "DivergenceError": "errors",
    "DriftWarning": "errors",
    "Empirical": "density.empirical",
    "Gaussian": "density.gaussian",
    "GaussianMixture": "density.mixture",
    "GradientDescent": "optimize.optimizers",
    "Histogram": "density.histogram",
    "Independent": "density.independent",
    "InputError": "errors",
    "KDE": "density.kde",
    "LBFGS": "optimize.optimizers",
    "LDA": "generative.gaussian",
    "LeftOutWarning": "errors",
    "Linear": "discriminative.functions.linear",
    "LogisticRegression": "discriminative.logistic",
    "MLP": "discriminative.functions.mlp",
    "ModelFileError": "errors",
    "NaiveBayes": "generative.gaussian",
    "Newton": "optimize.optimizers",
    "Polynomial": "discriminative.functions.polynomial",
    "QDA": "generative.gaussian",
    "SampleWarning": "errors",
    "SeparationWarning": "discriminative.separation",
    "Spline": "discriminative.functions.spline",
    "Stop": "optimize.stopping",
    "bias_variance": "density.accuracy.bias_variance",
    "bootstrap_band": "density.accuracy.bootstrap",
    "check_gradient": "discriminative.gradient_check",
    "compare": "selection.comparing.compare",
    "correct_base_rate": "decision.correction",
    "decide": "decision.costs",
    "drift": "data.drift",
    "load": "store",
    "minimize": "optimize.minimize",
    "plot_decision_regions": "report.regions",
    "plot_effects": "report.effects",
    "save": "store",
    "scan": "data.files.opening",
    "search_step": "optimize.minimize",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddsmith' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"oddsmith.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
