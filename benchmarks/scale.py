"""Tables larger than memory, and Dask. Run `python -m benchmarks.scale`, with a regular expression for rows.

The tables take 25 GB in the temporary folder, or in `ODDSMITH_SCALE`, where they are kept.
"""

import os
import pickle
import re
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from scipy.optimize import fmin_l_bfgs_b

import oddsmith as od
from benchmarks.harness import OURS, Row, print_row, print_summary, timed

N_NUMBERS, ROWS_A_FILE = 24, 1_000_000


def rows_of(seed, n_rows=ROWS_A_FILE):
    """24 correlated numbers, a category of 50 levels, and a label: 200 bytes a row."""
    random, shapes = np.random.default_rng(seed), np.random.default_rng(0)
    X = random.standard_normal((n_rows, N_NUMBERS)) @ (np.eye(N_NUMBERS) + shapes.normal(0, 0.15, (N_NUMBERS,) * 2))
    level = random.integers(50, size=n_rows)
    scores = X @ shapes.normal(0, 0.3, N_NUMBERS) + shapes.normal(0, 0.5, 50)[level] - 3
    shops = pl.Series([f"shop {number}" for number in range(50)]).gather(level)
    frame = pl.DataFrame(X, [f"x{at}" for at in range(N_NUMBERS)])
    return frame.with_columns(shop=shops, fraud=(scores + random.logistic(size=n_rows) > 0).astype(np.int64))


def table(folder, millions, kind):
    """Parquet files of a million rows each, or one CSV."""
    path = folder / (f"{millions}M" if kind == "Parquet" else f"{millions}M.csv")
    if not path.exists() and kind == "Parquet":
        path.mkdir()
        for seed in range(millions):
            rows_of(seed).write_parquet(path / f"part-{seed}.parquet", compression="snappy")
    elif not path.exists():
        with path.open("wb") as file:
            for seed in range(millions):
                rows_of(seed).write_csv(file, include_header=not seed, float_precision=5)
    return path


def process(*words):
    """The seconds and the peak resident megabytes of a whole command."""
    before, quiet = time.perf_counter(), subprocess.DEVNULL
    program = "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.executable, sys.argv[1:]); _, status, used = "
    program += "os.wait4(pid, 0); print(status, used.ru_maxrss, file=sys.stderr)"  # A child inherits its parent's peak.
    command = [sys.executable, "-c", program, sys.executable, "-m", "oddsmith", *map(str, words)]
    *said, status, kilobytes = subprocess.run(command, stdout=quiet, stderr=subprocess.PIPE).stderr.split()
    assert status == b"0", said
    return time.perf_counter() - before, int(kilobytes) * 1024 / 1e6


def commands(folder, wanted):
    model, out = folder / "model.odds", folder / "out"
    jobs = {
        "fit, naive Bayes": "fit {0} --target fraud --model naive-bayes",
        "fit, auto": "fit {0} --target fraud",
        "fit, logistic": "fit {0} --target fraud --model logistic -o {1}",
        "predict": "predict {1} {0} -o {2}",
        "decide, with a budget": "decide {1} {0} --miss-cost 100 --review-cost 5 --budget 100000 -o {2}",
        "density, histogram": "density {0} x0 --method histogram",
    }
    for kind, suffix in (("Parquet", ".parquet"), ("CSV", ".csv")):
        for name, words in jobs.items():
            cells = []
            for millions in (size for size in (5, 50) if wanted(f"{name}, {kind}, {size}M")):
                seconds, peak = process(*words.format(table(folder, millions, kind), model, f"{out}{suffix}").split())
                cells.append(f"{seconds:.1f} s | {peak:,.0f} MB")
                out.with_suffix(suffix).unlink(missing_ok=True)
            if cells:
                print(f"| {name} | {kind} | {' | '.join(cells)} |", flush=True)


def scan_against_memory(folder, millions, model):
    path, fitted = table(folder, millions, "Parquet"), []
    entry = timed(OURS, lambda: fitted.append(model.fit(od.scan(path), "fraud").predict_proba(rows_of(99, 1_000))), "")

    def in_memory():
        frame = pl.read_parquet(path)
        fitted.append(model.fit(frame.drop("fraud"), frame["fraud"]).predict_proba(rows_of(99, 1_000)))

    other = timed("read_parquet, then a fit in memory", in_memory, "")
    return [entry._replace(accuracy=f"differs by {np.abs(fitted[0] - fitted[-1]).max():.0e}"), other]


def on_dask(kind, millions=8):
    """The arrays are already on two workers, which is dask-ml's best case."""
    import dask.array as da
    from dask_glm import algorithms
    from dask_ml import linear_model, naive_bayes
    from distributed import Client, LocalCluster, wait

    from oddsmith.data.parts.cluster import LOCAL

    # dask-glm passes an option that SciPy has removed.
    algorithms.fmin_l_bfgs_b = lambda *arguments, iprint, **options: fmin_l_bfgs_b(*arguments, **options)
    frame = pl.concat([rows_of(seed) for seed in range(millions)])
    X, y = np.ascontiguousarray(frame.drop("shop", "fraud").to_numpy()), frame["fraud"].to_numpy()
    with LocalCluster(n_workers=2, memory_limit=None, **LOCAL) as cluster, Client(cluster), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rows, labels = (
            da.from_array(each, (500_000, -1)[: each.ndim]).map_blocks(np.copy).persist() for each in (X, y)
        )
        wait([rows, labels])
        if kind == "naive Bayes":
            ours, peer = od.NaiveBayes(shrinkage=0, calibrate=False), naive_bayes.GaussianNB()

            def fit_peer():
                return da.compute(peer.fit(rows, labels).theta_, peer.sigma_, peer.class_prior_)

            apart = np.abs(ours.fit(rows, labels).variances_ / fit_peer()[1] - 1).max()
            return [
                timed(OURS, partial(ours.fit, rows, labels), f"variances differ by {apart:.0e}"),
                timed("dask-ml", fit_peer, ""),
            ]

        def objective(model):
            slopes = np.ravel(model.coef_)
            return np.logaddexp(0, (1 - 2 * y) * (X @ slopes + model.intercept_)).sum() + slopes @ slopes / 2

        ours = od.LogisticRegression(C=1, standardize=False)
        least = objective(od.LogisticRegression(C=1, standardize=False).fit(X, y))
        entries = [
            timed(OURS, partial(ours.fit, rows, labels), f"gap {objective(ours.fit(rows, labels)) / least - 1:.0e}")
        ]
        for solver in ("lbfgs", "newton"):
            for tolerance in 10.0 ** np.arange(4 if solver == "lbfgs" else 0, -5, -1):
                peer = linear_model.LogisticRegression(C=1, solver=solver, tol=tolerance, max_iter=500)
                if (gap := objective(peer.fit(rows, labels)) / least - 1) < 1e-6:
                    break
            name = f"dask-ml, {solver}, tol {tolerance:.0e}"
            entries.append(timed(name, partial(peer.fit, rows, labels), f"gap {gap:.0e}", gap < 1e-6))
        return entries


def traffic(folder):
    """What the default logistic fit sends and receives for each part, on two workers."""
    from oddsmith.data.parts import cluster

    sent, received, results = [], [], cluster._checked

    def note_job(job, function, make=cluster.Job.__init__):
        make(job, function)
        sent.append(len(job._data))

    def note_result(result):
        received.append(len(pickle.dumps(result)))
        return results(result)

    def timed_fold(shelf, *arguments, fold=cluster.ClusterShelf.fold):
        sent.clear()
        before, total = time.perf_counter(), fold(shelf, *arguments)
        print(f"A pass: {time.perf_counter() - before:.2f} s; {sent[0]:,} bytes out and {received[-1]:,} back a part")
        return total

    patches = (
        (cluster.Job, "__init__", note_job),
        (cluster, "_checked", note_result),
        (cluster.ClusterShelf, "fold", timed_fold),
    )
    with cluster.cluster(None, 2), ExitStack() as stack:
        od.LogisticRegression().fit(od.scan(table(folder, 5, "Parquet") / "part-0.parquet"), "fraud")
        for patch in patches:
            stack.enter_context(mock.patch.object(*patch))
        before = time.perf_counter()
        od.LogisticRegression().fit(od.scan(table(folder, 5, "Parquet")), "fraud")
        print(f"The whole fit: {time.perf_counter() - before:.1f} s")


def main(only=""):
    def wanted(name):
        return re.search(only, name, re.IGNORECASE)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("ODDSMITH_SCALE", scratch))
        commands(folder, wanted)
        if wanted("traffic"):
            traffic(folder)
        models = {"logistic": od.LogisticRegression(), "QDA": od.QDA()}
        rows = [
            Row(f"Scan of {millions}M rows, {name}", partial(scan_against_memory, folder, millions, model), 0.5)
            for millions in (5, 50)
            for name, model in models.items()
        ]
        rows += [Row(f"Dask, 8M x 24, {kind}", partial(on_dask, kind), 5) for kind in ("logistic", "naive Bayes")]
        results = []
        for row in (row for row in rows if wanted(row.name)):
            results.append((row, row.measure()))
            print_row(*results[-1])
        print_summary(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
