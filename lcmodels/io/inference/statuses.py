"""Proposing the meaning of a tape's status words. A word that is not plain is left for the user."""

import re

import numpy as np
from msgspec import structs

from lcmodels.io.inference.names import get_words
from lcmodels.io.inference.tape import Tape, TapeColumn
from lcmodels.loans.columns import normalize_name, split_words
from lcmodels.loans.lenders.lender import Lender, StatusWords
from lcmodels.loans.statuses import (
    NEVER_ISSUED,
    NEVER_OFFERED,
    STATUS_ALIASES,
    STATUSES,
    get_status_for_days_past_due,
    parse_status,
)

STATUS_LABELS = {  # by key of StatusWords
    "paid": "Repaid",
    "charged_off": "Charged off",
    "current": "Current",
    "grace": "Up to 15 days late",
    "late": "16 to 30 days late",
    "very_late": "Over 30 days late",
    "off_policy": "Left out: off policy",
    "never_issued": "Left out: never issued",
}
BLANK_STATUS = "no code"  # The word that replaces a blank zero-balance code, which marks an open loan.
_KEY_BY_STATUS = dict(zip([*STATUSES, NEVER_ISSUED, NEVER_OFFERED], StatusWords.__struct_fields__, strict=True))
_STATUS_BY_LOOSE_WORD = {word: status for status, aliases in STATUS_ALIASES.items() for word in aliases.loose.split()}
# The only zero-balance codes with one meaning in ABS-EE, Fannie Mae's and Freddie Mac's files.
_KEY_BY_ZERO_BALANCE_CODE = {"1": "paid", "4": "charged_off"}
_OFF_POLICY = re.compile(r"\b(outside|off|out of|not meet the)( credit)? policy\b")


def get_status_keys(lender: Lender) -> dict[str, str]:
    """Return, for each status word of lender, the key of its list in StatusWords."""
    return {word: key for key, words in structs.asdict(lender.statuses).items() for word in words}


def build_status_words(keys_by_word: dict[str, str]) -> StatusWords:
    """Return the StatusWords for which get_status_keys gives keys_by_word."""
    return StatusWords(**{key: tuple(w for w in keys_by_word if keys_by_word[w] == key) for key in STATUS_LABELS})


def count_status_words(lender: Lender, tape: Tape) -> dict[str, int]:
    """Return the row count of each word in the whole file's status column; empty if lender maps none."""
    if (column_name := lender.get_column_name("loan_status")) not in tape.columns:
        return {}
    return tape.read_all_rows(column_name).columns[column_name].value_counts


def propose_statuses(lender: Lender, tape: Tape) -> Lender:
    """Return lender with the plain words of its status column assigned, and any earlier assignment discarded."""
    words = {name: replacements for name, replacements in lender.words.items() if name != "loan_status"}
    if not (column := tape.columns.get(lender.get_column_name("loan_status"))):
        return structs.replace(lender, statuses=StatusWords(), words=words)
    keys = {word: _propose_status(word, column, lender, tape) for word in count_status_words(lender, tape)}
    if is_zero_balance_code(column):
        keys[BLANK_STATUS], words["loan_status"] = "current", {"": BLANK_STATUS}
    # Words that differ only in case are one word to the reader.
    unique_keys = dict({word.casefold(): (word, key) for word, key in keys.items() if key}.values())
    return structs.replace(lender, statuses=build_status_words(unique_keys), words=words)


def is_zero_balance_code(column: TapeColumn) -> bool:
    """Return whether column is named as a zero-balance code."""
    return {"zero", "balance"} <= get_words(column.name)


def parse_status_word(word: str) -> str | None:
    """Return the key of StatusWords for a plain status word; None for any other."""
    if _OFF_POLICY.search(split_words(word)):
        return "off_policy"
    if not (numbers := [int(number) for number in re.findall(r"\d{1,4}", word)]):
        return _KEY_BY_STATUS.get(parse_status(word) or _STATUS_BY_LOOSE_WORD.get(normalize_name(word), ""))
    words = get_words(word)
    if not (words & {"late", "dpd"} or {"past", "due"} <= words) or "months" in words:
        return None
    days = numbers[-1] + bool(re.search("[+>]", word) or words & {"plus", "over"})
    # One number up to 30 may count months, as in DQ1, or start a range, as "30 DPD" does.
    is_ambiguous = days <= 30 and (len(numbers) == 1 or days < 14)
    return None if is_ambiguous else _KEY_BY_STATUS[get_status_for_days_past_due(days)]


def _propose_status(word: str, column: TapeColumn, lender: Lender, tape: Tape) -> str | None:
    def get_positive_share(name: str) -> float:
        other = tape.columns.get(lender.get_column_name(name))
        mask = (column.text == word).fill_null(False).to_numpy()
        return float(np.mean(other.numbers[mask] >= 1)) if other and mask.any() else 0

    if is_zero_balance_code(column):
        return _KEY_BY_ZERO_BALANCE_CODE.get(re.sub(r"^0+|\.0$", "", word)) or parse_status_word(word)
    key = parse_status_word(word)
    if key == "paid" and get_positive_share("out_prncp") > 0.5:  # "Paid" can also mean paid up to date.
        return None
    if get_words(word) in ({"late"}, {"past", "due"}) and get_positive_share("days_past_due") > 0.5:
        return "current"  # The reader turns a current loan's days past due into its status.
    return key
