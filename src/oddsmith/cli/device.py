"""`--device`, `--workers` and `--scheduler`, which every command that fits or scores takes."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import typer

_OPTIONS: dict[str, tuple[Any, str | None, str | None, str]] = {
    "device": (Literal["cpu", "cuda"], "cpu", None, "cuda is an NVIDIA GPU, and needs the gpu extra."),
    "workers": (int | None, None, "COUNT", "Start a Dask cluster of so many processes here. It needs the dask extra."),
    "scheduler": (str | None, None, "ADDRESS", "Use a Dask cluster, whose workers see the files at the same paths."),
}


def runs_on_a_device(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def with_option(device: str, workers: int | None, scheduler: str | None, **given: Any) -> None:
        from oddsmith.data.parts.cluster import cluster
        from oddsmith.devices import running_on

        if (n_places := (device == "cuda") + (workers is not None) + (scheduler is not None)) > 1:
            raise typer.BadParameter("give only one of --device cuda, --workers and --scheduler.")
        with cluster(scheduler, workers) if n_places and device == "cpu" else running_on(device):
            command(**given)

    parameters = list(inspect.signature(command).parameters.values())
    for name, (kind, default, metavar, description) in _OPTIONS.items():
        least = 1 if name == "workers" else None
        option = typer.Option(metavar=metavar, help=description, min=least, rich_help_panel="Where it runs")
        annotation = Annotated[kind, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    with_option.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_option.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_option
