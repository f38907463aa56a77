"""Matching a tape's column names against the alias table.

A name matches an alias only if each of its words is in the alias or is neutral for that kind of column. Any other word
disqualifies it, so ProbabilityOfDefault, MonthlyPaymentDay and "Previous Loan Amount" match nothing.
"""

import re
import unicodedata
from functools import cache, lru_cache

from lcmodels.loans.aliases import ALIASES, WORD_VARIANTS, Aliases
from lcmodels.loans.columns import (
    COLUMNS,
    PAYMENT_COMPONENT_COLUMNS,
    PRICING_COLUMNS,
    Role,
    Unit,
    find_column,
    is_known_after_issue,
    normalize_name,
    split_words,
)

type Words = frozenset[str]

CURRENCY_CODES = "USD EUR GBP CAD AUD NZD CHF SEK NOK DKK PLN CZK HUF JPY CNY INR MXN BRL ZAR KES NGN KZT".split()  # noqa: SIM905
CUMULATIVE_COLUMNS = ["total_pymnt", *PAYMENT_COMPONENT_COLUMNS, "recoveries", "collection_recovery_fee"]
BORROWER_COLUMNS = [
    name
    for name, column in COLUMNS.items()
    if column.role is Role.LISTING and name not in (*PRICING_COLUMNS, "loan_amnt")
]

_BUREAU_COLUMNS = set(BORROWER_COLUMNS) - {"addr_state"}  # "State" can also be a status.
_WORD_BY_VARIANT = {word: word for aliases in ALIASES.values() for word in re.findall("[a-z]+", " ".join(aliases))}
_WORD_BY_VARIANT |= {variant: entry.split()[0] for entry in WORD_VARIANTS.split("|") for variant in entry.split()}
_STOP_WORDS = {"of", "in", "at", "to", "on", "per", "the", "d", "la"}
_NEUTRAL_WORDS = {
    Unit.DOLLARS: f"amount gross cents thousands dollars euro euros {' '.join(CURRENCY_CODES).lower()}",
    Unit.PERCENT: "percent basis points annual annum monthly months nominal gross",
    Unit.MONTHS: "months years days number",
    Unit.DATE: "date months",
    Unit.COUNT: "number",
    Unit.CATEGORY: "code",
}
_FIELD_CODE = re.compile(r"^[A-Z]{2,4}\d{1,3}\b")  # ESMA's templates prefix each name with a code such as CMRL28.
_MAX_TOKEN_LENGTH = 40
_LOOKBACK_WORDS = {"months", "years", "since"}  # as in "inquiries in the last 6 months"
_OUTCOME_WORDS = {"paid", "recoveries", "outstanding", "dpd", "loss", "closed"}
_RECENCY_WORDS = {"last", "latest", "current", "recent", "final", "post", "ending", "next", "now", "refreshed", "late"}


@lru_cache(8192)
def get_words(column_name: str) -> Words:
    """Return the words of column_name, unabbreviated. OrigPrinBal and ORIGPRINBAL give the same three words."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", column_name) if not unicodedata.combining(c))
    tokens = split_words(_FIELD_CODE.sub("", unaccented)).split()
    return frozenset(word for token in tokens for word in _split_token(token) or [token]) - _STOP_WORDS


@lru_cache(8192)
def _split_token(token: str) -> tuple[str, ...]:
    """Return the fewest known words that concatenate to token, or () if there are none."""
    if token in _WORD_BY_VARIANT:
        return (_WORD_BY_VARIANT[token],)
    splits = [
        (_WORD_BY_VARIANT[token[:index]], *suffix_words)
        for index in range(2, len(token) - 1 if len(token) <= _MAX_TOKEN_LENGTH else 0)
        if token[:index] in _WORD_BY_VARIANT and (suffix_words := _split_token(token[index:]))
    ]
    return min(splits, key=len, default=())


def get_match_tier(column_name: str, name: str) -> int | None:
    """Return the tier of the alias of `name` that column_name matches, where 0 is preferred; None if none matches."""
    normalized_name, bureau_name = _identify_name(column_name)
    if normalized_name == _identify_name(name)[0]:
        return 0
    if bureau_name not in (None, name):
        return None
    words = get_words(column_name)
    required_words = words - _get_neutral_words(name)
    matches = [
        (-len(alias), tier) for alias, tier in _get_alias_tiers(name).items() if required_words <= alias <= words
    ]
    return min(matches)[1] if matches else None


@lru_cache(8192)
def _identify_name(column_name: str) -> tuple[str, str | None]:
    """Return column_name normalized, and the name of the credit bureau's column that it is an alias of, if any."""
    column = find_column(column_name)
    return normalize_name(column_name), column.name if column and column.name in _BUREAU_COLUMNS else None


@cache
def _get_alias_tiers(name: str) -> dict[Words, int]:
    aliases = ALIASES.get(name, Aliases())
    tiers_by_alias = dict.fromkeys(map(get_words, f"{aliases.strict} {aliases.bare_tape}".split()), 0)
    # LendingClub's abbreviations match only as written: "Total current balance" is not the bureau's tot_cur_bal.
    if "_" not in name or name in ("sub_grade", "home_ownership", "remaining_term", "days_past_due"):
        tiers_by_alias[get_words(name)] = 0
    for tier, loose_names in enumerate(aliases.loose.split(">")):
        tiers_by_alias |= dict.fromkeys(map(get_words, loose_names.split()), tier)
    return tiers_by_alias


@cache
def _get_neutral_words(name: str) -> set[str]:
    words = {"loan", *_NEUTRAL_WORDS.get(COLUMNS[name].unit, "").split()}
    if name in BORROWER_COLUMNS:
        words |= {"type"} if COLUMNS[name].unit is Unit.CATEGORY else set()
        return words | {
            "borrower",
            "original",
            "application",
            *(["type"] if COLUMNS[name].unit is Unit.CATEGORY else []),
        }
    if name in CUMULATIVE_COLUMNS:
        return words | {"total", "date"}
    return words | {"current"} if name in ("days_past_due", "remaining_term") else words


def is_post_origination_name(column_name: str) -> bool:
    """Return whether column_name says that the column is known only after the loan is issued."""
    if normalize_name(column_name) in map(normalize_name, BORROWER_COLUMNS):
        return False
    words = get_words(column_name)
    suspect_words = _OUTCOME_WORDS if words & _LOOKBACK_WORDS else _OUTCOME_WORDS | _RECENCY_WORDS
    return is_known_after_issue(column_name) or not words.isdisjoint(suspect_words)
