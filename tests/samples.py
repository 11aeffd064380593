"""Seeded rows of the kinds that trouble density estimators."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

TRAVEL = [55, 68, 75, 50, 72, 84, 65, 58, 74, 66]


def normal_quantiles(count):
    return ndtri((np.arange(count) + 0.5) / count)


def _clustered(random, shape):
    centres = random.normal(0, 300, (5, shape[1]))
    return centres[random.integers(5, size=shape[0])] + random.standard_normal(shape)


def _with_outliers(random, shape):
    rows = random.standard_normal(shape)
    rows[:3] *= 1e12
    return rows


KINDS = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "clustered": _clustered,
    "heavy-tailed": lambda random, shape: random.standard_cauchy(shape),
    "tied": lambda random, shape: np.round(2 * random.standard_normal(shape)),
    "timestamps": lambda random, shape: 1.7e9 + 4 * random.random(shape),
    "outliers": _with_outliers,
}


def any_weights(random, count):
    """None, counts, sampling weights, or weights that span thirty orders of magnitude."""
    choices = None, random.integers(1, 5, count), random.lognormal(0, 2, count), 10 ** random.uniform(-30, 0, count)
    return choices[random.integers(4)]


def trips(n_rows, seed=0):
    """A table with a category, gaps and a useless column, and each trip's minutes."""
    random = np.random.default_rng(seed)
    km, hour, mode = random.gamma(3, 2, n_rows), random.uniform(0, 24, n_rows), random.integers(3, size=n_rows)
    minutes = (5 + km * np.array([2, 3, 5])[mode] * (1 + 0.3 * np.sin(hour / 2))) * random.lognormal(0, 0.15, n_rows)
    table = {
        "km": km,
        "hour": np.where(random.random(n_rows) < 0.15, np.nan, hour),
        "noise": random.normal(size=n_rows),
    }
    return pd.DataFrame(table | {"mode": np.array(["car", "bus", "bike"])[mode]}), minutes


def orders(n_rows=3_000):
    """A table sorted by its label, with gaps, an ID, dates, amounts as text, and a level in the last rows alone."""
    random = np.random.default_rng(0)
    size, delay, shop = random.normal(50, 10, n_rows), random.exponential(3, n_rows), random.integers(4, size=n_rows)
    scores = np.column_stack([np.ones(n_rows), (size - 50) / 10 + (shop == 1), delay / 3 - 1.5 - (shop == 2)])
    frame = pd.DataFrame(
        {
            "order": [f"A{number:06}" for number in random.permutation(n_rows)],
            "size": size.round(4),
            "delay": np.where(random.random(n_rows) < 0.1, np.nan, delay.round(2)),
            "shop": np.array(["north", "south", "east", None])[shop],
            "day": (np.datetime64("2024-01-01") + random.integers(200, size=n_rows)).astype(str),
            "price": [f"${value:,.2f}" for value in random.lognormal(6, 1, n_rows)],
            "copies": random.integers(4, size=n_rows),
            "gift": random.random(n_rows) < 0.3,
            "fate": np.array(["kept", "lost", "returned"])[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)],
        }
    ).sort_values("fate", kind="stable", ignore_index=True)
    frame.loc[n_rows - 9 :, "shop"] = "online"
    return frame
