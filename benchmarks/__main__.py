"""Run every row whose name matches the argument, a regular expression. A feature adds its rows by joining SUITES."""

import re
import sys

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
from benchmarks.harness import describe_machine, print_row, print_summary

SUITES = (
    *(logistic_fit, logistic_prior, logistic_predict, logistic_sparse, logistic_functions, reading, commands),
    *(kde_queries, kde_grid, kde_bandwidth, counting, generative, mixtures, conditional, selection),
)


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
