"""Detecting interest-only and balloon loans, which the level-payment schedule would value wrongly."""

import re

import numpy as np
import polars as pl

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.finance.schedule import compute_installment
from lcmodels.formatting import format_count
from lcmodels.io.parsing.contradictions import INSTALLMENT_TOLERANCE, matches_installment
from lcmodels.io.parsing.layout import Layout
from lcmodels.io.parsing.totals import DropMasks, Values, get_amount_lent, has_status
from lcmodels.io.tabular.cells import Cells
from lcmodels.loans.book import FileReport, OutOfScopeReason
from lcmodels.loans.columns import CUSTOM_PREFIX, is_known_unused_column, split_words
from lcmodels.loans.statuses import CURRENT

_MIN_PAYMENT_COUNT = 3  # after which a level-payment loan has repaid some principal
_NON_LEVEL = r"interest[\W_]?only|bullet|bllt|balloon|partial(ly)?[\W_]?amorti[sz]\w*|non[\W_]?amorti[sz]\w*"
_NON_LEVEL_VALUE = rf"(?i)^\s*({_NON_LEVEL})([\W_]?(loan|payment|repayment))?\s*$"
# Patterns over split_words(column_name).
_TYPE_NAME = re.compile(r"\b(amort[a-z]*|(repayment|payment|schedule|loan|product) (type|method))\b")
_FLAG_NAME = re.compile(rf"(is |has )?({_NON_LEVEL}|io)( (flag|indicator|loan|payment|amount))*")


def find_amortization_columns(layout: Layout, head: pl.DataFrame) -> dict[str, str]:
    """Return, by column index, the pattern of the cells that declare a loan not to be level-payment."""
    standard_locations = [location for name, location in layout.locations.items() if not name.startswith(CUSTOM_PREFIX)]
    used_indices = {index for location in standard_locations for index in location.indices}
    patterns = {}
    for index, column_name in ((str(index), name) for index, name in enumerate(layout.header)):
        words = split_words(column_name)
        if index in used_indices or is_known_unused_column(column_name):
            continue
        if _FLAG_NAME.fullmatch(words):
            patterns[index] = r"(?i)^\s*(y|yes|t|true|\$?[1-9][\d.,]*)\s*$"
        elif _TYPE_NAME.search(words):
            patterns[index] = rf"{_NON_LEVEL_VALUE}|^\s*(io|partial)\s*$"
        elif head[index].str.contains(_NON_LEVEL_VALUE).any():
            patterns[index] = _NON_LEVEL_VALUE
    return patterns


def find_declared_non_level_loans(cells: Cells, patterns: dict[str, str], header: list[str]) -> DropMasks:
    """Return the masks of the loans whose cell matches its column's pattern."""
    masks: DropMasks = {}
    for index, pattern in patterns.items():
        column = cells.texts[index] if index in cells.texts else pl.Series(cells.numbers[index])
        reason = f"interest-only or balloon payments, by the column {header[int(index)]}"
        masks[OutOfScopeReason(reason)] = column.cast(pl.String).str.contains(pattern).fill_null(False).to_numpy()
    return masks


def find_unamortized_loans(values: Values, last_payments: Array | None, report: FileReport) -> DropMasks:
    """Return the mask of current loans that pay and yet owe their whole amount.

    last_payments is last_pymnt_d as the file states it. Without it a loan may merely be late, and gets a warning.

    Raises InputError if most of the file is such loans.
    """
    if (lent := get_amount_lent(values)) is None or not {"out_prncp", "int_rate", "term"} <= set(values):
        return {}
    issue_months, is_current = values.get("issue_d", np.nan), has_status(values, CURRENT)
    has_full_balance = is_current & (values["out_prncp"] >= lent * 0.9999)
    payment_count = (np.nan if last_payments is None else last_payments) - issue_months
    mask = has_full_balance & (payment_count >= _MIN_PAYMENT_COUNT)
    if "installment" in values:
        stated, level = values["installment"], lent * compute_installment(values["int_rate"], values["term"])
        pays_interest = matches_installment(lent * values["int_rate"] / 12, stated)
        mask |= has_full_balance & pays_interest & (level > stated * (1 + 2 * INSTALLMENT_TOLERANCE))
    is_seasoned = is_current & (values.get("age", values.get("snapshot", np.nan) - issue_months) > _MIN_PAYMENT_COUNT)
    is_suspect = has_full_balance & is_seasoned
    if is_suspect.sum() > is_seasoned.sum() / 2:
        raise _make_non_level_error(
            report.name, "repaid no principal after months of being current, as interest-only loans do"
        )
    if count := int(np.sum(is_suspect & ~mask)):
        report.warnings.append(
            f"Current, but with no principal repaid after over {_MIN_PAYMENT_COUNT} months: "
            f"{format_count(count, 'loan')}. They count as level-payment loans; remove any that are interest-only."
        )
    return {OutOfScopeReason("interest-only payments, which have repaid no principal"): mask}


def validate_level_payments(masks: DropMasks, file_name: str) -> None:
    """Raise InputError if any of masks covers most loans."""
    for reason, mask in masks.items():
        if mask.mean() > 0.5:
            raise _make_non_level_error(file_name, reason)


def _make_non_level_error(file_name: str, reason: str) -> InputError:
    return InputError(
        f"{file_name}: most loans have {reason}. Only level-payment loans can be valued or ranked: remove the other "
        "rows."
    )
