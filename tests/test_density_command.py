import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import TRAVEL, normal_quantiles

import oddsmith as od


@pytest.fixture
def trips(oddsmith):
    frame = pl.DataFrame(
        {
            "minutes": [*TRAVEL, None],
            "km": [10, 14, 15, 9, 13, 20, 12, 11, 16, 13, 5],
            "route": [
                "north",
                "North ",
                "=south",
                "=south",
                "north",
                "north",
                "=south",
                None,
                "north",
                "=south",
                "north",
            ],
            "day": [f"2024-03-{day:02}" for day in range(1, 12)],
            "times": [1, 0, 2, 1, 1, 1, 1, 3, 1, 1, 1],
        }
    )
    frame.write_csv("trips.csv")
    return lambda *words, **options: oddsmith("density", "trips.csv", *words, **options)


def facts(out):
    return dict(re.split(r"\s{2,}", line, maxsplit=1) for line in out.splitlines() if re.match(r"\S.*?\s{2,}\S", line))


def test_with_no_options_it_prints_a_summary_and_a_chart(trips):
    out, err = trips("minutes")
    assert facts(out)["Rows"] == "10 used, 1 skipped for a missing value"
    assert "mean 66.7, standard deviation 10.25" in out and "quartiles 59.75, 67, 73.5" in out
    assert "█" in out and err == ""
    assert "░" in trips("minutes", "km")[0]
    assert re.search(r"north\s+0.6\s+█", trips("route")[0])


def test_answers_match_the_library(trips):
    for method, model in (("kde", od.KDE()), ("histogram", od.Histogram())):
        found = facts(trips("minutes", "--method", method, "--below", 70, "--above", 60, "--quantile", "0.5,90%")[0])
        model.fit(TRAVEL)
        for question, expected in {
            "P(minutes < 70)": model.cdf(70),
            "P(minutes > 60)": model.sf(60),
            "P(60 < minutes < 70)": model.box_probability(60, 70),
            "0.9 quantile of minutes": model.quantile(0.9),
        }.items():
            assert float(found[question]) == pytest.approx(expected, rel=1e-3)


def test_below_and_above_leave_out_the_value_itself(trips):
    found = facts(trips("minutes", "--method", "ecdf", "--below", 65, "--below", 60, "--above", 65)[0])
    assert found["P(minutes < 60)"] == found["P(minutes < 65)"] == "0.3 (95% interval 0.06674 to 0.6525)"
    assert found["P(minutes > 65)"].startswith("0.6 ")
    assert "P(minutes < 70 and km < 12)  0.3 " in trips("minutes", "km", "--method", "ecdf", "--below", "70,12")[0]
    assert "P(day < 2024-03-03)  0.1818 " in trips("day", "--method", "ecdf", "--below", "2024-03-03")[0]


def test_weights_are_counts(trips):
    out = trips("minutes", "--method", "ecdf", "--weight", "times", "--below", 60)[0]
    assert "1 skipped of zero weight" in out and facts(out)["P(minutes < 60)"].startswith("0.4167 ")


def test_groups_cover_every_row(trips):
    out = trips("minutes", "--by", "route", "--below", 70, "-o", "out.csv")[0]
    assert re.findall(r"route +(.*)\nRows +(\d+)", out) == [("=south", "4"), ("north", "5"), ("(blank)", "1")]
    assert "No estimate" in out and "only 1 sample" in out
    assert set(pl.read_csv("out.csv")["route"]) == {"north", "'=south"}


def test_the_tables(trips):
    trips("minutes", "--bins", 5, "--lower", 45, "--upper", 90, "-o", "bins.csv")
    bins = pl.read_csv("bins.csv")
    assert bins.columns == ["minutes_from", "minutes_to", "count", "probability", "density"]
    assert bins["probability"].to_list() == [0.1, 0.2, 0.3, 0.3, 0.1]
    trips("minutes", "--lower", 40, "--bandwidth", 5, "-o", "curve.parquet")
    values, density, cdf = pl.read_parquet("curve.parquet").to_numpy().T
    np.testing.assert_allclose(density, od.KDE(5, bounds=(40, None)).fit(TRAVEL).pdf(values), rtol=1e-6)
    assert (values[0], cdf[0]) == (40, 0)
    trips("day", "--bins", "2024-03-01,2024-03-05,2024-04-01", "-o", "days.csv")
    assert pl.read_csv("days.csv")["count"].to_list() == [4, 7]
    trips("km", "--method", "pmf", "-o", "pmf.csv")
    assert pl.read_csv("pmf.csv").row(5) == (13, 2, 2 / 11)
    trips("day", "--method", "ecdf", "-o", "ecdf.csv")
    assert Path("ecdf.csv").read_text().startswith("day,cdf,cdf_low,cdf_high\n2024-03-01,0.09")


def test_the_table_resolves_the_bulk_beside_an_outlier(oddsmith):
    pl.DataFrame({"density": [*normal_quantiles(99), 10_000]}).write_csv("far.csv")
    oddsmith("density", "far.csv", "density", "--bandwidth", 0.4, "-o", "out.csv")
    table = pl.read_csv("out.csv")
    assert np.interp(0, table["density"], table["density_2"]) == pytest.approx(0.366704, abs=1e-5)
    assert table["cdf"][-1] > 0.9999


def test_a_saved_density_loads_but_does_not_predict(trips, oddsmith):
    trips("minutes", "-o", "m.odds")
    assert od.load("m.odds").cdf(60) == od.KDE().fit(TRAVEL).cdf(60)
    assert "holds a density" in oddsmith("predict", "m.odds", "trips.csv", fails=True)


@pytest.mark.parametrize("method", ["kde", "histogram", "ecdf", "pmf"])
@pytest.mark.parametrize(
    "words", [["minutes"], ["day", "--by", "route"], ["minutes", "km", "--by", "route"]], ids=" ".join
)
def test_every_method_draws_and_writes(trips, method, words):
    trips(*words, "--method", method, "--plot", "p.png", "-o", "out.csv")
    assert Path("p.png").read_bytes().startswith(b"\x89PNG") and len(pl.read_csv("out.csv")) > 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("minute", "trips.csv: there is no column 'minute'; the nearest is 'minutes'"),
        ("minutes km day", "one column or two"),
        ("minutes --by minutes", "two roles"),
        ("route --method kde", "column 'route': it holds labels"),
        ("route --quantile 0.5", "--quantile needs numbers"),
        ("minutes --lower 52", "column 'minutes', row 4: 50 is outside"),
        ("minutes --lower 90 --upper 40", "--lower must be below"),
        ("minutes --below soon", "--below: 'soon' is not a number"),
        ("minutes --below 1,5", "one value, with no comma"),
        ("minutes km --below 60", "a value for each column"),
        ("minutes --quantile 90", "from 0 to 1"),
        ("minutes --bandwidth adaptive --kernel box -o m.odds", "no probabilities"),
        ("minutes --bandwidth 0", "above zero"),
        ("minutes --bins 99999999999", "from 1 to 10,000,000"),
        ("minutes --method ecdf --bins 3", "--bins is for --method histogram"),
        ("minutes --plot p.bmp", "--plot writes"),
        ("minutes --plot p.png -o out.xlsx", "written as .csv or .tsv"),
        ("minutes --plot p.png -o trips.csv", "is an input"),
        ("minutes --by route -o m.odds", "holds one estimate"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(trips, words, message):
    assert message in trips(*words.split(), fails=True)
    assert [path.name for path in Path().iterdir()] == ["trips.csv"]


def test_cells_mean_what_was_typed(oddsmith):
    codes = [f"400012341234123400{digit}" for digit in range(5)]
    frame = pl.DataFrame({"x": pl.Series([0.1, 0.2, 0.3, 0.7, 0.9], dtype=pl.Float32), "code": codes})
    frame.with_columns(label=pl.lit("a\x1b[2J")).write_parquet("t.parquet")
    found = facts(oddsmith("density", "t.parquet", "x", "--method", "ecdf", "--above", 0.3, "--below", 0.7)[0])
    assert (found["P(x > 0.3)"][:4], found["P(x < 0.7)"][:4]) == ("0.4 ", "0.6 ")
    out = oddsmith("density", "t.parquet", "code", "--method", "pmf", "--by", "label", "--plot", "p.svg")[0]
    assert all(code in out for code in codes) and "\x1b" not in out + Path("p.svg").read_text()


def test_it_says_where_smoothing_misleads(oddsmith):
    pl.DataFrame({"gain": [0] * 50 + list(range(50))}).write_csv("t.csv")
    out = oddsmith("density", "t.csv", "gain")[0]
    assert "51% of the rows are exactly 0" in out and "which --lower 0 prevents" in out


def test_a_mixture_lists_its_components(oddsmith):
    values = np.concatenate([normal_quantiles(300), 8 + normal_quantiles(100)])
    pl.DataFrame({"x": values, "same": 1}).write_csv("x.csv")
    out, _ = oddsmith("density", "x.csv", "x", "--method", "mixture", "--below", 4, "-o", "x.odds", "--plot", "x.png")
    assert "2 Gaussians, chosen by BIC" in out and re.search("25% +mean 8, ", out) and re.search(r"< 4\) +0.75", out)
    assert od.load("x.odds").n_components_ == 2
    assert "3 Gaussians\n" in oddsmith("density", "x.csv", "x", "--components", 3, "-o", "grid.csv")[0]
    grid = pl.read_csv("grid.csv")
    assert np.trapezoid(grid["density"], grid["x"]) == pytest.approx(1, abs=1e-3)
    assert "no bounds" in oddsmith("density", "x.csv", "x", "--method", "mixture", "--lower", -9, fails=True)
    assert "'same': it is constant" in oddsmith("density", "x.csv", "same", "--method", "mixture", fails=True)
