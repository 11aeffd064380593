"""Input past a limit is refused quickly, and damaged input gives a clear error or the right result."""

import gzip
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import saving

import oddsmith as od
from oddsmith.data.inference import infer_schema

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.LeftOutWarning")

# Every command runs in one process, which the system ends if it passes a cap on its memory or its processor time.
CAPPED = """import json, resource, sys
from oddsmith.cli.app import run
from oddsmith.cli.startup import starting
with starting():
    import oddsmith.discriminative.logistic
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
for words in json.loads(sys.argv[1]):
    used = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    resource.setrlimit(resource.RLIMIT_CPU, (int(used) + 30, resource.RLIM_INFINITY))
    assert run(words) == 1
"""


def with_member(path, name, claimed_size):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(name, "{}")
        archive.getinfo(name).file_size = claimed_size


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_past_a_limit_the_refusal_is_clear_under_a_cap_on_memory_and_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("wide.csv").write_text("y" + "".join(f",c{at}" for at in range(100_000)) + "\n" + "1," * 100_000 + "1\n")
    Path("cell.csv").write_text("x,y\n1,0\n" + "x" * 10_000_001 + ",1\n")
    Path("line.csv.gz").write_bytes(gzip.compress(b"x,y\n") + gzip.compress(b"x" * 2**24) * 600)
    Path("bomb.csv.gz").write_bytes(gzip.compress(b"x,y\n") + gzip.compress(b"1,0\n" * 2**22) * 60)
    Path("keys.jsonl").write_text("".join(f'{{"y": 1, "k{at}": 1}}\n' for at in range(50_000)))
    Path("gaps.csv").write_text(("y" + "".join(f",c{at}" for at in range(999)) + "\n") * 60 + "1\n" * 10**6)
    Path("deep.jsonl").write_text('{"y": ' + "[" * 100_000)
    Path("far.xlsx").write_bytes(saving.as_xlsx({"A": [["x", "y"], [1, 0]]}))
    with zipfile.ZipFile("far.xlsx") as small, zipfile.ZipFile("vast.xlsx", "w") as vast:
        for name in small.namelist():
            vast.writestr(name, small.read(name).replace(b'"B2"', b'"XFD1048576"'))
    with_member("bomb.xlsx", "xl/sheet.xml", 2**31 - 1)
    with_member("bomb.odds", "model.json", 2**31 - 1)
    with Path("huge.odds").open("wb") as file:
        file.write(b"PK\x03\x04")
        os.truncate(file.fileno(), 2**33 + 1)
    rows = pl.int_range(2_000_001, eager=True)
    pl.DataFrame({"x": rows, "y": rows % 2, "label": "c" + (rows % 50_000).cast(pl.String)}).write_parquet(
        "many.parquet"
    )
    expected = {
        "fit wide.csv --target y": "100,001 columns are past the limit of 100,000",
        "fit cell.csv --target y": "'x', row 2: a cell of 10,000,001 bytes is past the limit of 10,000,000",
        "fit line.csv.gz --target y": "a line is past the limit",
        "fit bomb.csv.gz --target y": "unpacks to over",
        "fit keys.jsonl --target y": "nearly all gaps",
        "fit gaps.csv --target y": "nearly all gaps",
        "fit deep.jsonl --target y": "nested too deeply",
        "fit vast.xlsx --target y": "limit",
        "fit bomb.xlsx --target y": "unpacks to over",
        "explain bomb.odds": "past the limit for a model file",
        "explain huge.odds": "past the limit for a model file",
        "fit many.parquet --target label": "50,000 labels are past the limit of 1,000 classes",
        "fit many.parquet --target y --categorical x": "2,000,001 levels are past the limit of 2,000,000",
    }
    commands = json.dumps([command.split() for command in expected])
    result = subprocess.run([sys.executable, "-c", CAPPED, commands], capture_output=True, text=True)
    Path("huge.odds").unlink()
    assert result.returncode == 0, result.stderr[-2_000:]
    for line, (command, words) in zip(result.stderr.splitlines(), expected.items(), strict=True):
        assert re.match(f"error: {command.split()[1]}.*{words}", line) and len(line) < 300


def cells_of(rows):
    return {tuple(cell or None for cell in row[:11]) for row in rows}


def damaged(content, random, count):
    for turn in range(count):
        changed = bytearray(content)
        at = random.integers(len(content)) if turn % 3 else len(content) - 1 - random.integers(min(len(content), 600))
        changed[at] = random.choice([random.integers(256), *b'\0\n\r",;-\xff'])
        yield content[:at] if turn % 2 else bytes(changed), bool(turn % 2)


@pytest.mark.parametrize(
    "way",
    [
        "semicolons",
        "all quoted",
        "utf-16",
        "gzip.csv.gz",
        "compact.jsonl",
        "plain.xlsx",
        "typed.parquet",
        "typed.arrow",
    ],
)
def test_a_damaged_table_gives_an_error_or_the_rows_that_it_still_holds(tmp_path, way):
    """Only gzip and xlsx carry checksums. Elsewhere a changed byte can make another sound file, but only just."""
    path, content = tmp_path / (way if "." in way else "t.csv"), saving.WAYS[way](saving.table(60))
    path.write_bytes(content := content.encode() if isinstance(content, str) else content)
    rows, n_refused = od.scan(path).frame.rows(), 0
    for changed, is_cut in damaged(content, np.random.default_rng(0), 100):
        path.write_bytes(changed)
        try:
            infer_schema((table := od.scan(path)).table())
        except od.InputError as error:
            n_refused += 1
            assert len(str(error)) < 500
            continue
        if way.endswith(("gz", "xlsx")):
            assert table.frame.rows() == rows
        elif way.startswith("typed"):
            assert not is_cut
        elif is_cut:
            assert table.frame.rows()[:-1] == rows[: len(table) - 1]
        elif not any("not Unicode" in note for note in table.notes):
            assert len(table) == len(rows) and len(cells_of(rows) - cells_of(table.frame.rows())) <= 1
    assert n_refused > 25


def paths(value, above=()):
    yield above
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else list(enumerate(value))[:3]:
            yield from paths(item, (*above, key))


@pytest.mark.parametrize("model", ["auto", "logistic", "qda", "kde", "conditional"])
def test_an_altered_model_is_refused_or_gives_sound_answers(tmp_path, model):
    """The checksums are made afresh, as an editor would make them."""
    rows, path, random = (
        saving.table(80)["amount", "town", "day", "age", "fraud"],
        tmp_path / "m.odds",
        np.random.default_rng(0),
    )
    estimator = {"auto": od.AutoClassifier, "logistic": od.LogisticRegression, "qda": od.QDA, "kde": od.BayesClassifier}
    X, y = rows.drop("fraud"), rows["fraud"] if model in estimator else np.log(rows["amount"]) + random.random(80)
    od.save(estimator.get(model, od.ConditionalDensity)().fit(X, y), path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    places, n_refused = list(paths(json.loads(members["model.json"])))[1:], 0
    for _ in range(120):
        document = parent = json.loads(members["model.json"])
        *above, key = places[random.integers(len(places))]
        for step in above:
            parent = parent[step]
        parent[key] = [None, -1, 0, 10**9, "x", [], {}, [1.5], {"$array": "0.npy"}][random.integers(9)]
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in (members | {"model.json": json.dumps(document)}).items():
                archive.writestr(name, content)
        try:
            loaded = od.load(path)
            od.drift(loaded, X)
            answers = loaded.predict_proba(X[:5]) if model in estimator else loaded.predict(X[:5])
        except od.InputError:
            n_refused += 1
            continue
        assert np.isfinite(answers).all() and (model not in estimator or np.allclose(answers.sum(axis=1), 1)), (
            above,
            key,
        )
    assert n_refused > 30
