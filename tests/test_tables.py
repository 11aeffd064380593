"""Tables go in as they are."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from problems import dense, mixed

import oddsmith as od
from oddsmith.data.synthetic import payments


def fit(X, y, weight=None):
    return od.LogisticRegression().fit(X, y, weight)


def kinds(model):
    return {column.name: column.kind for column in model.schema_.columns}


HOLDERS = {
    "polars": lambda frame: frame,
    "polars categories": lambda frame: frame.with_columns(pl.col(pl.String).cast(pl.Categorical)),
    "polars text": lambda frame: frame.cast(pl.String),
    "arrow": lambda frame: frame.to_arrow(),
    "arrow batch": lambda frame: frame.rechunk().to_arrow().to_batches()[0],
    "pandas": lambda frame: frame.to_pandas(),
    "pandas nullable": lambda frame: frame.to_pandas().convert_dtypes(),
    "pandas arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "pandas objects": lambda frame: frame.to_pandas().astype(object),
    "pandas padded text": lambda frame: " " + frame.cast(pl.String).fill_null("?").to_pandas(),
    "pandas sparse": lambda frame: frame.to_pandas().astype({"amount": pd.SparseDtype(float)}),
    "dict": lambda frame: frame.to_dict(as_series=False),
}


@pytest.fixture(scope="module")
def payment_rows():
    frame = payments(3_000, seed=0)
    gaps = pl.int_range(pl.len()) % 17 != 1
    features = frame.drop("payment_id", "fraud").with_columns(
        pl.when(gaps).then(pl.col(name)).alias(name) for name in ("merchant", "abroad", "date", "card_age_months")
    )
    return features, frame["fraud"].to_numpy()


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_library_gives_the_same_model(payment_rows, holder):
    frame, y = payment_rows
    reference, model = fit(frame, y), fit(HOLDERS[holder](frame), y)
    expected = reference.predict_proba(frame)
    assert list(kinds(model).values()) == ["date", "number", "category", "category", "number", "number", "boolean"]
    np.testing.assert_allclose(model.predict_proba(frame), expected, rtol=1e-9)
    for rows in (slice(None), slice(0, 1), slice(1, 2), slice(0, 5)):
        np.testing.assert_allclose(reference.predict_proba(HOLDERS[holder](frame[rows])), expected[rows], rtol=1e-9)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        np.float32,
        np.int16,
        np.ndarray.tolist,
        np.ma.masked_invalid,
        pd.DataFrame,
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: np.repeat(X, 2, axis=0)[::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: X[:, ::-1].copy()[:, ::-1],
        lambda X: np.broadcast_to(X, X.shape),
    ],
)
@pytest.mark.parametrize(("n_rows", "n_columns"), [(50, 1), (30_000, 5)])
def test_every_array_layout_gives_the_same_model(layout, n_rows, n_columns):
    X, y = dense(0, n_rows, n_columns)
    X = np.round(10 * X)
    given, before = layout(X), X.copy()
    np.testing.assert_allclose(fit(given, y).predict_proba(given), fit(X, y).predict_proba(X), atol=1e-7)
    assert np.array_equal(X, before)


def test_rarer_types():
    X, y = dense(0, 60, 3)
    seconds = (X * 1000).astype(int) + 10_000
    frame = pl.DataFrame(
        {
            "price": [Decimal(int(value)) / 100 for value in seconds[:, 0]],
            "wait": [dt.timedelta(seconds=int(value)) for value in seconds[:, 1]],
            "at": [dt.datetime.fromtimestamp(1.7e9 + value, dt.UTC) for value in seconds[:, 2]],
        }
    ).with_columns(pl.col("at").dt.convert_time_zone("Asia/Tokyo"))
    expected, model = fit(seconds, y).predict_proba(seconds), fit(frame, y)
    for table in (frame, frame.to_pandas()):
        np.testing.assert_allclose(fit(table, y).predict_proba(table), expected, atol=1e-7)
        np.testing.assert_allclose(model.predict_proba(table[:2]), expected[:2], atol=1e-7)


def test_columns_match_by_name():
    frame, y = mixed(0, 200)
    model = fit(frame, y)
    shuffled = frame[frame.columns[::-1]].assign(extra=[[1]] * 200)
    assert np.array_equal(model.predict_proba(shuffled), model.predict_proba(frame))
    assert list(model.feature_names_in_) == list(frame.columns)
    with pytest.raises(od.InputError, match="no column 'region'; the nearest is 'Regions'"):
        model.predict(frame.rename(columns={"region": "Regions"}))


def test_numeric_frames_match_by_name():
    X, y = dense(0, 200, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = fit(frame, y)
    for rows in (1, 200):
        np.testing.assert_allclose(model.predict_proba(frame[list("cab")][:rows]), model.predict_proba(X[:rows]))


def test_levels_match_by_value():
    model = fit(pd.DataFrame({"g": pd.Categorical([10, 20, 30] * 20)}), [0, 1, 1] * 15 + [1, 0, 1] * 5)
    expected = model.predict_proba({"g": [30, 10]})
    for values in ([30.0, 10.0], [" 30", "10.0"], pd.Categorical([30, 10], categories=[30, 5, 10])):
        assert np.array_equal(model.predict_proba(pd.DataFrame({"g": values})), expected)
    assert expected[0, 1] > 0.8 > 0.4 > expected[1, 1]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize("other", [0.5, "text"])
def test_long_codes_are_not_rounded(library, other):
    codes = [2**60 + 1, 2**60 + 2]
    model = fit(pd.DataFrame({"g": pd.Categorical(codes * 20), "x": other}), [0, 1] * 20)
    assert model.predict(library({"g": codes, "x": [other, other]})).tolist() == [0, 1]
    assert model.predict({"g": [*codes, None], "x": [other] * 3}).tolist()[:2] == [0, 1]
    assert model.predict(np.array([[code, other] for code in codes], object)).tolist() == [0, 1]


@pytest.mark.parametrize("C", ["auto", np.inf])
def test_an_unseen_level_gives_no_evidence(C):
    levels = pd.Categorical(["a"] * 80 + ["b"] * 20, categories=["a", "b", "declared only"])
    model = od.LogisticRegression(C=C).fit(pd.DataFrame({"g": levels}), [0, 0, 0, 1] * 20 + [1, 1, 1, 0] * 5)
    a, b, upper, *unseen = model.decision_function({"g": ["a", "b", "B", "new", "declared only", None]})
    assert upper == b
    assert unseen == pytest.approx([0.8 * a + 0.2 * b] * 3)


def test_missing_is_evidence_where_training_saw_it():
    y = [1, 1, 1, 0] * 10 + [0, 0, 0, 1] * 20
    for column in ([np.nan] * 40 + [1.0] * 40 + [2.0] * 40, [None] * 40 + ["p"] * 40 + ["q"] * 40):
        model = od.LogisticRegression(C=np.inf).fit({"x": column}, y)
        assert model.coef_names_[-1] == "x is missing"
        assert model.predict_proba({"x": column})[[0, 50, 100], 1] == pytest.approx([0.75, 0.25, 0.25])


def test_a_number_first_missing_when_predicting_takes_the_mean():
    X, y = dense(0, 100, 2)
    first, second = fit(X, y).predict_proba([[np.nan, 1.0], [X[:, 0].mean(), 1.0]])
    assert first == pytest.approx(second)


def test_ids_and_blank_columns_are_left_out_and_not_needed_later():
    X, y = dense(0, 150, 1)
    distinct = np.random.default_rng(0).permutation(10**4)[:150]
    useful = {"x": X[:, 0], "income": distinct, "zip": [f"0{row % 7}" for row in range(150)]}
    useless = {"who": [f"u{row}" for row in distinct], "AccountId": distinct, "n": np.arange(150), "note": [" "] * 150}
    with pytest.warns(od.LeftOutWarning, match="'who' looks like an ID.*'AccountId'.*'n'.*'note' has no values"):
        model = fit(pd.DataFrame(useful | useless), y)
    assert list(kinds(model).values()) == ["number", "number", "category", "id", "id", "id", "empty"]
    assert np.array_equal(model.predict_proba(useful), fit(useful, y).predict_proba(useful))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("who", [f"u{row}" for row in range(40)]),
        ("id", [None, *range(39)]),
        ("__index_level_0__", list(range(0, 80, 2))),
        ("", list(range(0, 80, 2))),
    ],
)
def test_weights_and_blanks_do_not_hide_an_id(name, cells):
    with pytest.warns(od.LeftOutWarning):
        model = fit(pd.DataFrame({name: cells, "x": 1.0}), [0] * 20 + [1] * 20, [5] * 20 + [1] * 20)
    assert kinds(model)[name] == "id"


@pytest.mark.parametrize(
    ("levels", "read_as"),
    [
        (["02134", "10001"], [2134, 10001]),
        (["No", "Yes"], [False, True]),
        (["a", "b"], [' "a"', "B"]),
        (["e\u0301", "x"], ["\xe9", "x"]),
        (pd.Categorical(np.float32([0.1, 0.2])), np.float32([0.1, 0.2])),
    ],
)
def test_a_level_is_found_however_a_reader_changed_it(levels, read_as):
    model = fit(pd.DataFrame({"g": levels}).iloc[[0, 1] * 20], [0, 1] * 20)
    assert model.predict(pl.DataFrame({"g": read_as})).tolist() == [0, 1]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{row}.5" for row in range(99)] + ["oops"], "row 99: 'oops' is not a number"),
        ([f"1,{row:03d}" for row in range(100)], "row 0: '1,000' may be 1000 or 1.000"),
        ([f"1/{1 + row % 12}/2024" for row in range(100)], "row 1: '1/2/2024' may have the day first"),
    ],
)
def test_numbers_and_dates_never_become_categories_silently(library, cells, message):
    with pytest.raises(od.InputError, match=f"column 'x', {message}"):
        fit(library({"x": cells}), [0, 1] * 50)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("row", [0, 29_999])
def test_an_infinity_is_located(order, row):
    X, y = dense(0, 30_000, 4)
    model, X = fit(X, y), np.asarray(X, order=order)
    X[row, 2] = -np.inf
    for call in (lambda: fit(X, y), lambda: model.predict(X)):
        with pytest.raises(od.InputError, match=f"column 'x2', row {row}: -inf is not a finite number"):
            call()


@pytest.mark.parametrize(
    ("X", "y", "weight", "message"),
    [
        ([[1], [2]], [0, 0], None, "one class"),
        ([[1], [2], [3]], ["a", float("nan"), "b"], None, "row 1: the label is missing"),
        ([[1], [2], [3]], pd.Series(["a", "b", None], name="churn"), None, "'churn', row 2: the label is missing"),
        ([[1], [2]], [0.5, 1], None, "continuous"),
        ([[1], [2]], [0, "a"], None, "mix types"),
        ([[1], [2]], [0, 1, 1], None, "2 values"),
        ([[1], [2]], [0, 1], [1, -1], "row 1: a weight must be"),
        ([[1], [2]], [0, 1], [1, np.nan], "row 1: .* missing"),
        ([[1e200], [2]], [0, 1], None, "row 0: 1e.200 is too large"),
        ([[1e-200], [2e-200]], [0, 1], None, "too small"),
        (pl.DataFrame({"tags": [[1], [2]]}), [0, 1], None, "'tags': every cell"),
        ([{"x": 1}, {"x": 2}], [0, 1], None, "holds a dict"),
        ([1, 2], [0, 1], None, "Reshape"),
        (np.empty((0, 2)), [], None, "no rows"),
        (np.zeros((1_001, 1)), np.arange(1_001), None, "limit of 1,000"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), [0, 1], None, "'a': two columns"),
        (pa.table([[1, 2], [3, 4]], names=["a", "a"]), [0, 1], None, "more than once"),
    ],
)
def test_bad_input_is_named(X, y, weight, message):
    with pytest.raises(od.InputError, match=message):
        fit(X, y, weight)


def test_a_model_past_the_limit_is_refused():
    with pytest.raises(od.InputError, match="limit of 10,000,000 coefficients"):
        fit(pd.DataFrame({"g": pd.Categorical(np.arange(11_000))}), np.arange(11_000) % 1_000)


def test_the_schema_decides_how_new_cells_are_read():
    model = fit({"x": [1.0, 2, 3, 4], "when": ["2024-01-01", "2024-01-03"] * 2}, [0, 1, 1, 0])
    assert model.predict_proba(pl.DataFrame({"x": [1.0], "when": ["2024-01-01"]}).clear()).shape == (0, 2)
    with pytest.raises(od.InputError, match="column 'x', row 1: 'two' is not a number"):
        model.predict({"x": ["1", "two"], "when": ["2024-01-01"] * 2})
    with pytest.raises(od.InputError, match="column 'when', row 0: '45000' is not a date"):
        model.predict({"x": [1], "when": [45_000]})
