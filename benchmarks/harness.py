"""Time a call, measure its memory, and print rows."""

import ctypes
import gc
import os
import platform
import re
import statistics
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_info

OURS = "oddsmith"
FLOOR = 2
_SECONDS_A_CONTESTANT = 1.5
_STATUS, _CLEAR = Path("/proc/self/status"), Path("/proc/self/clear_refs")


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


class Entry(NamedTuple):
    name: str
    seconds: float
    megabytes: float | None
    accuracy: str
    counts: bool = True  # False for a peer that never reached the accuracy asked of it.


class Row(NamedTuple):
    name: str
    measure: Callable[[], list[Entry]]  # ours first
    target: float = FLOOR


def timed(name, call, accuracy, counts=True):
    """The median of warm calls: at least three, and more while time allows."""
    time.sleep(0.3)  # The last contestant's threads may still be spinning.
    megabytes = peak_megabytes(call)
    times, started = [], time.perf_counter()
    while len(times) < 3 or time.perf_counter() - started < _SECONDS_A_CONTESTANT:
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
        if times[0] > 2 * _SECONDS_A_CONTESTANT:
            break
    return Entry(name, statistics.median(times), megabytes, accuracy, counts)


def peak_megabytes(call):
    """How far resident memory rises during the call. Only Linux can reset the high-water mark."""
    if not _CLEAR.exists():
        call()
        return None
    gc.collect()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    _CLEAR.write_text("5")
    before = _status_megabytes("VmRSS")
    call()
    return max(_status_megabytes("VmHWM") - before, 0)


def _status_megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", _STATUS.read_text())[1]) * 1024 / 1e6


def spelt_time(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{float(f'{seconds * scale:.3g}'):,g} {unit}"


def _memory(megabytes):
    return "n/a" if megabytes is None else f"{megabytes:,.0f} MB"


def print_row(row, entries):
    print(f"\n{row.name}")
    for entry in entries:
        ratio = f"{entry.seconds / entries[0].seconds:.1f}x" if entry.counts else "-"
        cells = f"{spelt_time(entry.seconds):>10}{ratio:>9}{_memory(entry.megabytes):>11}"
        print(f"  {entry.name:<40}{cells}   {entry.accuracy}", flush=True)


def print_summary(results):
    print("\n| Work | oddsmith | Accuracy | Peak memory | Fastest peer | Its time | Its accuracy | Ratio | Target |")
    print("|---" * 9 + "|")
    for row, (ours, *peers) in results:
        best = min(peers, key=lambda peer: (not peer.counts, peer.seconds))
        ratio = best.seconds / ours.seconds
        target = f"{row.target}x" + ("" if ratio >= row.target and ours.counts else ", missed")
        cells = (
            spelt_time(ours.seconds),
            ours.accuracy,
            _memory(ours.megabytes),
            best.name,
            spelt_time(best.seconds),
            best.accuracy,
        )
        print(f"| {row.name} | {' | '.join(cells)} | {ratio:.1f}x | {target} |")
