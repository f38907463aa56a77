"""Scoring past loans with a model file's ranking model, each loan by a fit that did not train on it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.evaluation.walk_forward import Refit
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.book import Book
from lcmodels.loans.dates import get_listing_months, parse_month
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW
from lcmodels.progress import ProgressCallback
from lcmodels.training.bundle import ModelBundle

NO_FIT = -1
SCORE = "score"  # The column by which a model ranks; higher is better.


class DatedFit(NamedTuple):
    """A fit of a model file's ranking model."""

    month: float  # The first issue month that it predates; infinite if its training loans have no dates.
    pipeline: FittedPipeline
    is_point_in_time: bool  # False if it learned outcomes, of earlier loans, that came after month.


def list_dated_fits(bundle: ModelBundle) -> list[DatedFit]:
    """Return the fits of bundle's ranking model by ascending month. The last is the current model.

    A file without walk-forward fits has its holdout fit and any current model, dated by their newest training loans.
    """
    name = bundle.resolve_model_name()
    if name == CASHFLOW and bundle.refits:
        return [DatedFit(refit.month, refit.pipeline, True) for refit in bundle.walk_forward_fits]
    holdout_pipeline = next(pipeline for pipeline in bundle.holdout_pipelines if name in pipeline.models)
    months = bundle.training_keys.months
    fits = [DatedFit(np.nanmax(months) + 1 if np.isfinite(months).any() else np.inf, holdout_pipeline, False)]
    if name == CASHFLOW and bundle.production_pipeline:
        newest_month = parse_month(bundle.production_period.rpartition(" ")[2])  # Format 1 stores only this text.
        fits.append(DatedFit(np.inf if newest_month is None else newest_month + 1, bundle.production_pipeline, False))
    return fits


def assign_fits(bundle: ModelBundle, book: Book, allow_later_fits: bool = False) -> Array:
    """Return, for each loan, the index in list_dated_fits of the latest fit that predates it, or else NO_FIT.

    With allow_later_fits, a loan that no fit predates gets the latest one that is known not to have trained on it.
    """
    fits, months = list_dated_fits(bundle), np.nan_to_num(get_listing_months(book.loans), nan=-np.inf)
    indices = np.searchsorted([fit.month for fit in fits], months, side="right") - 1
    if allow_later_fits:
        if bundle.production_keys or len(fits) == 1:
            is_unseen = ~bundle.match_training_loans(book, bundle.resolve_model_name())
            indices[(indices == NO_FIT) & is_unseen] = len(fits) - 1
        if not fits[0].is_point_in_time:
            indices[(indices == NO_FIT) & ~bundle.match_training_loans(book)] = 0
    return indices


def is_holdout_substitute(bundle: ModelBundle, fit_indices: Array) -> Array:
    """Return a mask of the fit_indices at which a holdout fit substitutes for the current model, which knows more."""
    fits = list_dated_fits(bundle)
    return (fit_indices == 0) & (len(fits) > 1 and not fits[0].is_point_in_time)


def score_with_fits(
    bundle: ModelBundle,
    loans: pd.DataFrame,
    fit_indices: Array,
    servicing: Servicing,
    months_at_risk: Array,
    progress: ProgressCallback,
) -> pd.DataFrame:
    """Return SCORE and the model's outputs for each loan, from the fit at its index in list_dated_fits.

    A cash-flow model's outputs include the defaults that it expects in each loan's months_at_risk.
    """
    name, fits, columns = bundle.resolve_model_name(), list_dated_fits(bundle), dict[str, Array]()
    for step, index in enumerate(used_indices := np.unique(fit_indices)):
        progress(step / len(used_indices), "")
        mask, pipeline = fit_indices == index, fits[index].pipeline
        if name == CASHFLOW:
            outputs = Refit(0, pipeline).predict_columns(loans[mask], servicing, months_at_risk[mask])
            outputs[SCORE] = outputs.pop(CASHFLOW)
        else:
            outputs = {str(output): values for output, values in pipeline.score([name], loans[mask])[name].items()}
            outputs[SCORE] = (
                outputs["expected_return"] if "expected_return" in outputs else 1 - outputs["default_probability"]
            )
        for column, values in outputs.items():
            columns.setdefault(column, np.empty(len(loans)))[mask] = values
    return pd.DataFrame(columns)
