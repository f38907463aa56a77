"""The statuses of a loan, and the table of the words that files use for them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import astuple

from lcmodels.loans.categories import normalize_keyword
from lcmodels.loans.columns import normalize_name, split_words
from lcmodels.loans.lenders.lender import Lender

PAID, CHARGED_OFF, CURRENT = "Fully paid", "Charged off", "Current"
GRACE, LATE, VERY_LATE = "In grace period", "Late 16-30 days", "Late 31-120 days"
STATUSES = [PAID, CHARGED_OFF, CURRENT, GRACE, LATE, VERY_LATE]
NEVER_ISSUED, NEVER_OFFERED = "Never issued", "Never offered"
OFF_POLICY = "Off policy: "  # prefixes the status of a loan outside LendingClub's credit policy
MAX_DAYS_PAST_DUE = {CURRENT: 0, GRACE: 15, LATE: 30}


class StatusAliases(NamedTuple):
    """The words for one status, separated by spaces and written without case or punctuation.

    Attributes:
        strict: Words that give the status in any file, with no mapping.
        target: Words that give it only in the target column of a labelled table.
        loose: Words that only suggest it, for a proposed mapping that the user reviews.
    """

    strict: str
    target: str = ""
    loose: str = ""


STATUS_ALIASES = {
    PAID: StatusAliases(
        "fullypaid paid paidoff paidinfull repaid fullyrepaid prepaid completed payoff pif",
        "good",
        loose="matured redeemed rdmd finished finishedprematurely earlyrepaid repaidearly paidearly closedpaid "
        "loanrepaid getilgt zurückgezahlt pagado amortizado remboursé",
    ),
    CHARGED_OFF: StatusAliases(
        "chargedoff chargeoff default defaulted indefault writtenoff writeoff",
        "bad",
        loose="co wo chgoff dflt loss baddebt loandefaulted ausgefallen abgeschrieben castigado fallido défaut",
    ),
    CURRENT: StatusAliases(
        "current issued performing performingpaymentplan active inrepayment ontime uptodate",
        loose="cur curr open live perf repaying aktuell laufend vigente aldía encours",
    ),
    GRACE: StatusAliases("ingraceperiod graceperiod ingrace grace"),
    NEVER_ISSUED: StatusAliases(
        "cancelled canceled withdrawn withdrawnbyapplicant expired removed infunding inreview issuing notyetissued"
    ),
}
_STATUS_BY_WORD = {word: status for status, aliases in STATUS_ALIASES.items() for word in aliases.strict.split()}
_STATUS_BY_TARGET_WORD = {word: status for status, aliases in STATUS_ALIASES.items() for word in aliases.target.split()}
_OFF_POLICY_PREFIX = re.compile(r"does\W*not\W*meet\W*the\W*(current\W*)?credit\W*policy\W*status\W*")
_DELINQUENCY_WORD = re.compile(r"\b(days?)?(late|past ?due|over ?due|delinq[a-z]*|dpd)(days?)?\b")


def get_status_for_days_past_due(days: float) -> str:
    """Return the status of an open loan that is `days` past due."""
    return next((status for status, max_days in MAX_DAYS_PAST_DUE.items() if days <= max_days), VERY_LATE)


def parse_status(text: str) -> str | None:
    """Return the status for a strict alias or for a delinquency such as "Late (16-30 days)"; otherwise None."""
    lowercase = text.casefold().replace("_", " ")
    unprefixed = _OFF_POLICY_PREFIX.sub("", lowercase)
    status = _STATUS_BY_WORD.get(normalize_name(unprefixed))
    if _DELINQUENCY_WORD.search(split_words(text)) and (numbers := re.findall(r"\d{1,4}", unprefixed)):
        days = int(numbers[-1]) + bool(re.search("[+>]", unprefixed))
        status = None if "month" in unprefixed else get_status_for_days_past_due(days)
    return OFF_POLICY + status if status and _OFF_POLICY_PREFIX.match(lowercase) else status


def parse_target_status(text: str) -> str | None:
    """Return the status for a value of a target column, where "good" and "bad" count too; otherwise None."""
    return _STATUS_BY_TARGET_WORD.get(normalize_name(text)) or parse_status(text)


def parse_days_late(text: str) -> float | None:
    """Return the days past due that text gives: a number, the end of a range such as 31-60 or 90+, or 0 if current."""
    if parse_status(text) == CURRENT:
        return 0
    number = re.sub(r"(?i)days?|dpd|late|past ?due|overdue|delinquent|[\s()]|[.,]0+$", "", text)
    if match := re.fullmatch(r"(>=?|over)?(?:\d+(?:[-–]|to))?(-?\d{1,4})(\+)?", number.lower()):
        return int(match[2]) + bool(match[1] or match[3])
    return None


def make_status_parser(lender: Lender) -> Callable[[str], str | None]:
    """Return a parser of the lender's status words, and of the strict aliases if it allows them or lists no words."""
    word_lists = zip([*STATUSES, NEVER_ISSUED, NEVER_OFFERED], astuple(lender.statuses), strict=True)
    status_by_keyword = {normalize_keyword(word): status for status, words in word_lists for word in words}
    uses_aliases = lender.usual_names or not status_by_keyword
    return lambda text: status_by_keyword.get(normalize_keyword(text)) or (parse_status(text) if uses_aliases else None)
