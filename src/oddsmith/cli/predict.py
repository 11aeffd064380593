"""`oddsmith predict`"""

from typing import Annotated, Any

import typer

from oddsmith.cli.console import note
from oddsmith.cli.options import BaseRate, ModelFile, Positive, Reasons, Results, Rows, Strict
from oddsmith.cli.startup import starting
from oddsmith.data.files.options import AS_IT_COMES, STANDARD_STREAM, Reading
from oddsmith.errors import counted


def _question(metavar: str, description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=f"For a number: add {description}. Repeat it.", show_default=False)


def predict(
    model: ModelFile,
    data: Rows,
    output: Results = None,
    base_rate: BaseRate = None,
    positive: Positive = None,
    reasons: Reasons = None,
    quantile: Annotated[list[str] | None, _question("P", "a quantile, such as 0.9 or 90%")] = None,
    interval: Annotated[list[str] | None, _question("LEVEL", "the ends of an interval with this coverage")] = None,
    below: Annotated[list[str] | None, _question("VALUE", "the probability of less than this")] = None,
    above: Annotated[list[str] | None, _question("VALUE", "the probability of more than this")] = None,
    strict: Strict = False,
    reading: Reading = AS_IT_COMES,
) -> None:
    """Add to every row each class's probability, or a number's mean, median and mode."""
    with starting():
        from oddsmith.cli.classified import Classified
        from oddsmith.cli.forecasts import SUMMARY, answer, questions
        from oddsmith.cli.scoring import Scoring
        from oddsmith.cli.streaming import Streaming

    asked = questions(quantile or [], interval or [], below or [], above or [])
    scoring = Scoring(model, data, output, reading, strict)
    scoring.check_options(
        {"--base-rate": base_rate, "--positive": positive, "--reasons": reasons},
        {"--quantile": quantile, "--interval": interval, "--below": below, "--above": above},
    )

    def add_columns(scoring: Scoring) -> tuple[dict[str, Any], None]:
        if scoring.is_of_classes:
            Classified(scoring, base_rate, positive).add_reasons(reasons, for_event=False)
        else:
            rows = scoring.score("predict_distribution")
            with scoring.working("Predicting"):
                scoring.added += answer(rows, SUMMARY + asked)
        return {}, None

    if (large := scoring.read()) is None:
        add_columns(scoring)
        scoring.write()
        n_rows = len(scoring.source)
    else:
        (streaming := Streaming(scoring, large, add_columns)).write_at_once()
        n_rows = streaming.n_rows
    if output not in (None, STANDARD_STREAM):
        note(f"Scored {counted(n_rows, 'row')} into {output}.")
