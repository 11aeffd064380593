"""Each classifier's methods on eight correlated columns."""

from functools import lru_cache, partial

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from statsmodels.api import Logit, add_constant

import oddsmith as od
from benchmarks import datasets
from benchmarks.logistic_fit import GAP, objective
from benchmarks.sweep.cases import SIZES, Case, Contest, Peer, agreement, both, difference, some_rows

_TEXTBOOK = {"shrinkage": 0, "calibrate": False}
_CHECKED_ROWS = 2_000


class KernelBayes(BaseEstimator):
    """Bayes' rule over a `KernelDensity` for each class, as scikit-learn's users write it."""

    def fit(self, X, y):
        self.classes_, counts = np.unique(y, return_counts=True)
        self.priors_ = counts / len(y)
        self.densities_ = [KernelDensity(bandwidth=0.7, rtol=1e-6).fit(X[y == label]) for label in self.classes_]
        return self

    def predict_proba(self, X):
        return softmax(np.transpose([each.score_samples(X) for each in self.densities_]) + np.log(self.priors_), axis=1)


def solvers(*steps, **settings):
    names = "lbfgs", "newton-cholesky"
    models = {name: LogisticRegression(solver=name, max_iter=1_000, **settings) for name in names}
    return {name: make_pipeline(*steps, model) if steps else model for name, model in models.items()}


def calibrated(peers):
    return {"CalibratedClassifierCV": CalibratedClassifierCV(*peers.values(), ensemble=False)}


QDA = {"QuadraticDiscriminantAnalysis": QuadraticDiscriminantAnalysis(solver="eigen")}
LDA = {"LinearDiscriminantAnalysis": LinearDiscriminantAnalysis("lsqr")}
NAIVE = {"GaussianNB": GaussianNB()}
_SEARCH = {"LogisticRegressionCV": LogisticRegressionCV(solver="newton-cholesky", scoring="neg_log_loss")}
_ANSWERS = "predict_proba", "predict_log_proba", "decision_function", "predict", "score"

# Ours, its peers, the methods besides `fit`, and the most rows that a peer is given to fit.
MODELS = {
    "Logistic, C=1": (od.LogisticRegression(C=1.0, standardize=False), solvers(), _ANSWERS, np.inf),
    "Logistic": (od.LogisticRegression(), _SEARCH, (), 300_000),
    "Polynomial": (
        od.LogisticRegression(od.Polynomial(), C=1.0, standardize=False),
        solvers(PolynomialFeatures()),
        _ANSWERS[:1],
        300_000,
    ),
    "Spline": (od.LogisticRegression(od.Spline()), solvers(SplineTransformer(8)), _ANSWERS[:1], 300_000),
    "MLP": (od.LogisticRegression(od.MLP()), {"MLPClassifier": MLPClassifier(random_state=0)}, _ANSWERS[:1], 30_000),
    "QDA, textbook": (od.QDA(**_TEXTBOOK), QDA, _ANSWERS, np.inf),
    "LDA, textbook": (od.LDA(**_TEXTBOOK), LDA, _ANSWERS, np.inf),
    "NaiveBayes, textbook": (od.NaiveBayes(**_TEXTBOOK), NAIVE, ("predict_proba", "predict_joint_log_proba"), np.inf),
    "QDA": (od.QDA(), calibrated(QDA), _ANSWERS[:1], 300_000),
    "LDA": (od.LDA(), calibrated(LDA), _ANSWERS[:1], 300_000),
    "NaiveBayes": (od.NaiveBayes(), calibrated(NAIVE), _ANSWERS[:1], 300_000),
    "BayesClassifier, one bandwidth": (
        od.BayesClassifier(od.KDE(0.7), calibrate=False),
        {"KernelDensity": KernelBayes()},
        _ANSWERS[:1],
        300_000,
    ),
}


def cases():
    for n_rows in SIZES:
        for name, (_, _, methods, _) in MODELS.items():
            yield Case(f"{name}: fit, {n_rows:,} rows", partial(_fit, name, n_rows))
            for method in methods:
                yield Case(f"{name}: {method}, {n_rows:,} rows", partial(_answer, name, method, n_rows))
        for prepare in (_summary, _predict_interval, _reasons, _effects, _path):
            yield Case(f"Logistic: {prepare.__name__[1:]}, {n_rows:,} rows", partial(prepare, n_rows))


@lru_cache(maxsize=1)
def problem(n_rows):
    X, y = datasets.curved(n_rows + _CHECKED_ROWS, 8, seed=11)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def _as_accurate(ours, name, peer, X, y):
    """At the loosest tolerance that brings its objective near enough to the optimum."""
    matrix, ours = np.asarray(X, float), clone(ours).fit(X, y)
    for tolerance in 10.0 ** -np.arange(3, 10):
        peer = clone(peer).set_params(tol=tolerance).fit(X, y)
        if objective(peer.coef_, peer.intercept_, matrix, y) <= (1 + GAP) * ours.objective_:
            break
    return f"{name}, tol {tolerance:.0e}", peer


def fits(ours, peers, X, y, new, truth, most=np.inf, **weights):
    """Accuracy is the log loss on new rows."""
    n_given = int(min(len(y), most))
    if getattr(ours, "standardize", True) is False and ours.function is None and not weights:
        peers = dict(_as_accurate(ours, name, peer, X, y) for name, peer in peers.items())
    given = (X, y) if n_given == len(y) else (X[:n_given], y[:n_given])
    return Contest(
        partial(clone(ours).fit, X, y, **weights),
        [Peer(name, partial(clone(peer).fit, *given, **weights), len(y) / n_given) for name, peer in peers.items()],
        both("log loss", lambda model: log_loss(truth, model.predict_proba(new), labels=model.classes_)),
    )


def _fit(name, n_rows):
    ours, peers, _, most = MODELS[name]
    X, y, new, truth = problem(n_rows)
    n_checked = 50 if isinstance(ours, od.BayesClassifier) else None
    return fits(ours, peers, X, y, new[:n_checked], truth[:n_checked], most)


@lru_cache(maxsize=1)
def _fitted(name, n_rows):
    ours, peers, _, _ = MODELS[name]
    (X, y), (peer_name, peer) = problem(n_rows)[:2], list(peers.items())[-1]
    most = 1_000 if isinstance(peer, KernelBayes) else 10_000
    X, y = X[:most], y[:most]
    return clone(ours).fit(X, y), peer_name.replace("newton-cholesky", "scikit-learn"), clone(peer).fit(X, y)


def _answer(name, method, n_rows):
    """The models are fitted to 10,000 rows at most, and KDEs to 1,000."""
    (ours, peer_name, peer), (X, y) = _fitted(name, n_rows), problem(n_rows)[:2]
    if method == "score":
        return Contest(partial(ours.score, X, y), [Peer(peer_name, partial(peer.score, X, y))], difference)
    most = 1_000 if isinstance(peer, KernelBayes) else n_rows if "," in name else 300_000
    peers = [some_rows(peer_name, getattr(peer, method), X, most)]
    return Contest(partial(getattr(ours, method), X), peers, agreement if method == "predict" else difference)


def _likeliest(n_rows):
    X, y = problem(n_rows)[:2]
    return X, y, od.LogisticRegression(C=np.inf), Logit(y, add_constant(X))


def _summary(n_rows):
    X, y, ours, _ = _likeliest(n_rows)

    def theirs():
        return (fit := Logit(y, add_constant(X)).fit(disp=0)), str(fit.summary())

    def call():
        return ours.fit(X, y), str(ours.summary())

    return Contest(call, [Peer("statsmodels", theirs)], lambda a, b: difference(a[0].coef_, b[0].params[1:]))


def _predict_interval(n_rows):
    X, y, ours, theirs = _likeliest(n_rows)
    fit = theirs.fit(disp=0)
    peer = Peer("statsmodels", lambda: fit.get_prediction(add_constant(X)).conf_int())
    return Contest(partial(ours.fit(X, y).predict_interval, X), [peer], lambda a, b: difference(a.lower[:, 1], b[:, 0]))


def _reasons(n_rows):
    X, y, ours, _ = _likeliest(n_rows)
    mean, slopes = X.mean(axis=0), ours.fit(X, y).coef_[0]
    peer = Peer("NumPy", lambda: (X - mean) * slopes)
    return Contest(partial(ours.reasons, X), [peer], lambda a, b: difference(a.contributions, b))


def _effects(n_rows):
    X, y, ours, _ = _likeliest(n_rows)
    model, some = LogisticRegression().fit(X, y), X[:3_000]

    def theirs():
        return [partial_dependence(model, some, [at], response_method="decision_function") for at in range(X.shape[1])]

    peer = Peer("partial_dependence", theirs, len(X) / len(some))
    return Contest(ours.fit(X, y).effects, [peer], lambda *_: "ours has intervals too")


def _path(n_rows):
    X, y = problem(n_rows)[:2]
    n_given, Cs = min(n_rows, 100_000), np.geomspace(3, 1e4, 10) / n_rows
    ours = od.LogisticRegression(l1_ratio=1.0, standardize=False)

    def theirs():
        models = (LogisticRegression(C=C * n_rows / n_given, l1_ratio=1, solver="liblinear") for C in Cs)
        return [model.fit(X[:n_given], y[:n_given]) for model in models]

    peer = Peer("liblinear", theirs, n_rows / n_given)
    return Contest(partial(ours.path, X, y, Cs=Cs), [peer], lambda a, b: difference(a.coefs[-1], b[-1].coef_))
