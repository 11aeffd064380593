"""From a scored file to the sections of its report."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit

from oddsmith.arrays import Array, Floats
from oddsmith.cli.amounts import amount_costs, cheapest_amounts
from oddsmith.cli.classified import Classified
from oddsmith.cli.console import about, note, working
from oddsmith.cli.costs import CostOptions
from oddsmith.cli.descriptions import describe_model
from oddsmith.cli.forecasts import Question, answer
from oddsmith.cli.outcomes import Outcomes
from oddsmith.cli.scoring import Scoring
from oddsmith.data.cells import label_of
from oddsmith.data.encoded import Encoded
from oddsmith.data.spelling import match_names
from oddsmith.decision.realised import Known
from oddsmith.errors import counted
from oddsmith.report.page import amounts
from oddsmith.report.page.assumed import assumed_section
from oddsmith.report.page.densities import densities_section
from oddsmith.report.page.influence import Influence, Subject
from oddsmith.report.page.money import money_section
from oddsmith.report.page.parts import Section, render
from oddsmith.report.page.scored import Scored
from oddsmith.report.page.trust import calibration_section, precision_section
from oddsmith.selection.copies import Cases
from oddsmith.selection.leaks import find_leaks
from oddsmith.tabulate import Grid, printable

_EXTREME, _MOST_DRIFTS = 1e-12, 8


class _Page:
    def __init__(self, scoring: Scoring, target: str | None) -> None:
        self._scoring, self.outcomes = scoring, Outcomes(scoring, target)
        self.name = self.outcomes.name or scoring.model.target_name_ or "the target"
        self.table = scoring.encoded
        self.facts, self.warnings = {"Model": describe_model(scoring.model)}, list(self.outcomes.notes)
        if self.outcomes.values is None:
            self.warnings.append(
                f"The file has no usable values of {self.name}, so nothing here is checked against what really "
                "happened. If they are under another name, give it with --target."
            )

    def look_for_leaks(self, target: Array, is_known: Array) -> None:
        cases = Cases.of(self.table.features, target, is_known.astype(np.float64))
        self.warnings += map(str, find_leaks(self.table, target, cases))

    def html(self, sections: list[Section], *tables: Grid) -> str:
        scoring = self._scoring
        schema, present = self.table.schema, scoring.source.columns
        used = {self.outcomes.name, *(present[at] for at in match_names(schema.names, present).values())}
        others = [name for name in present if name not in used and schema.named]
        assumed = assumed_section(self.table, self.facts, others, *tables)
        rows = counted(len(scoring.source), "row")
        subtitle = f"The model {scoring.model_file.name}, on the {rows} of {Path(scoring.source.name).name}"
        for warning in self.warnings:
            note(printable(f"warning: {warning}"))
        drifts = [f"Unlike training: {found}." for found in scoring.drifts[:_MOST_DRIFTS]]
        return render(f"Predicting {self.name}", subtitle, self.warnings + drifts, [*sections, assumed])


def page_for_classes(classified: Classified, options: CostOptions, target: str | None) -> str:
    scoring, event, model = classified.scoring, classified.event, classified.scoring.model
    page, costs = _Page(scoring, target), classified.costs(options) if options.words else None
    labels = [f"{page.name} = {label_of(label)}" for label in model.classes_.tolist()]
    weight, known = np.ones(len(scoring.source)), None
    if event is not None:
        page.facts["Event"] = labels[event]
    if model.base_rate is not None:
        page.facts["Base rate"] = f"the event's true share is taken to be {model.base_rate:g}"
    with about(scoring.source), working("Making the report"):
        if (classes := page.outcomes.values) is not None:
            known = Known.of(classes, event, model.base_rate)
            weight[known.rows] = known.weight
            page.look_for_leaks(np.maximum(classes, 0), classes >= 0)
            if np.array_equal(np.bincount(known.classes, minlength=len(labels)), model.class_weights_):
                page.warnings.append(
                    "These rows have the same class counts as the training rows. If they are those rows, the figures "
                    "flatter the model: make the report on rows that it has not seen."
                )
        scored = Scored(labels, event, classified.probabilities, known)
        shown = slice(None) if event is None else slice(event, event + 1)
        influence = Influence(Subject(partial(_log_odds, model, shown), labels[shown], True), page.table, weight)
        sections = [money_section(scored, costs, options.budget, model.base_rate)]
        if known is not None:
            sections += [calibration_section(scored, known), precision_section(scored, known)]
            sections.append(densities_section(scored, known, influence.strongest_numbers()))
        sections.append(influence.section())
    tables = [] if costs is None else [options.table(page.name)]
    return page.html(sections, *tables, *([model.summary().tried] if hasattr(model, "trials_") else []))


def _log_odds(model: Any, classes: slice, rows: Encoded) -> Floats:
    return logit(np.clip(model.predict_proba(rows.table)[:, classes], _EXTREME, 1 - _EXTREME))


def page_for_number(scoring: Scoring, costs: dict[str, str], target: str | None) -> str:
    rows, model = scoring.score("predict_distribution"), scoring.model
    page, each_cost = _Page(scoring, target), amount_costs(scoring, costs)
    asked = [Question(list(map(str, amounts.SHARES)), lambda some, _: some.quantile(amounts.SHARES).T)]
    if costs:
        asked.append(cheapest_amounts(*each_cost))
        page.facts["Costs"] = "each unit over costs {}, and each unit under costs {}".format(*costs.values())
    with about(scoring.source), working("Making the report"):
        found, outcomes = [column.to_numpy() for column in answer(rows, asked)], page.outcomes.values
        quantiles = np.column_stack(found[: len(amounts.SHARES)])
        forecasts = amounts.Forecasts(page.name, quantiles, outcomes, bool(rows.support.step))
        subject = Subject(lambda some: model.predict_distribution(some.table).quantile([0.5]), [page.name], False)
        influence = Influence(subject, page.table, np.ones(len(rows)))
        sections = [amounts.cost_section(forecasts, amounts.Amounts(*found[-2:], *each_cost) if costs else None)]
        if outcomes is not None:
            page.look_for_leaks(outcomes, np.isfinite(outcomes))
            sections.append(amounts.coverage_section(forecasts))
        sections += [amounts.fan_section(forecasts, influence.strongest_numbers()), influence.section()]
    return page.html(sections)
