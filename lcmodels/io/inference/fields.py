"""The status of each field of a mapping: what supports it, or why it is open."""

from enum import StrEnum
from typing import NamedTuple

from lcmodels.formatting import format_truncated_list
from lcmodels.io.inference.proposal import Proposal
from lcmodels.io.inference.relations import collect_evidence
from lcmodels.io.inference.statuses import count_status_words
from lcmodels.loans.columns import COLUMNS
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.statuses import make_status_parser
from lcmodels.loans.units import UNSETTLED_UNIT

_LEADING_FIELDS = (
    *("loan_amnt", "funded_amnt", "invested", "out_prncp", "int_rate", "term", "remaining_term", "installment"),
    *("loan_status", "days_past_due", "issue_d", "snapshot", "grade", "sub_grade"),
)
FIELD_ORDER = list(dict.fromkeys([*_LEADING_FIELDS, *COLUMNS]))


class FieldStatus(StrEnum):
    """How far a field is settled. The value is the label that users see."""

    CONFIRMED = "Confirmed by arithmetic"
    NAME_ONLY = "Matched by name only"
    SELECTED = "Your choice"
    CONTRADICTED = "Contradicted"
    OPEN = "Open"
    UNUSED = "Not used"


class FieldAssessment(NamedTuple):
    """A field's status, and the evidence or the question behind it."""

    status: FieldStatus
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.status}: {self.detail}" if self.detail else str(self.status)


def assess_fields(proposal: Proposal, lender: Lender | None = None) -> dict[str, FieldAssessment]:
    """Assess each field that is mapped, open or rejected. lender is the user's edit of proposal.lender, if any."""
    lender = lender or proposal.lender
    open_fields = [*lender.missing_fields, *lender.unsettled]
    assessments = {}
    for name in FIELD_ORDER:
        if name in lender.columns:
            assessments[name] = _assess_mapped_field(name, lender, proposal)
        elif name in open_fields:
            detail = proposal.rejections.get(name, "no column has a matching name")
            assessments[name] = FieldAssessment(FieldStatus.OPEN, detail)
        elif name in proposal.rejections:
            assessments[name] = FieldAssessment(FieldStatus.UNUSED, proposal.rejections[name])
    return assessments


def find_unknown_status_words(lender: Lender, proposal: Proposal) -> list[str]:
    """Return the words in the file's status column to which lender gives no meaning."""
    parse_status = make_status_parser(lender)
    return [word for word in count_status_words(lender, proposal.tape) if parse_status(word) is None]


def _assess_mapped_field(name: str, lender: Lender, proposal: Proposal) -> FieldAssessment:
    source = lender.get_column_sources(name)[0]
    if source.unit == UNSETTLED_UNIT:
        return FieldAssessment(FieldStatus.OPEN, "its name and values do not tell its unit")
    if name == "loan_status" and (words := find_unknown_status_words(lender, proposal)):
        return FieldAssessment(FieldStatus.OPEN, f"no meaning yet for {format_truncated_list(words, 12)}")
    evidence = collect_evidence(name, lender, proposal.tape)
    if contradiction := next((item for item in evidence if item.is_contradiction), None):
        return FieldAssessment(FieldStatus.CONTRADICTED, str(contradiction))
    if confirmation := next((item for item in evidence if item.is_confirmation), None):
        return FieldAssessment(FieldStatus.CONFIRMED, str(confirmation))
    if name == "installment" and evidence:
        return FieldAssessment(FieldStatus.CONTRADICTED, str(max(evidence, key=lambda item: item.share)))
    is_proposed = source.column_name == proposal.lender.get_column_name(name)
    return FieldAssessment(FieldStatus.NAME_ONLY if is_proposed else FieldStatus.SELECTED)
