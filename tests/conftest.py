import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pytest
from stand_in import installed
from threadpoolctl import threadpool_limits

from benchmarks.datasets import TABLES
from oddsmith import devices
from oddsmith.cli.app import run
from oddsmith.kernels import threads

# The GPU's own tests, and those of sparse matrices and of the host's memory.
_CHOOSES_ITS_DEVICE = re.compile("test_gpu|sparse|memory|never_a_whole_matrix")


def pytest_addoption(parser):
    description = "Where every model runs. With cpu, the tests of the GPU's code use a stand-in for CuPy."
    parser.addoption("--device", choices=["cpu", "cuda", "stand-in"], default="cpu", help=description)


def pytest_configure():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has a job in the background ignore it.


def _cupy(request, simulated=False):
    return nullcontext(devices.cupy()) if request.config.getoption("device") == "cuda" else installed(simulated)


@pytest.fixture
def xp(request):
    """CuPy, or its stand-in."""
    with _cupy(request, request.node.get_closest_marker("fused") is not None) as module:
        yield module
        module.get_default_memory_pool().set_limit(0)


@pytest.fixture(autouse=True)
def _on_the_device(request):
    if request.config.getoption("device") == "cpu" or _CHOOSES_ITS_DEVICE.search(request.node.nodeid):
        yield
        return
    with _cupy(request), devices.running_on("cuda"):
        yield


@pytest.fixture
def few_in_memory(monkeypatch):
    """A sample of a table in parts is as small as it can be."""
    monkeypatch.setattr("oddsmith.data.parts.sample.MOST_CELLS", 1)


@pytest.fixture
def in_small_pieces(monkeypatch):
    """A call after which every file is large, and is cut every few thousand bytes."""

    def shrink():
        monkeypatch.setattr("oddsmith.data.files.opening.LARGE_BYTES", 0)
        monkeypatch.setattr("oddsmith.data.files.cutting.PIECE_BYTES", 20_000)
        monkeypatch.setattr("oddsmith.data.files.content.SPILLED_BYTES", 1_000)

    return shrink


@pytest.fixture
def four_cores(monkeypatch):
    """For the pool and for BLAS, however many the machine has."""
    with ThreadPoolExecutor(4, initializer=threads.serial_blas.enter_for_good) as pool, threadpool_limits(4):
        monkeypatch.setattr(threads, "_cores", lambda: 4)
        monkeypatch.setattr(threads, "_pool", lambda: pool)
        yield


@pytest.fixture
def tables():
    """A folder of public tables, which the project cannot ship."""
    if not TABLES.is_dir():
        pytest.skip("the public tables are not here")
    return TABLES


@pytest.fixture(scope="session")
def _model_files():
    return {}


@pytest.fixture
def fit_once(oddsmith, _model_files):
    """Write m.odds from past.csv. A fit that an earlier test made, of the same rows, is not made again."""

    def fit(*options):
        if (key := (Path("past.csv").read_bytes(), options)) not in _model_files:
            oddsmith("fit", "past.csv", *options, "-o", "m.odds")
            _model_files[key] = Path("m.odds").read_bytes()
        Path("m.odds").write_bytes(_model_files[key])

    return fit


@pytest.fixture
def oddsmith(capfd, tmp_path, monkeypatch):
    """Run a command in a scratch folder. Gives its stdout and stderr, or its one line of error if it `fails`."""
    monkeypatch.chdir(tmp_path)

    def command(*words, fails=False):
        capfd.readouterr()
        status = run([str(word) for word in words])
        out, err = capfd.readouterr()
        assert bool(status) == fails, err
        if fails:
            assert out == ""
            assert err.startswith("error: ") and err.count("\n") == 1
            return err
        return out, err

    return command
