"""The reasons for which a ranking or an order does not buy a loan."""

from enum import Enum

import numpy as np

from lcmodels.arrays import Array


class Exclusion(Enum):
    """A reason not to buy a loan. The value is display text that follows a count, as in "12 below M"."""

    CONTRADICTORY = "whose fields contradict each other"
    UNKNOWN_GRADE = "of a grade that the model does not know"
    NOT_BIDDABLE = "that cannot be bid on"
    ALREADY_INVESTED = "already invested in"
    OUTSIDE_TOP_SHARE = "outside the best share"
    BELOW_THRESHOLD = "below M"
    FILTERED_OUT = "outside the filters"
    MISSING_ID = "without an id to check"
    ALREADY_HELD = "already held"
    FULLY_FUNDED = "already fully funded"
    REMAINDER_BELOW_NOTE = "with less than a note left unfunded"
    BELOW_THRESHOLD_REPRICED = "below M at your price and fee"
    NONPOSITIVE_RETURN = "predicted to lose money"


type ExclusionMasks = dict[Exclusion, Array]


def apply_exclusions(masks: ExclusionMasks, row_count: int) -> tuple[Array, list[str]]:
    """Return the mask of rows that no mask excludes, and each reason's count as text. A row counts once."""
    mask, exclusions = np.ones(row_count, dtype=bool), []
    for reason, is_excluded in masks.items():
        if count := np.sum(is_excluded & mask):
            exclusions.append(f"{count:,} {reason.value}")
        mask &= ~is_excluded
    return mask, exclusions
