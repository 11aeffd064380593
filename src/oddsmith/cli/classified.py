"""The columns that `predict` and `decide` add for a model of classes."""

from typing import Any

import numpy as np
import polars as pl

from oddsmith.arrays import Floats
from oddsmith.cli.costs import CostOptions, no_event
from oddsmith.cli.scoring import Scoring
from oddsmith.data.target import find_class
from oddsmith.decision.plan import Costs
from oddsmith.errors import InputError

_REASON_CELLS = 20_000_000


class Classified:
    """Adds each class's probability and the likeliest class to a scoring."""

    def __init__(self, scoring: Scoring, base_rate: float | None, positive: str | None) -> None:
        self.scoring, self._model, self._classes = scoring, scoring.model, scoring.model.classes_.tolist()
        event = self._model.event_ if positive is None else positive
        self.event = None if event is None else find_class(self._model.classes_, event)
        if base_rate is not None:
            self._model.set_base_rate(base_rate, self.event_label)
        self.probabilities: Floats = scoring.score("predict_proba")
        self.chances = None if self.event is None else self.probabilities[:, self.event]
        scoring.added += [pl.Series(f"p_{label}", self.probabilities[:, k]) for k, label in enumerate(self._classes)]
        scoring.added.append(pl.Series("prediction", self._classes).gather(self.probabilities.argmax(axis=1)))

    @property
    def event_label(self) -> Any:
        if self.event is None:
            raise no_event(self._model.classes_)
        return self._classes[self.event]

    def costs(self, options: CostOptions) -> Costs:
        classes, totals = self._model.classes_, self._model.class_weights_
        return options.read(self.scoring.source, self.scoring.numbers, classes, totals, self.event)

    def add_reasons(self, count: int | None, for_event: bool) -> None:
        """Of two classes they are for the event; of more, for the prediction unless `for_event`."""
        if count is None:
            return
        if not (is_linear := hasattr(self._model, "coef_")) and not hasattr(self._model, "trials_"):
            file = self.scoring.model_file
            raise InputError(
                f"--reasons needs an auto, logistic, polynomial or spline model, and {file} is none of those"
            )
        encoded, n_rows = self.scoring.encoded, len(self.scoring.source)
        added = self.scoring.added
        width = self._model.coef_.size if is_linear else self._model.n_features_in_ * len(self._classes)
        step = max(_REASON_CELLS // max(width, 1), 1)
        with self.scoring.working("Finding reasons"):
            runs = (encoded.at(np.arange(start, min(start + step, n_rows))) for start in range(0, n_rows, step))
            parts = [self._model.reasons(run.table).top(count, self.event if for_event else None) for run in runs]
        names, amounts = (np.concatenate(each) for each in zip(*parts, strict=True))
        if len(self._classes) == 2 and self.event_label != self._model.event_:
            amounts = -amounts
        for rank in range(amounts.shape[1]):
            counts = pl.Series(amounts[:, rank] != 0)  # What adds nothing is no reason.
            added.append(pl.Series(f"reason_{rank + 1}", names[:, rank].tolist(), pl.String).set(~counts, None))
            added.append(pl.Series(f"reason_{rank + 1}_log_odds", amounts[:, rank]).set(~counts, None))
