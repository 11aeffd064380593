"""Whole processes, imports included, against the scripts of `by_hand`. Scoring uses models of 10,000 other rows."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.stats import lognorm
from sklearn.metrics import log_loss

import oddsmith as od
from benchmarks import by_hand
from benchmarks.harness import FLOOR, OURS, Entry, Row
from oddsmith.data.synthetic import payments

SIZES = {"100": 100, "10k": 10_000, "2M": 2_000_000}
_TRAINING_ROWS, _FEWEST_EVENTS = 10_000, 20
_RUNS, _ENOUGH_SECONDS, _MOST_SECONDS = 3, 8, 100
_COSTS = f"--miss-cost amount --review-cost {by_hand.REVIEW_COST}"
_PEERS = {"logistic": "pandas and scikit-learn", "auto": "pandas and CatBoost"}
# A child inherits its parent's memory high-water mark, so a small process stands between.
_MEASURED = """import resource, subprocess, sys, threading, time
started, child = time.perf_counter(), subprocess.Popen(sys.argv[2:])
(limit := threading.Timer(float(sys.argv[1]), child.kill)).start()
status, seconds = child.wait(), time.perf_counter() - started
limit.cancel()
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status if seconds < limit.interval else 0)"""


def rows():
    for size, n_rows in SIZES.items():
        jobs = {
            "fit --model logistic": partial(_fit, "logistic"),
            "fit": partial(_fit, "auto"),
            "predict, logistic": partial(_predict, "logistic"),
            "predict, the default model": partial(_predict, "auto"),
            "decide": _decide,
            "density": _density,
            "compare": _compare,
            "report": _report,
        }
        for name, job in jobs.items():
            target = 4 if name.startswith("fit") and size == "2M" else FLOOR
            yield Row(f"oddsmith {name}, {size} rows", partial(job, n_rows), target)
    yield Row("oddsmith explain", _explain)
    yield Row(
        "oddsmith fit --model logistic, 10k rows, the first run", partial(_fit, "logistic", 10_000, is_first=True)
    )


@cache
def _folder():
    return tempfile.TemporaryDirectory()


def _path(name):
    return Path(_folder().name, name)


def _payments(n_rows, seed):
    """A table too small to have events of its own gets some."""
    frame = payments(max(n_rows, _TRAINING_ROWS), seed)
    if n_rows < _TRAINING_ROWS:
        events, others = (frame.filter(pl.col("fraud") == label) for label in (1, 0))
        chosen = events.sample(_FEWEST_EVENTS, seed=seed), others.sample(n_rows - _FEWEST_EVENTS, seed=seed)
        frame = pl.concat(chosen).sort("payment_id")
    return frame


@cache
def _table(n_rows, seed=1):
    _payments(n_rows, seed).write_csv(_path(name := f"{n_rows}-{seed}.csv"))
    return name


def _run(module, words, **variables):
    """Its seconds, peak megabytes and output. Like an installed package, it keeps its bytecode."""
    paths = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": paths} | variables
    command = [sys.executable, "-c", _MEASURED, str(_MOST_SECONDS), sys.executable, "-m", module, *words.split()]
    done = subprocess.run(command, cwd=_path(""), env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    output, seconds, peak = f"_ {done.stdout}".rsplit(maxsplit=2)
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6, output


def _race(ours, peers, accuracy, is_first=False):
    """The sides take turns, so that a busy spell slows them alike. `accuracy` is given a name and its output."""
    sides = {OURS: ("oddsmith", ours)} | {name: ("benchmarks.by_hand", words) for name, words in peers.items()}
    times, entries = {name: [] for name in sides}, {}
    for _ in range(_RUNS):
        for name in (name for name in sides if sum(times[name]) < _ENOUGH_SECONDS):
            with tempfile.TemporaryDirectory() as empty:
                seconds, megabytes, output = _run(*sides[name], **({"NUMBA_CACHE_DIR": empty} if is_first else {}))
            times[name].append(seconds)
            if name not in entries:
                judged = accuracy(name, output) if seconds < _MOST_SECONDS else "stopped unfinished"
                entries[name] = Entry(name, seconds, megabytes, judged)
    return [entry._replace(seconds=statistics.median(times[name])) for name, entry in entries.items()]


@cache
def _models(kind):
    """Ours and the peer's."""
    ours, theirs, past = f"{kind}.odds", f"{kind}.joblib", _table(_TRAINING_ROWS, seed=3)
    _run("oddsmith", f"fit {past} --target fraud --model {kind} -o {ours}")
    _run("benchmarks.by_hand", f"fit {past} {kind} {theirs}")
    return ours, theirs


def _fit(kind, n_rows, is_first=False):
    """Accuracy is the saved model's log loss on new rows of the same kind."""
    data = _table(n_rows)
    new = pl.concat(_payments(min(n_rows, _TRAINING_ROWS), seed) for seed in range(10, 20)).to_pandas()

    def loss(name, output):
        load, X = (od.load, new) if name == OURS else (by_hand.load, by_hand.features(new))
        return f"log loss {log_loss(new['fraud'], load(_path('model')).predict_proba(X)):.4f}"

    ours = f"fit {data} --target fraud --model {kind} -o model"
    return _race(ours, {_PEERS[kind]: f"fit {data} {kind} model"}, loss, is_first)


def _predict(kind, n_rows):
    def loss(name, output):
        return f"log loss {log_loss(*pl.read_csv(_path('out.csv'), columns=['fraud', 'p_1'])):.4f}"

    data, (ours, theirs) = _table(n_rows), _models(kind)
    return _race(f"predict {ours} {data} -o out.csv", {_PEERS[kind]: f"predict {theirs} {data} out.csv"}, loss)


def _decide(n_rows):
    def cost(name, output):
        each = pl.when(action="review").then(by_hand.REVIEW_COST).otherwise(pl.col("fraud") * pl.col("amount"))
        return f"cost {pl.scan_csv(_path('out.csv')).select(each.mean()).collect().item():.3f} a row"

    data, (ours, theirs) = _table(n_rows), _models("logistic")
    peers = {_PEERS["logistic"]: f"decide {theirs} {data} out.csv"}
    return _race(f"decide {ours} {data} {_COSTS} -o out.csv", peers, cost)


def _density(n_rows):
    """Each side chooses its own bandwidth. Accuracy is the curve's integrated distance from the true density.

    A curve that is over 0.1 further from it than the nearest does not count.
    """
    distances = {}

    def distance(name, output):
        table, amounts = pd.read_csv(_path("out.csv")), np.linspace(0, 2_000, 20_001)
        curve = np.interp(amounts, table["amount"], table["density"], left=0, right=0)
        distances[name] = np.trapezoid(np.abs(curve - lognorm.pdf(amounts, 1.1, 0, np.exp(3.8))), amounts)
        return f"distance {distances[name]:.3f}"

    data = _table(n_rows)
    peers = {f"pandas and {library}": f"density {data} {library} out.csv" for library in ("SciPy", "KDEpy")}
    entries = _race(f"density {data} amount -o out.csv", peers, distance)
    return [each._replace(counts=distances.get(each.name, 0) < min(distances.values()) + 0.1) for each in entries]


def _compare(n_rows):
    def loss(name, output):
        return f"best log loss {min(map(float, re.findall(r'"log_loss": ([\d.]+)', output))):.4f}"

    data = _table(n_rows)
    ours = f"compare {data} --target fraud --model logistic,lda,naive-bayes --json"
    return _race(ours, {_PEERS["logistic"]: f"compare {data}"}, loss)


def _report(n_rows):
    def precision(name, output):
        return f"average precision {re.search(r'average precision\D*([\d.]+%)', _path('out.html').read_text())[1]}"

    data, (ours, theirs) = _table(n_rows), _models("logistic")
    peers = {"pandas, scikit-learn and Matplotlib": f"report {theirs} {data} out.html"}
    return _race(f"report {ours} {data} {_COSTS} -o out.html", peers, precision)


def _explain():
    def terms(name, output):
        table = pd.read_csv(_path("out.csv"))
        return f"{len(table)} terms, with{'' if 'std_error' in table else 'out'} standard errors"

    ours, theirs = _models("logistic")
    return _race(f"explain {ours} -o out.csv", {_PEERS["logistic"]: f"explain {theirs} out.csv"}, terms)
