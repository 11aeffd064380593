"""Work on a GPU, with the arrays already there. Run `python -m benchmarks.gpu`, with a regular expression for rows."""

import os
import re
import statistics
import sys
import time
from functools import partial
from importlib import import_module

import cupy as cp
import numpy as np

import oddsmith as od
from benchmarks.harness import OURS, Entry, Row, print_row, print_summary
from oddsmith.data.gpu_source import GpuSource
from oddsmith.data.schema import Features
from oddsmith.density.normal.em import Form, maximise
from oddsmith.density.normal.gaussians import Gaussians
from oddsmith.density.normal.moments import Moments

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

BYTES_A_SECOND, SINGLE, DOUBLE = 3.35e12, 67e12, 33.5e12  # An H100 SXM's peaks, without tensor cores.
_TRIAL_QUERIES, _CHECKED_QUERIES = 16_384, 500


def peers():
    return import_module("benchmarks.gpu_peers")


def seconds_of(call, is_warm=False):
    """The median of warm calls, and the last one's answer."""
    times = []
    while len(times) < 1 + (not is_warm) or (sum(times[not is_warm :]) < 2 and len(times) < 12):
        cp.cuda.runtime.deviceSynchronize()
        before = time.perf_counter()
        answer = call()
        cp.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - before)
    return statistics.median(times[not is_warm :]), answer


def ours(call, *arrays):
    """Seconds, megabytes of the GPU's memory beyond the inputs, and the answer. It prints the cost of transfers."""
    pool, copies = cp.get_default_memory_pool(), [array.get() for array in arrays]
    print(f"\nCopying the inputs to the GPU: {seconds_of(lambda: len([*map(cp.asarray, copies)]))[0] * 1e3:,.0f} ms")
    pool.free_all_blocks()
    before = pool.total_bytes()
    seconds, answer = seconds_of(call)
    megabytes = (pool.total_bytes() - before) / 1e6
    pool.free_all_blocks()
    return seconds, megabytes, answer


def clusters(n_rows, n_columns, n_clusters, seed):
    shapes, random = np.random.default_rng(0), cp.random.default_rng(seed)
    rows = random.standard_normal((n_rows, n_columns))
    for k in range(n_clusters):
        mixing = np.eye(n_columns) + shapes.normal(0, 0.5 / n_columns**0.5, (n_columns, n_columns))
        rows[k::n_clusters] = rows[k::n_clusters] @ cp.asarray(mixing) + cp.asarray(shapes.normal(0, 1, n_columns))
    return rows


def kde(rtol, n_rows=1_000_000, n_columns=8):
    points, queries = clusters(n_rows, n_columns, 4, 1), clusters(n_rows, n_columns, 4, 2)
    widths = od.KDE("scott").fit(points).bandwidth_
    scaled, asked = ((each - points.mean(axis=0)) / cp.asarray(widths) for each in (points, queries))
    shift = np.log(n_rows) + np.log(widths * np.sqrt(2 * np.pi)).sum()
    exact = od.KDE(widths, rtol=0).fit(points.get()).logpdf(queries[:_CHECKED_QUERIES].get())

    def error_of(logs):
        return float(np.abs(np.expm1(logs[:_CHECKED_QUERIES].get() - exact)).max())

    seconds, megabytes, logs = ours(lambda: od.KDE(widths, rtol=rtol).fit(points).logpdf(queries), points, queries)
    share = n_rows**2 * (2 * n_columns + 2) / seconds / (DOUBLE if rtol < 1e-4 else SINGLE)
    yield Entry(OURS, seconds, megabytes, f"{error_of(logs):.0e}; {share:.0%} of arithmetic")
    for library, ways in peers().KDE.items():
        trials = {name: seconds_of(partial(way, scaled, asked[:_TRIAL_QUERIES])) for name, way in ways.items()}
        print({name: (round(time, 3), f"{error_of(logs - shift):.0e}") for name, (time, logs) in trials.items()})
        best = min(trials, key=lambda name: (error_of(trials[name][1] - shift) > rtol, trials[name][0]))
        seconds, logs = seconds_of(partial(ways[best], scaled, asked), is_warm=True)
        yield Entry(f"{library}, {best}", seconds, None, f"{error_of(logs - shift):.0e}")


def logistic(n_rows=20_000_000, n_columns=64):
    X, random = clusters(n_rows, n_columns, 1, 3), cp.random.default_rng(4)
    scores = (X - X.mean(axis=0)) @ (random.standard_normal(n_columns) * (2 / n_columns**0.5)) - 1
    y = (random.random(n_rows) < 1 / (1 + cp.exp(-scores))).astype(cp.int64)

    def objective(intercept, slopes):
        margins = (X @ cp.asarray(slopes) + intercept) * (2 * y - 1)
        return float(cp.logaddexp(0, -margins).sum()) + slopes @ slopes / 2

    seconds, megabytes, model = ours(lambda: od.LogisticRegression(C=1, standardize=False).fit(X, y), X, y)
    least = objective(model.intercept_[0], model.coef_[0])
    yield Entry(OURS, seconds, megabytes, f"as long as {seconds * BYTES_A_SECOND / X.nbytes:.1f} reads at peak")
    for name, fit in peers().LOGISTIC.items():
        seconds, theta = seconds_of(partial(fit, X, y, least * (1 + 1e-10)))
        excess = objective(theta[0], theta[1:]) / least - 1
        yield Entry(name, seconds, None, f"objective {excess:+.0e}", excess < 1e-9)


def em_step(n_rows=10_000_000, n_columns=16, count=16):
    X = clusters(n_rows, n_columns, count, 5)
    start = Gaussians(np.full(count, -np.log(count)), X[:count].get(), np.tile(cp.cov(X.T).get(), (count, 1, 1)))
    source, floor = GpuSource(Features(n_rows, X, []), cp.zeros(n_rows, cp.uint32)), np.zeros(n_columns)

    def step():
        return maximise(Moments.of_mixtures(source, Gaussians(*start.parameters)), Form.FULL, floor)

    seconds, megabytes, model = ours(step, X)
    share = n_rows * count * (2 * n_columns * (n_columns + 1) + 7 * n_columns) / seconds / DOUBLE
    yield Entry(OURS, seconds, megabytes, f"{share:.0%} of arithmetic")
    for name, peer in peers().EM.items():
        seconds, covariances = seconds_of(partial(peer, X, *start.parameters))
        yield Entry(name, seconds, None, f"covariances differ by {np.abs(covariances - model.covariances).max():.0e}")


ROWS = (
    Row("KDE, 1M points by 1M queries, 8 columns, rtol 1e-6", partial(kde, 1e-6), 3),
    Row("KDE, 1M points by 1M queries, 8 columns, rtol 1e-3", partial(kde, 1e-3), 3),
    Row("Logistic, 20M x 64", logistic, 3),
    Row("One EM step, 10M x 16, 16 full components", em_step, 3),
)


def main(only=""):
    print(cp.cuda.runtime.getDeviceProperties(0)["name"].decode())
    results = []
    for row in (row for row in ROWS if re.search(only, row.name, re.IGNORECASE)):
        results.append((row, list(row.measure())))
        print_row(*results[-1])
    print_summary(results)


if __name__ == "__main__":
    main(*sys.argv[1:])
