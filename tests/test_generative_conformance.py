"""What every generative classifier must do."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from problems import gaussian_classes, mixed, with_gaps
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddsmith as od

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = {
    "qda": od.QDA(),
    "lda": od.LDA(),
    "naive": od.NaiveBayes(),
    "kde": od.BayesClassifier(),
    "kde scott": od.BayesClassifier(od.KDE("scott")),
    "mixture": od.BayesClassifier(od.GaussianMixture(max_components=3)),
    "gaussian": od.BayesClassifier(od.Gaussian()),
    "independent": od.BayesClassifier(od.Independent()),
    "histogram": od.BayesClassifier(od.Histogram(3)),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))
every_smooth_model = pytest.mark.parametrize("model", list(MODELS.values())[:-1], ids=list(MODELS)[:-1])


def fitted(model, X, y, weight=None):
    return clone(model).fit(X, y, weight)


@every_model
@pytest.mark.parametrize("n_classes", [2, 3])
def test_counts_equal_repeated_rows_in_any_order(model, n_classes):
    (frame, y), random = mixed(0, 150, n_classes), np.random.default_rng(0)
    counts = random.integers(0, 4, 150)
    rows = random.permutation(np.repeat(np.arange(150), counts))
    expected = fitted(model, frame.iloc[rows], y[rows]).predict_proba(frame)
    np.testing.assert_allclose(fitted(model, frame, y, counts).predict_proba(frame), expected, atol=1e-6)


def test_counts_equal_repeated_rows_where_calibration_samples():
    X, y, _ = gaussian_classes(0, 900, 3, 3)
    X, counts = np.exp(X), np.random.default_rng(0).integers(0, 200, 900)
    expected = od.QDA().fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_proba(X)
    np.testing.assert_allclose(od.QDA().fit(X, y, counts).predict_proba(X), expected, atol=1e-7)


@every_model
def test_the_scale_of_sampling_weights_changes_nothing(model):
    (frame, y), weight = mixed(1, 200), np.random.default_rng(0).random(200)
    small, large = (fitted(model, frame, y, weight * factor).predict_proba(frame) for factor in (1e-9, 1e5))
    np.testing.assert_allclose(small, large, atol=1e-6)


@every_model
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_units_change_no_probability(model, gaps):
    X, y, _ = gaussian_classes(1, 200, 3, 3)
    X = with_gaps(X, gaps)
    moved = X * [1e-6, 1e6, 1] + [0, 0, 1.7e9]
    np.testing.assert_allclose(
        fitted(model, moved, y).predict_proba(moved), fitted(model, X, y).predict_proba(X), atol=1e-4
    )


@every_smooth_model
def test_awkward_tables_fit(model):
    X, y, _ = gaussian_classes(2, 60, 3, apart=3)
    lone, halves = np.append([2, 3, 3], y[3:]), np.arange(60) % 2
    for table, labels in [
        (np.column_stack([X, X[:, 0], X.sum(axis=1), np.ones(60)]), y),
        (X, lone),
        (np.column_stack([X, np.where(y == 0, np.nan, X[:, 0])]), y),
        (np.column_stack([np.where(halves, np.nan, X[:, 0]), np.where(halves, X[:, 1], np.nan), X[:, 2]]), y),
        (np.column_stack([X, y * X[:, 0]]), y),
        gaussian_classes(3, 20, 60, apart=2)[:2],
    ]:
        chances = fitted(model, table, labels).predict_proba(table)
        assert chances.min() > 0 and chances.sum(axis=1) == pytest.approx(1)
        assert np.mean(chances.argmax(axis=1) == labels) > 0.8


@every_model
@pytest.mark.parametrize("calibrate", [False, True])
def test_no_evidence_gives_the_priors(model, calibrate):
    frame, y = mixed(2, 200, 3)
    model = fitted(clone(model).set_params(calibrate=calibrate), frame.assign(same=1.0), y)
    blank = pd.DataFrame({name: [None] for name in frame}).assign(town="unseen", same=1.0)
    np.testing.assert_allclose(model.predict_proba(blank)[0], np.bincount(y) / 200, atol=1e-9)
    rows = frame.assign(same=1.0)
    with pytest.warns(od.DriftWarning, match="'town'"):
        unseen, blank = rows.assign(town="unseen"), rows.assign(town=None)
        np.testing.assert_allclose(model.predict_proba(unseen), model.predict_proba(blank), atol=1e-9)
        assert (model.score_samples(unseen) < model.score_samples(rows)).all()


@every_model
def test_priors_reweight_the_probabilities(model):
    frame, y = mixed(3, 200, 3)
    model, priors = fitted(model, frame, y), np.array([0.7, 0.1, 0.2])
    before = model.predict_proba(frame)
    expected = before * priors / model.priors_
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.set_priors({2: 0.2, 0: 0.7, 1: 0.1}).predict_proba(frame), expected)
    np.testing.assert_allclose(fitted(model, frame, y).predict_proba(frame), expected)
    assert model.set_priors([0, 0.5, 0.5]).predict_proba(frame)[:, 0].max() == 0
    assert np.array_equal(model.set_priors(None).predict_proba(frame), before)
    expected = od.correct_base_rate(before, np.mean(y == 1), 0.01)
    np.testing.assert_allclose(model.set_base_rate(0.01, positive=1).predict_proba(frame), expected)


@every_model
def test_samples_are_like_the_rows(model):
    frame, y = mixed(4, 1_000)
    model = fitted(model, frame, np.array(["no", "yes"])[y])
    rows, labels = model.sample(5_000, random_state=0)
    drawn = pd.DataFrame(rows, columns=frame.columns).infer_objects()
    assert np.mean(labels == "yes") == pytest.approx(y.mean(), abs=0.03) and drawn["c"].dtype == bool
    for k, label in enumerate(("no", "yes")):
        real, made = frame[y == k], drawn[labels == label]
        assert made["b"].mean() == pytest.approx(real["b"].mean(), abs=1.5)
        assert (made["region"] == "r1").mean() == pytest.approx((real["region"] == "r1").mean(), abs=0.04)
    assert np.isfinite(model.score_samples(rows)).all() and model.sample(0)[0].shape == (0, 6)


@every_model
def test_a_saved_or_pickled_model_is_the_same_model(model, tmp_path):
    frame, y = mixed(5, 200, 3)
    for X in (frame, frame[["town"]], frame[["b"]].assign(same=2.0).to_numpy()):
        original = fitted(model, X, np.array(["a", "b", "c"])[y]).set_priors({"a": 0.5, "b": 0.5, "c": 0})
        od.save(original, tmp_path / "m.odds")
        for copy in (od.load(tmp_path / "m.odds"), pickle.loads(pickle.dumps(original))):
            assert np.array_equal(copy.predict_proba(X), original.predict_proba(X))
            assert np.array_equal(copy.score_samples(X), original.score_samples(X))
            assert np.array_equal(copy.sample(3, 0)[0], original.sample(3, 0)[0]) and repr(copy) == repr(original)


def test_released_files_still_open():
    cases = json.loads((FIXTURES / "format1-generative.json").read_text())
    for name, expected in cases["probabilities"].items():
        np.testing.assert_allclose(od.load(FIXTURES / name).predict_proba(cases["rows"]), expected, rtol=1e-5)


@every_model
def test_every_kind_of_table_is_alike(model):
    frame, y = mixed(6, 150)
    expected = fitted(model, frame, y).predict_proba(frame)
    other = fitted(model, pl.from_pandas(frame), y)
    np.testing.assert_allclose(other.predict_proba(frame[frame.columns[::-1]]), expected, atol=1e-9)
    np.testing.assert_allclose(other.predict_proba(frame[3:4]), expected[3:4], atol=1e-6)
    assert other.predict_proba(frame[:0]).shape == (0, 2) and other.predict(frame[:0]).shape == (0,)


@every_model
def test_bad_input_names_its_cause(model):
    X, y, _ = gaussian_classes(0, 40, 2)
    bad = X.copy()
    bad[7, 1] = np.inf
    for call, message in [
        (lambda: fitted(model, bad, y), "column 'x1', row 7: inf is not a finite"),
        (lambda: fitted(model, X, y).predict_proba(bad), "column 'x1', row 7: inf is not a finite"),
        (lambda: fitted(model, X * [1, 1e200], y), "column 'x1'.*too large"),
        (lambda: fitted(model, X, y).set_priors([0.5, 0.6]), "adding up to 1"),
        (lambda: fitted(model, X, y).set_priors({0: 1}), "a share for each of 0, 1"),
        (lambda: clone(model).set_params(smoothing=-1).fit(X, y), "smoothing must be"),
        (lambda: clone(model).set_params(calibrate="yes").fit(X, y), "calibrate must be"),
    ]:
        with pytest.raises(od.InputError, match=message):
            call()
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    assert fitted(model, X, y).predict_proba([[1e200, -1e300]]).sum() == pytest.approx(1)


@every_model
@pytest.mark.parametrize("gaps", [0, 0.5])
def test_calibration_finds_no_signal_in_noise(model, gaps):
    random = np.random.default_rng(0)
    X, y = with_gaps(random.standard_t(3, (1_100, 12)), gaps), random.integers(2, size=1_100)
    assert log_loss(y[100:400], fitted(model, X[:100], y[:100]).predict_proba(X[100:400])) < 1.08 * np.log(2)


@parametrize_with_checks([MODELS[name] for name in ("qda", "lda", "naive", "kde", "mixture")])
@pytest.mark.filterwarnings("ignore::oddsmith.LeftOutWarning")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [od.QDA(), od.BayesClassifier(od.Independent(od.Gaussian()))], ids=str)
def test_a_frame_in_pieces_is_the_same_frame(model):
    X, y, _ = gaussian_classes(0, 100_000, 2)
    X = with_gaps(X, 0.05)
    frame = pl.concat([pl.DataFrame(part) for part in np.array_split(X, 7)], rechunk=False)
    np.testing.assert_allclose(
        fitted(model, frame, y).predict_proba(frame), fitted(model, X, y).predict_proba(X), atol=1e-7
    )
    for density in (od.Gaussian(), od.Independent(od.Gaussian())):
        with pytest.warns(od.LeftOutWarning, match=f"{np.isnan(X).all(axis=1).sum()} of"):
            density.fit(frame)
