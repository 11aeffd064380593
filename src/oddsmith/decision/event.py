"""Which class is the event."""

from typing import Any

from oddsmith.arrays import Array, Floats
from oddsmith.data.target import find_class, reads_as_no_and_yes
from oddsmith.decision.base_rate import check_rate
from oddsmith.errors import InputError, listed


def find_event(classes: Array, class_weights: Floats, positive: Any, base_rate: float | None) -> int | None:
    if base_rate is not None:
        check_rate(base_rate)
    if positive is not None:
        return find_class(classes, positive)
    # Among labels such as "fraud" and "ok", the second in sorted order is no guide to which is the event.
    if base_rate is not None and (len(classes) > 2 or not _second_is_plainly_the_event(classes, class_weights)):
        raise InputError(f"a base rate needs `positive` to say which of {listed(classes.tolist())} is the event")
    return 1 if len(classes) == 2 else None


def _second_is_plainly_the_event(classes: Array, class_weights: Floats) -> bool:
    return reads_as_no_and_yes(classes) or class_weights[1] < class_weights[0]
