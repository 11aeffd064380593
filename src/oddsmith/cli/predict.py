"""`oddsmith predict`"""

from oddsmith.cli.console import load_kernels, note
from oddsmith.cli.options import BaseRate, DataFile, ModelFile, Positive, Reasons, Results
from oddsmith.errors import counted


def predict(
    model: ModelFile,
    data: DataFile,
    output: Results = None,
    base_rate: BaseRate = None,
    positive: Positive = None,
    reasons: Reasons = None,
) -> None:
    """Add each class's probability, and the likeliest class, to every row."""
    load_kernels()
    from oddsmith.cli.scoring import Scoring

    scoring = Scoring(model, data, output, base_rate, positive)
    scoring.add_reasons(reasons, for_event=False)
    scoring.write()
    if output is not None:
        note(f"Scored {counted(len(scoring.frame), 'row')} into {output}.")
