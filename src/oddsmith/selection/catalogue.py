"""Our models by name, as `fit` and `compare` offer them. It imports nothing heavy, since `--help` reads it."""

from enum import StrEnum
from typing import Any


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Model(StrEnum):
    AUTO = "auto"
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
        Model.AUTO: ("AutoClassifier",),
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
# Those that pass over their rows, and need not hold them.
STREAMED = (Model.LOGISTIC, Model.POLYNOMIAL, Model.SPLINE, Model.MLP, Model.QDA, Model.LDA, Model.NAIVE_BAYES)


def make_estimator(task: Task, model: Model) -> Any:
    import oddsmith as od

    kind, *parts = (getattr(od, name) for name in MAKERS[task][model])
    return kind(*(part() for part in parts))
