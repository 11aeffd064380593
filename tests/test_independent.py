import numpy as np
import pandas as pd
import pytest
from problems import mixed
from scipy import stats

import oddsmith as od


def test_it_is_the_product_of_its_columns():
    frame = mixed(0, 300)[0][["a", "b", "colour", "c"]]
    model, rows = od.Independent(od.Gaussian(), {"b": od.Histogram(5)}).fit(frame), frame.dropna()
    expected = stats.norm(frame["a"].mean(), frame["a"].std(ddof=0)).pdf(rows["a"]) * od.Histogram(5).fit(
        frame["b"]
    ).pdf(rows["b"])
    for name in ("colour", "c"):
        expected *= rows[name].map(frame[name].value_counts(normalize=True)).to_numpy()
    np.testing.assert_allclose(model.pdf(rows), expected)
    assert (model.n_observed_, model.n_missing_) == (300, 0)
    drawn = pd.DataFrame(model.sample(4_000, random_state=0), columns=frame.columns)
    assert (drawn["colour"] == "red").mean() == pytest.approx(model.densities_["colour"].pmf("red"), abs=0.03)


def test_each_column_gets_a_density_that_suits_it():
    model = od.Independent().fit({"x": [1, 2, 4.5], "same": [3, 3, 3], "label": ["a", "b", "a"]})
    assert [type(part) for part in model.densities_.values()] == [od.KDE, od.Empirical, od.Empirical]


def test_trouble_is_named():
    rows = {"x": [1, 2, 4.5], "label": ["a", "b", "a"]}
    for model, message in [
        (od.Independent("kde"), "'kde' is not a density"),
        (od.Independent(columns={"y": od.KDE()}), "no column 'y'"),
        (od.Independent(columns={"label": od.KDE()}), "column 'label': it holds categories"),
    ]:
        with pytest.raises(od.InputError, match=message):
            model.fit(rows)
