import pytest

from benchmarks.datasets import TABLES
from oddsmith.cli.app import run


@pytest.fixture
def tables():
    """A folder of public tables, which the project cannot ship."""
    if not TABLES.is_dir():
        pytest.skip("the public tables are not here")
    return TABLES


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
