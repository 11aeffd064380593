"""Laplace, elastic-net and Firth priors, and sparse input."""

import tracemalloc

import numpy as np
import pytest
from problems import Y8, dense, mixed, one_hot, relative_gap
from scipy import optimize, sparse
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

import oddsmith as od
from oddsmith.discriminative.fitting import loss_of
from oddsmith.discriminative.priors.firth import FirthLoss
from oddsmith.optimize.absolute import with_l1


def breach(coef, intercept, X, y, C, ratio, weight=1.0):
    """How far the conditions for an optimum are from holding, as a share of the Laplace penalty."""
    scores = X @ coef.T + intercept
    scores = np.column_stack([0 * y, scores]) if len(coef) == 1 else scores
    errors = ((softmax(scores, axis=1) - np.eye(scores.shape[1])[y]).T * weight)[-len(coef) :]
    slopes = C * (errors @ X) + (1 - ratio) * coef
    excess = np.where(coef == 0, np.abs(slopes) - ratio, np.abs(slopes + ratio * np.sign(coef)))
    return max(excess.max(), C * np.abs(errors.sum(axis=1)).max()) / ratio


def text(seed, n_rows, n_words, n_classes=2, length=12):
    random = np.random.default_rng(seed)
    words = (n_words * random.random(n_rows * length) ** 3).astype(int)
    X = sparse.csr_array(
        (random.uniform(0.5, 2, len(words)), (np.arange(len(words)) // length, words)), (n_rows, n_words)
    )
    return X, (X @ random.normal(0, 0.5, (n_words, n_classes)) + random.gumbel(size=(n_rows, n_classes))).argmax(axis=1)


@pytest.mark.parametrize("ratio", [1, 0.7])
@pytest.mark.parametrize(
    ("shape", "C"),
    [((300, 8, 2), 0.05), ((300, 8, 4), 0.1), ((80, 600, 2), 1), ((30_000, 20, 2), 0.002), ((900, 300, 12), 0.1)],
)
def test_an_elastic_net_is_at_its_optimum_with_exact_zeros(shape, C, ratio):
    (X, y), weight = dense(0, *shape, strength=2), np.random.default_rng(0).uniform(0, 2, shape[0])
    model = od.LogisticRegression(C=C, l1_ratio=ratio, standardize=False).fit(X, y, weight)
    assert breach(model.coef_, model.intercept_, X, y, C, ratio, weight) < (1e-5 if shape[2] < 12 else 5e-3)
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size


@pytest.mark.parametrize("seed", range(20))
def test_an_elastic_net_on_awkward_tables(seed):
    random = np.random.default_rng(seed)
    frame, y = mixed(seed, int(random.integers(30, 900)), 2 + seed % 3, n_levels=int(random.integers(3, 40)))
    frame, C, ratio = frame.assign(twin=frame["b"], fixed=2.0), 10 ** random.uniform(-2, 2), random.choice([1, 0.9])
    model = od.LogisticRegression(C=C, l1_ratio=ratio, standardize=False).fit(frame, y)
    assert breach(model.coef_, model.intercept_, one_hot(frame, model.coef_names_), y, C, ratio) < 5e-3


def test_l1_ratio_means_what_it_does_in_scikit_learn():
    X, y = dense(0, 200, 6)
    peer = LogisticRegression(alpha=10, l1_ratio=0.5, solver="saga", tol=1e-12, max_iter=10_000).fit(X, y)
    model = od.LogisticRegression(C=0.1, l1_ratio=0.5, standardize=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-8)


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize(("function", "n_classes"), [(None, 2), (None, 3), (od.Polynomial(), 2)])
def test_a_path_is_the_separate_fits(function, n_classes, ratio):
    frame, y = mixed(0, 300, n_classes)
    model = od.LogisticRegression(function, l1_ratio=ratio, positive=0, base_rate=0.2)
    path = model.path(frame.drop(columns=["town", "region", "colour"]), y, Cs=9)
    assert not hasattr(model, "classes_") and (np.diff(path.Cs) > 0).all()
    assert not ratio or (not path.coefs[0].any() and path.coefs[1].any())
    for C, coef, intercept, objective in zip(*path[:4], strict=True):
        model.set_params(C=C).fit(frame.drop(columns=["town", "region", "colour"]), y)
        np.testing.assert_allclose(np.append(coef, intercept), np.append(model.coef_, model.intercept_), atol=3e-4)
        assert objective == pytest.approx(model.objective_, rel=1e-8)
    assert np.array_equal(path.names, model.coef_names_)
    assert model.path(frame, y, Cs=[1.0, 0.01]).Cs.tolist() == [1.0, 0.01]


def test_the_automatic_laplace_prior_keeps_the_causes():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 1_000))
    y = X[:, :4].sum(axis=1) * 1.5 + random.logistic(size=400) > 0
    model = od.LogisticRegression(l1_ratio=1).fit(X, y)
    assert (model.coef_[0, :4] > 0.5).all() and np.count_nonzero(model.coef_) < 120
    assert np.count_nonzero(od.LogisticRegression(l1_ratio=1).fit(X, random.permutation(y)).coef_) < 15
    np.testing.assert_allclose(
        od.LogisticRegression(l1_ratio=1).fit(X * 1e-6 + 1, y).coef_ * 1e-6, model.coef_, atol=1e-6
    )


def test_the_automatic_laplace_prior_is_not_fooled_by_rare_levels():
    random = np.random.default_rng(0)
    X, y = {"seller": [f"s{code}" for code in random.integers(0, 1_500, 4_000)]}, random.random(4_000) < 0.1
    model = od.LogisticRegression(l1_ratio=1).fit(X, y)
    expected = -(model.predict_log_proba(X) @ [0.9, 0.1]).mean()
    assert expected < -1.02 * (0.9 * np.log(0.9) + 0.1 * np.log(0.1))


@pytest.mark.parametrize("prior", ["gaussian", "laplace", "firth"])
@pytest.mark.parametrize("function", [od.Linear(), od.Polynomial()], ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_priors_gradient_matches_finite_differences(prior, function, n_classes):
    random = np.random.default_rng(0)
    task, *_ = od.LogisticRegression()._task(*mixed(0, 300, n_classes), random.uniform(0.5, 2, 300))
    loss = loss_of(task, function._expansion(task))
    evaluate = FirthLoss(loss, task.worth).evaluate if prior == "firth" else loss.evaluate
    l1 = random.uniform(0, 30, loss.size) if prior == "laplace" else None
    assert (
        od.check_gradient(lambda point: with_l1(point, *evaluate(point), l1), random.normal(0, 0.1, loss.size)) < 1e-6
    )


def test_firth_is_finite_under_separation():
    X, y = [[0], [0], [0], [0], [1], [1]], [0, 1, 0, 1, 1, 1]
    for model in (od.LogisticRegression(firth=True), od.LogisticRegression(firth=True, C=np.inf, optimizer=od.LBFGS())):
        assert [*model.fit(X, y).intercept_, *model.coef_[0]] == pytest.approx([0, np.log(5)], abs=1e-7)
        assert model.summary().separating == ["x0"]


def test_firth_adds_a_half_to_each_cell_of_a_saturated_table():
    counts = np.array([[4, 0, 7], [0, 0, 3], [5, 2, 1]])
    X = {"group": np.repeat(list("abc"), 3), "same": np.repeat(list("xyz"), 3)}
    model = od.LogisticRegression(firth=True).fit(X, np.tile([0, 1, 2], 3), counts.ravel())
    np.testing.assert_allclose(
        model.predict_proba(X)[::3], (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True), atol=1e-8
    )


@pytest.mark.parametrize("seed", range(4))
def test_firth_minimises_the_penalised_likelihood(seed):
    X, y = dense(seed, 25, 3, strength=6)
    rows = np.column_stack([np.ones(25), X])

    def objective(theta):
        logs = log_softmax(np.column_stack([0 * y, rows @ theta]), axis=1)
        return -logs[np.arange(25), y].sum() - np.linalg.slogdet(rows.T * np.exp(logs.sum(axis=1)) @ rows)[1] / 2

    model = od.LogisticRegression(firth=True).fit(X * [1, 1e-6, 1] + [0, 0, 1e5], y)
    np.testing.assert_allclose(
        model.coef_[0] * [1, 1e-6, 1], optimize.minimize(objective, np.zeros(4), tol=1e-10).x[1:], atol=1e-4
    )


def test_priors_that_cannot_be_had_are_refused():
    X = np.arange(8.0)[:, None]
    refusals = {
        "different priors": {"firth": True, "l1_ratio": 1},
        "linear in its coefficients": {"firth": True, "function": od.MLP()},
        "batch_size must be None": {"firth": True, "optimizer": od.Adam(batch_size=4)},
        r"l1_ratio must be a number in \[0, 1\]": {"l1_ratio": 2},
    }
    for message, settings in refusals.items():
        with pytest.raises(od.InputError, match=message):
            od.LogisticRegression(**settings).fit(X, Y8)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 1, "standardize": False},
        {"C": 0.1, "l1_ratio": 1},
        {"firth": True},
        {"function": od.Spline()},
        {"C": 1, "optimizer": od.Adam()},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sparse_input_gives_the_dense_model(settings, n_classes):
    X, y = text(0, 700, 25, n_classes, length=4)
    X, weight = X.toarray(), np.random.default_rng(0).integers(0, 4, 700)
    X[:, 3], X[::7, 4], X[:, 5], X[:, 6] = 1.7e9 + np.arange(700), np.nan, 0, 0.3
    expected, model = (od.LogisticRegression(**settings).fit(data, y, weight) for data in (X, sparse.csr_array(X)))
    X[:5, 0], X[5, 3] = np.nan, 0
    for data in (X, sparse.csc_matrix(X)):
        np.testing.assert_allclose(
            model.predict_proba(data), expected.predict_proba(X), atol=1e-4 if "optimizer" in settings else 1e-6
        )
    assert model.summary().aic == pytest.approx(expected.summary().aic)


@pytest.mark.parametrize("form", ["coo", "csc", "lil", "float32", "integers", "repeats"])
def test_every_sparse_form_is_read_and_left_alone(form):
    X, y = text(0, 300, 40)
    X.data = np.ceil(X.data)
    forms = {"float32": X.astype(np.float32), "integers": X.astype(np.int8)}
    forms["repeats"] = sparse.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), X.shape)
    given = forms[form] if form in forms else X.asformat(form)
    stored = given.nnz
    np.testing.assert_allclose(
        od.LogisticRegression().fit(given, y).coef_, od.LogisticRegression().fit(X.toarray(), y).coef_, atol=1e-7
    )
    assert given.nnz == stored


@pytest.mark.parametrize("ratio", [0, 1])
def test_a_sparse_matrix_stays_sparse(ratio):
    X, y = text(0, 20_000, 50_000)
    od.LogisticRegression().fit(X[:50, :5], y[:50])
    tracemalloc.start()
    model = od.LogisticRegression(C=0.5, l1_ratio=ratio, standardize=False).fit(X, y)
    model.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80e6  # Dense, it would be 8 GB.
    if ratio:
        assert breach(model.coef_, model.intercept_, X, y, 0.5, 1) < 5e-3
    else:
        np.testing.assert_allclose(
            model.coef_, LogisticRegression(alpha=2, solver="newton-cg", tol=1e-10).fit(X, y).coef_, atol=1e-3
        )


def test_a_wide_sparse_fit_is_at_its_optimum():
    X, y = text(1, 3_000, 900)
    assert relative_gap(od.LogisticRegression(C=5, standardize=False).fit(X, y), X.toarray(), y) < 1e-8


def test_a_bad_sparse_matrix_is_named():
    X, y = text(0, 100, 10)
    model = od.LogisticRegression().fit(X, y)
    X.data[X.indptr[7]] = np.inf
    for use in (model.predict, lambda X: model.fit(X, y)):
        with pytest.raises(od.InputError, match=f"column 'x{X.indices[X.indptr[7]]}', row 7: inf"):
            use(X)
    X.indices[3] = 10
    with pytest.raises(od.InputError, match="damaged"):
        model.predict(X)
    with pytest.raises(TypeError, match="only LogisticRegression takes a sparse matrix"):
        od.QDA().fit(X, y)


@pytest.mark.parametrize("n_levels", [200, 1_000])
def test_the_automatic_laplace_prior_climbs_past_noise_that_enters_first(n_levels):
    random = np.random.default_rng(0)
    level, X = random.integers(n_levels, size=5_000), random.normal(size=(5_000, 20))
    y = 2 * random.normal(size=n_levels)[level] + random.logistic(size=5_000) > 0
    table = {f"n{j}": column for j, column in enumerate(X.T)} | {"level": [f"L{code}" for code in level]}
    assert od.LogisticRegression(l1_ratio=1).fit(table, y).C_ > 0.5
    y = 2 * X[:, 0] + random.logistic(size=5_000) > 0
    assert od.LogisticRegression(l1_ratio=1, standardize=False).fit(X[:, :3] * [1, 1, 100], y).coef_[0, 0] > 1.8


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("gathered_cells", [0, 10**7])
def test_a_wide_laplace_fit_with_tied_columns_is_optimal(monkeypatch, gathered_cells, n_classes):
    monkeypatch.setattr("oddsmith.discriminative.priors.lasso.GATHERED_CELLS", gathered_cells)
    X, y = dense(0, 200, 150, n_classes, strength=3)
    X = np.hstack([X, np.tile(X[:, :5], 40)])
    model = od.LogisticRegression(l1_ratio=1, C=0.1, standardize=False).fit(X, y)
    assert model.converged_ and breach(model.coef_, model.intercept_, X, y, 0.1, 1) < 1e-4


@pytest.mark.parametrize("far", [300, 99_999])
def test_one_far_row_does_not_trap_firth_near_zero(far):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 1))
    y = 2 * X[:, 0] + random.logistic(size=200) > 0
    X[0], y[0] = far, True
    without = od.LogisticRegression(firth=True).fit(X[1:], y[1:])
    np.testing.assert_allclose(od.LogisticRegression(firth=True).fit(X, y).coef_, without.coef_, rtol=1e-5)


@pytest.mark.parametrize(("n_columns", "n_classes"), [(90, 2), (120, 2), (60, 5)])
def test_a_laplace_fit_takes_few_steps_on_nearly_collinear_columns(n_columns, n_classes):
    X, y = dense(0, 300, n_columns, n_classes)
    X = np.exp((X + 5 * np.random.default_rng(1).normal(size=(300, 1))) / 2)
    model = od.LogisticRegression(l1_ratio=1, C=10, standardize=False).fit(X, y)
    assert model.converged_ and model.n_iter_ < 200 and breach(model.coef_, model.intercept_, X, y, 10, 1) < 0.02
