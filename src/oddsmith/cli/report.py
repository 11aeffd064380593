"""`oddsmith report`"""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from oddsmith.cli.console import note, working
from oddsmith.cli.options import (
    BaseRate,
    Budget,
    CostFile,
    DataFile,
    MissCost,
    ModelFile,
    OutcomeColumn,
    OverCost,
    Positive,
    ReviewCost,
    Strict,
    UnderCost,
    check_destination,
)
from oddsmith.cli.reading import sampled
from oddsmith.cli.startup import starting
from oddsmith.data.atomic import replacing
from oddsmith.data.files.options import AS_IT_COMES, Reading
from oddsmith.errors import InputError


def report(
    model: ModelFile,
    data: DataFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="An .html file. Without it, a new report.html is made.")
    ] = None,
    miss_cost: MissCost = None,
    review_cost: ReviewCost = None,
    costs: CostFile = None,
    budget: Budget = None,
    base_rate: BaseRate = None,
    positive: Positive = None,
    over_cost: OverCost = None,
    under_cost: UnderCost = None,
    target: OutcomeColumn = None,
    strict: Strict = False,
    reading: Reading = AS_IT_COMES,
) -> None:
    """Write one HTML page on what a model saves on these rows, and how far to trust it."""
    names = (Path("report.html" if copy == 1 else f"report-{copy}.html") for copy in count(1))
    output = output or next(name for name in names if not name.exists())
    check_destination(output, model, data, *filter(None, [costs]))
    if output.suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"{output}: a report is written as .html, not as {output.suffix}")
    if (over_cost is None) != (under_cost is None):
        raise typer.BadParameter("give both --over-cost and --under-cost, or neither.")
    with starting():
        from oddsmith.cli.classified import Classified
        from oddsmith.cli.costs import CostOptions
        from oddsmith.cli.pages import page_for_classes, page_for_number
        from oddsmith.cli.scoring import Scoring

    options = CostOptions(miss_cost, review_cost, costs, budget, reading)
    amounts = {"--over-cost": over_cost, "--under-cost": under_cost}
    scoring = Scoring(model, data, None, reading, strict, [*options.words, *amounts.values(), target])
    scoring.check_options(options.options | {"--base-rate": base_rate, "--positive": positive}, amounts)
    if scoring.is_of_classes:
        options.check(needed=False)
    if (large := scoring.read()) is not None:
        scoring.source = (sample := sampled(large)).X
        if not sample.is_whole:
            scoring.source.name = (
                f"a random sample of the {sample.n_rows:,} rows of {large.name.replace('/', ' ').strip()}"
            )
            options.budget = budget and round(budget * sample.size / sample.n_rows)
            note(f"The report is on {sample.in_words()}. Its counts, costs and budget are the sample's.")
    if scoring.is_of_classes:
        page = page_for_classes(Classified(scoring, base_rate, positive), options, target)
    else:
        page = page_for_number(scoring, {option: cost for option, cost in amounts.items() if cost is not None}, target)
    with working(f"Writing {output}"), replacing(output) as file:
        file.write(page.encode(errors="replace"))
    note(f"Wrote {output}. It opens in any browser, with no network.")
