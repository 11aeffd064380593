"""Whole processes, imports included."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.stats import lognorm
from sklearn.metrics import log_loss

import oddsmith as od
from benchmarks import pipeline
from benchmarks.harness import OURS, Entry, Row
from oddsmith.data.synthetic import payments

# A child inherits its parent's memory high-water mark, so a small process stands between.
_MEASURED = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""

_GLUED_DENSITY = """import sys, numpy, pandas, {library}
amounts = pandas.read_csv(sys.argv[1], usecols=["amount"])["amount"].to_numpy()
grid = numpy.linspace(amounts.min() - 1, amounts.max() + 1, 1024)
pandas.DataFrame(dict(amount=grid, density={estimate}(grid))).to_csv(sys.argv[2])"""
_GLUED_WITH = {"scipy.stats": "scipy.stats.gaussian_kde(amounts)", "KDEpy": "KDEpy.FFTKDE(bw='ISJ').fit(amounts)"}


def rows():
    yield Row("oddsmith fit --model logistic, a 2M-row CSV, whole process", partial(_fit, 2_000_000), 4)
    yield Row("oddsmith density, a 2M-row CSV, whole process", partial(_density, 2_000_000))


def _process(name, arguments, accuracy):
    times = []
    for _ in range(3):
        started = time.perf_counter()
        report = subprocess.check_output([sys.executable, "-c", _MEASURED, sys.executable, *map(os.fspath, arguments)])
        times.append(time.perf_counter() - started)
    megabytes = int(report) * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Entry(name, statistics.median(times), megabytes, accuracy())


def _fit(n_rows):
    """Accuracy is the saved model's log loss on new rows."""
    with tempfile.TemporaryDirectory() as folder:
        past, new, ours, theirs = (Path(folder, name) for name in ("past.csv", "new.csv", "a.odds", "b.joblib"))
        payments(n_rows, seed=1).write_csv(past)
        payments(100_000, seed=2).write_csv(new)
        held_out = pd.read_csv(new)

        def loss(load, path):
            return f"log loss {log_loss(held_out['fraud'], load(path).predict_proba(held_out)):.4f}"

        our_command = ["-m", "oddsmith", "fit", past, "--target", "fraud", "--model", "logistic", "-o", ours]
        their_command = [pipeline.__file__, past, "fraud", "payment_id", theirs]
        return [
            _process(OURS, our_command, partial(loss, od.load, ours)),
            _process("pandas and scikit-learn", their_command, partial(loss, joblib.load, theirs)),
        ]


def _density(n_rows):
    """Each side chooses its own bandwidth. Accuracy is the curve's integrated distance from the true density.

    A curve that is over 0.1 away does not count.
    """
    with tempfile.TemporaryDirectory() as folder:
        past, curve = Path(folder, "past.csv"), Path(folder, "curve.csv")
        payments(n_rows, seed=1).write_csv(past)

        def distance():
            table, amounts = pd.read_csv(curve), np.linspace(0, 2_000, 20_001)
            error = np.interp(amounts, table["amount"], table["density"]) - lognorm.pdf(amounts, 1.1, 0, np.exp(3.8))
            return f"distance {np.trapezoid(np.abs(error), amounts):.3f}"

        commands = {OURS: ["-m", "oddsmith", "density", past, "amount", "-o", curve]} | {
            f"pandas and {library}": ["-c", _GLUED_DENSITY.format(library=library, estimate=estimate), past, curve]
            for library, estimate in _GLUED_WITH.items()
        }
        entries = [_process(name, arguments, distance) for name, arguments in commands.items()]
        return [entry._replace(counts=float(entry.accuracy.split()[1]) < 0.1) for entry in entries]
