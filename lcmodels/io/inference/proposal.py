"""Proposing a mapping for an unknown tape. Column names propose; values confirm, veto and settle the units."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.arrays import Array
from lcmodels.finance.schedule import compute_installment
from lcmodels.io.inference import corrections
from lcmodels.io.inference.checks import find_outcome_like_columns
from lcmodels.io.inference.grades import propose_grades
from lcmodels.io.inference.names import (
    BORROWER_COLUMNS,
    CUMULATIVE_COLUMNS,
    CURRENCY_CODES,
    get_match_tier,
    get_words,
    is_post_origination_name,
)
from lcmodels.io.inference.relations import collect_evidence, load_values, mask_status
from lcmodels.io.inference.statuses import parse_status_word, propose_statuses
from lcmodels.io.inference.tape import Tape, TapeColumn, compute_median, read_tape
from lcmodels.io.inference.values import MAX_RATE, find_value_problem, infer_unit, parse_column
from lcmodels.io.parsing.contradictions import matches_installment
from lcmodels.loans.categories import CURRENCY_BY_SYMBOL, parse_currency
from lcmodels.loans.columns import COLUMNS, Unit
from lcmodels.loans.lenders.builtin import LENDING_CLUB
from lcmodels.loans.lenders.lender import ColumnSource, Lender
from lcmodels.loans.units import UNSETTLED_UNIT
from lcmodels.progress import ProgressCallback, ignore_progress

# Each field is checked against those before it.
_FIELDS = [
    *("loan_amnt", "funded_amnt", "invested", "int_rate", "issue_d", "snapshot", "maturity_d", "term", "installment"),
    *("age", "remaining_term", "days_past_due", "loan_status", "out_prncp", "total_rec_prncp", "total_pymnt"),
    *("total_rec_int", "total_rec_late_fee", "recoveries", "collection_recovery_fee", "last_pymnt_d", "default_d"),
    *("closed_d", "last_credit_pull_d", "id", "note_id", "currency", "sub_grade", "grade"),
    *BORROWER_COLUMNS,
]
# A tape can be read without these, but would be misread if it has them and they are not mapped.
_REQUIRED_IF_PRESENT = ("out_prncp", "invested", "loan_status", "days_past_due")
_CONTRACT_UNITS = {
    "loan_amnt": ("dollars", "thousands", "cents"),
    "int_rate": ("percent", "fraction", "basis points", "percent a month", "fraction a month"),
    "term": ("months", "years"),
}
_MAX_CANDIDATE_COUNT = 4  # per field, which bounds the work however many columns the tape has
_MIN_AMOUNT_IN_CENTS = 200_000


@dataclass(frozen=True)
class Proposal:
    """A proposed mapping. Once it is settled, `read_loans(file, lender=proposal.lender)` reads the tape.

    Attributes:
        lender: The mapping.
        tape: The sample of the file.
        rejections: By field, why a column with a matching name was not used.
    """

    lender: Lender
    tape: Tape
    rejections: dict[str, str]

    @property
    def is_loan_tape(self) -> bool:
        """Whether the names suggest loans with rates or terms and with balances or payments, not a labelled table."""
        fields = {*self.lender.columns, *self.rejections}
        has_contract = not fields.isdisjoint({"int_rate", "term", "remaining_term"})
        return has_contract and not fields.isdisjoint({"out_prncp", "total_pymnt", "total_rec_prncp"})


class _Candidate(NamedTuple):
    tier: int
    column: TapeColumn


def propose_mapping(
    file: str | Path, name: str | None = None, progress: ProgressCallback = ignore_progress
) -> Proposal:
    """Propose how to read a tape of level-payment loans: its columns, units, status words and order of grades.

    Whatever the names and values do not settle is left open, and `check_mapping` reports it. The fee is LendingClub's.

    Args:
        file: A history, a listing or a tape of open loans, in any format that `read_loans` opens.
        name: The lender's name. Default: the file's stem.
        progress: Called with the fraction done and a message.
    """
    path = Path(file)
    progress(0.1, f"Sampling {path.name}")
    tape = read_tape(path)
    progress(0.5, "Matching its columns")
    with np.errstate(all="ignore"):
        return _Proposer(tape, name or path.name.partition(".")[0] or "My lender").propose()


class _Proposer:
    """The state of one proposal: the mapping so far, and the columns rejected."""

    def __init__(self, tape: Tape, lender_name: str) -> None:
        self.tape, self.lender = tape, Lender(lender_name, LENDING_CLUB.servicing)
        self.rejections: dict[str, str] = {}
        self.candidates = {name: self._find_candidates(name) for name in _FIELDS}
        self.contract_units = self._solve_contract("installment", 0.5) or self._solve_contract("total_pymnt", 0.3)

    def propose(self) -> Proposal:
        for name in _FIELDS:
            self._select_column(name)
            if name == "funded_amnt":
                self._detect_shares()
            elif name in ("loan_status", "out_prncp"):
                self.lender = propose_statuses(self.lender, self.tape)
        self.lender = propose_grades(self.lender, self.tape)
        self._add_excluded_recoveries()
        self._detect_cents()
        lender = structs.replace(
            self.lender,
            currency=self._find_currency(),
            rate_range=self._find_rate_range(),
            unsettled=tuple(self._find_unsettled_fields()),
        )
        return Proposal(corrections.list_unused_columns(lender, self.tape), self.tape, self.rejections)

    def _find_candidates(self, name: str) -> list[_Candidate]:
        tiers = ((get_match_tier(column.name, name), column) for column in self.tape.columns.values())
        candidates = [_Candidate(tier, column) for tier, column in tiers if tier is not None]
        return sorted(candidates, key=lambda candidate: candidate.tier)[:_MAX_CANDIDATE_COUNT]

    def _solve_contract(self, payment_name: str, min_share: float) -> dict[str, str | None]:
        """Return the units, by column name, with which amount, rate and term best explain the field payment_name.

        That is "installment", or "total_pymnt", which for many loans is a whole number of instalments. The result is
        empty unless they explain it for over min_share of the loans.
        """
        rows = slice(None, None, self.tape.row_count // 200 + 1)
        options = [
            [
                (column.name, unit, parse_column(name, column, unit)[rows])
                for _, column in self.candidates[name]
                for unit in dict.fromkeys([infer_unit(name, column), *units])
                if unit != UNSETTLED_UNIT
            ]
            for name, units in (_CONTRACT_UNITS | {payment_name: ()}).items()
        ]
        best_share, best_units = min_share, {}
        for choice in product(*options):
            amount, rate, term, payment = (values for _, _, values in choice)
            installment = amount * compute_installment(rate, term)
            if payment_name == "installment":
                is_explained = matches_installment(installment, payment) & (payment > 0)
            else:
                count = np.round(payment / installment)
                is_explained = (np.abs(payment / installment - count) < 0.02) & (count >= 3) & (count <= term)
            if (share := float(is_explained.mean())) > best_share:
                best_share, best_units = share, {column_name: unit for column_name, unit, _ in choice}
        return best_units

    def _select_column(self, name: str) -> None:
        """Map `name` to its best candidate, unless every candidate is vetoed or two different ones tie."""
        ranked = []
        for tier, column in self._get_unused_candidates(name):
            source, is_confirmed = self._settle_unit(name, column)
            if problem := self._find_problem(name, column, source):
                self.rejections.setdefault(name, f"{column.name} {problem}")
            else:  # The instalment often confirms the amount funded, which leaves the amount requested as loan_amnt.
                rank = (tier, not is_confirmed) if name == "loan_amnt" else (not is_confirmed, tier)
                ranked.append(((*rank, source.unit in ("days", "years")), source))
        if not ranked:
            return
        best, *ties = (source for rank, source in ranked if rank == min(rank for rank, _ in ranked))
        cells = self.tape.columns[best.column_name].text
        rivals = [tie.column_name for tie in ties if not self.tape.columns[tie.column_name].text.equals(cells)]
        if rivals and name != "id":  # Either of a loan's two ids will do.
            self.rejections[name] = f"{best.column_name} and {rivals[0]} match equally well"
        else:
            self.rejections.pop(name, None)
            self.lender = corrections.set_source(self.lender, name, best)

    def _get_unused_candidates(self, name: str) -> list[_Candidate]:
        used_names = set(map(self.lender.get_column_name, self.lender.columns))
        return [candidate for candidate in self.candidates[name] if candidate.column.name not in used_names]

    def _settle_unit(self, name: str, column: TapeColumn) -> tuple[ColumnSource, bool]:
        """Return the source for column as the field `name`, and whether arithmetic confirms it."""
        if column.name in self.contract_units and name in (*_CONTRACT_UNITS, "funded_amnt", "installment"):
            return ColumnSource(column.name, self.contract_units[column.name]), True
        inferred_unit = infer_unit(name, column)
        other_units = ["months", "years", "days"] if name in ("term", "remaining_term") else []
        for unit in [inferred_unit, *other_units]:
            lender = corrections.set_source(self.lender, name, source := ColumnSource(column.name, unit))
            if unit != UNSETTLED_UNIT and any(e.is_confirmation for e in collect_evidence(name, lender, self.tape)):
                return source, True
        return ColumnSource(column.name, inferred_unit), False

    def _find_problem(self, name: str, column: TapeColumn, source: ColumnSource) -> str | None:
        """Return why column cannot be the field `name`, given the fields mapped so far; None if it can be."""
        if problem := find_value_problem(name, column, source.unit):
            return problem
        evidence = collect_evidence(name, corrections.set_source(self.lender, name, source), self.tape)
        if contradiction := next((item for item in evidence if item.is_contradiction), None):
            return f"does not fit: {contradiction}"
        if name == "installment" and not any(item.is_confirmation for item in evidence):
            return f"does not fit: {max(evidence, key=lambda item: item.share)}" if evidence else "cannot be checked"
        if name == "int_rate" and "rate" not in get_words(column.name):
            amounts = pd.Series(load_values(self.lender, self.tape)["lent"])
            if amounts.rank().corr(pd.Series(column.numbers).rank()) > 0.6 and "%" not in column.examples[0]:
                return "grows with the loan's amount, so it may be money"
        if name in CUMULATIVE_COLUMNS[2:] and self.lender.columns.keys().isdisjoint(CUMULATIVE_COLUMNS[:2]):
            return "is of no use without the total or the principal received"
        if name == "loan_status" and get_words(column.name).isdisjoint({"status", "zero"}):
            has_status_word = any(len(word) > 2 and parse_status_word(word) for word in column.value_counts)  # not CO
            return None if has_status_word else "has no known status word"
        if name in BORROWER_COLUMNS and self._may_leak_outcome(name, column):
            return "may have changed since the loan was issued"
        return None

    def _may_leak_outcome(self, name: str, column: TapeColumn) -> bool:
        """Return whether column's name, or how well it predicts defaults, suggests an update after issue."""
        if is_post_origination_name(column.name):
            return True
        if "loan_status" in self.lender.missing_fields:  # Scores are often refreshed, and there is no way to check.
            return COLUMNS[name].unit is Unit.FICO and "original" not in get_words(column.name)
        feature = column.numbers if column.is_numeric else column.text.to_pandas().astype("category")
        loans = pd.DataFrame({"feature": feature, "defaulted": mask_status(self.lender, self.tape, "charged_off")})
        return bool(find_outcome_like_columns(loans, ["feature"]))

    def _detect_shares(self) -> None:
        """Map an amount funded that is a small part of each loan as the investor's note."""
        values = load_values(self.lender, self.tape)
        is_issued = self.candidates["out_prncp"] or self.candidates["total_rec_prncp"]  # not a partly funded listing
        if is_issued and np.mean(values["funded_amnt"] < values["loan_amnt"] / 2) > 0.5:
            source = self.lender.get_column_sources("funded_amnt")[0]
            self.lender = corrections.set_source(
                corrections.set_source(self.lender, "funded_amnt", None), "invested", source
            )
            self.candidates["invested"] = []

    def _add_excluded_recoveries(self) -> None:
        """Add the recoveries to a total that excludes them, since the reader expects them in it."""
        values = load_values(self.lender, self.tape)
        mask = (values["recoveries"] > 0) & (values["total_pymnt"] >= 0)
        if not mask.any():
            return
        total, recoveries = values["total_pymnt"][mask], values["recoveries"][mask]
        installment = (values["lent"] * compute_installment(values["int_rate"], values["term"]))[mask]
        parts = (values["total_rec_prncp"] + values["total_rec_int"])[mask]

        def count_explained(paid: Array) -> int:
            expected = np.where(np.isnan(parts), np.round(paid / installment) * installment, parts)
            return int(np.sum(np.isclose(paid, expected, rtol=0.002)) - np.sum(paid < -0.01))

        if count_explained(total) > count_explained(total - recoveries):
            source = self.lender.get_column_sources("total_pymnt")[0]
            source = structs.replace(source, plus=(self.lender.get_column_name("recoveries"),))
            self.lender = corrections.set_source(self.lender, "total_pymnt", source)

    def _detect_cents(self) -> None:
        """Leave the unit open if large amounts, and the payments too, are all whole numbers."""
        values = load_values(self.lender, self.tape)
        names = [name for name in self._get_money_fields() if self.lender.get_column_sources(name)[0].unit == "dollars"]
        has_payments = not {"installment", "out_prncp", *CUMULATIVE_COLUMNS}.isdisjoint(
            name for name in names if np.any(values[name] % 100 > 0)
        )
        is_large = compute_median(values["lent"]) >= _MIN_AMOUNT_IN_CENTS
        if has_payments and is_large and not any(np.any(values[name] % 1 > 0) for name in names):
            for name in names:
                self.lender = corrections.set_unit(self.lender, name, UNSETTLED_UNIT)

    def _get_money_fields(self) -> list[str]:
        names = self.lender.columns
        return [name for name in names if COLUMNS[name].unit is Unit.DOLLARS and name not in BORROWER_COLUMNS]

    def _find_currency(self) -> str:
        """Return the currency column's most frequent value, else the amounts' symbol or code, else the default."""
        if column := self.tape.columns.get(self.lender.get_column_name("currency")):
            return next(filter(None, map(parse_currency, column.value_counts)))
        for name in self._get_money_fields():
            column = self.tape.columns[self.lender.get_column_name(name)]
            text, words = column.name + next(iter(column.value_counts)), get_words(column.name)
            codes = [code for code in CURRENCY_CODES if code.lower() in words]
            if codes := codes + [code for symbol, code in CURRENCY_BY_SYMBOL.items() if symbol in text]:
                return codes[0]
        return self.lender.currency

    def _find_rate_range(self) -> tuple[float, float] | None:
        """Return the range of rates to accept, if the tape has true outliers and no instalment can confirm them."""
        if "installment" in self.lender.columns or "int_rate" not in self.lender.columns:
            return None
        rates = load_values(self.lender, self.tape)["int_rate"]
        # In a column of fractions, a high value is more likely a stray percentage.
        is_high = self.lender.get_column_sources("int_rate")[0].unit != "fraction" and np.any(rates > 0.5)
        max_rate = MAX_RATE if is_high else max(0.5, round(2 * float(np.nanmedian(rates)), 2))
        return (0.0, max_rate) if is_high or np.any(rates == 0) else None

    def _find_unsettled_fields(self) -> list[str]:
        """Return the unmapped fields that the user must map or dismiss before the mapping can be used."""
        for name in [name for name in self.rejections if not self._get_unused_candidates(name)]:
            del self.rejections[name]  # The column turned out to be another field.
        names = [
            name
            for name in _REQUIRED_IF_PRESENT
            if name in self.rejections and any(column.value_counts for _, column in self._get_unused_candidates(name))
        ]
        if self._is_installment_contradicted():
            names.append("installment")
        id_name = self.lender.get_column_name("id")
        if id_name and self.lender.columns.keys().isdisjoint({"snapshot", "invested", "note_id"}):
            ids = self.tape.read_all_rows(id_name).columns[id_name].text.drop_nulls()
            if ids.n_unique() < 0.8 * len(ids):
                self.rejections["snapshot"] = f"{id_name} repeats, as in a file with a row per loan and month"
                names.append("snapshot")
        return names

    def _is_installment_contradicted(self) -> bool:
        """Return whether a plainly named instalment is further from the formula than fees or rescheduling explain."""
        if "installment" not in self.rejections or (candidate := self._get_unused_candidates("installment")[0]).tier:
            return False
        values, stated = load_values(self.lender, self.tape), candidate.column.numbers
        ratio = compute_median(stated / values["loan_amnt"] / compute_installment(values["int_rate"], values["term"]))
        return bool(abs(np.log(ratio)) > np.log(1.5))
