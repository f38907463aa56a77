"""Li and Han's future work: whether text features or external data improve loan selection."""

import numpy as np
from msgspec import Struct

from lcmodels.arrays import Array
from lcmodels.evaluation.backtest import MIN_LOANS_FOR_EDGE
from lcmodels.evaluation.curves import ACTUAL_DEFAULTS
from lcmodels.evaluation.metrics import compute_auc_replicates
from lcmodels.evaluation.pool import Estimate
from lcmodels.evaluation.splits import find_first_fit_month, select_labelled_loans
from lcmodels.evaluation.walk_forward import WalkForwardScores, run_walk_forward
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.dates import to_month_numbers
from lcmodels.preprocessing.extras import EXTRAS
from lcmodels.progress import ProgressCallback, ignore_progress, make_step_progress
from lcmodels.training.evaluation import SIMULATED_WARNING
from lcmodels.training.provenance import Provenance
lazy from lcmodels.evaluation.splitter import VintageWalkForward
lazy from lcmodels.models.cash_flow_model import CashFlowModel

ERAS = {"2011": (2011, 2011), "2013-2018": (2013, 2018)}  # The first and last issue year of each.


class Gain(Struct):
    """The paired difference between the model with one extra feature and the model without it."""

    extra: str
    edge: Estimate  # An annualized fraction.
    auc: Estimate  # On the defaults observed to date.


class Era(Struct):
    """The results for one range of issue years. All but gains describe the model without extra features."""

    name: str
    loans: int
    edge: Estimate
    auc: float
    best: float  # The mean annualized return of the top 5%, 10% and 25%.
    everything: float  # The annualized return of all the loans.
    gains: list[Gain]


class Extensions(Struct):
    """The result of measure_extras."""

    files: list[str]
    eras: list[Era]
    notes: list[str]
    provenance: Provenance = Provenance()


def measure_extras(book: Book, progress: ProgressCallback = ignore_progress) -> Extensions:
    """Walk the cash-flow model forward with each extra feature and with none, refitting every January.

    book is a history that was read with its text columns. An extra whose source column is missing is skipped.
    """
    select_labelled_loans(book)  # Raises InputError if the book has no outcomes.
    if not (months := _select_januaries(book)):
        raise InputError(
            f"{format_truncated_list(book.file_names)} has too few loans of {' or '.join(ERAS)} with payments, and "
            "earlier ones to learn from. Use a longer history."
        )
    cv = VintageWalkForward(months, subset="all")
    names = [name for name, extra in EXTRAS.items() if extra.column in book.loans]
    baseline_progress = make_step_progress(progress, 0, len(names) + 1, "Fitting with no extra")
    baseline, variants = run_walk_forward(CashFlowModel(), book, cv, baseline_progress), {}
    for index, name in enumerate(names, 1):
        step_progress = make_step_progress(
            progress, index, len(names) + 1, f"Fitting with {EXTRAS[name].title.lower()}"
        )
        variants[name] = run_walk_forward(CashFlowModel(extras=(name,)), book, cv, step_progress)
    eras = [era for name in ERAS if (era := _measure_era(name, baseline, variants))]
    return Extensions(
        book.file_names, eras, [SIMULATED_WARNING] if book.simulated else [], Provenance.from_inputs(book=book)
    )


def _select_januaries(book: Book) -> list[int]:
    """Return the January of each year in ERAS that has loans, and enough known defaults before it."""
    if book.target or (first_month := find_first_fit_month(book)) is None:
        return []
    years = {year for first_year, last_year in ERAS.values() for year in range(first_year, last_year + 1)}
    januaries = np.unique(to_month_numbers(book.loans["issue_d"]) // 12 * 12)
    return [int(month) for month in januaries if month >= first_month and 1970 + month // 12 in years]


def _measure_era(name: str, baseline: WalkForwardScores, variants: dict[str, WalkForwardScores]) -> Era | None:
    mask = baseline.scored.loans["issue_d"].dt.year.between(*ERAS[name]).to_numpy()
    if mask.sum() < MIN_LOANS_FOR_EDGE:
        return None
    pool, score, aucs = baseline.scored.pool.take(mask), baseline.score[mask], _compute_auc_replicates(baseline, mask)
    gains = [
        Gain(
            extra,
            edge=pool.estimate_edge(variant.score[mask], benchmark=score),
            auc=Estimate.from_jackknife(_compute_auc_replicates(variant, mask) - aucs),
        )
        for extra, variant in variants.items()
    ]
    edge = pool.estimate_edge(score)
    return Era(
        name=name,
        loans=len(pool),
        edge=edge,
        auc=float(aucs[0]),
        best=pool.annualized + edge.value,
        everything=pool.annualized,
        gains=gains,
    )


def _compute_auc_replicates(result: WalkForwardScores, mask: Array) -> Array:
    """Return the AUC of all the loans in mask, followed by the AUC without each jackknife fold."""
    defaulted, risk = result.scored.loans.loc[mask, [ACTUAL_DEFAULTS, "default_probability"]].to_numpy(float).T
    return compute_auc_replicates(defaulted, risk)
