"""`oddsmith explain`"""

from pathlib import Path
from typing import Annotated

import typer

from oddsmith.cli.console import about, print_columns
from oddsmith.cli.options import ModelFile, check_destination, check_picture
from oddsmith.cli.startup import starting
from oddsmith.errors import InputError


def explain(
    model: ModelFile,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw each column's effect, as .png, .svg or .pdf.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write every coefficient to a .csv or .parquet file.")
    ] = None,
    level: Annotated[float, typer.Option(metavar="SHARE", help="How much the intervals cover.")] = 0.95,
) -> None:
    """Print what a model holds: a blend's weights or a logistic model's coefficients, and each column's effect."""
    check_picture(plot, model, output)
    check_destination(output, model)
    with starting():
        from oddsmith.cli.contents import contents
        from oddsmith.cli.effects import draw_effects, effect_charts
        from oddsmith.discriminative.classifier import ScoreClassifier
        from oddsmith.settings import number_in
        from oddsmith.store import load

    number_in("--level", level, "(0, 1)")
    fitted = load(model)
    if output is not None:
        from oddsmith.data.files.writing import Frames, output_format, write_table

        with about(output):
            output_format(output)
        if not hasattr(fitted, "coef_") or not isinstance(fitted, ScoreClassifier):
            raise InputError(f"-o writes a logistic, polynomial or spline model's coefficients, and {model} has none")
    if not isinstance(fitted, ScoreClassifier):
        if plot is not None:
            raise InputError(
                f"--plot draws an auto or logistic model's effects, and {model} holds a {type(fitted).__name__}"
            )
        print_columns(contents(fitted))
        return
    with about(model):
        is_blend, charts = hasattr(fitted, "trials_"), effect_charts(fitted)
        summary = fitted.summary() if is_blend else fitted.summary(level)
        if plot is not None:
            draw_effects(fitted, level, plot)
    if output is not None:
        write_table(Frames.of(summary.to_frame()), output)
    print(summary, end="\n\n")
    hint = "none; pass --plot FILE for a picture" + " with intervals" * (not is_blend)
    print_columns([*charts, ("", ""), ("Plot", str(plot or hint))])
