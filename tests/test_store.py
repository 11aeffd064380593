import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from problems import dense, mixed
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KernelDensity

import oddsmith as od
from oddsmith.store import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.odds"
    od.save(od.LogisticRegression().fit(*mixed(0, 100)), path)
    return path


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document, members)
    members["model.json"] = json.dumps(document)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (np.array([0, 1], np.int8), {"base_rate": np.float64(0.01)}),
        (np.array([False, True]), {"C": np.inf}),
        (np.array([1.0, 2.0]), {"C": 3, "standardize": False}),
        (np.array(["bad", "good"]), {"positive": "bad", "base_rate": 0.2}),
        (np.array(["ja", "nein", "כן"], object), {}),
    ],
)
def test_a_loaded_model_is_the_same_model(tmp_path, labels, settings):
    frame, y = mixed(1, 500, len(labels))
    for X in (frame, dense(0, 500, 3)[0]):
        model = od.LogisticRegression(**settings).fit(X, labels[y])
        od.save(model, str(tmp_path / "m.odds"))
        loaded = od.load(tmp_path / "m.odds")
        assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
        assert loaded.get_params() == model.get_params()
        assert loaded.classes_.dtype == model.classes_.dtype
        for name in ("classes_", "coef_", "intercept_", "coef_names_", "C_", "event_", "n_iter_", "stop_reason_"):
            assert np.array_equal(getattr(loaded, name), getattr(model, name))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_format_version_still_opens(version):
    cases = json.loads((FIXTURES / f"format{version}.json").read_text())
    for name, expected in cases["probabilities"].items():
        np.testing.assert_allclose(od.load(FIXTURES / name).predict_proba(cases["rows"]), expected, rtol=1e-12)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda document, _: document.update(version=FORMAT_VERSION + 1))
    with pytest.raises(od.ModelFileError, match=r"model\.odds needs a newer oddsmith"):
        od.load(saved)


def test_damage_gives_an_error_or_the_same_model(saved):
    frame, content = mixed(0, 100)[0], saved.read_bytes()
    expected, random, refused = od.load(saved).predict_proba(frame), np.random.default_rng(0), 0
    for position in [*random.integers(0, len(content), 200), *range(len(content) - 400, len(content))]:
        flipped = bytearray(content)
        flipped[position] ^= 1 << random.integers(8)
        for damaged in (content[:position], flipped):
            saved.write_bytes(damaged)
            try:
                assert np.array_equal(od.load(saved).predict_proba(frame), expected)
            except od.ModelFileError as error:
                refused += "model.odds" in str(error)
    assert refused > 800


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_inside_is_never_run(saved, tmp_path):
    buffer = io.BytesIO()
    np.save(buffer, np.array([MakesAFolder(tmp_path / "ran")]))
    rewrite(saved, lambda _, members: members.update({"0.npy": buffer.getvalue()}))
    with pytest.raises(od.ModelFileError):
        od.load(saved)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda document, _: document.update(model="os.system"),
        lambda document, _: document["state"]["schema"]["columns"].pop(),
        lambda document, _: document["state"]["schema"]["columns"][1]["levels"].append("more"),
        lambda document, _: document["state"]["classes"].append(2),
        lambda document, _: document["state"].update(event=5),
        lambda document, _: document["state"].pop("fit"),
        lambda _, members: members.update({"6.npy": members["0.npy"]}),
    ],
)
def test_an_inconsistent_file_is_refused(saved, change):
    rewrite(saved, change)
    with pytest.raises(od.ModelFileError):
        od.load(saved)


@pytest.mark.parametrize("model", [od.Empirical(1, [range(9)] * 2), od.Histogram([2, 3]), od.KDE()], ids=str)
@pytest.mark.parametrize(
    "change",
    [
        lambda document, _: document["state"]["schema"]["columns"].pop(),
        lambda document, _: document["state"].update(flat=True),
        lambda _, members: members.update({"0.npy": members["1.npy"]}),
        lambda _, members: members.update({"1.npy": members["0.npy"]}),
    ],
)
def test_an_inconsistent_density_is_refused(tmp_path, model, change):
    od.save(model.fit([[1, 2], [3, 8], [4, 4]], sample_weight=[1, 2, 3]), tmp_path / "m.odds")
    rewrite(tmp_path / "m.odds", change)
    with pytest.raises(od.ModelFileError):
        od.load(tmp_path / "m.odds")


def test_a_damaged_kernel_does_not_load_as_another(tmp_path):
    od.save(od.KDE(1, "epanechnikov").fit([1, 2]), tmp_path / "m.odds")
    rewrite(tmp_path / "m.odds", lambda document, _: document["state"]["fit"].update(hidden_columns=-1))
    with pytest.raises(od.ModelFileError, match="hidden columns"):
        od.load(tmp_path / "m.odds")


def test_a_file_cannot_unpack_to_more_than_its_size(saved):
    rewrite(saved, lambda *_: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(od.ModelFileError, match="compressed"):
        od.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    with pytest.raises(NotFittedError):
        od.save(od.LogisticRegression(), saved)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.odds"):
        od.save(od.LogisticRegression().fit(*dense(0, 50, 2)), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    "model",
    [
        od.QDA(),
        od.LDA(),
        od.NaiveBayes(),
        od.BayesClassifier(od.GaussianMixture(2)),
        od.BayesClassifier(od.Independent()),
    ],
    ids=str,
)
def test_an_array_of_the_wrong_shape_is_refused(tmp_path, model):
    path, stranger = tmp_path / "m.odds", io.BytesIO()
    np.save(stranger, np.ones((5, 7)))
    od.save(model.fit(*mixed(0, 100, 3)), path)
    content = path.read_bytes()
    for name in zipfile.ZipFile(io.BytesIO(content)).namelist()[1:]:
        path.write_bytes(content)
        rewrite(path, lambda _, members, name=name: members.update({name: stranger.getvalue()}))
        with pytest.raises(od.ModelFileError):
            od.load(path)


def test_a_density_of_your_own_cannot_be_saved(tmp_path):
    with pytest.raises(od.InputError, match="holds no code"):
        od.save(od.BayesClassifier(KernelDensity()).fit(*dense(0, 50, 2)), tmp_path / "m.odds")


LOGISTIC_KINDS = {
    "polynomial": {"function": od.Polynomial(2), "C": np.inf, "firth": True},
    "spline": {"function": od.Spline([("a", "colour")], n_basis=4), "base_rate": 0.1, "positive": 1},
    "mlp": {"function": od.MLP([5, 3], embedding=2)},
    "lasso": {"l1_ratio": 1.0, "optimizer": od.Adam(0.1, schedule="cosine", max_steps=200)},
}


@pytest.mark.parametrize("kind", LOGISTIC_KINDS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_function_loads_whole(tmp_path, kind, n_classes):
    frame, y = mixed(1, 300, n_classes)
    model = od.LogisticRegression(**LOGISTIC_KINDS[kind]).fit(frame, y)
    od.save(model, tmp_path / "m.odds")
    loaded = od.load(tmp_path / "m.odds")
    assert np.array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert str(loaded.summary()) == str(model.summary())
    assert np.array_equal(loaded.history_.value, model.history_.value)
    assert np.array_equal(loaded.effects()[0].log_odds, model.effects()[0].log_odds)
    assert kind == "mlp" or np.array_equal(loaded.predict_interval(frame), model.predict_interval(frame))
    assert np.array_equal(loaded.fit(frame, y).predict_proba(frame), model.predict_proba(frame))


def test_saved_functions_still_open():
    cases = json.loads((FIXTURES / "format1-functions.json").read_text())
    for name, expected in cases["models"].items():
        model = od.load(FIXTURES / name)
        np.testing.assert_allclose(model.predict_proba(cases["rows"]), expected["probabilities"], rtol=1e-10)
        assert model.summary().log_likelihood == expected["log_likelihood"]
        if "lower" in expected:
            np.testing.assert_allclose(model.predict_interval(cases["rows"]).lower, expected["lower"], rtol=1e-8)


def test_a_file_without_standard_errors_still_explains_itself():
    model = od.load(FIXTURES / "format1-binary.odds")
    assert "holds no record" in str(model.summary()) and model.summary().coefficients and model.effects()


@pytest.mark.parametrize("kind", LOGISTIC_KINDS)
def test_any_array_of_the_wrong_size_is_refused_or_harmless(tmp_path, kind):
    frame, y = mixed(1, 200)
    od.save(od.LogisticRegression(**LOGISTIC_KINDS[kind]).fit(frame, y), path := tmp_path / "m.odds")
    whole, refused = path.read_bytes(), 0
    for member in zipfile.ZipFile(io.BytesIO(whole)).namelist()[1:]:

        def shorten(_, members, member=member):
            np.save(buffer := io.BytesIO(), np.load(io.BytesIO(members[member]))[:-1])
            members[member] = buffer.getvalue()

        path.write_bytes(whole)
        rewrite(path, shorten)
        try:
            model = od.load(path)
        except od.ModelFileError:
            refused += 1
        else:
            assert np.isfinite(model.predict_proba(frame)).all() and str(model.summary())
    assert refused > 8


@pytest.mark.parametrize("kind", ["learned", "textbook", "mixture"])
@pytest.mark.parametrize(
    "change",
    [lambda a: a[:-1], lambda a: a[..., 1:], lambda a: a[..., None], lambda a: a + 1e6, lambda a: -1 - a],
    ids=["short", "narrow", "deep", "large", "negative"],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_altered_conditional_density_is_refused_or_runs(tmp_path, kind, change):
    source, path = FIXTURES / f"format1-conditional-{kind}.odds", tmp_path / "m.odds"
    rows, refused = json.loads((FIXTURES / "format1-conditional.json").read_text())["rows"], 0
    with zipfile.ZipFile(source) as archive:
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")}
    for name, array in arrays.items():
        path.write_bytes(source.read_bytes())
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(change(array)))
        rewrite(path, lambda _, members, name=name, buffer=buffer: members.update({name: buffer.getvalue()}))
        try:
            predicted = od.load(path).predict_distribution(rows)
        except od.ModelFileError:
            refused += 1
        else:
            assert predicted.median().shape == predicted.mode().shape == (5,)
    assert refused
