"""Converting notes, an investor's shares of loans, to holdings, which have one row per loan."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.finance.schedule import compute_installment
from lcmodels.formatting import format_count
from lcmodels.io.parsing.totals import Values, estimate_months_paid, get_amount_lent, has_partial_shares, has_status
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.identity import find_duplicate_loans
from lcmodels.loans.payments import UNKNOWN_SHARE_COLUMN
from lcmodels.loans.statuses import CHARGED_OFF, PAID

_SUMMED_COLUMNS = ["out_prncp", "funded_amnt", "total_pymnt", "recoveries", "collection_recovery_fee"]
_ZERO_IF_BLANK = ["recoveries", "collection_recovery_fee"]  # Any other blank makes the sum over a loan's notes unknown.


def derive_note_columns(values: Values, prorate_recoveries: bool) -> None:
    """Add loan_amnt and note_id to values. With prorate_recoveries, scale the loan's recoveries to the note's share."""
    if "loan_amnt" not in values and {"installment", "int_rate", "term"} <= set(values):
        amount = values["installment"] / compute_installment(values["int_rate"], values["term"])
        rounded = np.round(amount / 25) * 25  # The instalment was rounded, so a nearby multiple of $25 is exact.
        values["loan_amnt"] = np.where(np.abs(amount - rounded) < 1, rounded, amount.round()).astype(np.float32)
    if "invested" not in values:
        return
    values.setdefault("note_id", pd.array(np.full(len(values["invested"]), None), dtype="str"))
    for name in (name for name in ("recoveries", "collection_recovery_fee") if prorate_recoveries and name in values):
        values[name] = values[name] * values["invested"] / values.get("loan_amnt", np.nan)


def find_unknown_shares(values: Values) -> Array:
    """Return a mask of the notes whose amount invested is blank or 0."""
    lent = get_amount_lent(values)
    if lent is None or not has_partial_shares(values):
        return np.zeros(len(values["loan_status"]), dtype=bool)
    return np.isnan(lent) & ~np.asarray(pd.isna(values["loan_status"]))


def describe_unknown_shares(row_numbers: Array, column_name: str) -> str:
    """Return the warning for the sheet rows in which column_name gives no amount invested."""
    return (
        f"The column {column_name} has no amount in {format_count(len(row_numbers), 'row')}, from row "
        f"{row_numbers[0]}. Those loans are valued at their balances, and excluded from the return so far."
    )


def derive_ages(values: Values, file_name: str) -> None:
    """Add the age that payments or balances imply, if values has no dates. Raise InputError if many exceed the term."""
    if not {"issue_d", "age"} & set(values):
        ages = estimate_months_paid(values, np.arange(len(values["loan_status"])))
        if not np.isnan(ages).all():
            is_finished = has_status(values, PAID, CHARGED_OFF)  # Its balance tells no age, and it needs none.
            values["age"] = np.where(np.isnan(ages) & is_finished, values["term"], ages)
    is_open = values.get("out_prncp", 0) > 0
    if "term" in values and np.mean((values.get("age", 0) > values["term"] + 6) & is_open) > 0.2:
        raise InputError(
            f"{file_name}: many loans are older than their term. Check that the age is the loan's, in months since "
            "its issue, and that the term is the whole term, not what remains of it."
        )


def aggregate_by_loan(rows: pd.DataFrame, is_one_file: bool) -> tuple[pd.DataFrame, int]:
    """Return one row per loan, with its notes summed, and the number of duplicate rows that were dropped."""
    if "note_id" in rows:
        is_duplicate, has_notes = _find_duplicate_notes(rows), True
    else:
        is_duplicate = find_duplicate_loans(rows)
        # A loan cannot have two balances on one date, so such rows are two notes.
        is_one_date = is_one_file and ("snapshot" not in rows or rows["snapshot"].nunique() == 1)
        if has_notes := bool(is_one_date and "id" in rows and is_duplicate.any()):
            is_duplicate = is_duplicate & rows.duplicated(["id", "out_prncp"]).to_numpy()
    loans = rows.drop(columns="note_id", errors="ignore")
    if is_duplicate.any():
        loans = loans[~is_duplicate].reset_index(drop=True)
    if "id" not in loans or loans["id"].hasnans:
        row_numbers = loans["row"].astype("int64[pyarrow]").astype("str")
        loans["id"] = loans["id"].fillna("row " + row_numbers) if "id" in loans else row_numbers
    if has_notes:
        for name in loans.columns.intersection(_SUMMED_COLUMNS):
            loans[name] = loans.groupby("id")[name].transform("sum", min_count=1, skipna=name in _ZERO_IF_BLANK)
        if UNKNOWN_SHARE_COLUMN in loans:
            loans[UNKNOWN_SHARE_COLUMN] = loans.groupby("id")[UNKNOWN_SHARE_COLUMN].transform("max")
        loans = loans.drop_duplicates("id", ignore_index=True)
    return loans, int(is_duplicate.sum())


def _find_duplicate_notes(notes: pd.DataFrame) -> Array:
    """Return a mask of every row of a note except the one from its latest snapshot."""
    order = np.arange(len(notes))
    if "snapshot" in notes:
        order = np.argsort(-to_month_numbers(notes["snapshot"]), kind="stable")
    ids = notes[notes.columns.intersection(["id", "note_id"])].iloc[order]
    is_duplicate = (ids.duplicated() & ids["note_id"].notna()).sort_index()
    if {"id", "snapshot"} <= set(notes):  # Without note ids, a loan's notes are its rows of the latest snapshot.
        is_superseded = notes["snapshot"] < notes.groupby("id")["snapshot"].transform("max")
        is_duplicate |= notes["note_id"].isna() & is_superseded
    return is_duplicate.to_numpy()
