"""From the options of `compare` to its arguments."""

from pathlib import Path
from typing import Any, cast

import numpy as np

from oddsmith.cli.assumptions import rows_in_words
from oddsmith.cli.console import about, stdout_to_stderr, working
from oddsmith.cli.costs import CostOptions
from oddsmith.cli.entrants import named_models
from oddsmith.cli.training import Roles, choose_event, read_training
from oddsmith.data.encoded import Encoded
from oddsmith.data.files.options import Reading
from oddsmith.data.files.scan import Scan
from oddsmith.data.inference import infer_schema
from oddsmith.data.target import find_class
from oddsmith.errors import InputError
from oddsmith.selection.catalogue import Task
from oddsmith.selection.comparing.compare import compare
from oddsmith.selection.comparing.comparison import Comparison


class Contest:
    """No test row shares its group with a training row, so the group's column is not one to predict from."""

    def __init__(
        self, path: Path, reading: Reading, roles: Roles, task: Task | None, group: str | None, time: str | None
    ) -> None:
        self.training = training = read_training(path, reading, roles, task, None, group)
        self._source = source = cast(Scan, training.source)
        self._splitting: dict[str, Any] = {}
        with about(training.source), working(f"Reading {training.source}"):
            for parameter, name in {"groups": group, "time": time}.items():
                if name is not None:
                    if (name := training.source.find(name)) == training.roles.target:
                        raise InputError("two options name it, and a column has one role", column=name)
                    self._splitting[parameter] = source.table([name])
            self._table = Encoded(*infer_schema(training.features)).table

    def run(
        self,
        names: list[str] | None,
        costs: CostOptions,
        positive: str | None,
        base_rate: float | None,
        folds: int,
        seed: int,
    ) -> Comparison:
        training, settings = self.training, dict[str, Any]()
        models = None if names is None else named_models(names, training.task)
        if training.task is Task.CLASSIFICATION:
            with about(training.source):
                settings = {"positive": choose_event(training, positive, base_rate)[0], "base_rate": base_rate}
            if costs.words:
                event = None if settings["positive"] is None else find_class(training.classes, settings["positive"])
                totals = training.class_rows.astype(np.float64)
                settings["cost"] = costs.read(self._source, self._source.numbers, training.classes, totals, event)
        settings |= self._splitting | {"folds": folds, "task": training.task, "random_state": seed}
        with about(training.source), working("Comparing"), stdout_to_stderr():
            comparison = compare(self._table, training.labels, models, sample_weight=training.weight, **settings)
        comparison.facts["Target"], comparison.facts["Rows"] = training.roles.target, rows_in_words(training)
        if training.task is Task.CLASSIFICATION and not costs.words:
            comparison.notes.append(
                "For the cost of each model's decisions, add --miss-cost and --review-cost, or --costs."
            )
        return comparison
