"""Run the rows whose names match the argument, a regular expression, and list them from the worst ratio up."""

import re
import statistics
import sys
import warnings

from benchmarks.harness import FLOOR, describe_machine, spelt_time
from benchmarks.sweep import awkward, classifiers, densities, tools
from benchmarks.sweep.timer import Timer

_ROUNDS = 3


def measure(case):
    ours, peers, accuracy = case.prepare()
    own, *timers = everyone = [Timer(ours), *(Timer(peer.call) for peer in peers)]
    for timer in everyone * _ROUNDS:
        timer.take_turn()
    peer, its = min(zip(peers, timers, strict=True), key=lambda pair: pair[0].times * pair[1].seconds)
    seconds, its_seconds, name = own.seconds, its.seconds * peer.times, peer.name + ", scaled" * (peer.times > 1)
    cells = case.name, spelt_time(seconds), name, spelt_time(its_seconds), accuracy(own.result, its.result)
    return its_seconds / seconds, f"| {' | '.join(cells)} | {its_seconds / seconds:.1f}x |"


def main(only=""):
    describe_machine()
    results = []
    for suite in (classifiers, densities, tools, awkward):
        for case in suite.cases():
            if re.search(only, case.name, re.IGNORECASE):
                with warnings.catch_warnings(action="ignore"):
                    results.append(measure(case))
                print(results[-1][1], file=sys.stderr, flush=True)
    ratios = [ratio for ratio, _ in results]
    n_under = sum(ratio < FLOOR for ratio in ratios)
    print(f"\n{len(ratios)} rows, a median of {statistics.median(ratios):.1f}x, and {n_under} under {FLOOR}x\n")
    print("| Work | oddsmith | Fastest peer | Its time | Accuracy | Ratio |\n" + "|---" * 6 + "|")
    print(*(line for _, line in sorted(results)), sep="\n")


main(*sys.argv[1:])
