"""Install as users do, outside the checkout and with no extras, and run the demo. `make test-install` runs this.

It downloads the dependencies and compiles the kernels three times, so it is no part of `make test`.
"""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}  # Root can write anywhere.


def run(*words, **settings):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done


def tracked(*paths):
    return set(run("git", "ls-files", *paths, cwd=ROOT).stdout.splitlines())


@pytest.fixture(scope="module")
def place():
    """Unlike pytest's folders, one that any user can enter."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def built(place):
    """The source archive, and the wheel that is built from it."""
    run(sys.executable, "-m", "uv", "build", "--out-dir", place / "dist", ROOT)
    return next(place.glob("dist/*.tar.gz")), next(place.glob("dist/*.whl"))


def installed(requirement, python, venv):
    """Into a new environment of that Python, or of this one if there is none."""
    where = "import os, sys; print(os.path.realpath(sys.executable))"
    python = run(shutil.which(python) or sys.executable, "-c", where, cwd=venv.parent).stdout.strip()
    run(python, "-m", "venv", venv)
    run(venv / "bin/python", "-I", "-m", "pip", "install", requirement)
    return venv


@pytest.fixture(scope="module")
def read_only(place, built):
    venv = installed(built[1], "python3.15", place / "from-wheel")
    run("chmod", "-R", "a+rX,a-w", venv)
    return venv


def folder_in(place, mode):
    folder = Path(tempfile.mkdtemp(dir=place))
    folder.chmod(mode)
    return folder


def demo(venv, home, **user):
    """What it says on stderr."""
    folder = folder_in(venv.parent, 0o777)
    done = run(venv / "bin/oddsmith", "demo", cwd=folder, env={"HOME": str(home), "PATH": os.defpath}, **user)
    assert (folder / "oddsmith-demo/report.html").stat().st_size and "Traceback" not in done.stderr
    return done.stderr


def test_the_archives_hold_the_projects_files_and_no_others(built):
    with tarfile.open(built[0]) as source, zipfile.ZipFile(built[1]) as wheel:
        assert {name.partition("/")[2] for name in source.getnames()} == tracked() | {"PKG-INFO"}
        assert {f"src/{name}" for name in wheel.namelist() if ".dist-info/" not in name} == tracked("src")
        assert any(name.endswith(".dist-info/licenses/LICENSE") for name in wheel.namelist())


def test_from_git(place):
    venv, home = installed(f"git+{ROOT.as_uri()}", "python3.14", place / "from-git"), folder_in(place, 0o777)
    assert "Compiling" in demo(venv, home)
    assert "Compiling" not in demo(venv, home)


def test_a_read_only_install_keeps_its_kernels_at_home(place, read_only):
    home = folder_in(place, 0o777)
    assert "Compiling" in demo(read_only, home, **NOBODY)
    assert "Compiling" not in demo(read_only, home, **NOBODY)
    assert any(home.rglob("*.nbi")) and not any(read_only.rglob("*.nbi"))


def test_a_read_only_install_runs_with_no_writable_home(place, read_only):
    assert "set NUMBA_CACHE_DIR" in demo(read_only, folder_in(place, 0o555), **NOBODY)
