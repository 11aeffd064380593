"""Models on the GPU give the CPU's answers. Without `--device cuda`, a stand-in takes CuPy's place."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import oddsmith as od
from oddsmith import devices
from oddsmith.data.gpu_source import GpuSource


def numbers(n_rows=400, n_classes=2):
    random = np.random.default_rng(n_classes)
    y = random.integers(n_classes, size=n_rows)
    X = random.normal(size=(n_rows, 4)) + 0.6 * y[:, None] * [1, 0, -1, 0]
    X[:, 3] += (2 * (y % 2) - 1) * X[:, 1] * 0.7
    return X * [1, 100, 0.01, 1] + [0, 1e4, 0, 0], y


def table(n_classes):
    (X, y), random = numbers(n_classes=n_classes), np.random.default_rng(1)
    X[random.random(X.shape) < [0.1, 0, 0.05, 0]] = np.nan
    level = np.array(["a", "b", "c", None])[(y + random.integers(6, size=len(y))) % 4]
    frame = pd.DataFrame(X, columns=list("pqrs")).assign(level=level, flag=random.random(len(y)) < 0.3)
    return frame, np.array(["x", "y", "z"])[y], random.integers(0, 4, len(y))


class Bent:
    def init(self, n_inputs, n_scores, random):
        return random.normal(0, 0.1, (n_inputs, n_scores))

    def forward(self, theta, X):
        return np.tanh(X) @ theta

    def backward(self, theta, X, slopes):
        return np.tanh(X).T @ slopes


CLASSIFIERS = {
    "linear": od.LogisticRegression(),
    "no prior": od.LogisticRegression(C=np.inf),
    "firth": od.LogisticRegression(firth=True),
    "lasso": od.LogisticRegression(C=0.1, l1_ratio=1),
    "minibatches": od.LogisticRegression(C=1, optimizer=od.Adam(batch_size=100, max_steps=3, patience=2)),
    "polynomial": od.LogisticRegression(od.Polynomial(3), C=1),
    "spline": od.LogisticRegression(od.Spline(interactions=True), C=1),
    "mlp": od.LogisticRegression(od.MLP((5, 4), patience=None), C=1, optimizer=od.LBFGS(max_steps=8)),
    "own function": od.LogisticRegression(Bent(), C=1),
    "qda": od.QDA(),
    "lda": od.LDA(),
    "naive": od.NaiveBayes(),
    "kde": od.BayesClassifier(),
    "mixtures": od.BayesClassifier(od.GaussianMixture(2), calibrate=False),
}
DENSITIES = {
    "kde": od.KDE(),
    "cv": od.KDE("cv"),
    "matrix": od.KDE(np.diag([0.3, 3e3, 3e-5, 0.3]) + 0.1 * np.outer([1, 0, 0, 1], [1, 0, 0, 1])),
    "bounded": od.KDE(bounds=[(-4, 5), None, None, None]),
    "box": od.KDE(kernel="box"),
    "epanechnikov": od.KDE(kernel="epanechnikov"),
    "adaptive": od.KDE("adaptive", "box"),
    "gaussian": od.Gaussian(),
    **{form: od.GaussianMixture(2, form) for form in ("full", "tied", "diag")},
}


def on_gpu(model):
    return clone(model).set_params(device="cuda")


def assert_stays(xp, found, expected, atol=2e-5):
    assert isinstance(found, xp.ndarray)
    np.testing.assert_allclose(xp.asnumpy(found), expected, rtol=1e-9, atol=atol)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_uses_arrays_where_they_lie(xp, name):
    X, y = numbers()
    cpu, rows = clone(CLASSIFIERS[name]).fit(X, 2 * y - 1), xp.asarray(X)
    gpu = clone(cpu).fit(rows, xp.asarray(2 * y - 1))
    for method in ("predict_proba", "predict_log_proba", "decision_function", "predict"):
        assert_stays(xp, getattr(gpu, method)(rows), getattr(cpu, method)(X), atol=1e-4)
    assert gpu.score(rows, xp.asarray(2 * y - 1)) == cpu.score(X, 2 * y - 1)
    np.testing.assert_array_equal(xp.asnumpy(rows), X)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_takes_a_table_with_levels_gaps_and_weights(xp, name):
    frame, y, weight = table(3)
    cpu, gpu = (model.fit(frame, y, weight) for model in (clone(CLASSIFIERS[name]), on_gpu(CLASSIFIERS[name])))
    np.testing.assert_allclose(gpu.predict_proba(frame), cpu.predict_proba(frame), atol=1e-4)
    assert getattr(gpu, "objective_", 0) == pytest.approx(getattr(cpu, "objective_", 0), rel=1e-7)


@pytest.mark.parametrize("name", DENSITIES)
def test_a_density_uses_arrays_where_they_lie(xp, name):
    X, queries = numbers()[0], numbers(50, 3)[0]
    cpu, gpu = clone(DENSITIES[name]).fit(X), clone(DENSITIES[name]).fit(xp.asarray(X))
    assert_stays(xp, gpu.score_samples(xp.asarray(queries)), cpu.logpdf(queries))
    assert_stays(xp, gpu.pdf(xp.asarray(queries[0])), cpu.pdf(queries[0]))
    queries[1, 0], queries[2, 1] = np.nan, np.inf
    assert_stays(xp, gpu.logpdf(xp.asarray(queries)), cpu.logpdf(queries))
    np.testing.assert_allclose(on_gpu(cpu).fit(X).logpdf(queries), cpu.logpdf(queries), atol=2e-5)


def test_the_other_methods_take_arrays_on_the_gpu(xp):
    X, y = numbers()
    rows, column = xp.asarray(X), xp.asarray(X[:, 0])
    for model in (od.KDE(), od.Histogram(), od.Empirical(), od.GaussianMixture(2)):
        assert_stays(xp, clone(model).fit(column).cdf(column), model.fit(X[:, 0]).cdf(X[:, 0]))
    mixture, logistic = od.GaussianMixture(2).fit(X), od.LogisticRegression().fit(rows, y)
    assert_stays(xp, mixture.predict(rows), mixture.predict(X))
    assert mixture.bic(rows) == pytest.approx(mixture.bic(X), rel=1e-12)
    assert_stays(xp, logistic.predict_interval(rows).lower, od.LogisticRegression().fit(X, y).predict_interval(X).lower)
    assert_stays(xp, od.QDA().fit(rows, y).score_samples(rows), od.QDA().fit(X, y).score_samples(X))
    decided = od.decide(logistic.predict_proba(rows), [[0, 3], [1, 0]])
    np.testing.assert_array_equal(decided.action, logistic.predict_proba(X)[:, 1] > 0.25)


@pytest.mark.parametrize("density", [None, od.KDE("cv", rtol=1e-6), od.KDE("scott"), od.GaussianMixture(2)])
def test_a_conditional_density(xp, density):
    X = numbers(600)[0]
    rows, y = xp.asarray(X[:, 1:]), xp.asarray(X[:, 0])
    cpu = od.ConditionalDensity(density).fit(X[:, 1:], X[:, 0]).predict_distribution(X[:, 1:])
    gpu = od.ConditionalDensity(density).fit(rows, y).predict_distribution(rows)
    assert_stays(xp, gpu.pdf(y), cpu.pdf(X[:, 0]))
    assert_stays(xp, gpu.interval().upper, cpu.interval().upper)
    assert_stays(xp, gpu.std(), cpu.std())
    np.testing.assert_allclose(od.decide(gpu, "absolute").action, cpu.median(), atol=2e-5)


def test_the_auto_classifier(xp):
    frame, y, _ = table(2)
    model = od.AutoClassifier(models=["spline", "qda", "kde"])
    found = on_gpu(model).fit(frame, y).predict_proba(frame)
    np.testing.assert_allclose(found, model.fit(frame, y).predict_proba(frame), atol=1e-3)


@pytest.mark.parametrize("arrange", [np.asfortranarray, np.float32, np.int32, lambda X: X.astype(np.float16)])
def test_any_layout_and_type(xp, arrange):
    X, y = numbers()
    X = arrange(X * [10, 0.1, 1e3, 10] - [0, 1e3, 0, 0])
    for model in (od.LogisticRegression(), od.QDA()):
        found = clone(model).fit(xp.asarray(X)[::-2], y[::-2]).predict_proba(xp.asarray(X))
        assert_stays(xp, found, model.fit(X[::-2], y[::-2]).predict_proba(X), atol=1e-7)


def test_a_large_fit_starts_from_the_same_sample(xp):
    X, y = numbers(60_000)
    weight = np.random.default_rng(0).random(len(y))
    cpu, gpu = od.LogisticRegression().fit(X, y, weight), od.LogisticRegression()
    gpu.fit(*map(xp.asarray, (X, y, weight)))
    assert gpu.C_ == cpu.C_ and gpu.objective_ == pytest.approx(cpu.objective_, rel=1e-10)


@pytest.mark.parametrize("model", [od.LogisticRegression(), od.QDA(), od.GaussianMixture(2), od.KDE("scott")])
def test_a_table_larger_than_the_gpu_streams(xp, model, monkeypatch):
    X, y = numbers(150_000)
    arguments, sizes, encoded = (X, y) if hasattr(model, "positive") else (X,), [], GpuSource._encoded
    monkeypatch.setattr(GpuSource, "_encoded", lambda self, rows: sizes.append(rows) or encoded(self, rows))
    xp.get_default_memory_pool().free_all_blocks()
    xp.get_default_memory_pool().set_limit(X.nbytes * 9 // 10)
    cpu, gpu = clone(model).fit(*arguments), on_gpu(model).fit(*arguments)
    method, queries = ("logpdf", X[:20]) if len(arguments) == 1 else ("predict_proba", X)
    np.testing.assert_allclose(getattr(gpu, method)(queries), getattr(cpu, method)(queries), atol=2e-5)
    assert all(rows.stop - rows.start < len(X) / 10 for rows in sizes)


@pytest.mark.parametrize("model", [od.LogisticRegression(), od.QDA(), od.BayesClassifier()])
def test_an_infinite_number_is_named(xp, model):
    X, y = numbers()
    fitted, X[33, 2] = on_gpu(model).fit(X, y), np.inf
    for call in (lambda rows: clone(model).fit(rows, y), fitted.predict_proba):
        with pytest.raises(od.InputError, match="inf") as caught:
            call(xp.asarray(X))
        assert (caught.value.row, caught.value.column) == (33, "x2")


def test_what_the_gpu_cannot_take_is_refused(xp):
    X, y = numbers()
    with pytest.raises(od.InputError, match="sparse"):
        od.LogisticRegression(device="cuda").fit(sparse.csr_array(X), y)
    with pytest.raises(od.InputError, match="limit of 768"):
        od.KDE(1.0, device="cuda").fit(np.eye(800)).logpdf(np.eye(800))
    with pytest.raises(od.InputError, match='device must be "cpu" or "cuda"'):
        od.QDA(device="gpu").fit(X, y)


def test_a_model_fitted_on_the_gpu_opens_without_one(xp, tmp_path):
    X, y = numbers()
    model = od.BayesClassifier(od.KDE(device="cuda"), device="cuda").fit(xp.asarray(X), y)
    np.savez(tmp_path / "rows.npz", X=X, chances=model.predict_proba(X))
    od.save(model, tmp_path / "model.odds")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps([model, od.LogisticRegression().fit(xp.asarray(X), y)]))
    program = """if True:
        import pickle, sys, numpy as np, oddsmith as od
        sys.modules["cupy"], rows = None, np.load("rows.npz")
        np.testing.assert_allclose(od.load("model.odds").predict_proba(rows["X"]), rows["chances"], atol=1e-5)
        pickle.load(open("model.pickle", "rb"))[1].predict(rows["X"])"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_pytorch_tensors(xp, request):
    if request.config.getoption("device") != "cuda":
        pytest.skip("it needs a GPU")
    torch, (X, y) = pytest.importorskip("torch"), numbers()
    rows, labels = torch.tensor(X, device="cuda", requires_grad=True), torch.tensor(y, device="cuda")
    assert devices.to_gpu(rows).data.ptr == rows.data_ptr()
    for model in (od.LogisticRegression(), od.BayesClassifier()):
        chances = clone(model).fit(rows, labels).predict_proba(rows)
        assert isinstance(chances, torch.Tensor) and chances.is_cuda
        np.testing.assert_allclose(chances.cpu(), model.fit(X, y).predict_proba(X), atol=1e-4)
    assert od.KDE().fit(rows).score_samples(rows).is_cuda


def test_commands_run_on_the_device(xp, oddsmith, monkeypatch):
    frame, y, _ = table(2)
    frame.assign(y=y).to_csv("rows.csv", index=False)
    blocks, block = [], GpuSource._block
    monkeypatch.setattr(GpuSource, "_block", lambda self, index: blocks.append(index) or block(self, index))
    for words in (
        "fit rows.csv --target y --model logistic -o model.odds",
        "predict model.odds rows.csv --reasons 1 -o gpu.csv",
        "decide model.odds rows.csv --miss-cost 5 --review-cost 1 -o decided.csv",
        "density rows.csv s --method mixture",
    ):
        blocks.clear()
        oddsmith(*words.split(), "--device", "cuda")
        assert blocks
    blocks.clear()
    oddsmith("predict", "model.odds", "rows.csv", "--reasons", "1", "-o", "cpu.csv")
    assert not blocks
    pd.testing.assert_frame_equal(pd.read_csv("gpu.csv"), pd.read_csv("cpu.csv"))
    words = ["density", "rows.csv", "s", "--method", "histogram", "--device", "cuda"]
    assert "kde or mixture" in oddsmith(*words, fails=True)


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    devices.cupy.cache_clear()


@pytest.mark.parametrize(
    "model",
    [
        *map(on_gpu, (od.LogisticRegression(), od.LDA(), od.KDE(), od.GaussianMixture(), od.AutoClassifier())),
        od.BayesClassifier(od.KDE(device="cuda")),
        od.ConditionalDensity(device="cuda"),
    ],
)
def test_asking_for_a_gpu_that_is_not_there_is_an_error(no_gpu, model):
    with pytest.raises(od.InputError, match="gpu extra"):
        model.fit(*numbers())


def test_a_command_says_so_before_it_reads_anything(no_gpu, oddsmith):
    assert "gpu extra" in oddsmith("fit", "absent.csv", "--target", "y", "--device", "cuda", fails=True)
