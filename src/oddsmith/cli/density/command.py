"""`oddsmith density`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from oddsmith.cli.console import about, print_columns, working
from oddsmith.cli.options import DataFile, check_destination, check_picture
from oddsmith.cli.reading import read_input
from oddsmith.cli.startup import starting
from oddsmith.data.files.options import AS_IT_COMES, Reading
from oddsmith.errors import InputError

MODEL_SUFFIX = ".odds"


class Method(StrEnum):
    KDE = "kde"
    HISTOGRAM = "histogram"
    MIXTURE = "mixture"
    ECDF = "ecdf"
    PMF = "pmf"


class Settings(NamedTuple):
    """The options that shape an estimate, as typed."""

    method: Method | None
    lower: str | None
    upper: str | None
    bandwidth: str | None
    kernel: str | None
    bins: str | None
    components: int | None


def _value(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="VALUE", help=description, show_default=False)


def density(
    data: DataFile,
    columns: Annotated[list[str], typer.Argument(metavar="COLUMN [COLUMN]", help="One column, or two.")],
    method: Annotated[Method | None, typer.Option(help="By default kde for numbers, and pmf for labels.")] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="One estimate for each of its values.")] = None,
    lower: Annotated[str | None, _value("The least that a value can be, such as 0 for an amount.")] = None,
    upper: Annotated[str | None, _value("The most that a value can be.")] = None,
    below: Annotated[list[str] | None, _value("Print the probability of less than this. Repeatable.")] = None,
    above: Annotated[list[str] | None, _value("Print the probability of more than this. Repeatable.")] = None,
    quantile: Annotated[list[str] | None, typer.Option(metavar="P", help="Print this quantile. Repeatable.")] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="A column of row weights.")] = None,
    bandwidth: Annotated[str | None, _value("For kde: a number, or auto, silverman, scott, sj or cv.")] = None,
    kernel: Annotated[str | None, typer.Option(metavar="NAME", help="For kde: gaussian, box or epanechnikov.")] = None,
    bins: Annotated[str | None, _value("For histogram: a count, edges, or sqrt, sturges, scott, fd or cv.")] = None,
    components: Annotated[
        int | None,
        typer.Option(metavar="COUNT", min=1, help="For mixture: how many Gaussians. By default BIC chooses."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The estimate as a .csv or .parquet table, or a .odds model.")
    ] = None,
    reading: Reading = AS_IT_COMES,
) -> None:
    """Estimate how one or two columns are distributed. For two, a VALUE is a pair such as 3,70."""
    if len(columns) > 2:
        raise InputError("name one column or two")
    check_destination(output, data)
    check_picture(plot, data, output)
    saves_model = output is not None and output.suffix.lower() == MODEL_SUFFIX
    if saves_model and by is not None:
        raise InputError("a model file holds one estimate, so with --by write a .csv or .parquet table")
    with starting("density"):
        from oddsmith.cli.density.answers import answers
        from oddsmith.cli.density.estimates import estimate, estimate_in_parts
        from oddsmith.cli.density.files import write_files
        from oddsmith.cli.density.summary import summary
        from oddsmith.data.files.large import LargeScan
        from oddsmith.data.files.writing import output_format

    if output is not None and not saves_model:
        with about(output):
            output_format(output)
    source = read_input(data, reading, text_columns=[] if by is None else [by])
    settings = Settings(method, lower, upper, bandwidth, kernel, bins, components)
    with about(source):
        with working(f"Estimating from {source}"):
            if isinstance(source, LargeScan):
                estimates = estimate_in_parts(source, columns, by, weight, settings)
            else:
                estimates = estimate(source, columns, by, weight, settings)
            asked = answers(estimates, below or [], above or [], quantile or [])
            facts = summary(estimates, asked, [path for path in (output, plot) if path is not None])
        with working("Writing"):
            write_files(estimates, output, plot)
    print_columns(facts)
