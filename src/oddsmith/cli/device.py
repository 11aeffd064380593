"""`--device`, `--workers` and `--scheduler`, which every command that fits or scores takes."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any, Literal

import typer

from oddsmith.cli.options import add_options

_option = partial(typer.Option, rich_help_panel="Where it runs")
_Device = Annotated[Literal["cpu", "cuda"], _option(help="cuda is an NVIDIA GPU, and needs the gpu extra.")]
_Workers = Annotated[
    int | None,
    _option(metavar="COUNT", min=1, help="Start a Dask cluster of so many processes here. It needs the dask extra."),
]
_Scheduler = Annotated[
    str | None, _option(metavar="ADDRESS", help="Use a Dask cluster, whose workers see the files at the same paths.")
]


def runs_on_a_device(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def with_options(device: str, workers: int | None, scheduler: str | None, **given: Any) -> None:
        from oddsmith.data.parts.cluster import cluster
        from oddsmith.devices import running_on

        if (n_places := (device == "cuda") + (workers is not None) + (scheduler is not None)) > 1:
            raise typer.BadParameter("give only one of --device cuda, --workers and --scheduler.")
        with cluster(scheduler, workers) if n_places and device == "cpu" else running_on(device):
            command(**given)

    add_options(
        with_options, {"device": (_Device, "cpu"), "workers": (_Workers, None), "scheduler": (_Scheduler, None)}
    )
    return with_options
