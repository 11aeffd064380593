"""`--device`, which every command that fits or scores takes."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import typer

_Device = Annotated[Literal["cpu", "cuda"], typer.Option(help="Where to fit and score. cuda needs the gpu extra.")]


def runs_on_a_device(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def with_option(device: str, **given: Any) -> None:
        from oddsmith.devices import running_on

        with running_on(device):
            command(**given)

    option = inspect.Parameter("device", inspect.Parameter.KEYWORD_ONLY, default="cpu", annotation=_Device)
    parameters = [*inspect.signature(command).parameters.values(), option]
    with_option.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_option.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_option
