import html
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import trips
from sklearn.metrics import roc_auc_score

import oddsmith as od
from oddsmith.data.synthetic import payments

REVIEW = ("--miss-cost", "amount", "--review-cost", 5)
SECTIONS = ["Money and workload", "Calibration", "Precision", "Class densities", "The columns' effects", "What was"]
MARKUP = "<img src=x onerror='document.title=1'><script>document.title=1</script>{{ 7*7 }} $x$ שלום"


@pytest.fixture
def new(fit_once):
    """Writes past.csv and new.csv, and m.odds from the first."""
    payments(8_000, seed=0).write_csv("past.csv")
    fit_once("--target", "fraud", "--model", "logistic")
    (frame := payments(4_000, seed=1)).write_csv("new.csv")
    return frame


def report(oddsmith, *options):
    """Its headings, and its text."""
    oddsmith("report", "m.odds", "new.csv", "-o", "page.html", *options)
    page = Path("page.html").read_text("utf-8").partition("<main>")[2]
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    assert not re.search(r"\b(nan|inf|None)\b", text)
    return [html.unescape(title) for title in re.findall("<h2>(.*)</h2>", page)], text


def test_its_sections_and_figures(oddsmith, new):
    titles, text = report(oddsmith, *REVIEW)
    assert all(title.startswith(start) for title, start in zip(titles, SECTIONS, strict=True))
    chances, loss = od.load("m.odds").predict_proba(new)[:, 1], (new["amount"] * new["fraud"]).to_numpy()
    review = chances * new["amount"].to_numpy() > 5
    assert f"{(loss - 5)[review].sum():,.0f} saved over reviewing nothing" in text
    assert f"{review.sum():,} rows to review" in text
    assert f"expected {chances.sum():.0f} rows to have fraud = 1, and the outcome was {new['fraud'].sum()}" in text
    assert f"{roc_auc_score(new['fraud'], chances):.0%} of the time" in text
    assert "No group is further off" in text and "left out: it looks like an ID" in text
    assert f"{new['km_from_home'].null_count()} rows blank" in text


def test_effects_are_the_models_own_odds_ratios(oddsmith, new):
    model, text = od.load("m.odds"), report(oddsmith)[1]
    online, chip = (float(re.search(rf"{level} \W([\d.]+)", text)[1]) for level in ("online", "chip"))
    slopes = dict(zip(model.coef_names_, model.coef_[0], strict=True))
    assert online / chip == pytest.approx(np.exp(slopes["channel=online"] - slopes["channel=chip"]), rel=0.08)


def test_a_model_that_is_off_is_said_to_be(oddsmith, new):
    od.save(od.load("m.odds").set_base_rate(0.2), "m.odds")
    new.with_columns(fraud=pl.int_range(pl.len()) % 5 == 0).write_csv("new.csv")
    assert "more than chance explains" in report(oddsmith)[1]


def test_it_warns_of_training_rows_and_of_leaks(oddsmith, new):
    new.with_columns(refunded=pl.col("fraud") * 9.5).write_csv("new.csv")
    oddsmith("fit", "new.csv", "--target", "fraud", "--model", "qda", "-o", "m.odds")
    text = report(oddsmith)[1]
    assert "same class counts as the training rows" in text and "'refunded' gives the target away" in text


ODD_FILES = {
    "no outcomes": lambda frame: frame.drop("fraud"),
    "no events": lambda frame: frame.filter(pl.col("fraud") == 0)[:300],
    "only events": lambda frame: frame.filter(pl.col("fraud") == 1),
    "one row": lambda frame: frame[:1],
    "blank columns": lambda frame: frame[:300].with_columns(amount=None, merchant=None, abroad=None),
}


@pytest.mark.parametrize("name", ODD_FILES)
def test_an_odd_file_still_gets_a_page(oddsmith, new, name):
    ODD_FILES[name](new).write_csv("new.csv")
    for options in ((), (*REVIEW, "--base-rate", 0.01)):
        titles, text = report(oddsmith, *options)
        assert titles[0] == SECTIONS[0] and ("nothing here is checked" in text) == (name == "no outcomes")


def test_rows_that_cannot_be_checked_are_named_before_the_money(oddsmith, new):
    new.with_columns(fraud=pl.col("fraud").cast(pl.String).replace("1", "Fraud")).write_csv("new.csv")
    text = report(oddsmith, *REVIEW)[1]
    assert text.index("cannot be checked, because 'fraud' is 'Fraud'") < text.index(SECTIONS[0])
    assert f"for the {(new['fraud'] == 0).sum():,} rows with an outcome" in text


def test_several_classes(oddsmith, new):
    oddsmith("fit", "past.csv", "--target", "merchant", "--model", "lda", "-o", "m.odds")
    wrong = (od.load("m.odds").predict(new) != new["merchant"].to_numpy()).sum()
    assert f"{wrong:,} of 4,000 rows get a likeliest class that is wrong" in report(oddsmith)[1]


def write_trips(oddsmith, names=None):
    for file, seed in (("past.csv", 0), ("new.csv", 1)):
        frame, minutes = trips(800, seed)
        frame.assign(minutes=minutes).rename(columns=names or {}).to_csv(file, index=False)
    oddsmith("fit", "past.csv", "--target", (names or {}).get("minutes", "minutes"), "-o", "m.odds")
    return frame, minutes


def test_a_number_gets_coverage_and_fans(oddsmith):
    frame, minutes = write_trips(oddsmith)
    titles, text = report(oddsmith, "--over-cost", 1, "--under-cost", 4)
    lower, upper = od.load("m.odds").predict_distribution(frame).interval(0.9)
    assert [title.split()[0] for title in titles] == ["Money", "Coverage:", "Fan", "The", "What"]
    assert f"it does in {np.mean((lower <= minutes) & (minutes <= upper)):.0%} of the rows. They hold" in text
    frame.assign(minutes=minutes * 1.3).to_csv("new.csv", index=False)
    assert "too narrow" in report(oddsmith)[1]


def test_no_file_is_lost_and_equal_reports_are_equal_files(oddsmith, new):
    for _ in range(2):
        oddsmith("report", "m.odds", "new.csv")
    assert Path("report.html").read_bytes() == Path("report-2.html").read_bytes()
    assert "is an input" in oddsmith("report", "m.odds", "new.csv", "-o", "new.csv", fails=True)
    assert ".html" in oddsmith("report", "m.odds", "new.csv", "-o", "past.csv", fails=True)
    assert "needs both" in oddsmith("report", "m.odds", "new.csv", "--miss-cost", 5, fails=True)


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("kind", ["classes", "number"])
def test_in_a_browser_it_fits_loads_nothing_and_keeps_text_as_text(oddsmith, browser, kind):
    if kind == "number":
        write_trips(oddsmith, {"km": MARKUP, "minutes": f"{MARKUP}!", "mode": "m" * 200})
    else:
        for file, seed in (("past.csv", 0), ("new.csv", 1)):
            frame = payments(4_000, seed).with_columns(
                channel=pl.col("channel") + f'"{MARKUP}', fraud=pl.col("fraud").replace_strict({0: "ok", 1: MARKUP})
            )
            frame.rename({"km_from_home": MARKUP, "abroad": "a" * 200}).write_csv(file)
        oddsmith("fit", "past.csv", "--target", "fraud", "-o", "m.odds")
    report(oddsmith, *(REVIEW if kind == "classes" else ()))
    address = Path("page.html").resolve().as_uri()
    for width in (1280, 360):
        page, events = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
        page.on("request", lambda request, events=events: events.append(request.url))
        page.on("console", lambda message, events=events: events.append(message.text))
        page.goto(address)
        assert events == [address]
        assert page.title().startswith("Predicting") and MARKUP in page.inner_text("main")
        assert page.locator("script, [onerror]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate("[...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth)")
        pictures = page.evaluate("[...document.images].map(image => [image.naturalWidth, image.width])")
        assert len(pictures) >= 5 and all(drawn > 0 and 280 <= shown <= 600 for drawn, shown in pictures)
        assert page.locator(".headlines strong").first.bounding_box()["y"] < 800
        page.close()
