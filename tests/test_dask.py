"""Dask's collections, on a cluster of processes and with none, give the models that memory gives."""

import os
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from samples import orders
from sklearn.base import clone

import oddsmith as od
from oddsmith.data.parts.cluster import LOCAL, ClusterShelf

pytestmark = [
    pytest.mark.filterwarnings("ignore::oddsmith.errors.LeftOutWarning"),
]
ORDERS = orders()
X, Y = ORDERS.drop(columns=["fate", "copies"]), ORDERS["fate"]
SIZES = (0, 1_400, 1, 0, 900, 690, 9)  # The table is sorted, so most of these lack a class.
ENDS = np.cumsum([0, *SIZES])


class Bent:
    def init(self, n_inputs, n_scores, random):
        return np.zeros((n_inputs, n_scores))

    def forward(self, theta, X):
        return np.tanh(X) @ theta

    def backward(self, theta, X, slopes):
        return np.tanh(X).T @ slopes


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, **LOCAL) as local:
        yield local


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


def unevenly(frame):
    pieces = [dask.delayed(frame.iloc[start:stop]) for start, stop in pairwise(ENDS)]
    return dd.from_delayed(pieces, meta=frame.iloc[:0])


@pytest.mark.parametrize(
    "model",
    [
        od.LogisticRegression(),
        od.LogisticRegression(C=0.05, l1_ratio=1),
        od.LogisticRegression(od.Polynomial(), C=1),
        od.LogisticRegression(od.Spline(), C=1),
        od.LogisticRegression(od.MLP(4, patience=None), C=1, optimizer=od.LBFGS(max_steps=5)),
        od.LogisticRegression(Bent(), C=1, optimizer=od.LBFGS(max_steps=5)),
        od.LDA(),
        od.NaiveBayes(),
        od.BayesClassifier(od.KDE("scott"), calibrate=False),
    ],
)
def test_a_frame_with_uneven_and_empty_partitions(client, model):
    frame, columns = unevenly(ORDERS), list(X) if isinstance(model, od.LDA) else ["size", "delay", "shop"]
    fitted = clone(model).fit(frame[columns], frame["fate"], frame["copies"])
    expected = clone(model).fit(X[columns], Y, ORDERS["copies"])
    lazy = fitted.predict_proba(frame)
    assert isinstance(lazy, da.Array) and fitted.target_name_ == "fate"
    np.testing.assert_allclose(lazy.compute(), expected.predict_proba(X), atol=1e-6)


def numbers():
    points = np.random.default_rng(0).normal(size=(len(Y), 3)) + (Y == "lost").to_numpy()[:, None] * [3, 0, 1]
    return points, da.from_array(points, (SIZES, 2))


@pytest.mark.parametrize("has_client", [True, False])
def test_arrays(request, has_client):
    (points, lazy), labels = numbers(), np.unique(Y, return_inverse=True)[1]
    if has_client:
        request.getfixturevalue("client")
    for model, y in ((od.QDA(), da.from_array(labels, 700)), (od.LogisticRegression(), labels)):
        fitted, expected = clone(model).fit(lazy, y), model.fit(points, labels)
        assert fitted.predict(lazy).shape == (len(Y),) and fitted.target_name_ is None
        np.testing.assert_allclose(fitted.predict_proba(lazy), expected.predict_proba(points), atol=1e-6)
        assert fitted.score(lazy, y) == expected.score(points, labels)
    assert str(fitted.summary()) == str(expected.summary())


@pytest.mark.parametrize("model", [od.GaussianMixture(2), od.Histogram(), od.KDE()], ids=repr)
def test_densities(client, model):
    points, lazy = numbers()
    for columns in (slice(2), 0):
        fitted, expected = clone(model).fit(lazy[:, columns]), clone(model).fit(points[:, columns])
        np.testing.assert_allclose(fitted.pdf(lazy[:, columns]), expected.pdf(points[:, columns]), rtol=1e-6)
    assert fitted.score(lazy[:, 0]) == pytest.approx(expected.score(points[:, 0]))


def test_a_pmf_and_a_conditional_density(client):
    frame = unevenly(ORDERS)
    pmf = od.Empirical().fit(frame["shop"])
    assert dict(zip(pmf.values_, pmf.probabilities_, strict=True)) == pytest.approx(
        X["shop"].value_counts(normalize=True).to_dict()
    )
    model = od.ConditionalDensity().fit(frame[["delay", "shop", "size"]], "size")
    expected = od.ConditionalDensity().fit(X[["delay", "shop"]], X["size"])
    np.testing.assert_allclose(model.predict(frame), expected.predict(X), rtol=1e-6)


def test_predictions_compute_nothing_until_asked(client):
    model, lazy = od.LDA().fit(numbers()[0], Y), numbers()[1].map_blocks(lambda block: 1 / 0, meta=np.empty((0, 0)))
    assert model.predict_proba(lazy).shape == (len(Y), 3)
    with pytest.raises(od.InputError, match="3 features"):
        model.predict(lazy[:, :2])


def test_bad_input_is_named_by_its_row_in_the_whole_table(client):
    frame = ORDERS.copy()
    frame.loc[2_000, "price"], frame.loc[2_500, "copies"] = "free", -1
    for arguments, place in (
        ((unevenly(frame), "fate"), ("price", 2_000)),
        ((unevenly(frame.drop(columns="price")), "fate", "copies"), ("copies", 2_500)),
        ((unevenly(X), unevenly(ORDERS.assign(fate=Y.mask(Y.index == 1_700)))["fate"]), ("fate", 1_700)),
    ):
        with pytest.raises(od.InputError) as caught:
            od.LDA().fit(*arguments)
        assert (caught.value.column, caught.value.row) == place
    with pytest.raises(od.InputError, match="2,999 values, but there are 3,000 rows"):
        od.LDA().fit(unevenly(X), Y[1:])


def test_each_partition_is_computed_once_and_then_let_go(cluster, tmp_path):
    def noted(rows):
        with (tmp_path / "reads").open("a") as file:
            file.write("." * bool(len(rows)))
        return rows

    frame = unevenly(ORDERS).map_partitions(noted, meta=ORDERS.iloc[:0])
    with Client(cluster):
        model = od.LogisticRegression(C=1).fit(frame[list(X)], frame["fate"])
    assert (tmp_path / "reads").read_text() == "." * np.count_nonzero(SIZES)
    assert "size" in str(model.summary())


def test_commands_on_a_cluster(cluster, oddsmith, in_small_pieces, monkeypatch):
    ORDERS.to_csv("orders.csv", index=False)
    fit = ["fit", "orders.csv", "--target", "gift", "--model", "logistic", "-o", "a.odds"]
    decide = ["decide", "a.odds", "orders.csv", "--miss-cost", "price", "--review-cost", "150", "--budget", "99"]
    expected = oddsmith(*fit), oddsmith(*decide, "-o", "a.csv"), pd.read_csv("a.csv")
    in_small_pieces()
    monkeypatch.setattr("oddsmith.data.files.cutting.PIECE_BYTES", 50_000)
    assert oddsmith(*fit, "--workers", "1") == expected[0]
    assert oddsmith(*decide, "-o", "a.csv", "--scheduler", cluster.scheduler_address) == expected[1]
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), expected[2])
    Path("orders.csv").write_text(Path("orders.csv").read_text() + "A1,big,1,east,2024-01-01,$1,1,True,kept\n")
    for words in (fit, ["predict", "a.odds", "orders.csv", "-o", "a.csv"]):
        assert "column 'size', row 3001" in oddsmith(*words, "--scheduler", cluster.scheduler_address, fails=True)


def test_a_cluster_settles_dates_over_all_parts(cluster, oddsmith, in_small_pieces):
    od.save(od.LDA().fit(ORDERS[["size", "day"]], ORDERS["gift"]), "a.odds")
    days = [f"{1 + row % 12:02}/03/2024" for row in range(2_100)] + ["25/03/2024"] * 900
    ORDERS[["size"]].assign(day=days).to_csv("new.csv", index=False)
    words = ["decide", "a.odds", "new.csv", "--miss-cost", "size", "--review-cost", "15", "-o", "a.csv"]
    said, expected = oddsmith(*words), pd.read_csv("a.csv")
    in_small_pieces()
    assert oddsmith(*words, "--scheduler", cluster.scheduler_address) == said
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), expected)


def test_a_worker_killed_during_a_fit_changes_nothing(client, monkeypatch):
    """It is the last to use the cluster, so that no other test waits for a new worker's imports."""
    model = od.LogisticRegression(C=1)
    expected, passes, fold = clone(model).fit(unevenly(X), Y).coef_, [], ClusterShelf.fold

    def fold_and_kill(self, *arguments):
        passes.append(None)
        if len(passes) == 4:
            holder = next(workers[0] for workers in client.who_has(self._futures).values())
            os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
        return fold(self, *arguments)

    monkeypatch.setattr(ClusterShelf, "fold", fold_and_kill)
    np.testing.assert_array_equal(clone(model).fit(unevenly(X), Y).coef_, expected)
    assert len(passes) > 4
    client.wait_for_workers(2)


def test_a_frames_labels_are_taken_as_they_are():
    frame = ORDERS[["size"]].assign(y=np.resize(["NA", "EU", "0"], len(Y)))
    assert od.LDA().fit(unevenly(frame), "y").classes_.tolist() == ["0", "EU", "NA"]


def test_lazy_answers_are_those_of_the_fit_that_was_asked():
    (points, lazy), model = numbers(), od.LDA()
    chances, expected = model.fit(points, Y).predict_proba(lazy), model.predict_proba(points)
    model.fit(-points, Y)
    np.testing.assert_allclose(chances, expected)


def test_labels_whose_partitions_dask_merges(tmp_path):
    dd.from_pandas(ORDERS, 12).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = od.LDA().fit(frame[["size", "copies"]].values, frame["fate"])
    np.testing.assert_allclose(model.means_, od.LDA().fit(ORDERS[["size", "copies"]], Y).means_)


INTERRUPTED = """
import os, signal, time
from oddsmith.data.parts.cluster import cluster, current_client

def work(index):
    import polars
    if index == 0:
        time.sleep(0.3)
        os.killpg(0, signal.SIGINT)  # As a terminal does, to the command and its workers.
    return polars.int_range(1_000_000, eager=True).shuffle().sum()

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with cluster(None, 1):
        current_client().gather(current_client().map(work, range(200)))
except KeyboardInterrupt:
    print("stopped")
"""


def test_ctrl_c_stops_a_local_cluster_quietly():
    command = [sys.executable, "-c", INTERRUPTED]
    result = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=120)
    assert (result.stdout, result.stderr) == ("stopped\n", "")
