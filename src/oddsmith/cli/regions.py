"""The picture that `fit` draws."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from oddsmith.cli.training import Training
from oddsmith.data.encoded import Encoded
from oddsmith.data.parts.stored import Stored
from oddsmith.data.schema import Features
from oddsmith.errors import InputError
from oddsmith.report.regions import plot_decision_regions

_MOST_POINTS = 2_000  # of a class, from a table in parts


def picture(model: Any, training: Training) -> Figure:
    used = len(model.schema_.columns) - len(model.schema_.left_out)
    if used != 2:
        raise InputError(f"--plot needs a model of two columns, not {used}; leave the others out with --ignore")
    features, labels = training.features, training.labels
    if isinstance(features, Stored):
        source = features.source()
        rates = np.minimum(_MOST_POINTS / np.maximum(training.class_rows, 1), 1)
        _, numbers, codes, target, _ = source.take(source.spread(rates, False, 2 * _MOST_POINTS * len(rates)))
        features = Encoded(features.schema, Features(len(target), numbers, list(codes))).table
        labels = training.classes[target]
    elif training.weight is not None:
        rows = (training.weight > 0).nonzero()[0]
        features = Encoded(model.schema_, model.schema_.encode(features, "the model")).at(rows).table
        labels = labels[rows]
    figure = Figure((7, 5), dpi=120, layout="constrained")
    plot_decision_regions(model, features, labels, figure.subplots())
    return figure
