"""Seeded problems, and a plain NumPy statement of what a fit must minimise."""

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from scipy.stats import multivariate_normal

Y8 = np.array([0, 0, 1, 0, 1, 0, 1, 1])


def draw_classes(random, X, n_classes=2, strength=1.0, offset=0.0):
    scores = X @ random.normal(0, strength / np.sqrt(X.shape[1]), (X.shape[1], n_classes))
    scores[:, -1] += offset
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def dense(seed, n_rows, n_columns, n_classes=2, **shape):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns)) + 0.7 * random.standard_normal((n_rows, 1))
    return X, draw_classes(random, X, n_classes, **shape)


def mixed(seed, n_rows, n_classes=2, n_levels=6):
    """Numbers with gaps and categories with gaps, one of them nested in another."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, 3))
    town = random.integers(0, n_levels, n_rows)
    colour = random.choice(["red", "green", "blue", None], n_rows)
    effects = np.column_stack([X, random.normal(size=n_levels)[town], colour == "red"])
    frame = pd.DataFrame(
        {
            "a": np.where(random.random(n_rows) < 0.1, np.nan, 3 + X[:, 0]),
            "town": pd.Categorical([f"t{code:04}" for code in town]),
            "b": 10 * X[:, 1],
            "region": [f"r{code % 3}" for code in town],
            "colour": colour,
            "c": X[:, 2] > 0,
        }
    )
    return frame, draw_classes(random, effects, n_classes, strength=2)


def one_hot(frame, names, weight=None):
    """The design matrix whose columns are `names`, built with pandas alone."""
    columns = {}
    for name, column in frame.items():
        columns[f"{name} is missing"] = column.isna()
        if column.dtype.kind in "fib":
            present = column.notna().to_numpy()
            mean = np.average(column[present], weights=None if weight is None else weight[present])
            columns[name] = column.astype(float).fillna(mean)
        else:
            columns |= {f"{name}={level}": column == level for level in column.dropna().unique()}
    return np.column_stack([columns[name] for name in names]).astype(float)


def relative_gap(model, X, y, weight=None, penalty=None):
    """How far the model's objective is above the optimum, found by dense Newton steps from the model."""
    weight = np.ones(len(y)) if weight is None else weight
    penalty = np.full(X.shape[1], 1 / model.C_) if penalty is None else penalty
    centre, scale = np.median(X, axis=0), X.std(axis=0) + (X.std(axis=0) == 0)
    design = np.column_stack([np.ones(len(y)), (X - centre) / scale])
    theta = np.column_stack([model.intercept_ + model.coef_ @ centre, model.coef_ * scale])
    ridge = np.tile(np.append(0, penalty / scale**2), len(theta))
    truth = np.eye(max(len(theta), 2))[y]

    def evaluate(point):
        scores = design @ point.reshape(theta.shape).T
        logs = log_softmax(np.column_stack([0 * y, scores]) if len(theta) == 1 else scores, axis=1)
        return -(weight @ (logs * truth)).sum() + ridge @ point**2 / 2, np.exp(logs[:, -len(theta) :])

    point = theta.ravel()
    first, chances = evaluate(point)
    value = first
    for _ in range(25):
        gradient = ((chances - truth[:, -len(theta) :]).T * weight @ design).ravel() + ridge * point
        blocks = [
            [design.T * (weight * p * ((k == m) - q)) @ design for m, q in enumerate(chances.T)]
            for k, p in enumerate(chances.T)
        ]
        step = np.linalg.lstsq(np.block(blocks) + np.diag(ridge), gradient, rcond=1e-15)[0]
        if gradient @ step < 1e-14 * value:
            break
        while (trial := evaluate(point - step))[0] > value:
            step /= 2
        point, (value, chances) = point - step, trial
    return first / value - 1


def card_fraud(n_rows, seed):
    """The example of the Technion's course 046195: training rows and labels, then test rows and labels."""
    random = np.random.RandomState(1)
    groups = [(200, 54, 18), (25, 27, 7.2), (25, 81, 7.2)]
    X = np.vstack([mean + deviation * random.standard_normal((count, 2)) for count, mean, deviation in groups])
    y, order = (np.arange(250) >= 200).astype(int), np.arange(n_rows)
    np.random.RandomState(seed).shuffle(order)
    train, test = np.split(order, [int(0.8 * n_rows)])
    return X[train], y[train], X[test], y[test]


def gaussian_classes(seed, n_rows, n_columns, n_classes=2, apart=1.0):
    """Rows from a Gaussian for each class, each with a covariance of its own; and the true posterior."""
    random = np.random.default_rng(seed)
    y, means = random.integers(n_classes, size=n_rows), random.normal(0, apart, (n_classes, n_columns))
    y[:n_classes] = np.arange(n_classes)
    roots = np.eye(n_columns) + random.normal(0, 0.5 / np.sqrt(n_columns), (n_classes, n_columns, n_columns))
    X = means[y] + np.einsum("nij,nj->ni", roots[y], random.standard_normal((n_rows, n_columns)))
    logs = [multivariate_normal(mean, root @ root.T).logpdf(X) for mean, root in zip(means, roots, strict=True)]
    return X, y, np.exp(log_softmax(np.transpose(logs), axis=1))


def with_gaps(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def marginal_logpdf(X, mean, covariance):
    """Row by row, over the values that each has."""
    return np.array(
        [
            multivariate_normal(mean[has], covariance[np.ix_(has, has)]).logpdf(row[has]) if has.any() else 0
            for row, has in zip(X, ~np.isnan(X), strict=True)
        ]
    )


def titanic(tables):
    frame = pd.read_csv(tables / "titanic.csv")
    return frame[["Pclass", "Sex", "SibSp", "Fare"]], frame["Survived"]


class Bumps:
    """A score function as a user would write it: an intercept, slopes, and one Gaussian bump with a height a score."""

    def init(self, n_inputs, n_scores, random):
        self.shape = n_inputs + 2, n_scores
        return np.append(np.zeros(self.shape), random.normal(0, 0.1, n_inputs))

    def _features(self, theta, X):
        weights, centre = np.split(theta, [np.prod(self.shape)])
        bump = np.exp(-((X - centre) ** 2).sum(axis=1) / 2)
        return weights.reshape(self.shape), centre, np.column_stack([np.ones_like(bump), X, bump])

    def forward(self, theta, X):
        weights, _, features = self._features(theta, X)
        return features @ weights

    def backward(self, theta, X, slopes):
        weights, centre, features = self._features(theta, X)
        return np.append(features.T @ slopes, (slopes @ weights[-1] * features[:, -1]) @ (X - centre))
