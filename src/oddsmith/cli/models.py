"""The models that `fit` offers."""

from enum import StrEnum
from typing import Any


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Model(StrEnum):
    LOGISTIC = "logistic"
    POLYNOMIAL = "polynomial"
    SPLINE = "spline"
    MLP = "mlp"
    KDE = "kde"
    QDA = "qda"
    LDA = "lda"
    NAIVE_BAYES = "naive-bayes"
    MIXTURE = "mixture"


# Each model's estimator, and its function or density. A task's first is its default.
MAKERS: dict[Task, dict[Model, tuple[str, ...]]] = {
    Task.CLASSIFICATION: {
        Model.LOGISTIC: ("LogisticRegression",),
        Model.POLYNOMIAL: ("LogisticRegression", "Polynomial"),
        Model.SPLINE: ("LogisticRegression", "Spline"),
        Model.MLP: ("LogisticRegression", "MLP"),
        Model.KDE: ("BayesClassifier", "KDE"),
        Model.QDA: ("QDA",),
        Model.LDA: ("LDA",),
        Model.NAIVE_BAYES: ("NaiveBayes",),
        Model.MIXTURE: ("BayesClassifier", "GaussianMixture"),
    },
    Task.REGRESSION: {
        Model.KDE: ("ConditionalDensity", "KDE"),
        Model.MIXTURE: ("ConditionalDensity", "GaussianMixture"),
    },
}


def make_estimator(task: Task, model: Model, assignments: list[str]) -> Any:
    import oddsmith as od
    from oddsmith.cli.parameters import set_parameters

    kind, *parts = (getattr(od, name) for name in MAKERS[task][model])
    estimator = kind(*(part() for part in parts))
    set_parameters(estimator, assignments)
    return estimator
