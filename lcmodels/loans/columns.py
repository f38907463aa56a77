"""The column table, from which parsing, features, the leak guard and labels on screen all derive."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import lru_cache
from typing import Any

import numpy as np

from lcmodels.formatting import format_money
from lcmodels.loans.aliases import ALIASES, Aliases


class Unit(StrEnum):
    """What a column's values measure."""

    DOLLARS = "dollars"
    COUNT = "count"
    MONTHS = "months"
    PERCENT = "percent"  # stored as a fraction
    FICO = "fico"
    DATE = "date"  # stored as a month
    CATEGORY = "category"
    ID = "id"


class FillRule(Enum):
    """What a missing value means, and so how Li and Han impute it."""

    ZERO = "zero"
    MEAN = "mean"
    NEVER = "never"  # The event never happened: stored as infinitely many months ago.


class Role(Enum):
    """When a column becomes known, and so what it may be used for."""

    LISTING = "listing"  # known when the loan is listed; only these can be features
    CONTEXT = "context"  # identifies, dates or validates the loan
    OUTCOME = "outcome"  # known only after issue


@dataclass(frozen=True)
class Column:
    """One column of a book. Its other names are in loans/aliases.py."""

    name: str
    label: str
    unit: Unit
    fill: FillRule = FillRule.ZERO
    role: Role = Role.LISTING
    since: str = "1900-01"  # In loans from before this month, a missing value means "not collected".
    is_matched_by_name: bool = True  # False if the name is ambiguous, so that only a mapping can assign the column.


USD, COUNT, MONTHS, PERCENT = Unit.DOLLARS, Unit.COUNT, Unit.MONTHS, Unit.PERCENT
DATE, CATEGORY, MEAN = Unit.DATE, Unit.CATEGORY, FillRule.MEAN


def _make_months_since(name: str, event: str, since: str = "2012-09") -> Column:
    return Column(name, f"Months since {event}", MONTHS, FillRule.NEVER, since=since)


# fmt: off
_TABLE = [
    Column("id", "Loan id", Unit.ID, role=Role.CONTEXT),
    Column("issue_d", "Issue month", DATE, role=Role.CONTEXT),
    Column("list_d", "Listing month", DATE, role=Role.CONTEXT),
    Column("funded_amnt", "Amount funded", USD, role=Role.CONTEXT),
    Column("installment", "Instalment", USD, role=Role.CONTEXT),
    Column("currency", "Currency", CATEGORY, role=Role.CONTEXT, is_matched_by_name=False),
    Column("maturity_d", "Maturity", DATE, role=Role.CONTEXT, is_matched_by_name=False),
    Column("biddable", "Open for bids", COUNT, role=Role.CONTEXT, is_matched_by_name=False),  # 1 or 0
    Column("has_bid", "Already bid on", COUNT, role=Role.CONTEXT, is_matched_by_name=False),  # 1 or 0

    Column("loan_status", "Status", CATEGORY, role=Role.OUTCOME),
    Column("total_pymnt", "Total received", USD, role=Role.OUTCOME),
    Column("recoveries", "Recoveries", USD, role=Role.OUTCOME),
    Column("collection_recovery_fee", "Collection fee", USD, role=Role.OUTCOME),
    Column("out_prncp", "Principal outstanding", USD, role=Role.OUTCOME),
    Column("last_pymnt_d", "Last payment", DATE, role=Role.OUTCOME),
    Column("last_credit_pull_d", "Last credit pull", DATE, role=Role.OUTCOME),
    Column("total_rec_prncp", "Principal received", USD, role=Role.OUTCOME),
    Column("total_rec_int", "Interest received", USD, role=Role.OUTCOME),
    Column("total_rec_late_fee", "Late fees received", USD, role=Role.OUTCOME),
    Column("closed_d", "Payoff or charge-off", DATE, role=Role.OUTCOME),
    Column("days_past_due", "Days past due", COUNT, role=Role.OUTCOME),
    Column("hardship_flag", "Payment holiday", CATEGORY, role=Role.OUTCOME),
    Column("snapshot", "As of", DATE, role=Role.OUTCOME, is_matched_by_name=False),
    Column("age", "Months since issue", MONTHS, role=Role.OUTCOME, is_matched_by_name=False),
    Column("remaining_term", "Remaining term", MONTHS, role=Role.OUTCOME, is_matched_by_name=False),
    Column("default_d", "Default date", DATE, role=Role.OUTCOME, is_matched_by_name=False),
    Column("invested", "Amount of a note", USD, role=Role.OUTCOME, is_matched_by_name=False),
    Column("note_id", "Note id", Unit.ID, role=Role.OUTCOME, is_matched_by_name=False),
    Column("last_fico_range_high", "Latest FICO, high", Unit.FICO, role=Role.OUTCOME),
    Column("last_fico_range_low", "Latest FICO, low", Unit.FICO, role=Role.OUTCOME),

    Column("loan_amnt", "Amount", USD),
    Column("term", "Term", MONTHS),
    Column("int_rate", "Interest rate", PERCENT),
    Column("grade", "Grade", CATEGORY),
    Column("sub_grade", "Sub-grade", CATEGORY),
    Column("purpose", "Purpose", CATEGORY),
    Column("addr_state", "State", CATEGORY),
    Column("zip_code", "Zip code", CATEGORY),
    Column("fico_range_low", "FICO", Unit.FICO),
    Column("fico_range_high", "FICO, top of range", Unit.FICO),
    Column("annual_inc", "Annual income", USD),
    Column("dti", "Debt to income", PERCENT, MEAN),
    Column("emp_length", "Time in job", CATEGORY),
    Column("home_ownership", "Home", CATEGORY),
    Column("application_type", "Application", CATEGORY),
    Column("disbursement_method", "Paid out as", CATEGORY),
    Column("annual_inc_joint", "Joint income", USD, MEAN),
    Column("dti_joint", "Joint debt to income", PERCENT, MEAN),
    Column("earliest_cr_line", "First credit line", DATE, MEAN),
    Column("inq_last_6mths", "Inquiries in 6 months", COUNT),
    Column("delinq_2yrs", "Delinquencies in 2 years", COUNT),
    Column("open_acc", "Open accounts", COUNT),
    Column("total_acc", "Accounts ever", COUNT),
    Column("pub_rec", "Public records", COUNT),
    Column("pub_rec_bankruptcies", "Bankruptcies", COUNT),
    Column("tax_liens", "Tax liens", COUNT),
    Column("revol_bal", "Revolving balance", USD),
    Column("revol_util", "Revolving credit used", PERCENT, MEAN),
    Column("collections_12_mths_ex_med", "Collections in 12 months", COUNT),
    Column("chargeoff_within_12_mths", "Charge-offs in 12 months", COUNT),
    Column("acc_now_delinq", "Accounts now delinquent", COUNT),
    Column("delinq_amnt", "Amount past due", USD),
    _make_months_since("mths_since_last_delinq", "a delinquency", since="1900-01"),
    _make_months_since("mths_since_last_record", "a public record", since="1900-01"),

    # Credit bureau fields, from 2012.
    _make_months_since("mths_since_last_major_derog", "a 90-day delinquency"),
    _make_months_since("mths_since_recent_inq", "an inquiry"),
    _make_months_since("mths_since_recent_bc", "a new card"),
    _make_months_since("mths_since_recent_bc_dlq", "a card delinquency"),
    _make_months_since("mths_since_recent_revol_delinq", "a revolving delinquency"),
    _make_months_since("mo_sin_old_il_acct", "the first instalment loan"),
    _make_months_since("mo_sin_old_rev_tl_op", "the first revolving account"),
    _make_months_since("mo_sin_rcnt_rev_tl_op", "a new revolving account"),
    _make_months_since("mo_sin_rcnt_tl", "a new account"),
    Column("acc_open_past_24mths", "Accounts opened in 2 years", COUNT),
    Column("num_tl_op_past_12m", "Accounts opened in 12 months", COUNT),
    Column("mort_acc", "Mortgages", COUNT),
    Column("tot_coll_amt", "Ever in collection", USD),
    Column("tot_cur_bal", "Total balance", USD),
    Column("avg_cur_bal", "Average balance", USD, MEAN),
    Column("tot_hi_cred_lim", "Total credit limit", USD),
    Column("total_rev_hi_lim", "Revolving limit", USD),
    Column("total_bal_ex_mort", "Balance without mortgage", USD),
    Column("total_bc_limit", "Card limit", USD),
    Column("total_il_high_credit_limit", "Instalment loan limit", USD),
    Column("bc_open_to_buy", "Unused card limit", USD),
    Column("bc_util", "Card limit used", PERCENT, MEAN),
    Column("percent_bc_gt_75", "Cards near their limit", PERCENT),
    Column("pct_tl_nvr_dlq", "Accounts never late", PERCENT, MEAN),
    Column("num_accts_ever_120_pd", "Accounts ever 120 days late", COUNT),
    Column("num_actv_bc_tl", "Active cards", COUNT),
    Column("num_actv_rev_tl", "Active revolving accounts", COUNT),
    Column("num_bc_sats", "Cards in good standing", COUNT),
    Column("num_bc_tl", "Cards ever", COUNT),
    Column("num_il_tl", "Instalment loans ever", COUNT),
    Column("num_op_rev_tl", "Open revolving accounts", COUNT),
    Column("num_rev_accts", "Revolving accounts ever", COUNT),
    Column("num_rev_tl_bal_gt_0", "Revolving accounts with a balance", COUNT),
    Column("num_sats", "Accounts in good standing", COUNT),
    Column("num_tl_120dpd_2m", "Accounts now 120 days late", COUNT),
    Column("num_tl_30dpd", "Accounts now 30 days late", COUNT),
    Column("num_tl_90g_dpd_24m", "Accounts 90 days late in 2 years", COUNT),

    # Credit bureau fields, from December 2015.
    _make_months_since("mths_since_rcnt_il", "a new instalment loan", since="2016-01"),
    Column("open_acc_6m", "Accounts opened in 6 months", COUNT),
    Column("open_act_il", "Active instalment loans", COUNT),
    Column("open_il_12m", "Instalment loans opened in 12 months", COUNT),
    Column("open_il_24m", "Instalment loans opened in 2 years", COUNT),
    Column("open_rv_12m", "Revolving accounts opened in 12 months", COUNT),
    Column("open_rv_24m", "Revolving accounts opened in 2 years", COUNT),
    Column("total_bal_il", "Instalment balance", USD),
    Column("il_util", "Instalment credit used", PERCENT, MEAN),
    Column("all_util", "All credit used", PERCENT, MEAN),
    Column("max_bal_bc", "Largest card balance", USD),
    Column("inq_fi", "Personal finance inquiries", COUNT),
    Column("inq_last_12m", "Inquiries in 12 months", COUNT),
    Column("total_cu_tl", "Finance accounts", COUNT),
]
# fmt: on

COLUMNS = {column.name: column for column in _TABLE}
LISTING_TIME_COLUMNS = [column.name for column in _TABLE if column.role is Role.LISTING]
ESSENTIAL_COLUMNS = ["loan_amnt", "term", "int_rate"]  # plus the grade, if the lender has grades
# These and recoveries add up to total_pymnt.
PAYMENT_COMPONENT_COLUMNS = ["total_rec_prncp", "total_rec_int", "total_rec_late_fee"]
PRICING_COLUMNS = ["term", "int_rate", "grade", "sub_grade"]  # set by the lender; a ranked loan always has them
LAST_FICO_COLUMNS = ["last_fico_range_high", "last_fico_range_low"]  # the target leak in Li and Han's paper

# Free-text columns, which are read only on request, with their normalized names in files.
TEXT_COLUMNS = {"emp_title": ("emptitle", "empname", "employmenttitle"), "desc": ("desc", "description")}
_TEXT_LABELS = {"emp_title": "Job title", "desc": "Description"}

CUSTOM_PREFIX = "table:"  # prefixes a lender's or table's custom column, so that it cannot collide with the above


class UnusedReason(StrEnum):
    """Why a file's column is not a feature. The value is the text that reports show and model files store."""

    AFTER_ISSUE = "known only after the loan was issued"
    SETTLED_AFTER_LISTING = "often settled only after listing"
    DIFFERENT_IN_LISTING = "means something else in a listing"
    TEXT_OR_REFERENCE = "free text or a reference"
    SECOND_APPLICANT = "about a second applicant, whom few loans have"
    UNRECOGNIZED = "not a column that both histories and listings have"
    NOT_MAPPED = "not marked as known at listing"
    EMPTY = "empty"
    INVALID_PAYMENT_DATES = "payment dates set aside"
    IDENTIFIER = "an identifier"
    TEXT_OR_IDENTIFIER = "free text or an identifier"


# LendingClub's columns that are never read, as patterns over normalize_name(column_name).
_UNUSED_PATTERNS = {
    UnusedReason.AFTER_ISSUE: "fundedamntinv|pymntplan|policycode|outprncp.*|totalpymnt.*|totalrec.*|nextpymntd"
    "|last(pymnt|fico|credit).*|hardship.*|.*settlement.*|deferralterm|paymentplanstartdate|origprojected.*"
    "|mthssinceissued",
    UnusedReason.SETTLED_AFTER_LISTING: "verifi.*status.*|isincv.*|annualincome.*verified|reviewstatus.*",
    UnusedReason.DIFFERENT_IN_LISTING: "initialliststatus.*",
    UnusedReason.TEXT_OR_REFERENCE: "desc(ription)?|title|emptitle|empname|url|memberid",
    UnusedReason.SECOND_APPLICANT: "secapp.*|revolbaljoint",
}


def normalize_name(name: str) -> str:
    """Return name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def split_words(name: str) -> str:
    """Return name in lower case with one space between words, split at punctuation, digits and camelCase."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"\d+|[^\W\d_]+", spaced.casefold()))


COLUMNS_BY_ALIAS = {
    normalize_name(name): column
    for column in _TABLE
    if column.is_matched_by_name
    for name in [column.name, *ALIASES.get(column.name, Aliases()).strict.split()]
}


def find_column(column_name: str) -> Column | None:
    """Return the column that has column_name as its name or strict alias, ignoring case and punctuation."""
    return COLUMNS_BY_ALIAS.get(normalize_name(column_name))


def is_known_unused_column(column_name: str) -> bool:
    """Return whether column_name is one of LendingClub's columns that are never read."""
    return any(re.fullmatch(pattern, normalize_name(column_name)) for pattern in _UNUSED_PATTERNS.values())


@lru_cache(4096)  # The leak guard checks every column of every pipeline in a model file.
def get_unused_reason(column_name: str) -> UnusedReason:
    """Return the reason to report if the file's column column_name is not a feature."""
    column = find_column(column_name)
    if column and (column.role is Role.OUTCOME or column.name in ("issue_d", "funded_amnt")):
        return UnusedReason.AFTER_ISSUE
    name = normalize_name(column_name)
    reasons = (reason for reason, pattern in _UNUSED_PATTERNS.items() if re.fullmatch(pattern, name))
    return next(reasons, UnusedReason.UNRECOGNIZED)


def is_known_after_issue(column_name: str) -> bool:
    """Return whether column_name is one of LendingClub's columns that are known only after the loan is issued."""
    return get_unused_reason(column_name) is UnusedReason.AFTER_ISSUE


def select_listing_columns(columns: Iterable[str]) -> list[str]:
    """Return the columns that may become features: those of LISTING_TIME_COLUMNS, then the custom ones."""
    names = list(columns)
    custom_names = [name for name in names if name.startswith(CUSTOM_PREFIX)]
    return [name for name in LISTING_TIME_COLUMNS if name in names] + custom_names


def strip_custom_prefix(name: str) -> str:
    """Return name without CUSTOM_PREFIX."""
    return name.removeprefix(CUSTOM_PREFIX)


def get_column_label(name: str) -> str:
    """Return the label that screens and reports show for the column `name`."""
    return COLUMNS[name].label if name in COLUMNS else _TEXT_LABELS.get(name, strip_custom_prefix(name))


def format_column_value(name: str, value: Any, currency: str = "USD") -> str:
    """Return a value of the column `name` as display text, with its unit. An amount is shown in `currency`."""
    unit = COLUMNS[name].unit if name in COLUMNS else None
    if value is None or value != value:
        return "not stated"
    if isinstance(value, str):
        return value.replace("_", " ") if unit else value
    if unit is Unit.DATE:
        return str(np.datetime64(int(value), "M") if isinstance(value, float) else value)
    if value == np.inf:
        return "never"
    if unit is USD:
        return format_money(value, currency)
    templates: dict[Unit | None, str] = {PERCENT: "{:.2%}" if name == "int_rate" else "{:.1%}"}
    return templates.get(unit, "{:g} months" if name == "term" else "{:,.6g}").format(value)
