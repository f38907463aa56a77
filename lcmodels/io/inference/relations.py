"""The arithmetic between a tape's fields, which confirms or contradicts a mapping."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lcmodels.arrays import Array
from lcmodels.finance.schedule import compute_installment
from lcmodels.formatting import format_percent
from lcmodels.io.inference.tape import Tape
from lcmodels.io.inference.values import infer_unit, parse_column
from lcmodels.io.parsing.contradictions import matches_installment
from lcmodels.loans.columns import COLUMNS, Unit
from lcmodels.loans.lenders.lender import Lender

type Values = defaultdict[str, Array]  # by field; all NaN for a field that is not mapped

MIN_SHARE = 0.8  # of the comparable loans, for a relation to hold
_MIN_ROW_COUNT = 3
_LENT_FIELDS = ("invested", "funded_amnt", "loan_amnt")  # The first that is mapped is what payments belong to.


class Relation(NamedTuple):
    """A comparison of two expressions over a loan's fields.

    Attributes:
        statement: What holds for each loan.
        fields: The fields compared. "lent" stands for the first mapped field of _LENT_FIELDS.
        compare: Returns the mask of the loans for which it holds.
        get_operands: Returns the arguments of compare, with NaN for a loan that cannot be compared.
        can_confirm: Whether it is too exact to hold by chance.
        can_contradict: Whether a correct mapping must satisfy it.
    """

    statement: str
    fields: str
    compare: Callable[[Array, Array], Array]
    get_operands: Callable[[Values], tuple[Array, Array]]
    can_confirm: bool = False
    can_contradict: bool = True


class Evidence(NamedTuple):
    """The share of loans that satisfy a relation."""

    relation: Relation
    share: float

    @property
    def is_confirmation(self) -> bool:
        """Whether it confirms the relation's fields."""
        return self.relation.can_confirm and self.share >= MIN_SHARE

    @property
    def is_contradiction(self) -> bool:
        """Whether it rules out one of the relation's fields."""
        return self.relation.can_contradict and self.share < MIN_SHARE

    def __str__(self) -> str:
        return f"{self.relation.statement} for {format_percent(self.share, 0)} of loans"


def _is_at_most(left: Array, right: Array) -> Array:
    return left <= right + 0.02 * np.abs(right) + 0.01


def _is_same_amount(left: Array, right: Array) -> Array:
    return np.isclose(left, right, rtol=0.01, atol=0.02)


def _is_same_month(left: Array, right: Array) -> Array:
    return np.abs(left - right) <= 2  # The first payment may be deferred.


def _compute_installments(values: Values, amount_name: str) -> tuple[Array, Array]:
    stated = np.where(values["installment"] > 0, values["installment"], np.nan)
    return values[amount_name] * compute_installment(values["int_rate"], values["term"]), stated


def _compute_max_total(values: Values) -> Array:
    return 1.1 * values["lent"] * values["term"] * compute_installment(values["int_rate"], values["term"])


_INSTALLMENT = "amount, rate and term give the instalment"
_PROOF = {"can_confirm": True, "can_contradict": False}
# fmt: off
_RELATIONS = [
    Relation(_INSTALLMENT, "loan_amnt int_rate term installment", matches_installment,
             lambda v: _compute_installments(v, "loan_amnt"), **_PROOF),
    Relation(_INSTALLMENT, "funded_amnt int_rate term installment", matches_installment,
             lambda v: _compute_installments(v, "funded_amnt"), **_PROOF),
    Relation("the term spans issue to maturity", "issue_d term maturity_d", _is_same_month,
             lambda v: (v["issue_d"] + v["term"], v["maturity_d"]), **_PROOF),
    Relation("the remaining term ends at maturity", "snapshot remaining_term maturity_d", _is_same_month,
             lambda v: (v["snapshot"] + v["remaining_term"], v["maturity_d"]), **_PROOF),
    Relation("age and remaining term add up to the term", "term age remaining_term", _is_same_month,
             lambda v: (v["age"] + v["remaining_term"], v["term"]), **_PROOF),
    Relation("the age spans issue to the as-of date", "issue_d age snapshot", _is_same_month,
             lambda v: (v["issue_d"] + v["age"], v["snapshot"]), can_confirm=True),
    Relation("principal and interest add up to the total", "total_pymnt total_rec_prncp total_rec_int", _is_same_amount,
             lambda v: (v["total_rec_prncp"] + v["total_rec_int"], v["total_pymnt"] + 0 * v["owed"]), **_PROOF),
    Relation("principal received and balance add up to the amount", "lent total_rec_prncp out_prncp", _is_same_amount,
             lambda v: (v["total_rec_prncp"] + v["owed"], v["lent"]), can_confirm=True),
    Relation("the amount funded is near or below the loan's", "loan_amnt funded_amnt", _is_at_most,
             lambda v: (v["funded_amnt"], 1.5 * v["loan_amnt"])),
    Relation("the investment is at most the loan's amount", "loan_amnt invested", _is_at_most,
             lambda v: (v["invested"], v["loan_amnt"])),
    Relation("the balance is at most the amount lent", "lent out_prncp", _is_at_most,
             lambda v: (np.where(v["out_prncp"] > 0, v["out_prncp"], np.nan), v["lent"])),
    Relation("the balance differs from the amount left to fund", "out_prncp", lambda a, b: ~_is_same_amount(a, b),
             lambda v: (np.where(v["out_prncp"] > 0, v["out_prncp"], np.nan), v["loan_amnt"] - v["funded_amnt"])),
    Relation("payments and balance cover the amount lent", "total_pymnt", _is_at_most,
             lambda v: (v["lent"], v["total_pymnt"] + v["owed"])),
    Relation("payments and balance are within the contract's total", "total_pymnt", _is_at_most,
             lambda v: (v["total_pymnt"] + v["owed"], _compute_max_total(v))),
    Relation("the interest received is within the contract's total", "total_rec_int", _is_at_most,
             lambda v: (v["total_rec_int"], _compute_max_total(v))),
    Relation("the remaining term is at most the term", "term remaining_term", _is_at_most,
             lambda v: (v["remaining_term"], v["term"] + 2)),
    Relation("the last payment follows the issue", "issue_d last_pymnt_d", np.less_equal,
             lambda v: (v["issue_d"], v["last_pymnt_d"])),
    Relation("the as-of date follows the issue", "issue_d snapshot", np.less_equal,
             lambda v: (v["issue_d"], v["snapshot"])),
]
# fmt: on


def load_values(lender: Lender, tape: Tape) -> Values:
    """Return the sample's values of each numeric field of lender, and two derived fields.

    "lent" is the amount that the payments belong to. "owed" is the balance of an open loan, 0 for a repaid one, and
    NaN for any other.
    """
    values: Values = defaultdict(lambda: np.full(tape.row_count, np.nan))
    for name in lender.columns.keys() & COLUMNS.keys():
        source = lender.get_column_sources(name)[0]
        column = tape.columns.get(source.column_name)
        if column and not source.minus and COLUMNS[name].unit not in (Unit.CATEGORY, Unit.ID):
            unit = source.unit or (infer_unit(name, column) if name == "int_rate" else None)
            values[name] = parse_column(name, column, unit)
    values["lent"] = values[_get_lent_field(lender)]
    is_paid, is_charged_off = (mask_status(lender, tape, key) for key in ("paid", "charged_off"))
    values["owed"] = np.select([is_paid, ~is_charged_off & (values["out_prncp"] > 0)], [0, values["out_prncp"]], np.nan)
    return values


def mask_status(lender: Lender, tape: Tape, status_key: str) -> Array:
    """Return the mask of the sample's loans whose status word is in the list status_key of lender.statuses."""
    if not (column := tape.columns.get(lender.get_column_name("loan_status"))):
        return np.zeros(tape.row_count, dtype=bool)
    return column.text.is_in(list(getattr(lender.statuses, status_key))).fill_null(False).to_numpy()


@np.errstate(all="ignore")
def collect_evidence(name: str, lender: Lender, tape: Tape) -> list[Evidence]:
    """Return the outcome of each relation that involves the field `name` and that the sample can test."""
    fields = {name, "lent"} if name == _get_lent_field(lender) else {name}
    relations = [relation for relation in _RELATIONS if fields & set(relation.fields.split())]
    values, evidence = load_values(lender, tape) if relations else defaultdict(), []
    for relation in relations:
        left, right = relation.get_operands(values)
        is_comparable = ~np.isnan(left + right)
        if is_comparable.sum() >= _MIN_ROW_COUNT:
            evidence.append(Evidence(relation, float(relation.compare(left, right)[is_comparable].mean())))
    return evidence


def _get_lent_field(lender: Lender) -> str:
    return next((name for name in _LENT_FIELDS if name in lender.columns), "loan_amnt")
