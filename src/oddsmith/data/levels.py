"""Category codes, and how a label finds its level."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.cells import Text
from oddsmith.data.spelling import level_key, level_value

UNSEEN, MISSING, FIRST_LEVEL = range(3)


class LevelCoder:
    def __init__(self, levels: Sequence[str]) -> None:
        self._by_spelling = {level: code for code, level in enumerate(levels, FIRST_LEVEL)}
        self._dtype = np.min_scalar_type(FIRST_LEVEL + len(levels))

    @cached_property
    def _by_key(self) -> dict[str | None, int]:
        return {level_key(level): code for level, code in self._by_spelling.items()}

    @cached_property
    def _by_value(self) -> dict[Decimal | None, int]:
        """Levels that spell a number which no other level spells."""
        values = {code: level_value(key) for key, code in self._by_key.items() if key is not None}
        counts = Counter(values.values())
        return {value: code for code, value in values.items() if value is not None and counts[value] == 1}

    def code(self, label: str) -> int:
        if code := self._by_spelling.get(label):
            return code
        if (key := level_key(label)) is None:
            return MISSING
        return self._by_key.get(key) or self._by_value.get(level_value(key), UNSEEN)

    def encode(self, text: Text) -> Array:
        return text.expand([self.code(label) for label in text.labels], MISSING, self._dtype)
