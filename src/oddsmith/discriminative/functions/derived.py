"""What the expansions that derive new numbers have in common."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from oddsmith.arrays import Floats, Indices, as_dense
from oddsmith.data.block import Block
from oddsmith.data.column import Column, Kind
from oddsmith.data.mapped import MappedSource
from oddsmith.data.profile import Profile, profile_of
from oddsmith.data.schema import Schema
from oddsmith.data.source import Source
from oddsmith.devices import beside, namespace
from oddsmith.discriminative.design import Design
from oddsmith.discriminative.functions.linear import Expansion
from oddsmith.errors import InputError
from oddsmith.kernels.expansions import SPARE

MAX_FEATURES = 50_000


def check_width(n_features: int, what: str, remedy: str) -> None:
    if n_features > MAX_FEATURES:
        count = f"{n_features:,}" if n_features < 10**15 else f"over 10^{len(str(n_features)) - 1}"
        raise InputError(f"{what} has {count} terms, which is past the limit of {MAX_FEATURES:,}; {remedy}")


class Derived(Expansion, ABC):
    """A subclass writes its features into a tile, after `hidden` columns of working."""

    hidden = 0
    carriers: Indices  # For each numeric column, the feature that is missing where it is.

    @abstractmethod
    def _fill(self, block: Block, tile: Floats) -> None: ...

    @abstractmethod
    def in_data_units(self, intercepts: Floats, slopes: Floats) -> tuple[Floats, Floats]: ...

    def _state(self) -> dict[str, Any]:
        return {}

    def tile(self, block: Block) -> Floats:
        """The working and the features, with no value missing."""
        tile = namespace(block.numbers).empty((len(block.numbers), self.hidden + len(self.names) + SPARE))
        self._fill(block, tile)
        return tile

    def apply(self, block: Block) -> Block:
        block = block._replace(numbers=as_dense(block.numbers))
        numbers, gaps = self.tile(block)[:, self.hidden : self.hidden + len(self.names)], self.inputs.gaps
        if gaps.size:
            rows, columns = np.isnan(block.numbers[:, gaps]).nonzero()
            numbers[rows, beside(self.carriers[gaps], columns)[columns]] = np.nan
        return block._replace(numbers=numbers if numbers.shape[1] > 1 else numbers.copy())

    def expanded(self, source: Source) -> Source:
        return MappedSource(source, self.apply, self.hidden + len(self.names))

    def _schema(self) -> Schema:
        return Schema([*(Column(name, Kind.NUMBER) for name in self.names), *self.inputs.schema.categorical], True)

    def design(self, source: Source) -> Design:
        schema = self._schema()
        return self._design(schema, profile_of(source, schema, self.inputs.n_classes))

    def _design(self, schema: Schema, profile: Profile) -> Design:
        return Design(schema, profile, origins=self.origins, extra_cost=0.4 * len(self.names))

    def restored_design(self, state: dict[str, Any]) -> Design:
        schema, profile = self._schema(), Profile(**state["profile"])
        profile.check(schema, self.inputs.n_classes)
        return self._design(schema, profile)

    def to_state(self, design: Design) -> dict[str, Any]:
        return self._state() | {"profile": design.profile._asdict()}
