"""Run every row whose name contains the argument. A feature adds its rows by joining SUITES."""

import os
import platform
import sys
from importlib import metadata

from threadpoolctl import threadpool_info

from benchmarks import commands, logistic_fit, logistic_predict, logistic_prior
from benchmarks.harness import print_row, print_summary

SUITES = (logistic_fit, logistic_prior, logistic_predict, commands)
PACKAGES = ("oddsmith", "numpy", "numba", "polars", "pandas", "scikit-learn", "scikit-learn-intelex", "glum")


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
    describe_machine()
    results = []
    for suite in SUITES:
        for row in suite.rows():
            if only.lower() in row.name.lower():
                results.append((row, row.measure()))
                print_row(*results[-1])
    print_summary(results)


main(*sys.argv[1:])
