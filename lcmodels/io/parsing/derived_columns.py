"""Deriving the columns that a file omits from those that it has."""

import numpy as np
import pandas as pd

from lcmodels.formatting import format_truncated_list
from lcmodels.io.parsing import checks, notes, totals
from lcmodels.io.parsing.layout import MAPPING_HINT, Layout
from lcmodels.io.parsing.snapshots import add_snapshots
from lcmodels.io.parsing.totals import Values, has_status
from lcmodels.loans.book import BookKind, FileReport
from lcmodels.loans.columns import ESSENTIAL_COLUMNS
from lcmodels.loans.statuses import (
    CHARGED_OFF,
    CURRENT,
    GRACE,
    LATE,
    PAID,
    STATUSES,
    VERY_LATE,
    get_status_for_days_past_due,
)


def derive_terms(values: Values, layout: Layout) -> None:
    """Add grade, loan_amnt, term, age and issue_d to values, where they follow from other columns."""
    lender = layout.lender
    if "sub_grade" in values:
        implied_codes = values["sub_grade"].codes // lender.sub_grades_per_grade
        grade_codes = values["grade"].codes if "grade" in values else -1
        codes = np.where(implied_codes < 0, grade_codes, implied_codes)
        values["grade"] = pd.Categorical.from_codes(codes, list(lender.grades), ordered=True)
    if "loan_amnt" not in values and "funded_amnt" in values and not lender.usual_names:
        values["loan_amnt"] = values.pop("funded_amnt")
    if "term" not in values and {"issue_d", "maturity_d"} <= set(values):
        term = values["maturity_d"] - values["issue_d"]
        values["term"] = np.where(term >= 0, np.maximum(term, 1), np.nan)
    if "remaining_term" in values:
        if np.mean(values["remaining_term"] > values.get("term", np.inf) + 2) > 0.2:
            cause = f"the column {layout.get_column_name('remaining_term')} often exceeds the term."
            raise layout.make_error(cause, "Check the column name and unit of each.", ("columns", "remaining_term"))
        _apply_remaining_term(values)
    if "issue_d" not in values and {"snapshot", "age"} <= set(values):
        values["issue_d"] = values["snapshot"] - values["age"].round()


def _apply_remaining_term(values: Values) -> None:
    """Derive whichever of term and age is missing. remaining_term stays only where the balance cannot imply it."""
    is_finished = values.get("out_prncp", np.nan) == 0
    remaining = np.where(is_finished, 0, values["remaining_term"])
    if "term" not in values:
        issue_months = values.get("issue_d", np.zeros(len(remaining)))
        snapshot = values.get("snapshot", np.nanmax(issue_months)) if "issue_d" in values else 0
        values.setdefault("age", np.maximum(snapshot - issue_months, 0))
        values["term"] = values["age"].round() + np.maximum(remaining, 1)
        return
    if "age" not in values and not {"issue_d", "snapshot"} <= set(values):
        # Beside an issue month, the age dates the file, which that of a finished or overdue loan does not.
        is_usable = (remaining > 0) | ("issue_d" not in values)
        values["age"] = np.where(is_usable, np.maximum(values["term"] - remaining, 0), np.nan)
    if "invested" not in values:  # A note may have been bought after the loan's first instalments.
        del values["remaining_term"]


def derive_outcomes(values: Values, kind: BookKind, layout: Layout, report: FileReport, has_dates: bool) -> BookKind:
    """Add the statuses, totals and dates that follow from other columns, and return the book's final kind.

    A history with open balances and no payments becomes holdings. has_dates is False if its payment dates were invalid.
    """
    if "loan_status" not in values and "out_prncp" in values:
        values["loan_status"] = pd.Categorical.from_codes((values["out_prncp"] != 0).astype(np.int8), [PAID, CURRENT])
    if "loan_status" not in values:
        return kind
    if "days_past_due" in values:
        values["loan_status"] = _apply_days_past_due(values)
    if "default_d" in values:
        values["loan_status"] = _apply_default_dates(values, has_stated_status="loan_status" in layout.locations)
    if kind == "holdings":
        notes.derive_note_columns(values, prorate_recoveries=layout.lender.usual_names)
    totals.derive_totals(values)
    checks.validate_payment_units(values, layout, report.name)
    is_finished = has_status(values, PAID, CHARGED_OFF)
    if "out_prncp" in values and (kind == "holdings" or not layout.lender.usual_names):
        values["out_prncp"][is_finished] = 0  # Some lenders keep reporting a charged-off balance.
    if "out_prncp" in values and "total_pymnt" not in values and not is_finished.any():
        kind = "holdings"
    if has_dates:
        add_snapshots(values, report)
    if "remaining_term" in values and layout.locations.keys().isdisjoint({"term", "maturity_d", "age"}):
        if "issue_d" not in layout.locations:
            report.warnings.append("It gives no original term, age or issue date, so each loan's risk is a new loan's.")
        elif "snapshot" not in layout.locations:
            report.is_snapshot_estimated = True
            report.notes.append(
                f"It has no report date, so it is taken to be as of its latest issue, {report.snapshot}."
            )
    if kind == "holdings":
        notes.derive_ages(values, report.name)
    elif missing_names := [name for name in [*ESSENTIAL_COLUMNS, "issue_d", "total_pymnt"] if name not in values]:
        hint = f" {MAPPING_HINT}" if layout.unknown_columns else ""
        report.notes.append(f"It has no {format_truncated_list(missing_names)}, so it gives no return.{hint}")
    return kind


def _apply_default_dates(values: Values, has_stated_status: bool) -> pd.Categorical:
    """Return the statuses with defaulted loans charged off, unless the file states that they have since recovered."""
    status = values["loan_status"].set_categories(values["loan_status"].categories.union(STATUSES)).copy()
    is_eligible = has_status(values, GRACE, LATE, VERY_LATE) | (not has_stated_status)
    status[is_eligible & ~np.isnan(values["default_d"])] = CHARGED_OFF
    return status


def _apply_days_past_due(values: Values) -> pd.Categorical:
    """Return the statuses with current loans marked late by days_past_due, as some lenders never report lateness."""
    stated_statuses = values["loan_status"]
    status = stated_statuses.set_categories(stated_statuses.categories.union(STATUSES))
    days = np.where(stated_statuses == CURRENT, values["days_past_due"], 0)
    for count in np.unique(days[days > 0]):
        status[days == count] = get_status_for_days_past_due(count)
    return status
