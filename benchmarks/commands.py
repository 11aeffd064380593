"""Whole processes, imports included. Accuracy is the saved model's log loss on new rows."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import joblib
import pandas as pd
from sklearn.metrics import log_loss

import oddsmith as od
from benchmarks import pipeline
from benchmarks.harness import OURS, Entry, Row
from oddsmith.data.synthetic import payments

# A child inherits its parent's memory high-water mark, so a small process stands between.
_MEASURED = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def rows():
    yield Row("oddsmith fit, a 2M-row CSV, whole process", partial(_fit, 2_000_000), 4)


def _process(name, arguments, accuracy):
    times = []
    for _ in range(3):
        started = time.perf_counter()
        report = subprocess.check_output([sys.executable, "-c", _MEASURED, sys.executable, *map(os.fspath, arguments)])
        times.append(time.perf_counter() - started)
    megabytes = int(report) * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Entry(name, statistics.median(times), megabytes, accuracy())


def _fit(n_rows):
    with tempfile.TemporaryDirectory() as folder:
        past, new, ours, theirs = (Path(folder, name) for name in ("past.csv", "new.csv", "a.odds", "b.joblib"))
        payments(n_rows, seed=1).write_csv(past)
        payments(100_000, seed=2).write_csv(new)
        held_out = pd.read_csv(new)

        def loss(load, path):
            return f"log loss {log_loss(held_out['fraud'], load(path).predict_proba(held_out)):.4f}"

        our_command = ["-m", "oddsmith", "fit", past, "--target", "fraud", "-o", ours]
        their_command = [pipeline.__file__, past, "fraud", "payment_id", theirs]
        return [
            _process(OURS, our_command, partial(loss, od.load, ours)),
            _process("pandas and scikit-learn", their_command, partial(loss, joblib.load, theirs)),
        ]
