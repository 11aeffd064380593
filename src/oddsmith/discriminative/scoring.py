"""A linear model's output for a block."""

from oddsmith.arrays import Floats
from oddsmith.data.block import Block, unusable_number
from oddsmith.devices import namespace
from oddsmith.discriminative.design import Design
from oddsmith.kernels import linear


def score_block(design: Design, theta: Floats, output: int, block: Block, out: Floats | None = None) -> Floats:
    """Scores, probabilities or their logs, with a column a class."""
    if out is None:
        out = namespace(block.numbers).empty((len(block.numbers), design.n_classes))
    bad_row = linear.predict(block.numbers, block.codes, design.layout, theta, output, out)
    if bad_row >= 0:
        raise unusable_number(design.schema, block, bad_row, bad_row + 1)
    return out
