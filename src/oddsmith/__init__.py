"""Turn a table into probabilities, and probabilities into the cheapest decision."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddsmith.decision.base_rate import correct_base_rate as correct_base_rate
    from oddsmith.decision.costs import Decision as Decision
    from oddsmith.decision.costs import decide as decide
    from oddsmith.density.accuracy import bias_variance as bias_variance
    from oddsmith.density.accuracy import bootstrap_band as bootstrap_band
    from oddsmith.density.empirical import Empirical as Empirical
    from oddsmith.density.gaussian import Gaussian as Gaussian
    from oddsmith.density.histogram import Histogram as Histogram
    from oddsmith.density.independent import Independent as Independent
    from oddsmith.density.kde import KDE as KDE
    from oddsmith.density.mixture import GaussianMixture as GaussianMixture
    from oddsmith.discriminative.logistic import LogisticRegression as LogisticRegression
    from oddsmith.discriminative.separation import SeparationWarning as SeparationWarning
    from oddsmith.errors import InputError as InputError
    from oddsmith.errors import LeftOutWarning as LeftOutWarning
    from oddsmith.errors import ModelFileError as ModelFileError
    from oddsmith.generative.bayes import BayesClassifier as BayesClassifier
    from oddsmith.generative.gaussian import LDA as LDA
    from oddsmith.generative.gaussian import QDA as QDA
    from oddsmith.generative.gaussian import NaiveBayes as NaiveBayes
    from oddsmith.report.regions import plot_decision_regions as plot_decision_regions
    from oddsmith.store import load as load
    from oddsmith.store import save as save

__version__ = "0.1.0"

# Resolved on first use: scikit-learn and Numba take over a second to import, and `--help` needs neither.
_HOMES = {
    "BayesClassifier": "generative.bayes",
    "Decision": "decision.costs",
    "Empirical": "density.empirical",
    "Gaussian": "density.gaussian",
    "GaussianMixture": "density.mixture",
    "Histogram": "density.histogram",
    "Independent": "density.independent",
    "InputError": "errors",
    "KDE": "density.kde",
    "LDA": "generative.gaussian",
    "LeftOutWarning": "errors",
    "LogisticRegression": "discriminative.logistic",
    "ModelFileError": "errors",
    "NaiveBayes": "generative.gaussian",
    "QDA": "generative.gaussian",
    "SeparationWarning": "discriminative.separation",
    "bias_variance": "density.accuracy",
    "bootstrap_band": "density.accuracy",
    "correct_base_rate": "decision.base_rate",
    "decide": "decision.costs",
    "load": "store",
    "plot_decision_regions": "report.regions",
    "save": "store",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddsmith' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"oddsmith.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
