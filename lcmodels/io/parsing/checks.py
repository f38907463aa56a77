"""Semantic checks: values can each be readable and still be in the wrong unit or the wrong column."""

from collections import Counter

import numpy as np
import pandas as pd

from lcmodels.arrays import Array, subsample_rows
from lcmodels.exceptions import InputError
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance
from lcmodels.formatting import format_count, format_money, format_truncated_list
from lcmodels.io.parsing.contradictions import matches_installment
from lcmodels.io.parsing.layout import Layout, UnknownWordsError
from lcmodels.io.parsing.totals import DropMasks, Values, get_amount_lent, has_status
from lcmodels.io.tabular.cells import Cells
from lcmodels.loans.book import FileReport, InvalidCell, OutOfScopeReason
from lcmodels.loans.categories import TERM_RANGE, normalize_keyword, normalize_whitespace
from lcmodels.loans.columns import PAYMENT_COMPONENT_COLUMNS, Unit, UnusedReason
from lcmodels.loans.statuses import CURRENT, PAID, STATUSES

_MAX_PAID_PER_DOLLAR = 6  # Ten years at 50% pays 5.
_MIN_PLAUSIBLE_RATE = 0.005
_MIN_ROWS_FOR_TYPO = 200  # In a smaller sheet, a status that occurs once may be real.
_MIN_BALANCE_RATIO = 0.2  # of the median open loan's balance to its expected balance, allowing for prepayment
_SAMPLE_SIZE = 50_000
_PAYMENT_DATE_COLUMNS = ["last_pymnt_d", "last_credit_pull_d", "closed_d"]


def validate_statuses_and_grades(cells: Cells, layout: Layout, file_name: str) -> None:
    """Raise InputError for an unknown status or grade, since dropping all its loans would bias every return."""
    lender, row_count = layout.lender, len(cells.row_numbers)

    def make_error(cause: str, remedy: str, name: str, counts: dict[str, int]) -> InputError:
        if lender.layouts_vary:
            return layout.make_error(cause, remedy, ())
        return UnknownWordsError(f"{cause} {remedy}", lender, file_name, name, counts)

    if counts := _count_unknown_words(cells, layout, "loan_status"):
        is_typo = lender.layouts_vary and max(counts.values()) == 1 and row_count >= _MIN_ROWS_FOR_TYPO
        if not is_typo:
            words, column_name = format_truncated_list([*map(repr, counts)]), layout.get_column_name("loan_status")
            cause = f"{file_name}: the column {column_name} has an unknown status: {words}."
            raise make_error(cause, "Add each to one of the lists under [statuses].", "loan_status", counts)
    for name in ("grade", "sub_grade"):
        counts = _count_unknown_words(cells, layout, name)
        if sum(counts.values()) > (row_count / 5 if lender.layouts_vary else 0):
            cause = (
                f"{file_name}: the column {layout.get_column_name(name)} has "
                f"{format_truncated_list([*map(repr, counts)])}, not among the "
                f"{name.replace('_', '-')}s of {lender.name}."
            )
            raise make_error(cause, f"Add each to {name}s, which is ordered from the safest.", name, counts)


def _count_unknown_words(cells: Cells, layout: Layout, name: str) -> dict[str, int]:
    """Count each unreadable word of the column `name`, in the rows that are otherwise valid.

    Words are counted as the parser sees them: after the mapping's replacements, and with spellings merged.
    """
    if name not in layout.locations or (index := layout.locations[name].column_index) not in cells.unreadable:
        return {}
    other_invalid_rows = [
        unreadable.row_numbers
        for other_index, unreadable in cells.unreadable.items()
        if other_index != index and len(unreadable.row_numbers) < len(cells.row_numbers) / 2
    ]
    excluded_rows = np.concatenate([cells.overlong_row_numbers, *other_invalid_rows])
    rows = np.searchsorted(cells.row_numbers, np.setdiff1d(cells.unreadable[index].row_numbers, excluded_rows))
    replacements = {normalize_keyword(old): new for old, new in layout.lender.words.get(name, {}).items()}
    counts: Counter[str] = Counter()
    word_by_keyword: dict[str, str] = {}
    for text, count in cells.texts[index].gather(rows).value_counts(sort=True).rows():
        word = normalize_whitespace(text or "")
        word = replacements.get(normalize_keyword(word), word)
        counts[word_by_keyword.setdefault(normalize_keyword(word), word)] += count
    return dict(counts)


def convert_percentages(values: Values, layout: Layout, report: FileReport) -> None:
    """Convert every percentage column to fractions, in place, whether the file has percentages or fractions."""
    is_rate_fraction = "int_rate" in values and _infer_rate_is_fraction(values, layout, report)
    for name, numbers in values.items():
        if layout.get_unit(name) is not Unit.PERCENT:
            continue
        if name == "int_rate":
            is_fraction = is_rate_fraction
        else:
            is_fraction = bool(layout.locations[name].unit) or _infer_ratio_is_fraction(numbers, is_rate_fraction)
        # Round, so that 83.7% and 0.837 give the same bits.
        millionths = np.rint(np.multiply(numbers, 1e6 if is_fraction else 1e4, dtype=float))
        np.divide(millionths, 1e6, out=numbers, casting="same_kind")


def _infer_ratio_is_fraction(numbers: Array, is_rate_fraction: bool) -> bool:
    """Only 1% of borrowers have a ratio under 1.5%, so two such values imply fractions. One needs more evidence."""
    sample = subsample_rows(numbers, 10_000)
    positive = sample[sample > 0]
    if not len(positive) or np.quantile(positive, 0.9) > 1.5:
        return False
    return len(positive) > 1 or is_rate_fraction or abs(positive[0] - positive[0].round(2)) > 1e-6


def _infer_rate_is_fraction(values: Values, layout: Layout, report: FileReport) -> bool:
    """Decide by the scale that reproduces the stated instalments or, without those, by the size of the rates."""
    rate, has_stated_unit = values["int_rate"], bool(layout.locations["int_rate"].unit)
    is_comparable = np.zeros(len(rate), dtype=bool)
    if _get_amounts(values) and {"installment", "term"} <= set(values):
        is_comparable = (rate > 0) & (values["installment"] > 0) & (values["term"] > 0)
    rows = subsample_rows(np.flatnonzero(is_comparable), _SAMPLE_SIZE)
    if not len(rows):
        _validate_term_unit(values, layout, report.name)
        return has_stated_unit or bool(np.count_nonzero((rate > 0) & (rate < 1)) > np.count_nonzero(rate >= 1))
    share_as_fraction = float(_confirm_installments(values, rows).mean())
    share_as_percent = 0 if has_stated_unit else float(_confirm_installments(values, rows, 0.01).mean())
    if (share := max(share_as_fraction, share_as_percent)) < 0.5:
        cause = (
            f"{report.name}: most values in the column {layout.get_column_name('installment')} do not follow "
            "from the amount, term and interest rate, so one of the four is shifted or in another unit."
        )
        raise layout.make_error(cause, "Check the column name and unit of each.", ("columns", "installment"))
    if share < 1:
        report.notes.append(f"{1 - share:.2%} of instalments do not fit rate, term and amount; those loans are kept.")
    return share_as_fraction > share_as_percent


def _get_amounts(values: Values) -> list[Array]:
    return [values[name] for name in ("funded_amnt", "loan_amnt") if name in values]


def _confirm_installments(values: Values, rows: Array, rate_scale: float = 1) -> Array:
    """Return, for each index in rows, whether the stated instalment follows from the rate, term and an amount."""
    mask = np.zeros(len(rows), dtype=bool)
    if {"installment", "term"} <= set(values):
        per_dollar = compute_installment(values["int_rate"][rows] * rate_scale, values["term"][rows])
        for amount in _get_amounts(values):
            mask |= matches_installment(per_dollar * amount[rows], values["installment"][rows])
    return mask


def find_unconfirmed_rates(values: Values, rate_range: tuple[float, float] | None) -> DropMasks:
    """Return the mask of rates outside rate_range, by default the outliers, that no stated instalment confirms."""
    if "int_rate" not in values:
        return {}
    rate, min_rate = values["int_rate"], _MIN_PLAUSIBLE_RATE
    max_rate = max(0.5, min(2 * np.nanmedian(subsample_rows(rate, _SAMPLE_SIZE)), 4))  # Some lenders' are all high.
    min_rate, max_rate = rate_range or (min_rate, max_rate)
    mask = (rate < min_rate) | (rate > max_rate)
    rows = np.flatnonzero(mask & (rate >= 0))
    mask[rows] = ~_confirm_installments(values, rows)
    return {f"an int_rate outside {min_rate:.1%} to {max_rate:.0%} that no installment column confirms": mask}


def _validate_term_unit(values: Values, layout: Layout, file_name: str) -> None:
    if "term" in values and not layout.locations["term"].unit and np.fmax.reduce(values["term"]) <= 5:
        column_name = layout.get_column_name("term")
        cause = f"{file_name}: no term in the column {column_name} is above 5, so they could be months or years."
        raise layout.make_error(cause, 'Give it unit = "years" or "months".', ("columns", "term"))


def validate_payment_units(values: Values, layout: Layout, file_name: str) -> None:
    """Raise InputError if a payment column is not in the unit of the amount lent."""
    if "total_pymnt" not in values or (lent := get_amount_lent(values)) is None:
        return
    rows = subsample_rows(np.arange(len(lent)), _SAMPLE_SIZE)
    total, is_repaid = values["total_pymnt"][rows], has_status({"loan_status": values["loan_status"][rows]}, PAID)
    ratios = total / lent[rows]
    positive_ratios, repaid_ratios = ratios[ratios > 0], ratios[is_repaid & (ratios >= 0)]
    is_high = len(positive_ratios) > 0 and np.quantile(positive_ratios, 0.75) > _MAX_PAID_PER_DOLLAR
    if len(repaid_ratios):
        min_ratio = 0.05 if layout.lender.layouts_vary else 0.8  # A mapping can also name the wrong column.
        is_low = np.median(repaid_ratios) < min_ratio
    else:
        is_low = len(positive_ratios) >= 10 and positive_ratios.max() < 0.003
    remedy = 'Check its column name, or give it unit = "cents" or "thousands".'
    if is_high or is_low:
        name = "total_pymnt" if "total_pymnt" in layout.locations else "total_rec_prncp"
        median_ratio = np.median(repaid_ratios if len(repaid_ratios) else positive_ratios)
        cause = (
            f"{file_name}: by the column {layout.get_column_name(name)}, a "
            f"{'repaid ' if len(repaid_ratios) else ''}loan has paid {median_ratio:.3g} times its amount, "
            "so it is not the amount received. It may be in "
            f"{'cents' if is_high else 'thousands'}."
        )
        raise layout.make_error(cause, remedy, ("columns", name))
    for name in ["recoveries", *PAYMENT_COMPONENT_COLUMNS]:
        if name in values and name in layout.locations:
            dollars = values[name][rows]
            if np.sum(dollars > 1.01 * total + 1) > max(0.3 * np.sum(dollars > 0), 2):
                cause = f"{file_name}: the column {layout.get_column_name(name)} is often more than the total received."
                raise layout.make_error(f"{cause} It may be in cents.", remedy, ("columns", name))


def check_date_order(values: Values, report: FileReport) -> bool:
    """Return whether the payment dates follow the issue month; if many do not, remove those columns from values.

    Raise InputError if many first credit lines follow the issue month. Both happen when Excel reads Dec-11 as
    11 December of the current year.
    """
    issue_months = values.get("issue_d", values.get("list_d"))
    if issue_months is None:
        return True
    max_count = max(0.1 * len(issue_months), 2)
    if (count := int(np.sum(values.get("earliest_cr_line", np.nan) > issue_months))) > max_count:
        raise InputError(
            f"{report.name}: in {format_count(count, 'row')} the column earliest_cr_line is later than the loan's own "
            "date, so a spreadsheet has probably changed the years. Use the original file."
        )
    if (count := int(np.sum(values.get("last_pymnt_d", np.nan) < issue_months))) <= max_count:
        return True
    for name in _PAYMENT_DATE_COLUMNS:
        if values.pop(name, None) is not None:
            report.columns_left_out[name] = UnusedReason.INVALID_PAYMENT_DATES
    report.notes.append(
        f"In {format_count(count, 'row')} the last payment comes before the issue, so its payment dates were set "
        "aside. It gives no return, and trains classifiers only."
    )
    return False


def find_unsupported_terms(values: Values, layout: Layout) -> DropMasks:
    """Return the mask of terms outside TERM_RANGE. Unless a mapping gives their unit, they may be errors."""
    if "term" not in values:
        return {}
    (min_term, max_term), term, location = TERM_RANGE, values["term"], layout.locations.get("term")
    if not layout.lender.layouts_vary and (location is None or location.unit):
        return {OutOfScopeReason(f"a term over the limit of {max_term} months"): term > max_term}
    return {f"a term outside {min_term} to {max_term} months": (term < min_term) | (term > max_term)}


def find_foreign_currencies(values: Values, currency: str) -> DropMasks:
    """Return the mask of loans whose currency column differs from currency, as amounts are never converted."""
    if "currency" not in values:
        return {}
    mask = np.asarray(pd.notna(values["currency"]) & (values["currency"] != currency))
    return {OutOfScopeReason(f"a currency other than {currency}"): mask}


def find_invalid_rows(values: Values, required_names: list[str], earlier_masks: DropMasks, file_name: str) -> DropMasks:
    """Return the masks of rows that cannot be loans, including earlier_masks, which earlier checks found."""
    masks = {f"no readable {name}": np.asarray(pd.isna(values[name])) for name in required_names if name in values}
    masks |= earlier_masks
    if "total_pymnt" in values and (lent := get_amount_lent(values)) is not None:
        is_excessive = values["total_pymnt"] > _MAX_PAID_PER_DOLLAR * lent
        if {"int_rate", "term"} <= set(values) and is_excessive.any():  # A very high rate can schedule that much.
            scheduled = lent * values["term"] * compute_installment(values["int_rate"], values["term"])
            is_excessive &= values["total_pymnt"] > 1.5 * scheduled
        masks["an impossible total_pymnt"] = is_excessive
    if "loan_status" in values:
        _validate_no_status_is_dropped(values["loan_status"], masks, file_name)
    return masks


def _validate_no_status_is_dropped(statuses: pd.Categorical, masks: DropMasks, file_name: str) -> None:
    for reason, mask in masks.items():
        if isinstance(reason, OutOfScopeReason):
            continue
        for status, count in statuses[mask].value_counts().items():
            if status in STATUSES and count >= 3 and count > np.sum(statuses == status) / 2 and mask.mean() < 0.5:
                raise InputError(
                    f"{file_name}: most loans that are {status.lower()} have {reason}. Leaving them out would bias "
                    "every figure, so fill in or correct those cells."
                )


def check_excess_balances(
    values: Values, row_numbers: Array, is_holdings: bool, currency: str, report: FileReport
) -> None:
    """Raise InputError for a balance above the amount lent. In a history, a few are only reported and set to NaN."""
    if "out_prncp" not in values or (lent := get_amount_lent(values)) is None:
        return
    balances = values["out_prncp"]
    rows = np.flatnonzero(balances > lent * 1.001 + 0.01)
    if len(rows) > (0 if is_holdings else np.count_nonzero(balances > 0) / 10):
        row = rows[0]
        balance, amount = (format_money(numbers[row], currency, digits=2) for numbers in (balances, lent))
        raise InputError(
            f"{report.name}: row {row_numbers[row]} has a balance of {balance}, above the amount lent, "
            f"{amount}. Correct it, or check that both are in one unit, and for the same share of a loan."
        )
    report.bad_cell_count += len(rows)
    report.bad_cells[:0] = [
        InvalidCell(int(row_numbers[row]), "out_prncp", f"{balances[row]:.2f}, a balance above the amount lent")
        for row in rows[:5]
    ]
    balances[rows] = np.nan


def validate_history_balances(values: Values, layout: Layout, file_name: str) -> None:
    """Raise InputError if current loans owe far less than the amount lent minus all payments, which looks like loss."""
    if "out_prncp" not in layout.locations or "total_pymnt" not in values or (lent := get_amount_lent(values)) is None:
        return
    min_balances = lent - values["total_pymnt"]
    mask = has_status(values, CURRENT) & (min_balances > 0.1 * lent) & ~np.isnan(values["out_prncp"])
    if mask.sum() >= 3 and np.median(values["out_prncp"][mask] / min_balances[mask]) < _MIN_BALANCE_RATIO:
        cause = (
            f"{file_name}: by the column {layout.get_column_name('out_prncp')}, most current loans owe far less "
            "than they were lent and have not repaid. It may be in thousands, or blanked with zeros: correct it, or "
            "remove it."
        )
        raise layout.make_error(cause, "Check its column name and unit.", ("columns", "out_prncp"))


def validate_holdings_balances(values: Values, file_name: str) -> None:
    """Raise InputError if balances are far below schedule, as when they are notes' but the amounts are whole loans'."""
    if "invested" in values or "remaining_term" in values or (lent := get_amount_lent(values)) is None:
        return
    rate, term = values["int_rate"], values["term"]
    age = values.get("age", values.get("snapshot", np.nan) - values.get("issue_d", np.nan))
    scheduled = lent * np.fmax(compute_scheduled_balance(rate, term, age), compute_installment(rate, term))
    ratios = values["out_prncp"] / scheduled
    if len(ratios := ratios[ratios > 0]) >= 3 and np.median(ratios) < _MIN_BALANCE_RATIO:
        raise InputError(
            f"{file_name}: a typical balance is {np.median(ratios):.1%} of what its amount, rate, term and age imply. "
            "If the balances are your shares of the loans, give the amounts that you invested, or remove the amounts."
        )
