"""The rectified linear unit, in place. A product with the gate keeps what is not finite from vanishing."""

from oddsmith.arrays import Array


def keep_where_positive(values: Array, gates: Array) -> None:
    values *= gates > 0


def rectify(values: Array) -> None:
    keep_where_positive(values, values)
