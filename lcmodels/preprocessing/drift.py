"""Distribution drift between a model's training loans and new loans."""

import numpy as np
import pandas as pd
from msgspec import Struct

from lcmodels.arrays import subsample_rows
from lcmodels.preprocessing.variables import GRADE_COLUMNS, Variable

_DRIFT_THRESHOLD = 0.5  # of the stability index; by convention, 0.25 is already a large shift
_MIN_LOAN_COUNT = 30


class Drift(Struct, frozen=True):
    """The shift in one column's distribution."""

    column: str
    stability_index: float  # the population stability index, minus an allowance for sampling noise
    direction: str  # for display, such as "higher"


def find_drifted_columns(variables: list[Variable], loans: pd.DataFrame) -> list[Drift]:
    """Return the columns whose stability index exceeds 0.5, in descending order."""
    return [drift for drift in measure_drift(variables, loans) if drift.stability_index > _DRIFT_THRESHOLD]


def measure_drift(variables: list[Variable], loans: pd.DataFrame) -> list[Drift]:
    """Return the drift of each variable that has at least 30 values in loans, in descending order."""
    sample, drifts = subsample_rows(loans, 50_000), []
    for variable in variables:
        values = variable.read(sample)
        value_count = int(np.sum(~np.isnan(values)))
        if value_count < _MIN_LOAN_COUNT:
            continue
        min_share = 0.5 / min(value_count, 200)
        expected = np.maximum(variable.shares, min_share)
        actual = np.maximum(variable.compute_bin_shares(values), min_share)
        noise = 2 * len(expected) / value_count
        stability_index = max(float((actual - expected) @ np.log(actual / expected)) - noise, 0.0)
        is_higher = (actual / actual.sum() - expected / expected.sum()) @ np.arange(len(actual)) > 0
        directions = ("safer", "riskier") if variable.name in GRADE_COLUMNS else ("lower", "higher")
        direction = "another mix" if variable.levels else directions[int(is_higher)]
        drifts.append(Drift(variable.name, stability_index, direction))
    return sorted(drifts, key=lambda drift: -drift.stability_index)
