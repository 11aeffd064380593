"""`make test` runs this first, and the other tests use the kernels that it leaves."""

import os
import subprocess
import sys
from pathlib import Path

from oddsmith.data.synthetic import payments

KERNELS = Path(__file__).parents[1] / "src/oddsmith/kernels"


def test_only_the_first_run_compiles(tmp_path_factory, tmp_path):
    cache = tmp_path_factory.getbasetemp() / "kernels"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    payments(4_000, seed=0).write_csv(tmp_path / "past.csv")

    def python(*words):
        arguments = [sys.executable, *words]
        return subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)

    def command(words):
        return python("-m", "oddsmith", *words.split()).stderr

    def cached():
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*.nb?")}

    assert command("fit past.csv --target fraud --model logistic -o m.odds").count("Compiling") == 1
    first = cached()
    assert "Compiling" not in command("predict m.odds past.csv")
    assert command("fit past.csv --target merchant") == ""
    assert command("density past.csv amount") == ""
    assert command("fit past.csv --target fraud --model qda") == ""
    names = {path.stem for path in KERNELS.glob("[a-z]*.py")} - {"sparse"}  # No command reads those.
    python("-c", "; ".join(f"import oddsmith.kernels.{name}" for name in names))
    assert first and cached() == first
