"""The 3-year Treasury yield at which each loan is scored, and the text that discloses it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.series.rates import get_treasury_yield, load_series
from lcmodels.formatting import format_count, format_percent
from lcmodels.io.treasury import TreasuryQuote
from lcmodels.loans.dates import format_month, get_listing_months
from lcmodels.models.hazard import Hazard, assign_treasury_yields


class TreasuryBasis(NamedTuple):
    """The yields behind a result's scores. It is empty for a model that reads no yield."""

    assumptions: dict[str, str]  # Keyed by display label.
    notes: list[str]  # One for each yield that substitutes for a missing one.
    rate: float | None = None  # The mean yield of the loans.
    source: str | None = None  # Its date or origin, in a few words.


class _Substitute(NamedTuple):
    """A yield that stands in for the missing yields of the loans in mask."""

    mask: Array
    noun: str
    rate: float
    source: str
    qualifier: str = ""

    @property
    def description(self) -> str:
        loans = format_count(self.mask.sum(), self.noun) + self.qualifier
        return f"The 3-year Treasury yield {format_percent(self.rate, 2)} ({self.source}) stands in for {loans}"


def apply_treasury(
    loans: pd.DataFrame, hazard: Hazard | None, quote: TreasuryQuote | None, is_seasoned: bool, currency: str = "USD"
) -> tuple[pd.DataFrame, TreasuryBasis]:
    """Return loans with the yields to score them at, and the description of those yields.

    Args:
        hazard: The default hazard that scores the loans; None without a cash-flow model.
        quote: The user's yield, if any. It applies to all new loans.
        is_seasoned: Whether the loans' rates were set in the past. The quote then fills only the series' gaps.
        currency: The loans' ISO 4217 code. The bundled series is the US Treasury's, which the notes say for any other.
    """
    if hazard is None or hazard.price_risk is None:
        return loans, TreasuryBasis({}, [])
    months = get_listing_months(loans) - 1  # The last month whose mean was published at listing.
    series_yields = get_treasury_yield(months)
    if quote is None:
        cases = _find_default_yields(months, hazard, hazard.price_risk.reference_yield)
        yields = np.select([case.mask for case in cases], [case.rate for case in cases], series_yields)
        substitutes = [case for case in cases if case.mask.any()]
        return loans, _build_basis(yields, months, substitutes, currency, " Give the 3-year yield to replace it.")

    if not is_seasoned:
        late_loans = _Substitute(months > quote.month, "later loan", quote.rate, quote.source)
        notes = [f"{late_loans.description}."] if late_loans.mask.any() else []
        assumption = f"Every loan is scored at a 3-year yield of {format_percent(quote.rate, 2)} ({quote.source})"
        basis = TreasuryBasis({"Treasury": assumption}, notes, quote.rate, quote.source)
        return assign_treasury_yields(loans, quote.rate), basis

    file_yields = pd.Series(quote.get_monthly_means(), dtype=float).reindex(months)
    yields = np.where(np.isnan(series_yields), file_yields, series_yields)
    gaps = _Substitute(np.isnan(yields), "loan", quote.rate, quote.source, " with no date, or dated outside the series")
    yields = np.nan_to_num(yields, nan=quote.rate)
    basis = _build_basis(yields, months, [gaps] if gaps.mask.any() else [], currency, None)
    return assign_treasury_yields(loans, yields), basis


def _build_basis(
    yields: Array, months: Array, substitutes: list[_Substitute], currency: str, remedy: str | None
) -> TreasuryBasis:
    """Describe yields, which are from the series but for substitutes. remedy is None if the user gave a yield."""
    sentences = [substitute.description for substitute in substitutes]
    notes = [f"{sentence}.{remedy or ''}" for sentence in sentences]
    sources = [substitute.source for substitute in substitutes]
    series_months = months[~np.any([np.zeros(len(months), bool), *(case.mask for case in substitutes)], axis=0)]
    if len(series_months):
        sentences.insert(0, "Loans are scored at the 3-year yield of the month before their listing")
        first, last = format_month(series_months.min()), format_month(series_months.max())
        sources.insert(0, f"of {first}" if first == last else f"mean of {first} to {last}")
    if currency != "USD" and (remedy or len(series_months)):
        sentences.append(f"The US Treasury's yield stands in for that of {currency}")
        notes.append(
            f"These loans are in {currency}, and are scored at the US Treasury's 3-year yield, "
            f"{format_percent(yields.mean(), 2)} on average."
        )
    source = sources[0] if len(sources) == 1 else f"mean of several: {'; '.join(sources)}"
    return TreasuryBasis({"Treasury": ". ".join(sentences)}, notes, float(yields.mean()), source)


def _find_default_yields(months: Array, hazard: Hazard, reference_yield: float) -> list[_Substitute]:
    """Return the yields that the model substitutes where the bundled series lacks one of months."""
    series_months, rates = load_series("treasury_3y")
    period = f" up to {format_month(hazard.vintages.newest_month)}" if hazard.vintages else ""
    first, last = format_month(series_months[0]), format_month(series_months[-1])
    undated_source = f"the mean for the model's training loans{period}"
    return [
        _Substitute(months > series_months[-1], "later loan", rates[-1], f"of {last}, the series' last"),
        _Substitute(months < series_months[0], "earlier loan", rates[0], f"of {first}, the series' first"),
        _Substitute(np.isnan(months), "undated loan", reference_yield, undated_source),
    ]
