"""The loans on which two model files can be compared fairly, with the scores of both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.arrays import Array, subsample_rows
from lcmodels.evaluation.backtest import MIN_LOANS_FOR_EDGE
from lcmodels.evaluation.curves import ACTUAL_DEFAULTS
from lcmodels.evaluation.pool import FIT_MONTH, LoanPool
from lcmodels.evaluation.splits import MIN_CLASS_COUNT, MIN_TEST_LOANS, select_labelled_loans
from lcmodels.evaluation.walk_forward import MAX_SCORED_LOANS
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.loans.book import Book, append_columns
from lcmodels.loans.dates import format_issue_period, format_month
from lcmodels.loans.experience import estimate_experience
from lcmodels.loans.maturity import has_return, is_observed
from lcmodels.loans.survival import compute_survival
from lcmodels.progress import ProgressCallback, make_step_progress
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.evaluation import name_model_in_errors, validate_pricing_columns
from lcmodels.training.point_in_time import (
    NO_FIT,
    SCORE,
    assign_fits,
    is_holdout_substitute,
    list_dated_fits,
    score_with_fits,
)

FIT_INDEX = "fit_index"  # The column with each loan's index in list_dated_fits.
_SAME_TRAINING_TOLERANCE = 0.01  # The share of their loans in which two fits can differ and count as the same.


@dataclass(frozen=True)
class PairedScores:
    """Loans, and two model files' scores of them, in the same order."""

    loans: pd.DataFrame  # With ACTUAL_DEFAULTS, and FIT_MONTH: a period in which neither file's fit changes.
    pool: LoanPool | None  # None without payment columns.
    scores: dict[str, pd.DataFrame]  # By file name: the columns of score_with_fits, and FIT_INDEX.
    left_out: dict[str, int]  # The count of the book's other loans, by reason.
    notes: list[str]

    @cached_property
    def percentiles(self) -> dict[str, Array]:
        """By file name, each loan's percentile by score within its period: 1 is the best."""
        periods = self.loans[FIT_MONTH].to_numpy()
        return {name: frame[SCORE].groupby(periods).rank(pct=True).to_numpy() for name, frame in self.scores.items()}


def score_common_loans(
    bundles: dict[str, ModelBundle], book: Book, other_lender: bool, progress: ProgressCallback
) -> PairedScores:
    """Score the loans, open ones included, that both of two bundles have a fit for. Keys are the files' names.

    Raises InputError if they are too few.
    """
    aligned_loans = {}
    for name, bundle in bundles.items():
        with name_model_in_errors(name):
            aligned_loans[name] = bundle.align_loans(book, other_lender)
    validate_pricing_columns(book)
    servicing = book.lender.servicing
    experience = estimate_experience(book.loans, servicing)
    is_usable = is_observed(book.loans) if experience else select_labelled_loans(book, MIN_TEST_LOANS)
    fit_indices, is_common, notes = _assign_common_fits(bundles, book, is_usable)
    is_substituted = np.any([is_holdout_substitute(bundles[name], fit_indices[name]) for name in bundles], axis=0)
    if _has_enough_loans(book, is_common & ~is_substituted):
        is_common &= ~is_substituted
    is_distinct = is_common & ~_find_shared_fits(bundles, fit_indices)
    is_compared = is_distinct if _has_enough_loans(book, is_distinct) else is_common
    if (is_shared := is_common & ~is_compared).any():
        notes.append(
            f"Left out {format_count(is_shared.sum(), 'loan')} issued {format_issue_period(book.loans[is_shared])}: "
            "at those dates, both files were trained on the same loans with the same settings."
        )
    indices = subsample_rows(np.flatnonzero(is_compared), MAX_SCORED_LOANS)
    loans = book.loans.iloc[indices].reset_index(drop=True)
    survival = compute_survival(loans, servicing) if experience else None
    months_at_risk = survival.months_at_risk if survival else np.zeros(len(loans))
    scores = {}
    for step, (name, bundle) in enumerate(bundles.items()):
        inputs, file_progress = (
            aligned_loans[name].iloc[indices],
            make_step_progress(progress, step, 2, f"Scoring: {name}"),
        )
        scores[name] = score_with_fits(
            bundle, inputs, fit_indices[name][indices], servicing, months_at_risk, file_progress
        )
        scores[name][FIT_INDEX] = fit_indices[name][indices]
    periods = pd.MultiIndex.from_arrays([frame[FIT_INDEX] for frame in scores.values()]).factorize()[0]
    defaults = survival.defaulted if survival else loans["defaulted"].to_numpy() == 1
    loans = append_columns(loans, {ACTUAL_DEFAULTS: defaults, FIT_MONTH: periods})
    pool = LoanPool.from_loans(loans, servicing, experience) if experience or has_return(loans).all() else None
    left_out = {
        "no usable outcome": np.sum(~is_usable),
        "no fit in one of the files may score it": np.sum(is_usable & ~is_common),
        "both files had the same training at that date": is_shared.sum(),
        "outside the sample": is_compared.sum() - len(indices),
    }
    return PairedScores(loans, pool, scores, {reason: int(n) for reason, n in left_out.items() if n}, notes)


def _assign_common_fits(
    bundles: dict[str, ModelBundle], book: Book, is_usable: Array
) -> tuple[dict[str, Array], Array, list[str]]:
    """Return each file's fit for each loan, a mask of the usable loans that have both, and notes."""
    for allow_later_fits in (False, True):
        fit_indices = {name: assign_fits(bundle, book, allow_later_fits) for name, bundle in bundles.items()}
        is_common = is_usable & np.all([indices != NO_FIT for indices in fit_indices.values()], axis=0)
        if _has_enough_loans(book, is_common):
            note = (
                "Too few loans were issued after a fit of each file, so this is not a walk-forward backtest: each "
                "loan is scored by a fit that did not train on it, but that may know later loans."
            )
            return fit_indices, is_common, [note] if allow_later_fits and not book.target else []
    limits = []
    for name, bundle in bundles.items():
        month, count = list_dated_fits(bundle)[0].month, np.sum(is_usable & (fit_indices[name] != NO_FIT))
        first_fit = f" (its first fit is for loans from {format_month(month)})" if np.isfinite(month) else ""
        limits.append(f"{name} can be tested on {count:,}{first_fit}")
    raise InputError(
        f"Of the {is_usable.sum():,} loans with outcomes in {format_truncated_list(book.file_names)}, "
        f"{' and '.join(limits)}. A comparison takes {MIN_LOANS_FOR_EDGE} in common, with {MIN_CLASS_COUNT} defaults. "
        "Add loans that neither model trained on."
    )


def _has_enough_loans(book: Book, mask: Array) -> bool:
    default_count = np.sum(book.loans["defaulted"].to_numpy()[mask] == 1)
    return mask.sum() >= MIN_LOANS_FOR_EDGE and MIN_CLASS_COUNT <= default_count < mask.sum()


def _find_shared_fits(bundles: dict[str, ModelBundle], fit_indices: dict[str, Array]) -> Array:
    """Return a mask of the loans whose two fits have the same date, settings and training loans.

    If one file's history extends the other's, these are the earlier years, and they would dilute any difference. A
    large file stores no fingerprints, so only its number of loans is compared.
    """
    (old, new), (old_indices, new_indices) = bundles.values(), fit_indices.values()
    old_settings, new_settings = (structs.replace(bundle.settings, models=None) for bundle in (old, new))
    old_keys, new_keys = (bundle.production_keys or bundle.training_keys for bundle in (old, new))
    has_other_loans = old_keys.compute_overlap(new_keys) < 1 - _SAME_TRAINING_TOLERANCE
    if has_other_loans or old_settings != new_settings or old.resolve_model_name() != new.resolve_model_name():
        return np.zeros(len(old_indices), dtype=bool)
    (old_months, old_counts), (new_months, new_counts) = (
        np.array([(fit.month, fit.pipeline.training_loan_count) for fit in list_dated_fits(bundle)])[indices].T
        for bundle, indices in ((old, old_indices), (new, new_indices))
    )
    return (old_months == new_months) & np.isclose(old_counts, new_counts, rtol=_SAME_TRAINING_TOLERANCE)
