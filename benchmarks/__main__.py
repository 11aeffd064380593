"""Run every row whose name matches the argument, a regular expression. A feature adds its rows by joining SUITES."""

import os
import platform
import re
import sys
from importlib import metadata

from threadpoolctl import threadpool_info

from benchmarks import (
    commands,
    conditional,
    counting,
    datasets,
    generative,
    kde_bandwidth,
    kde_grid,
    kde_queries,
    logistic_fit,
    logistic_functions,
    logistic_predict,
    logistic_prior,
    logistic_sparse,
    marron_wand,
    mixtures,
    reading,
    selection,
)
from benchmarks.harness import print_row, print_summary

SUITES = (
    *(logistic_fit, logistic_prior, logistic_predict, logistic_sparse, logistic_functions, reading, commands),
    *(kde_queries, kde_grid, kde_bandwidth, counting, generative, mixtures, conditional, selection),
)
PACKAGES = (
    *("oddsmith", "numpy", "numba", "polars", "pandas", "scikit-learn", "scikit-learn-intelex", "glum", "scipy"),
    *("mlpack", "KDEpy", "pygram11", "fast-histogram", "boost-histogram", "gmmx", "jax", "skglm", "statsmodels"),
    "catboost",
)


def describe_machine():
    installed = {package.name: package.version for package in metadata.distributions()}
    blas = {
        library.get("architecture", library["internal_api"])
        for library in threadpool_info()
        if library["user_api"] == "blas"
    }
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, BLAS {', '.join(blas)}")
    print(", ".join(f"{name} {installed.get(name, 'not installed')}" for name in PACKAGES))


def main(only=""):
    def wanted(name):
        return re.search(only, name, re.IGNORECASE)

    describe_machine()
    results = []
    for suite in SUITES:
        for row in suite.rows():
            if wanted(row.name):
                results.append((row, row.measure()))
                print_row(*results[-1])
    print_summary(results)
    if wanted("Bandwidth errors") and marron_wand.MIXTURES.exists():
        marron_wand.print_errors()
    if wanted("Generative losses") and datasets.table_names():
        generative.print_losses()
    if wanted("Logistic losses") and datasets.table_names():
        logistic_functions.print_losses()
    if wanted("Auto losses") and datasets.table_names():
        selection.print_losses()
    if wanted("Conditional quality") and datasets.table_names():
        conditional.print_quality()
    if wanted("Conditional scale"):
        conditional.print_scale()


main(*sys.argv[1:])
