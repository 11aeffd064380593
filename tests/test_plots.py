import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from problems import card_fraud, mixed
from samples import TRAVEL, normal_quantiles
from scipy import stats
from sklearn.svm import SVC

import oddsmith as od


@pytest.fixture
def ax():
    axis = Figure().subplots()
    yield axis
    axis.figure.savefig(io.BytesIO(), format="png")


def test_a_curve_is_the_density_and_takes_a_style(ax):
    model = od.KDE().fit(pd.Series(TRAVEL, name="minutes"))
    assert model.plot(ax, color="red") is ax
    values, heights = ax.lines[0].get_data()
    np.testing.assert_allclose(heights, model.pdf(values))
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.lines[0].get_color()) == ("minutes", "density", "red")


def test_an_outlier_does_not_flatten_the_picture(ax):
    od.KDE(0.4).fit(np.append(normal_quantiles(99), 10_000)).plot(ax)
    assert ax.lines[0].get_ydata().max() == pytest.approx(0.366704, abs=1e-4)
    assert "outliers" in ax.texts[0].get_text()


def test_histogram_steps_and_the_ecdf(ax):
    od.Histogram(5, (45, 90)).fit(TRAVEL).plot(ax)
    assert 9 * ax.patches[0].get_data().values == pytest.approx([0.1, 0.2, 0.3, 0.3, 0.1])
    od.Empirical().fit(TRAVEL).plot(ax)
    assert ax.lines[0].get_ydata() == pytest.approx([0, *np.arange(1, 11) / 10, 1])


def test_labels_stay_text(ax):
    od.Empirical().fit({r"$\bad{$": ["$x^$", "$x^$", "_b"]}).plot(ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["$x^$", "_b"]
    assert [bar.get_height() for bar in ax.patches] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("model", [od.KDE(), od.Histogram(), od.Empirical()], ids=str)
def test_two_columns_keep_their_axes(ax, model):
    X = np.random.default_rng(0).normal([0, 100], 1, (200, 2))
    model.fit(pd.DataFrame(X, columns=["a", "b"])).plot(ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert ax.get_xlim()[1] < 10 and ax.get_ylim()[0] > 90
    with pytest.raises(od.InputError, match="one or two columns"):
        model.fit(np.eye(3)).plot(ax)


def test_studies_draw_their_curves(ax):
    study, band = od.bias_variance(od.KDE(0.5), stats.norm(), 20, 5), od.bootstrap_band(od.KDE(), TRAVEL, n_repeats=5)
    band.plot(study.plot(ax))
    for line, curve in zip(ax.lines, (study.truth, study.mean, study.bias, band.estimate), strict=True):
        assert np.array_equal(line.get_ydata(), curve)


@pytest.mark.parametrize("model", [od.Gaussian(), od.GaussianMixture(2), od.Independent()], ids=str)
def test_gaussians_and_products_plot_their_density(model, ax):
    values, heights = model.fit(TRAVEL).plot(ax).lines[0].get_data()
    np.testing.assert_allclose(heights, model.pdf(values))
    assert np.trapezoid(heights, values) > 0.999
    assert model.fit(card_fraud(250, 0)[0]).plot(ax).collections


@pytest.mark.parametrize(
    ("model", "n_contours"),
    [(od.QDA(), 2), (od.BayesClassifier(), 2), (od.LogisticRegression(), 0), (SVC(), 0)],
    ids=str,
)
def test_regions_have_the_colour_of_the_prediction(model, n_contours, ax):
    X, y, *_ = card_fraud(225, 1)
    X, y = pd.DataFrame(X, columns=["distance", "price"]), np.array(["_honest", "$fraud$"])[y]
    image = od.plot_decision_regions(model.fit(X, y), X, y, ax).images[0]
    left, right, bottom, top = image.get_extent()
    pixels, places = image.get_array(), np.random.default_rng(0).integers(300, size=(200, 2))
    predicted = model.predict(
        pd.DataFrame([left, bottom] + places / 299 * [right - left, top - bottom], columns=X.columns)
    )
    colours = [to_rgb(f"C{k}") for k in model.classes_.searchsorted(predicted)]
    np.testing.assert_allclose(pixels[places[:, 1], places[:, 0], :3], colours)
    assert sum(len(dots.get_offsets()) for dots in ax.collections if isinstance(dots, PathCollection)) == len(X)
    assert sum(getattr(lines, "linestyles", None) == "dashed" for lines in ax.collections) == n_contours
    assert (ax.get_xlabel(), [text.get_text().strip() for text in ax.get_legend().get_texts()]) == (
        "distance",
        ["$fraud$", "_honest"],
    )


def test_regions_take_labels_and_gaps_and_refuse_other_shapes(ax):
    frame, y = mixed(0, 200)
    two = frame[["a", "colour"]]
    od.plot_decision_regions(od.NaiveBayes().fit(two, y), frame, y, ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["blue", "green", "red"]
    assert f"{two.isna().any(axis=1).sum()} incomplete rows" in ax.texts[0].get_text()
    with pytest.raises(od.InputError, match="two columns, not 6"):
        od.plot_decision_regions(od.QDA().fit(frame, y), frame, y, ax)
    with pytest.raises(od.InputError, match="2 is not among the classes"):
        od.plot_decision_regions(od.QDA().fit(two, y), two, y + 1, ax)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_each_column_has_a_panel_of_its_effect(n_classes):
    frame, y = mixed(0, 500, n_classes, n_levels=30)
    model = od.LogisticRegression(od.Spline()).fit(frame.assign(b=np.exp(frame["b"] / 4)), y)
    figure = od.plot_effects(model, figure=Figure())
    figure.savefig(io.BytesIO(), format="png")
    panels = {panel.get_title(): panel for panel in figure.axes}
    assert sorted(panels) == sorted(frame.columns) and "commonest 12 of 30" in panels["town"].get_xlabel()
    (effect,) = model.effects(["b"])
    np.testing.assert_array_equal(
        panels["b"].lines[1].get_xydata(), np.column_stack([effect.values, effect.log_odds[:, 0]])
    )


def test_a_step_search_plots_its_curves(ax):
    search = od.search_step(lambda x: (float(x @ x), 2 * x), [1.0], steps=[0.01, 0.3, 5])
    assert [line.get_label() for line in search.plot(ax).lines] == ["0.01", "0.3 (chosen)", "5"]
    assert ax.get_ylim()[1] < 2


def test_a_path_plots_effects_that_units_do_not_change(ax):
    X, y, _, _ = card_fraud(225, 1)
    path = od.LogisticRegression(l1_ratio=1).path(X * [1, 1e6], y)
    assert [line.get_ydata()[-1] for line in path.plot(ax).lines] == pytest.approx(
        np.sort(path.coefs[-1, 0] * (X * [1, 1e6]).std(axis=0))
    )
