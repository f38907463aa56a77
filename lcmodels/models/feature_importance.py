"""Each variable's effect on a fitted model: its importance, and the bias that arises when it is missing.

`values` is a sample of loans, of shape (variables, loans).
"""

import numpy as np

from lcmodels.arrays import Array
from lcmodels.models.registry import Model
from lcmodels.preprocessing.encoder import Encoder
from lcmodels.preprocessing.variables import GRADE_COLUMNS

_MAX_MISSING_SHARE = 0.02  # Only a variable that was missing less often in training gets an offset.
_REQUIRED_COLUMNS = ("term", "int_rate")


def measure_importance(model: Model, encoder: Encoder, values: Array) -> Array:
    """Return, per variable, the mean absolute change in the first margin when it takes its reference value."""
    variants = np.repeat(values[:, None], len(values) + 1, axis=1)
    for index, variable in enumerate(encoder.variables):
        mask = ~np.isnan(values[index]) | encoder.has_missing_indicator(variable)
        variants[index, index, mask] = variable.reference_value
    margins = _predict_variant_margins(model, encoder, variants)[0]
    changes = np.abs(margins[:-1] - margins[-1]).mean(axis=1)
    return np.where(changes > 1e-6, changes, 0)  # A smaller change is rounding error.


def estimate_missing_offsets(model: Model, encoder: Encoder, values: Array) -> Array:
    """Return the offsets, of shape (margins, variables), that restore the mean risk when a variable is missing.

    Imputed loans vary less than real ones, so they appear safer. Variables are removed cumulatively, in the order in
    which files tend to lack them (last column first, grades last), so the offsets are additive.
    """
    order = [
        index
        for index, variable in reversed(list(enumerate(encoder.variables)))
        if variable.name not in _REQUIRED_COLUMNS and not encoder.has_missing_indicator(variable)
    ]
    order.sort(key=lambda index: encoder.variables[index].name in GRADE_COLUMNS)
    offset_indices, variants, masked = [], [values], values.copy()
    for index in order:
        masked[index] = np.nan
        if encoder.variables[index].missing_share < _MAX_MISSING_SHARE:
            offset_indices.append(index)
            variants.append(masked.copy())
    log_mean_risks = np.log(np.exp(_predict_variant_margins(model, encoder, np.stack(variants, axis=1))).mean(axis=2))
    offsets = np.zeros((len(log_mean_risks), len(values)))
    offsets[:, offset_indices] = -np.diff(log_mean_risks)
    return offsets


def _predict_variant_margins(model: Model, encoder: Encoder, variants: Array) -> Array:
    """Map (variables, variants, loans) to (margins, variants, loans)."""
    return model.predict_margins(encoder.encode(variants.reshape(len(variants), -1))).reshape(-1, *variants.shape[1:])
