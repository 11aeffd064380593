"""`decide` with a file of costs, a budget, and the true outcomes."""

import itertools
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import oddsmith as od
from oddsmith.data.synthetic import payments
from oddsmith.decision.realised import realised_amounts

REVIEW = ("--miss-cost", "amount", "--review-cost", 5)
COSTS = "action,0,1\npass,0,amount\ncall,2,20\nblock,30,0\n"


@pytest.fixture
def new(oddsmith):
    """Writes new.csv, and m.odds from other rows."""
    past, frame = payments(5_000, seed=0), payments(3_000, seed=1)
    od.save(od.LogisticRegression().fit(past.drop("fraud", "payment_id"), past["fraud"]), "m.odds")
    frame.write_csv("new.csv")
    return frame


def decided(oddsmith, *options):
    """The rows written; each rule's count, cost and interval, and saving and interval; and all that was said."""
    said = oddsmith("decide", "m.odds", "new.csv", *options, "-o", "out.parquet")[1]
    lines = re.findall(r"^((?:these|review|always|best single) .*?)  +(.*)", said, re.MULTILINE)
    rules = {name.partition(" (")[0]: re.findall(r"-?[\d.]+", rest.replace(",", "")) for name, rest in lines}
    return pl.read_parquet("out.parquet"), {name: list(map(float, cells)) for name, cells in rules.items()}, said


@pytest.mark.parametrize("seed", range(10))
def test_a_budget_gives_the_cheapest_of_all_plans_within_it(seed):
    random = np.random.default_rng(seed)
    chances, cost, budget = random.dirichlet([1, 1], 6), random.integers(0, 9, (6, 3, 2)), seed % 5
    expected = np.einsum("rac,rc->ra", cost, chances)
    plans = (plan for plan in itertools.product(range(3), repeat=6) if np.count_nonzero(plan) <= budget)
    decision = od.decide(chances, cost, budget=budget)
    assert np.count_nonzero(decision.action) <= budget
    assert decision.expected_cost.sum() == pytest.approx(min(expected[range(6), plan].sum() for plan in plans))


def test_a_budget_breaks_ties_by_order_and_refuses_the_impossible():
    assert od.decide([0.5] * 4, [[0, 10], [1, 1]], budget=2).action.tolist() == [1, 1, 0, 0]
    with pytest.raises(od.InputError, match="forbidden in 4 rows"):
        od.decide([0.5] * 4, [[0, np.inf], [1, 1]], budget=2)
    with pytest.raises(od.InputError, match="budget must be"):
        od.decide([0.5], [[0, 10], [1, 1]], budget=0.5)


@pytest.mark.parametrize("budget", [None, 0, 25, 3_000])
def test_every_rules_cost_is_the_plain_sum(oddsmith, new, budget):
    rows, rules, _ = decided(oddsmith, *REVIEW, *(() if budget is None else ("--budget", budget)))
    loss, chance, saving = (rows["amount"] * rows["fraud"]).to_numpy(), rows["p_1"].to_numpy(), rows["expected_saving"]
    most, review = 3_000 if budget is None else budget, (rows["action"] == "review").to_numpy()
    assert {*np.flatnonzero(review)} == {*np.argsort(-saving.to_numpy())[: min(most, (saving > 0).sum())]}

    def cost(reviewed):
        return np.where(reviewed, 5, loss).sum()

    thresholds = [cost(chance >= each) for each in [*chance, 2] if (chance >= each).sum() <= most]
    expected = [cost(review), cost(False), cost(True), min(thresholds)]
    assert [figures[1] for figures in rules.values()] == pytest.approx(expected, abs=0.51)
    assert all(figures[2] <= figures[1] <= figures[3] for figures in rules.values())


@pytest.mark.parametrize("n_rows", [400, 50_000])
def test_the_bootstrap_interval_is_as_wide_as_theory_says(n_rows):
    outcomes, ones = np.random.default_rng(0).exponential(size=n_rows), np.ones(n_rows)
    ours = realised_amounts(0 * outcomes, outcomes, ones, ones)[0].cost
    assert ours.value == pytest.approx(outcomes.sum())
    assert ours.upper - ours.lower == pytest.approx(2 * 1.96 * outcomes.std() * n_rows**0.5, rel=0.1)


def test_undersampled_rows_are_reweighted_and_natural_ones_are_not(oddsmith, new):
    rate = new["fraud"].mean()
    _, natural, said = decided(oddsmith, *REVIEW, "--base-rate", 1.1 * rate)
    assert "none is reweighted" in said and natural["review everything"][:2] == [3_000, 15_000]
    new.filter((pl.col("fraud") == 1) | (pl.int_range(pl.len()) % 10 == 0)).write_csv("new.csv")
    _, sampled, said = decided(oddsmith, *REVIEW, "--base-rate", rate)
    assert "reweighted to the base rate" in said
    assert [sampled[rule][:2] for rule in ("review nothing", "review everything")] == [
        natural[rule][:2] for rule in ("review nothing", "review everything")
    ]


def test_the_second_day_of_card_fraud(oddsmith, tables):
    frame = pl.read_csv(tables / "card_fraud.csv", infer_schema_length=None)
    frame.filter(pl.col("Time") < 86_400).write_csv("past.csv")
    frame.filter(pl.col("Time") >= 86_400).write_csv("new.csv")
    oddsmith("fit", "past.csv", "--target", "Class", "--base-rate", 0.00173, "-o", "m.odds")
    rules = decided(oddsmith, "--miss-cost", "Amount", "--review-cost", 5)[1]
    assert rules["review nothing"][1] == 26_889 and rules["these decisions"][1] < 10_688


@pytest.mark.parametrize(
    "text", [COSTS, "\ufeff;1;0\r\nblock; 0 ;30\r\n\r\npass;amount;0\r\n call ;20.0;2\r\n", COSTS.replace(",", "\t")]
)
def test_a_file_of_costs_in_any_order(oddsmith, new, text):
    Path("costs.csv").write_text(text, "utf-8", newline="")
    rows, rules, _ = decided(oddsmith, "--costs", "costs.csv")
    p, amount, fraud = (rows[name].to_numpy() for name in ("p_1", "amount", "fraud"))
    expected = np.array([p * amount, 2 + 18 * p, 30 * (1 - p)])
    assert (rows["action"].to_numpy() == np.array(["pass", "call", "block"])[expected.argmin(axis=0)]).all()
    np.testing.assert_allclose(rows["expected_cost"], expected.min(axis=0))
    np.testing.assert_allclose(rows["expected_saving"], expected[0] - expected[1:].min(axis=0), atol=1e-9)
    spent = np.choose(expected.argmin(axis=0), [fraud * amount, 2 + 18 * fraud, 30 - 30 * fraud]).sum()
    assert rules["these decisions"][1] == pytest.approx(spent, abs=0.51) and list(rules)[1] == "always pass"
    assert (decided(oddsmith, "--costs", "costs.csv", "--budget", 7)[0]["action"] != "pass").sum() == 7


def test_of_two_free_actions_doing_nothing_is_the_one_that_risks_more(oddsmith, new):
    Path("costs.csv").write_text("action,0,1\nreview,0,5\npass,0,amount\n,,\n")
    assert (decided(oddsmith, "--costs", "costs.csv", "--budget", 9)[0]["action"] == "review").sum() == 9


def test_a_model_without_column_names_is_checked_too(oddsmith, new):
    rows = new["card_age_months", "km_from_home"]
    od.save(od.LDA().fit(rows.to_numpy(), new["fraud"].to_numpy()), "m.odds")
    new["fraud", "card_age_months", "km_from_home", "amount"].write_csv("new.csv")
    rules = decided(oddsmith, *REVIEW, "--target", "fraud")[1]
    assert rules["review nothing"][1] == round((new["fraud"] * new["amount"]).sum())


def test_the_threshold_that_is_printed_flags_the_rows_that_are_counted(oddsmith, new):
    rows, rules, said = decided(oddsmith, *REVIEW)
    assert (rows["p_1"] >= float(re.search(r"threshold \((.*)\)", said)[1])).sum() == rules["best single threshold"][0]


def test_a_file_of_costs_for_several_classes(oddsmith, new):
    oddsmith("fit", "new.csv", "--target", "channel", "--model", "lda", "-o", "m.odds")
    Path("costs.csv").write_text(",Online,chip,contactless\nonline,0,1,1\nchip,1,0,1\ncontactless,1,1,0\n")
    rows, rules, _ = decided(oddsmith, "--costs", "costs.csv")
    assert rows["action"].equals(rows["prediction"], check_names=False)
    assert rules["these decisions"][1] == (rows["action"] != rows["channel"]).sum()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,pass,review\n0,0,5\n1,100,5\n", "no class 'pass'.* a row for each action"),
        ("0,1\n0,100\n5,5\n", "a row for each action"),
        ("action,0,1\npass,0,\nreview,5,5\n", "column '1', row 1: the cost is missing"),
        ("action,0,1\npass,0,amuont\nreview,5,5\n", "column '1', row 1: .* the nearest is 'amount'"),
        ("action,0,1\npass,0,inf\nreview,5,5\n", "finite"),
        ("action,0,1\npass,0,9\nPass,5,5\n", "row 2: each action needs a name of its own"),
        ("action,0,0.0\npass,0,9\nreview,5,5\n", "another column"),
    ],
)
def test_a_wrong_file_of_costs_is_named(oddsmith, new, text, message):
    Path("costs.csv").write_text(text)
    assert re.search(
        f"costs.csv: .*{message}", oddsmith("decide", "m.odds", "new.csv", "--costs", "costs.csv", fails=True)
    )


def test_missing_costs_and_labels_are_counted(oddsmith, new):
    row = pl.int_range(pl.len())
    labels = pl.when(row >= 12).then(pl.col("fraud").cast(pl.String)).when(row >= 10).then(pl.lit("maybe"))
    new.with_columns(fraud=labels, amount=pl.when(row < 2_950).then("amount")).write_csv("new.csv")
    rows, rules, said = decided(oddsmith, *REVIEW)
    assert (rows["action"][2_950:] == "review").all() and rules["review everything"][0] == 2_938
    assert all(text in said for text in ("10 rows with no 'fraud'", "is 'maybe'", "leave out 50 rows"))
    rows, _, said = decided(oddsmith, *REVIEW, "--budget", 5)
    assert (rows["action"] == "review").sum() == 5
    assert f"({(rows['action'][2_950:] == 'pass').sum()} miss the budget)" in said


def test_outcomes_are_found_by_name_or_not_at_all(oddsmith, new):
    expected = decided(oddsmith, *REVIEW)[1]
    new.with_columns(pl.col("fraud").cast(pl.Boolean)).rename({"fraud": "chargeback"}).write_csv("new.csv")
    assert decided(oddsmith, *REVIEW)[1] == {}
    assert decided(oddsmith, *REVIEW, "--target", "chargeback")[1] == expected


def test_amounts_are_set_beside_the_best_single_one(oddsmith, new):
    oddsmith("fit", "new.csv", "--target", "amount", "--use", "fraud", "-o", "m.odds")
    rows, rules, _ = decided(oddsmith, "--over-cost", 1, "--under-cost", 3)

    def cost(action):
        errors = action - rows["amount"].to_numpy()
        return np.maximum(errors, -3 * errors).sum()

    expected = cost(rows["action"].to_numpy()), min(map(cost, rows["amount"]))
    assert [figures[0] for figures in rules.values()] == pytest.approx(expected, abs=0.51)
