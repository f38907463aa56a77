"""Reading a whole tape with a mapping, and reporting whether the result makes sense."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from lcmodels.exceptions import InputError
from lcmodels.finance.servicing import Servicing
from lcmodels.formatting import format_count, format_percent, format_truncated_list
from lcmodels.io.inference.names import BORROWER_COLUMNS, is_post_origination_name
from lcmodels.io.parsing.loan_files import parse_loans
from lcmodels.loans.book import Book, DropReason
from lcmodels.loans.columns import CUSTOM_PREFIX, get_column_label, strip_custom_prefix
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.leakage import find_leaking_columns
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.lenders.mapping_file import MappingError
from lcmodels.loans.payments import is_open
from lcmodels.loans.summary import build_overview
from lcmodels.progress import ProgressCallback, ignore_progress

_PLAUSIBLE_RETURNS = (-0.1, 0.25)
_OUTCOME_AUC = 0.72  # No single column of a loan application reaches this.
_MIN_OUTCOME_COUNT = 20
_KIND_LABELS = {"history": "a history", "listing": "a listing", "holdings": "a pool"}


class Check(NamedTuple):
    """One finding. With a "fault", the tape cannot be read; a "doubt" deserves the user's review."""

    level: Literal["ok", "doubt", "fault"]
    text: str

    @property
    def remark(self) -> str:
        """The text, prefixed with its level for output that has no colors."""
        return {"ok": "", "doubt": "Check: ", "fault": "To correct: "}[self.level] + self.text


class Checks(NamedTuple):
    """The findings on a tape and, if it is readable, its totals. The return is a fraction per year."""

    findings: list[Check]
    loans: int = 0
    kind: str = ""  # a label, such as "a history"
    simulated: bool = False
    balance: float | None = None  # of the open loans, in the lender's currency
    annualized_return: float | None = None

    @property
    def is_readable(self) -> bool:
        """Whether no finding is a fault."""
        return all(check.level != "fault" for check in self.findings)


def check_mapping(file: str | Path, lender: Lender, progress: ProgressCallback = ignore_progress) -> Checks:
    """Read the whole of `file` with the mapping `lender`, and return the findings.

    Args:
        file: The tape.
        lender: The mapping, such as a proposal's `lender`.
        progress: Called with the fraction done and a message.
    """
    if labels := [get_column_label(name).lower() for name in lender.missing_fields]:
        message = f"No column gives the {' or the '.join(labels)}. If the file has one, choose it."
        return Checks([Check("fault", f"{message} Loans cannot be ranked or valued without amount, rate and term.")])
    try:
        book = parse_loans([Path(file)], lender=lender, progress=progress)
    except InputError as error:  # A MappingError is worded to follow a file name and a line number.
        return Checks([Check("fault", f"In the mapping: {error}" if isinstance(error, MappingError) else str(error))])
    loans, kind, balance = book.loans, _KIND_LABELS[book.kind], None
    loan_count = format_count(len(loans), "simulated loan" if book.simulated else "loan")
    findings = [Check("ok", f"It reads as {kind} of {loan_count}.")]
    if "out_prncp" in loans and is_open(loans).any():
        balances = loans["out_prncp"].to_numpy(float)[is_open(loans)]
        balance = float(np.nansum(balances))
        findings.append(Check("ok", f"Open loans: {len(balances):,}, owing {balance:,.2f} {lender.currency}."))
    if (annualized_return := build_overview(book)["annualized_return"]) is not None:
        fee = format_fee(lender.servicing)
        text = f"Its matured loans returned {format_percent(annualized_return, 2)} a year, after {fee}."
        is_plausible = _PLAUSIBLE_RETURNS[0] <= annualized_return <= _PLAUSIBLE_RETURNS[1]
        findings.append(Check("ok", text) if is_plausible else Check("doubt", f"{text} Check the statuses and units."))
    findings += [Check("doubt", text) for text in [*_describe_gaps(book), *_describe_leaks(book)]]
    return Checks(findings, len(loans), kind, book.simulated, balance, annualized_return)


def format_fee(servicing: Servicing) -> str:
    """Return the investor's fee as a noun phrase, such as "a fee of 1% of each payment"."""
    fees = {"of each payment": servicing.payment_fee, "a year of the balance": servicing.balance_fee}
    phrases = [f"{100 * fee:g}% {base}" for base, fee in fees.items() if fee]
    return f"a fee of {' and '.join(phrases)}" if phrases else "no fee"


def find_outcome_like_columns(loans: pd.DataFrame, names: list[str]) -> list[str]:
    """Return those of names that alone predict loans["defaulted"] too well to have been known at listing."""
    dates = {name: to_month_numbers(loans[name]) for name in names if isinstance(loans[name].dtype, pd.PeriodDtype)}
    finished = loans[[*names, "defaulted"]].assign(**dates)[loans["defaulted"].notna()]
    minority_count = min((finished["defaulted"] == 1).sum(), (finished["defaulted"] == 0).sum())
    if minority_count < _MIN_OUTCOME_COUNT:
        return []
    return find_leaking_columns(finished, names, _OUTCOME_AUC + 0.6 / np.sqrt(minority_count))  # two standard errors


def _describe_gaps(book: Book) -> list[str]:
    """Describe the rows that were left out and the useful columns that are missing."""
    lender = book.lender
    off_policy = f"{DropReason.OFF_POLICY} ({format_truncated_list(list(lender.statuses.off_policy))})"
    messages = [warning.replace(DropReason.OFF_POLICY, off_policy) for warning in book.warnings]
    if zero_rate_count := int((book.loans["int_rate"] == 0).sum()):
        messages.append(f"The interest rate is 0% for {format_count(zero_rate_count, 'loan')}, and is taken as true.")
    if book.kind == "listing" and book.is_issued:
        messages.append("No column gives the balance or the status, so its loans can be ranked but not valued.")
    elif book.kind == "history" and "total_pymnt" not in book.loans:
        messages.append("No column gives the total paid, so there will be no returns.")
    elif book.kind == "history" and lender.columns.keys().isdisjoint({"last_pymnt_d", "closed_d"}):
        messages.append("No column gives the last payment's date, so it is derived from the amounts paid.")
    return messages


def _describe_leaks(book: Book) -> list[str]:
    features = [name for name in book.loans if name in BORROWER_COLUMNS or name.startswith(CUSTOM_PREFIX)]
    outcome_like = find_outcome_like_columns(book.loans, features) if "defaulted" in book.loans else []
    remedy = "Unless it was known at listing, leave it out: models would look better than they are."
    messages = []
    for name in features:
        column_name = book.lender.get_column_name(strip_custom_prefix(name))
        if name in outcome_like:
            messages.append(f"{column_name} behaves like an outcome: alone, it tells which loans defaulted. {remedy}")
        elif is_post_origination_name(column_name):
            messages.append(f"{column_name} sounds like something known only later. {remedy}")
    return messages
