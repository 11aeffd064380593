"""A fitted blend, as a score function of the table's own columns."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.data.block import Block
from oddsmith.data.encoded import Encoded
from oddsmith.data.profile import Profile
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import Source
from oddsmith.devices import beside
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.inference.findings import Findings
from oddsmith.discriminative.models import Scorer
from oddsmith.errors import InputError
from oddsmith.kernels.linear import from_scores
from oddsmith.selection.auto.members import Member, member_from_state
from oddsmith.selection.auto.pooling import evidence
from oddsmith.selection.auto.ties import Ties

ROW_COST, WIDTH = 2_000.0, 32  # Rough nanoseconds for a row, and the numbers' worth of work that it is.


class Blend:
    """`inputs` is of the table's columns, and `extended` of those with the ties' levels, which the members read."""

    def __init__(
        self,
        schema: Schema,
        ties: Ties,
        extended: Design,
        members: list[Member],
        weights: Floats,
        offsets: Floats,
        findings: Findings,
    ) -> None:
        self.ties, self._extended, self.members, self.findings = ties, extended, members, findings
        self.weights, self._offsets, profile = weights, offsets, extended.profile
        self.inputs = Design(schema, profile._replace(code_weights=profile.code_weights[: schema.code_starts[-1]]))
        self.repeated_values: Mapping[int, Floats] = ties.values
        self._log_shares = np.log(profile.class_weights / extended.total_weight)

    def scores(self, rows: Encoded) -> Floats:
        """Of rows with the ties' levels: a column for each class or, of two, the second's log-odds."""
        scores = np.tile(self._offsets, (rows.features.n_rows, 1))
        for weight, member in zip(self.weights, self.members, strict=True):
            scores += weight * evidence(member.log_probabilities(rows), self._log_shares)
        return np.diff(scores) if scores.shape[1] == 2 else scores

    def extended(self, block: Block) -> Encoded:
        return self.ties.added_to(Features(len(block.numbers), block.numbers, list(block.codes)))

    def scores_of(self, block: Block) -> Floats:
        try:
            return self.scores(self.extended(block))
        except InputError as error:
            error.row = None if error.row is None else block.first_row + error.row
            raise

    def scorer(self, shifts: Floats) -> Scorer:
        return partial(self._score, shifts)

    def _score(self, shifts: Floats, output: int, source: Source) -> Floats:
        def fill(block: Block, out: Floats) -> None:
            if len(out):
                from_scores(beside(self.scores_of(block.on_host()), out), shifts, output, out)

        return source.widened(WIDTH).map(fill, self.inputs.n_classes, ROW_COST)

    def to_state(self) -> dict[str, Any]:
        return {
            "ties": self.ties.to_state(),
            "profile": self._extended.profile._asdict(),
            "members": {str(number): member.to_state() for number, member in enumerate(self.members)},
            "weights": self.weights,
            "offsets": self._offsets,
            "findings": self.findings.to_state(),
        }

    @classmethod
    def from_state(cls, schema: Schema, n_classes: int, state: dict[str, Any]) -> Self:
        ties, profile = Ties.from_state(schema, state["ties"]), Profile(**state["profile"])
        profile.check(ties.schema, n_classes)
        extended = Design(ties.schema, profile)
        members = [member_from_state(extended, each) for each in state["members"].values()]
        if state["weights"].shape != (len(members),) or state["offsets"].shape != (n_classes,):
            raise ValueError("the weights do not match the members")
        findings = Findings.from_state(state["findings"], len(schema.numeric), (0,))
        return cls(schema, ties, extended, members, state["weights"], state["offsets"], findings)
