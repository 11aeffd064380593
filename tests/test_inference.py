"""Summaries, intervals, reasons and effects, against R, closed forms and plain NumPy."""

import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from problems import Y8, dense, mixed, one_hot, titanic
from scipy import sparse
from scipy.special import expit, log_softmax, logit, softmax
from scipy.stats import norm

import oddsmith as od

STEPS = np.arange(8.0)


def mle(X, y, weight=None, **settings):
    return od.LogisticRegression(C=np.inf, **settings).fit(X, y, weight)


def column(summary, figure):
    return np.array([getattr(row, figure) for row in summary.coefficients])


def plain_information(rows, chances):
    """Of the coefficients of the classes that `chances` has columns for."""
    spread = np.einsum("ik,kl->ikl", chances, np.eye(chances.shape[1])) - np.einsum("ik,il->ikl", chances, chances)
    return np.einsum("ikl,ia,ib->kalb", spread, rows, rows).reshape(chances.shape[1] * rows.shape[1], -1)


def test_titanic_as_r_reports_it(tables):
    summary = mle(*titanic(tables)).summary()
    assert column(summary, "term").tolist() == ["(intercept)", "Pclass", "Sex=male", "SibSp", "Fare"]
    np.testing.assert_allclose(
        column(summary, "estimate"), [3.1402328, -0.8477240, -2.7271596, -0.2770483, 0.0029970], atol=1e-6
    )
    np.testing.assert_allclose(
        column(summary, "std_error"), [0.3729134, 0.1255232, 0.1907730, 0.0975799, 0.0022448], rtol=1e-4
    )
    assert [summary.log_likelihood, summary.aic] == pytest.approx([-408.6820393, 827.3640786], abs=1e-6)
    assert summary.bic == pytest.approx(817.3640786 + 5 * np.log(891), abs=1e-6)
    assert summary.references == {"Sex": "female"} and "Sex=male (vs female)" in str(summary)


@pytest.mark.parametrize("event", ["ill", "well"])
def test_a_two_by_two_table_has_woolfs_interval(event):
    model = mle({"exposed": ["no", "no", "yes", "yes"]}, ["well", "ill", "well", "ill"], [9, 1, 1, 9], positive=event)
    row, error, sign = model.summary(level=0.9)["exposed=yes"], np.sqrt(2 + 2 / 9), 1 if event == "ill" else -1
    bounds = sign * np.log(81) + norm.ppf([0.05, 0.95]) * error
    assert (row.of_class, row.reference) == (event, "no")
    assert row[2:-1] == pytest.approx(
        [sign * np.log(81), error, *bounds, 2 * norm.sf(np.log(81) / error), 81.0**sign, *np.exp(bounds)]
    )
    lower, upper = model.predict_interval({"exposed": ["yes"]}, level=0.9)
    np.testing.assert_allclose([lower[0, 0], upper[0, 0]], expit(np.log(9) + norm.ppf([0.05, 0.95]) * np.sqrt(10 / 9)))
    np.testing.assert_allclose(lower[:, ::-1], 1 - upper)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("function", [None, od.Polynomial()], ids=repr)
def test_standard_errors_and_intervals_are_the_inverse_informations(function, n_classes):
    frame, y = mixed(2, 1_500, n_classes)
    frame = frame.drop(columns=["region", "c"])
    model = mle(frame, y, function=function)
    summary, chances = model.summary(), model.predict_proba(frame)
    a = frame["a"].fillna(frame["a"].mean())
    terms = [row.term for row in summary.coefficients if row.of_class == 1][1:]
    rows = np.column_stack(
        [
            np.ones(len(y)),
            one_hot(frame.assign(**{"a^2": a**2, "a * b": a * frame["b"], "b^2": frame["b"] ** 2}), terms),
        ]
    )
    covariance = np.linalg.inv(plain_information(rows, chances[:, 1:]))
    np.testing.assert_allclose(column(summary, "std_error"), np.sqrt(covariance.diagonal()), rtol=1e-7)
    scores = np.column_stack([0 * y, rows @ column(summary, "estimate").reshape(n_classes - 1, -1).T])
    np.testing.assert_allclose(softmax(scores, axis=1), chances, atol=1e-10)
    assert summary.log_likelihood == pytest.approx(log_softmax(scores, axis=1)[np.arange(len(y)), y].sum())
    assert summary.degrees_of_freedom == pytest.approx(len(covariance))
    slopes = np.kron((np.eye(n_classes)[1] - chances[0])[1:], rows[0]) / (1 - chances[0, 1])
    expected = expit(logit(chances[0, 1]) + norm.ppf([0.025, 0.975]) * np.sqrt(slopes @ covariance @ slopes))
    np.testing.assert_allclose([bound[0, 1] for bound in model.predict_interval(frame[:1])], expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_under_a_prior_they_are_the_posteriors_and_there_is_no_p_value(n_classes):
    frame, y = mixed(0, 300, n_classes)
    model = od.LogisticRegression(C=0.5, standardize=False).fit(frame, y)
    summary, names = model.summary(), ["", *model.coef_names_]
    rows, n_scores = np.column_stack([np.ones(300), one_hot(frame, names[1:])]), len(model.coef_)
    information = plain_information(rows, model.predict_proba(frame)[:, -n_scores:])
    covariance = np.linalg.pinv(information + np.diag(np.tile([0] + [2.0] * (len(names) - 1), n_scores)), rtol=1e-12)
    contrast = np.kron(
        [1] if n_scores == 1 else [-1, 1, 0],
        np.subtract(*np.eye(len(names))[[names.index("colour=red"), names.index("colour=blue")]]),
    )
    row = summary["colour=red", 1]
    assert row.estimate == pytest.approx(contrast @ np.column_stack([model.intercept_, model.coef_]).ravel())
    assert row.std_error == pytest.approx(np.sqrt(contrast @ covariance @ contrast))
    assert summary.degrees_of_freedom == pytest.approx(np.trace(covariance @ information))
    assert np.isnan(column(summary, "p_value")).all() and summary.to_frame()["p_value"].is_null().all()
    assert set(summary.redundant) == {"region=r1", "region=r2"}


def test_intervals_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    for _ in range(200):
        X = random.normal(size=(300, 2))
        model = mle(X, random.random(300) < expit(X @ [1, -0.5]))
        (lower, upper), row = model.predict_interval([[1, 1]], 0.8), model.summary(0.8)["x0"]
        covered.append([lower[0, 1] < expit(0.5) < upper[0, 1], row.lower < 1 < row.upper])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.8, atol=0.08)


def test_weights_are_counts_or_else_an_effective_sample_size():
    (X, y), random = dense(0, 200, 2), np.random.default_rng(0)
    counts, weight = random.integers(0, 4, 200), random.uniform(0.2, 3, 200)
    counted, repeated = mle(X, y, counts).summary(), mle(X.repeat(counts, axis=0), y.repeat(counts)).summary()
    np.testing.assert_allclose(
        [*column(counted, "std_error"), counted.bic], [*column(repeated, "std_error"), repeated.bic]
    )
    model, effective = mle(X, y, 1e4 * weight), weight.sum() ** 2 / (weight**2).sum()
    rows = np.column_stack([np.ones(200), X]) * np.sqrt(weight * effective / weight.sum())[:, None]
    expected = np.sqrt(np.linalg.inv(plain_information(rows, model.predict_proba(X)[:, 1:])).diagonal())
    np.testing.assert_allclose(column(model.summary(), "std_error"), expected)
    assert model.summary().n_rows == pytest.approx(effective) and not np.isnan(model.summary()["x0"].p_value)


def test_units_change_no_p_value():
    plain, stamped = (mle({"day": x}, Y8).summary()["day"] for x in (STEPS, 1.7e9 + 86400 * STEPS))
    assert (86400 * stamped.estimate, 86400 * stamped.std_error) == pytest.approx((0.5940844, plain.std_error))
    assert stamped.p_value == pytest.approx(plain.p_value)


def test_a_redundant_column_is_named():
    other = np.array([1, 0, 0, 1, 1, 0, 1, 0.0])
    summary = mle({"x": STEPS, "other": other, "again": STEPS, "fixed": 1 + 0 * STEPS}, Y8).summary()
    alone = mle({"x": STEPS, "other": other}, Y8).summary()
    assert summary.redundant == {"fixed": ["(intercept)"], "again": ["x"]} and "'again' is a combination of 'x'" in str(
        summary
    )
    assert summary["x"].estimate + summary["again"].estimate == pytest.approx(alone["x"].estimate)
    assert np.isnan([summary[name].std_error for name in ("x", "again", "fixed")]).all()
    for name in ("other", "(intercept)"):
        assert summary[name].p_value == pytest.approx(alone[name].p_value)
    assert summary.aic == pytest.approx(alone.aic)


@pytest.mark.parametrize("optimizer", [None, od.LBFGS(), od.GradientDescent(1.0, max_steps=50)], ids=repr)
def test_separation_is_named_and_gets_no_false_errors(optimizer):
    X, y = {"noise": [1, 2, 2, 1, 1, 2], "flag": [0, 0, 0, 0, 1, 1]}, [0, 1, 0, 1, 1, 1]
    with pytest.warns(od.SeparationWarning, match="'flag'"):
        model = mle(X, y, optimizer=optimizer)
    assert model.summary().separating == ["flag"] and np.isnan(model.summary()["flag"][3:7]).all()
    lower, upper = model.predict_interval(X)
    assert (lower[4:] == 0).all() and (upper[4:] == 1).all() and (lower[:4] > 0.01).all()
    with pytest.warns(od.SeparationWarning, match="'x0'"):
        complete = mle(STEPS[:, None], STEPS > 3, optimizer=optimizer)
    assert np.isnan(column(complete.summary(), "std_error")).all()
    with pytest.raises(od.InputError, match="no maximum-likelihood fit exists"):
        complete.predict_interval(STEPS[:, None])
    default = od.LogisticRegression().fit(X, y).summary()
    assert default.separating == ["flag"] and np.isfinite(column(default, "std_error")).all()


def test_a_fit_short_of_the_maximum_has_no_p_values():
    X, y = dense(0, 500, 3)
    assert np.isnan(mle(X, y, optimizer=od.GradientDescent(0.1, max_steps=5)).summary()["x0"].p_value)
    assert mle(X, y, optimizer=od.Adam()).summary()["x0"].p_value == pytest.approx(
        mle(X, y).summary()["x0"].p_value, rel=1e-3
    )


def test_a_laplace_priors_zeros_have_no_errors():
    model = od.LogisticRegression(C=0.05, l1_ratio=1).fit(*dense(0, 300, 8))
    assert np.array_equal(np.isnan(column(model.summary(), "std_error")[1:]), model.coef_[0] == 0)
    assert model.summary().degrees_of_freedom == pytest.approx(1 + np.count_nonzero(model.coef_))


def test_past_the_limit_there_are_coefficients_and_a_reason():
    model = od.LogisticRegression().fit(*mixed(0, 9_000, n_levels=2_500))
    assert "past the limit of 2,200" in str(model.summary()) and "more, which to_frame()" in str(model.summary())


def test_changing_the_table_afterwards_gives_no_wrong_errors():
    for n_rows in (1_000, 100_000):
        X, y = dense(0, n_rows, 8)
        expected, model = str(mle(X, y).summary()), mle(X, y)
        X *= 2
        if n_rows == 1_000:
            assert str(model.summary()) == expected
        else:
            with pytest.warns(UserWarning, match="changed after the fit"):
                assert np.isnan(model.summary()["x0"].std_error)


def test_rows_are_let_go_and_never_pickled():
    X, y = dense(0, 100_000, 8)
    model, rows = od.LogisticRegression(od.Spline()).fit(X, y), weakref.ref(X)
    del X
    content = pickle.dumps(model)
    gc.collect()
    assert rows() is None and len(content) < 500_000
    assert str(pickle.loads(content).summary()) == str(model.summary())


@pytest.mark.parametrize("function", [None, od.Polynomial(), od.Spline(), od.Spline([("a", "town")])], ids=repr)
@pytest.mark.parametrize(("n_classes", "event"), [(2, 1), (2, 0), (3, 2)])
def test_reasons_add_up_to_the_score(function, n_classes, event):
    frame, y = mixed(0, 600, n_classes)
    model = od.LogisticRegression(function, positive=event, base_rate=0.05).fit(frame, y)
    new = pd.concat([frame, frame[:2].assign(town="unseen", b=np.nan)])
    reasons, scores = model.reasons(new), model.decision_function(new)
    np.testing.assert_allclose(
        reasons.baseline + reasons.contributions.sum(axis=-1), scores if event else -scores, atol=1e-12
    )
    assert reasons.names.tolist()[:6] == frame.columns.tolist()
    np.testing.assert_allclose(reasons.contributions[:600].mean(axis=0), 0, atol=1e-12)
    assert not reasons.contributions[600:, ..., 1].any()
    assert model.reasons(frame[:0]).top().names.shape == (0, 3)


def test_a_reason_is_the_slope_times_the_distance_from_the_mean():
    X, y = dense(0, 200, 4)
    model = od.LogisticRegression().fit(X, y)
    expected = (X - X.mean(axis=0)) * model.coef_
    for reasons in (model.reasons(X), model.reasons(sparse.csr_array(X))):
        np.testing.assert_allclose(reasons.contributions, expected)
    names, amounts = reasons.top(2)
    assert names[:, 0].tolist() == [f"x{at}" for at in np.abs(expected).argmax(axis=1)]
    np.testing.assert_allclose(np.abs(amounts), -np.sort(-np.abs(expected))[:, :2])


def test_an_effect_is_the_coefficient_with_its_interval():
    frame, y = mixed(0, 800)
    model = mle(frame[["b", "colour", "c"]], y)
    summary, (b, colour) = model.summary(), model.effects(["b", "colour"])
    np.testing.assert_allclose(np.diff(b.log_odds[:, 0]), np.diff(b.values) * summary["b"].estimate)
    np.testing.assert_allclose(
        np.ptp(b.log_odds) / summary["b"].estimate * summary["b"].std_error * norm.ppf(0.975) * 2,
        np.sign(summary["b"].estimate) * (b.upper - b.lower)[[0, -1]].sum(),
    )
    levels = dict(zip(colour.values, colour.log_odds[:, 0], strict=True))
    assert levels["red"] - levels["blue"] == pytest.approx(summary["colour=red"].estimate)


def test_a_network_says_what_it_lacks():
    X, y = dense(0, 300, 2)
    model = od.LogisticRegression(od.MLP(4)).fit(X, y)
    assert model.summary().log_likelihood == pytest.approx(model.predict_log_proba(X)[np.arange(300), y].sum())
    for method in (model.reasons, model.predict_interval):
        with pytest.raises(od.InputError, match="only a linear, polynomial or spline model has"):
            method(X)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("level", ["a", "z"])
def test_pure_levels_are_all_named_and_leave_other_errors_alone(level, n_classes):
    X, y = dense(0, 2_000, 2, n_classes)
    flagged, rare = (np.isin(np.arange(2_000), np.flatnonzero(y == k)[:count]) for k, count in ((0, 100), (1, 2)))
    frame = pd.DataFrame(X).assign(flag=flagged, kind=np.where(rare, level, np.where(X[:, 0] > 1, "p", "q")))
    with pytest.warns(od.SeparationWarning):
        summary = mle(frame, y).summary(references={"kind": "q"})
    assert set(summary.separating) == {"flag", "kind"} and f"'kind={level}'" in summary.notes[0]
    kept = ~(flagged | rare)
    for expected in mle(frame[kept].drop(columns="flag"), y[kept]).summary(references={"kind": "q"}).coefficients:
        assert summary[expected.term, expected.of_class][2:7] == pytest.approx(expected[2:7], rel=1e-4, abs=1e-6)
    assert np.isnan([summary[term, 1].std_error for term in ("flag", f"kind={level}")]).all()


def test_a_spline_checks_its_columns_and_a_large_model_says_that_it_did_not():
    X, y = dense(0, 500, 2)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(twice=2 * X[:, 0], leak=y)
    summary = od.LogisticRegression(od.Spline()).fit(frame, y).summary()
    assert summary.separating == ["leak"] and summary.redundant == {"twice": ["a"]}
    assert "not looked for" in str(od.LogisticRegression(C=1).fit(*dense(0, 100, 700)).summary())


def test_a_sentinel_gives_no_false_errors():
    X, y = dense(0, 600, 1, strength=2)
    X[y.argmax()] = 999_999_999 * np.sign(mle(X, y).coef_[0, 0])
    summary = mle(X, y).summary()
    assert np.isnan(column(summary, "std_error")).all() and "of 'x0'; look for far values" in summary.notes[-1]
    assert summary.degrees_of_freedom == 2


def test_what_redundant_columns_cannot_determine_has_no_bounds():
    X, y = dense(0, 300, 2)
    model = mle(np.column_stack([X, 2 * X[:, 0] + 1]), y)
    lower, upper = model.predict_interval([[1, 0, 3], [1, 0, -3]])
    np.testing.assert_allclose([lower[:1], upper[:1]], mle(X, y).predict_interval([[1, 0]]))
    assert lower[1].tolist() == [0, 0] and upper[1].tolist() == [1, 1]
    first, second, third = (np.isnan(effect.lower).mean() for effect in model.effects(["x0", "x1", "x2"]))
    assert min(first, third) > 0.95 and second == 0


def test_the_reference_level_can_be_chosen():
    model = mle({"size": ["low", "low", "high", "high"]}, [0, 1, 0, 1], [90, 10, 60, 40])
    summary = model.summary(references={"size": "Low"})
    assert list(summary) == ["(intercept)", "size=high"] and summary.references == {"size": "low"}
    assert summary["size=high"].odds_ratio == pytest.approx(6)
    assert summary["(intercept)"].std_error == pytest.approx(1 / 3)
    for references in ({"size": "mid"}, {"shape": "low"}):
        with pytest.raises(od.InputError, match="there is no"):
            model.summary(references=references)


def test_many_levels_crowd_no_other_term_out_of_the_table():
    text = str(od.LogisticRegression().fit(*mixed(0, 4_000, n_levels=500)).summary())
    assert "a is missing" in text and text.count("\ntown=") == 20


@pytest.mark.parametrize("special", [0.0, -9_999.0, 50.0])
def test_an_effect_shows_a_point_mass_apart_from_the_curve(special):
    random = np.random.default_rng(0)
    x, is_special = random.normal(50, 10, 20_000), random.random(20_000) < 0.05
    y = np.where(is_special, 3.0, (x - 50) / 20) + random.logistic(size=20_000) > 0
    (effect,) = od.LogisticRegression(od.Spline()).fit({"x": np.where(is_special, special, x)}, y).effects()
    along = effect.values[: effect.n_along]
    assert effect.values[effect.n_along :].tolist() == [special] and 20 < along.min() < along.max() < 80
    assert effect.log_odds[-1, 0] - np.interp(50, along, effect.log_odds[:-1, 0]) == pytest.approx(3, abs=0.5)


def test_a_rare_flags_effect_spans_its_values():
    X, y = dense(0, 5_000, 1)
    model = od.LogisticRegression().fit(np.column_stack([X, 2.5 * (np.arange(5_000) < 20)]), y)
    assert model.effects("x1")[0].values[[0, -1]].tolist() == [0, 2.5]


def test_a_change_to_a_column_with_no_coefficient_is_noticed():
    X, y = dense(0, 60_000, 4)
    model = od.LogisticRegression(l1_ratio=1, C=1e-6).fit(X, y)
    X[:, 3] *= 1_000
    with pytest.warns(UserWarning, match="changed after the fit"):
        model.summary()
