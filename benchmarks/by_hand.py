"""The scripts that a user would write in place of each command. Each imports only what it needs.

Run one as `python -m benchmarks.by_hand JOB ARGUMENT...`, on a file of the demo's payments.
"""

import sys

import pandas as pd

REVIEW_COST = 5
_LABELS, _NUMBERS = ["merchant", "channel"], ["amount", "km_from_home", "card_age_months"]


def features(frame):
    days = (pd.to_datetime(frame["date"]) - pd.Timestamp(0)).dt.days
    return frame.drop(columns=["payment_id", "fraud"]).assign(date=days, abroad=frame["abroad"].astype(float))


def load(path):
    import joblib

    return joblib.load(path)


def _logistic():
    from sklearn.linear_model import LogisticRegression

    from benchmarks.pipeline import pipeline

    return pipeline(LogisticRegression(solver="newton-cholesky"))


def _catboost():
    from catboost import CatBoostClassifier

    return CatBoostClassifier(verbose=0, allow_writing_files=False, cat_features=_LABELS)


def fit(data, kind, output):
    import joblib

    frame, model = pd.read_csv(data), _logistic() if kind == "logistic" else _catboost()
    joblib.dump(model.fit(features(frame), frame["fraud"]), output)


def _scored(model, data):
    chances = load(model).predict_proba(features(frame := pd.read_csv(data)))
    return frame.assign(p_0=chances[:, 0], p_1=chances[:, 1], prediction=chances.argmax(axis=1))


def predict(model, data, output):
    _scored(model, data).to_csv(output, index=False)


def decide(model, data, output):
    frame = _scored(model, data)
    saving = frame["p_1"] * frame["amount"] - REVIEW_COST
    actions = (saving > 0).map({True: "review", False: "pass"})
    frame.assign(action=actions, expected_saving=saving).to_csv(output, index=False)
    print("Realised cost:", (frame["fraud"] * frame["amount"]).where(saving <= 0, REVIEW_COST).sum())


def density(data, library, output):
    import numpy as np

    amounts = pd.read_csv(data, usecols=["amount"])["amount"].to_numpy()
    if library == "SciPy":
        from scipy.stats import gaussian_kde

        estimate = gaussian_kde(amounts)
    else:
        from KDEpy import FFTKDE

        estimate = FFTKDE(bw="ISJ").fit(amounts)
    grid = np.linspace(amounts.min() - 1, amounts.max() + 1, 1024)
    pd.DataFrame({"amount": grid, "density": estimate(grid)}).to_csv(output)


def compare(data):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.model_selection import StratifiedKFold, cross_validate
    from sklearn.naive_bayes import GaussianNB

    from benchmarks.pipeline import pipeline

    X, folds = features(frame := pd.read_csv(data)), StratifiedKFold(5, shuffle=True, random_state=0)
    scores = ["neg_log_loss", "neg_brier_score", "roc_auc", "average_precision", "accuracy"]
    for model in (_logistic(), pipeline(LinearDiscriminantAnalysis(solver="lsqr")), pipeline(GaussianNB())):
        found = cross_validate(model, X, frame["fraud"], cv=folds, scoring=scores)
        print(f'"log_loss": {-found["test_neg_log_loss"].mean()}')


def explain(model, output):
    fitted = load(model)
    table = pd.DataFrame({"term": fitted[0].get_feature_names_out(), "estimate": fitted[-1].coef_[0]})
    table.to_csv(output, index=False)
    print(table)


def report(model, data, output):
    """The saving, calibration, precision and recall, class histograms, and effects on a sample."""
    import io

    from matplotlib.figure import Figure
    from sklearn.calibration import calibration_curve
    from sklearn.inspection import partial_dependence, permutation_importance
    from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

    fitted, frame, charts = load(model), pd.read_csv(data), []
    X, fraud = features(frame).astype({"card_age_months": float}), frame["fraud"]
    chances, sample = fitted.predict_proba(X)[:, 1], X.sample(min(len(X), 500), random_state=0)

    def chart(draw):
        draw((figure := Figure((4, 2.7))).subplots())
        figure.savefig(picture := io.StringIO(), format="svg")
        charts.append(picture.getvalue())

    def curve(across, up):
        step = 1 + len(across) // 400
        chart(lambda ax: ax.plot(across[::step], up[::step]))

    savings = (fraud * frame["amount"] - REVIEW_COST).to_numpy()[(-chances * frame["amount"]).argsort()].cumsum()
    curve(range(len(savings)), savings)
    curve(*calibration_curve(fraud, chances, n_bins=10, strategy="quantile")[::-1])
    curve(*precision_recall_curve(fraud, chances)[1::-1])
    for values in (chances, *(X[name] for name in _NUMBERS)):
        chart(lambda ax, values=values: ax.hist([values[fraud == 0], values[fraud == 1]], 30, histtype="step"))
    for name in _NUMBERS:
        effect = partial_dependence(fitted, sample.dropna()[:100], [name], grid_resolution=10)
        curve(effect["grid_values"][0], effect["average"][0])
    weights = permutation_importance(fitted, sample, fraud[sample.index], n_repeats=1).importances_mean
    figures = (
        f"AUC {roc_auc_score(fraud, chances):.0%}; average precision {average_precision_score(fraud, chances):.0%}"
    )
    with open(output, "w") as file:  # noqa: PTH123
        file.writelines([figures, pd.Series(weights, X.columns).to_frame().to_html(), *charts])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
