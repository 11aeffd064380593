"""A table that has been read once, for many models to fit and score parts of."""

from typing import NamedTuple, Never, Self

from oddsmith.arrays import Array
from oddsmith.data.schema import Features, Schema
from oddsmith.data.source import MemorySource
from oddsmith.data.table import Table


def used_columns(schema: Schema) -> Schema:
    if not schema.left_out:
        return schema
    return Schema([column for column in schema.columns if column not in schema.left_out], schema.named)


class Encoded(NamedTuple):
    schema: Schema
    features: Features

    @classmethod
    def of_used_columns(cls, schema: Schema, features: Features) -> Self:
        return cls(used_columns(schema), features)

    def at(self, rows: Array) -> Encoded:
        return Encoded(self.schema, MemorySource(self.features).features_at(rows))

    @property
    def table(self) -> Table:
        """What any of our estimators takes as `X`, with no reading left to do."""
        return Table(self.schema.names, self.features.n_rows, len(self.schema.columns), _no_cells, encoded=self)


def _no_cells(position: int, as_labels: bool) -> Never:
    raise TypeError("an encoded table has no cells")
