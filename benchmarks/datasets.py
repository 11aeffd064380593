"""Seeded synthetic problems, and public tables where a folder of them is present."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

TABLES = Path(os.environ.get("ODDSMITH_TABLES", Path(__file__).parents[2] / "shared" / "data" / "tables"))
TARGETS = {
    "card_fraud": "Class",
    "sales_fraud": "Insp",
    "german_credit": "default",
    "lending_club": "Class",
    "telco_churn": "Churn",
    "adult": "income",
    "spam": "type",
    "titanic": "Survived",
    "penguins": "species",
    "letters": "letter",
    "mammography": "calcification",
}
# Each one's target, and the columns that are not known beforehand or that give it away.
NUMERIC_TARGETS = {
    "flights": ("arr_delay", ["dep_delay", "air_time", "tailnum"]),
    "diamonds": ("price", []),
    "faithful": ("waiting", []),
    "mcycle": ("accel", []),
    "california_housing": ("median_house_value", []),
    "quakes": ("stations", []),
    "german_credit": ("amount", []),
    "lending_club": ("int_rate", ["sub_grade"]),
    "adult": ("hours_per_week", []),
    "spam": ("capitalAve", []),
    "card_fraud": ("Amount", []),
}
DECILES = np.arange(1, 10) / 10
_IDENTIFIERS = ["PassengerId", "Name", "Ticket", "Cabin", "customerID"]


def dense(n_rows, n_columns, n_classes=2, correlation=0.0, strength=1.0, offset=0.0):
    """Normal columns, neighbours correlated, with classes drawn from a softmax. `offset` shifts the last class."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, n_columns))
    if correlation:
        apart = np.abs(np.subtract.outer(np.arange(n_columns), np.arange(n_columns)))
        X = X @ np.linalg.cholesky(correlation**apart).T
    scores = X @ random.normal(0, strength / np.sqrt(n_columns), (n_columns, n_classes))
    scores[:, -1] += offset
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def heavy_tailed(n_rows, n_columns):
    X, y = dense(n_rows, n_columns, correlation=0.5)
    return np.exp(1.5 * X), y


def categorical(n_rows, n_columns, n_levels, skew=0.0):
    """Columns of `n_levels` each, whose shares fall as rank to the power `skew`."""
    random = np.random.default_rng(0)
    shares = np.arange(1.0, n_levels + 1) ** -skew
    codes = random.choice(n_levels, (n_columns, n_rows), p=shares / shares.sum())
    scores = sum(random.normal(0, 0.4, n_levels)[column] for column in codes)
    labels = [f"v{level:05}" for level in range(n_levels)]
    frame = pd.DataFrame({f"c{j}": pd.Categorical.from_codes(column, labels) for j, column in enumerate(codes)})
    return frame, (scores + random.logistic(size=n_rows) > 0).astype(int)


def table_names():
    return [name for name in TARGETS if (TABLES / f"{name}.csv").exists()]


def table(name):
    frame = pd.read_csv(TABLES / f"{name}.csv", skipinitialspace=True, na_values=["?"])
    labels = frame.pop(TARGETS[name]).to_numpy()
    return frame.drop(columns=_IDENTIFIERS, errors="ignore"), labels


def standardized_table(name):
    frame, labels = table(name)
    return ((frame - frame.mean()) / frame.std()).to_numpy().copy(), np.unique(labels, return_inverse=True)[1]


def clusters(n_rows, n_columns, count, apart):
    """Gaussians with covariances of their own, whose means are about `apart` from each other; and each row's."""
    random = np.random.default_rng(0)
    labels, X = random.integers(count, size=n_rows), random.standard_normal((n_rows, n_columns))
    for label in range(count):
        root = np.eye(n_columns) + random.normal(0, 0.4 / np.sqrt(n_columns), (n_columns, n_columns))
        X[labels == label] = X[labels == label] @ root + random.normal(0, apart / np.sqrt(2 * n_columns), n_columns)
    return X, labels


def curved(n_rows, n_columns, n_classes=2, seed=0):
    """Correlated columns whose scores have waves, kinks and products."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns)) + 0.4 * random.standard_normal((n_rows, 1))
    shapes = np.hstack([X, np.sin(2 * X), np.abs(X) - 0.9, X * np.roll(X, 1, axis=1)])
    scores = shapes @ random.normal(0, 0.9 / np.sqrt(n_columns), (4 * n_columns, n_classes))
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def documents(n_rows, n_words, length, n_classes=2):
    """TF-IDF of words that follow Zipf's law, of which a tenth bear on the class."""
    random, shares = np.random.default_rng(0), 1 / np.arange(1, n_words + 1)
    words = random.choice(n_words, n_rows * length, p=shares / shares.sum())
    counts = sparse.coo_array((np.ones(len(words)), (np.arange(len(words)) // length, words)), (n_rows, n_words))
    X = sparse.csr_matrix(TfidfTransformer().fit_transform(counts.tocsr()))
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    scores = X @ (random.normal(0, 8, (n_words, n_classes)) * (random.random((n_words, 1)) < 0.1))
    return X, (scores - scores.mean(axis=0) + random.gumbel(size=scores.shape)).argmax(axis=1)


def few_causes(n_rows, n_columns, n_causes, correlation=0.5):
    X, _ = dense(n_rows, n_columns, correlation=correlation)
    random = np.random.default_rng(1)
    scores = X[:, random.choice(n_columns, n_causes, replace=False)] @ random.normal(0, 3 / np.sqrt(n_causes), n_causes)
    return X, (scores + random.logistic(size=n_rows) > 0).astype(int)


def amounts(n_rows, n_columns, seed=0):
    """A number with a wave, a product and a changing spread. From the fourth on, columns are noise."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns))
    first, second, third = (X[:, at] if at < n_columns else 0.0 for at in range(3))
    return X, np.sin(2 * first) + first * second + third / 2 + (0.3 + 0.2 * np.abs(first)) * random.normal(size=n_rows)


def numeric_table(name):
    """The rows that have a target, with text as categories."""
    target, left_out = NUMERIC_TARGETS[name]
    frame = pd.read_csv(TABLES / f"{name}.csv", skipinitialspace=True).dropna(subset=target)
    values, frame = frame.pop(target).to_numpy(float), frame.drop(columns=[*left_out, *_IDENTIFIERS], errors="ignore")
    return frame.astype({column: "category" for column in frame if frame[column].dtype.kind not in "fiu"}), values


def pinball(values, deciles):
    errors = values[:, None] - deciles
    return np.maximum(DECILES * errors, (DECILES - 1) * errors).mean()
