"""`oddsmith demo`"""

import shlex
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from oddsmith.cli.decide import decide
from oddsmith.cli.fit import fit
from oddsmith.cli.predict import predict
from oddsmith.cli.report import report

_REVIEW_COST = 5
_COSTS = "action,0,1\npass,0,amount\ncall,2,20\nblock,30,0\n"


def demo(folder: Annotated[Path, typer.Argument(help="A new folder for the files.")] = Path("oddsmith-demo")) -> None:
    """Fit, predict, decide and report on made-up card payments."""
    from oddsmith.data.synthetic import payments

    # An earlier run's files may have been edited, so they are never replaced.
    if folder.is_dir() and any(folder.iterdir()):
        folder = next(path for run in count(2) if not (path := folder / f"run-{run}").exists())
    folder.mkdir(parents=True, exist_ok=True)
    past, new, model, scored, queue, page = (
        folder / name for name in ("past.csv", "new.csv", "fraud.odds", "scored.csv", "queue.csv", "report.html")
    )
    payments(100_000, seed=1, start="2024-01-01").write_csv(past)
    payments(20_000, seed=2, start="2024-01-31").write_csv(new)
    (folder / "costs.csv").write_text(_COSTS)
    print(f"Wrote two months of made-up card payments to {folder}.")
    _show("fit", past, "--target", "fraud", "-o", model)
    fit(past, target="fraud", output=model)
    _show("predict", model, new, "-o", scored)
    predict(model, [str(new)], scored)
    _show("decide", model, new, "--miss-cost", "amount", "--review-cost", _REVIEW_COST, "-o", queue)
    decide(model, [str(new)], "amount", str(_REVIEW_COST), queue)
    _show("report", model, new, "--miss-cost", "amount", "--review-cost", _REVIEW_COST, "-o", page)
    report(model, new, page, "amount", str(_REVIEW_COST))


def _show(*words: object) -> None:
    print(f"\n$ oddsmith {shlex.join(map(str, words))}", flush=True)
