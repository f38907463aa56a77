"""Deciding which values of a table's target column mean default."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from lcmodels.exceptions import InputError, Remedy
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Target
from lcmodels.loans.categories import normalize_whitespace
from lcmodels.loans.columns import split_words
from lcmodels.loans.statuses import CHARGED_OFF, PAID, parse_target_status

_ANY_LOSS = "above 0"  # the documented default_value of a loss column
_MAJORITY_SHARE = 0.6
_MAX_STRAY_SHARE = 0.01  # of rows
_MAX_CODE_COUNT = 20  # distinct values in a target of status codes
_TRUE_VALUES = {"1", "yes", "y", "true", "t"}
_FALSE_VALUES = {"0", "-1", "no", "n", "false", "f"}
# Patterns over split_words(column_name). A negation is a separate word, or the prefix of an outcome word.
_NEGATION = re.compile(r"\b(is)?(not?|non|un|never)( |(?=(fully)?(re)?pa[iy]|good|approved|bad|default))")
_REPAYMENT_WORD = re.compile(r"paid(off|back|infull)?\b|good(loan)?\b|repay|approved\b|\bcreditab")
_DEFAULT_WORD = re.compile(r"\b(is|not?|non)?(bad|default(s|ed)?|loss)\b")

# Target value -> 1 (default), 0 (repaid) or the loss amount; NaN for an open loan. Stray values have no entry.
type Labels = dict[str, float]


class AmbiguousTargetError(InputError):
    """The data does not determine which value of the target column means default.

    Attributes:
        values: The candidates for default_value.
    """

    def __init__(self, message: str, values: Iterable[str] = ()) -> None:
        super().__init__(message, remedies=[Remedy.DEFAULT_VALUE])
        self.values = tuple(values)


def resolve_target(
    counts: pd.Series, column_name: str, default_value: str | None, file_name: str
) -> tuple[Labels, Target]:
    """Return the label of each value of a target column, and the definition of default.

    Raises AmbiguousTargetError if the user must say which value means default.

    Args:
        counts: The row count of each value, indexed by its text in lower case.
        default_value: The user's choice, if any: a value, a comma-separated list of values, or "above 0".
    """
    counts = counts[counts > 0].sort_index().sort_values(ascending=False, kind="stable")
    location, values = f"{file_name}: the column {column_name}", list(counts.index)
    loss_target = Target(column_name, _ANY_LOSS, is_loss=True)
    if default_value == _ANY_LOSS:
        return _label_losses(counts, location), loss_target
    defaults = _match_default_values(values, default_value, location) if default_value is not None else []
    if len(values) > 2 and (labels := _label_statuses(counts, defaults)):
        return labels, _make_target(labels, column_name)
    stray_count = counts.iloc[2:].sum()
    max_stray_count = min(max(_MAX_STRAY_SHARE * counts.sum(), 1), counts.iloc[1] / 10) if len(values) > 2 else -1
    if len(values) == 2 or (stray_count <= max_stray_count and set(defaults) <= set(values[:2])):
        default = defaults[0] if defaults else _infer_default_value(counts.iloc[:2], column_name, location)
        labels = {default: 1, values[1] if default == values[0] else values[0]: 0}
        return labels, _make_target(labels, column_name)
    if defaults and (len(values) <= _MAX_CODE_COUNT or len(values) == len(defaults) + 1):
        # Every other value means repaid, except a status of an open loan.
        labels = {value: float(value in defaults) for value in values}
        labels |= {value: np.nan for value in values if value not in defaults and np.isnan(_parse_label(value) or 0)}
        if 0 in labels.values():
            return labels, _make_target(labels, column_name)
    if len(values) > 2 and not defaults and _is_loss_column(counts):
        if counts["0"] < (1 - _MAJORITY_SHARE) * counts.sum():
            cause = f"{location} is above 0 in most rows, though most loans are usually repaid."
            raise _make_ambiguity_error(cause, [_ANY_LOSS])
        return _label_losses(counts, location), loss_target
    raise InputError(
        f"{location} has {len(values):,} different values ({format_truncated_list(values, 3)}). A target has two, or "
        "a loan's usual statuses, or is a loss that is 0 for a repaid loan. Choose another column or, of up to "
        f"{_MAX_CODE_COUNT} codes, list those that mean default, such as B,D.",
        remedies=[Remedy.TARGET, Remedy.DEFAULT_VALUE],
    )


def _make_target(labels: Labels, column_name: str) -> Target:
    defaults, repaid = (", ".join(value for value in labels if labels[value] == label) for label in (1, 0))
    return Target(column_name, defaults, is_loss=False, other=repaid)


def _make_ambiguity_error(cause: str, values: list[str]) -> AmbiguousTargetError:
    return AmbiguousTargetError(f"{cause} Say which value means default: {' or '.join(values)}.", values)


def _match_default_values(values: list[str], default_value: str, location: str) -> list[str]:
    """Return the values that default_value names. Raise InputError if that is none or all of them."""
    default_value = normalize_whitespace(default_value).casefold()
    requested = [default_value] if default_value in values else [part.strip() for part in default_value.split(",")]
    if not (matches := [value for value in values if value in requested or value + ".0" in requested]):
        choices = " or ".join(values) if len(values) == 2 else f"from {format_truncated_list(values)}"
        raise InputError(f"{location} has no value {default_value}. Choose {choices}.")
    if matches == values:
        raise InputError(
            f"{location} has only {format_truncated_list(values)}, so every loan would be a default. Add loans that "
            "repaid."
        )
    return matches


def _parse_label(value: str) -> float | None:
    """Return 1, 0 or NaN for a status word of a defaulted, repaid or open loan; None for any other value."""
    status = parse_target_status(value) if len(value) > 2 and value not in _TRUE_VALUES | _FALSE_VALUES else None
    return None if status is None else {CHARGED_OFF: 1.0, PAID: 0.0}.get(status, np.nan)


def _label_statuses(counts: pd.Series, defaults: list[str]) -> Labels | None:
    """Return the labels if all but a few rows hold status words and both outcomes occur; otherwise None."""
    parsed = {value: 1.0 if value in defaults else _parse_label(value) for value in counts.index}
    labels = {value: label for value, label in parsed.items() if label is not None}
    has_few_strays = counts.drop(list(labels)).sum() <= _MAX_STRAY_SHARE * counts.sum()
    return labels if has_few_strays and {0, 1} <= set(labels.values()) else None


def _infer_default_value(counts: pd.Series, column_name: str, location: str) -> str:
    """Return which of two values, sorted by descending count, means default, or raise AmbiguousTargetError.

    Status words decide it. Codes and booleans must be consistent with defaults being the minority.
    """
    majority, minority = values = list(counts.index)
    for value, other_value in ((majority, minority), (minority, majority)):
        label, other_label = _parse_label(value), _parse_label(other_value)
        if (label == 1 and other_label != 1) or (other_label == 0 and label is None):
            return value
    shares = counts / counts.sum()
    positive = next(
        (value for value in values if value in _TRUE_VALUES or ("0" in values and re.fullmatch(r"[1-9]\d*", value))),
        None,
    )
    if any(_parse_label(value) is not None for value in values):
        cause = f"{location} has the values {majority} and {minority}, and neither says default."
    elif positive and shares[positive] > _MAJORITY_SHARE:
        cause = f"{location} is {positive} in {shares[positive]:.0%} of the rows, so {positive} may well mean repaid."
    elif positive and _is_named_for_repayment(column_name):
        cause = f"{location} is named as if {positive} meant repaid."
    elif positive and _FALSE_VALUES & set(values):
        return positive
    elif shares[majority] > _MAJORITY_SHARE:
        return minority
    else:
        cause = f"{location} is {majority} about as often as {minority}."
    raise _make_ambiguity_error(cause, sorted(values))


def _is_named_for_repayment(column_name: str) -> bool:
    """Return whether true in this column reads as repaid: account_repaid and no_default, but not not_fully_paid."""
    name = split_words(column_name)
    is_negated = bool(_NEGATION.search(name))
    return is_negated if _DEFAULT_WORD.search(name) else bool(_REPAYMENT_WORD.search(name)) and not is_negated


def _parse_amounts(counts: pd.Series) -> pd.Series:
    return pd.Series(pd.to_numeric(counts.index, errors="coerce"), counts.index, dtype=float)


def _is_loss_column(counts: pd.Series) -> bool:
    """Return whether the mode is 0 and the rest is mostly positive. A few loans recover more than they owed."""
    amounts = _parse_amounts(counts)
    gain_count, loss_count, stray_count = (counts[mask].sum() for mask in (amounts < 0, amounts > 0, amounts.isna()))
    return counts.index[0] == "0" and gain_count <= loss_count / 4 and stray_count <= _MAX_STRAY_SHARE * counts.sum()


def _label_losses(counts: pd.Series, location: str) -> Labels:
    amounts = _parse_amounts(counts)
    if counts[amounts.isna()].sum() > _MAX_STRAY_SHARE * counts.sum():
        examples = format_truncated_list(list(counts.index[amounts.isna()]), 3)
        raise InputError(f"{location} should hold losses, but has {examples}.")
    return amounts[np.isfinite(amounts)].clip(lower=0).to_dict()
