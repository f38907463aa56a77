"""Whether a new model file should replace an old one: their ranking models, walk-forward on the same loans."""

import numpy as np
from msgspec import structs

from lcmodels.arrays import Array, subsample_rows
from lcmodels.evaluation.backtest import MIN_LOANS_FOR_EDGE
from lcmodels.evaluation.curves import ACTUAL_DEFAULTS, DECILE_SHARE, EXPECTED_DEFAULTS
from lcmodels.evaluation.metrics import compute_auc_replicates
from lcmodels.evaluation.pool import JACKKNIFE_FOLDS, Estimate
from lcmodels.exceptions import InputError
from lcmodels.finance.returns import compute_annualized_return
from lcmodels.formatting import format_count
from lcmodels.io.treasury import TreasuryQuote
from lcmodels.loans.book import Book
from lcmodels.loans.dates import format_issue_period, format_month, get_listing_months
from lcmodels.loans.maturity import has_return
from lcmodels.loans.summary import assign_groups
from lcmodels.models.registry import CASHFLOW
from lcmodels.portfolio.comparison_result import (
    CURVE_SHARES,
    Calibration,
    ComparedModel,
    ModelComparison,
    Verdict,
    VintageComparison,
)
from lcmodels.portfolio.pick_overlap import PickOverlap, measure_pick_overlap
from lcmodels.portfolio.ranking import rank_loans
from lcmodels.progress import ProgressCallback, ignore_progress, make_range_progress
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.evaluation import SIMULATED_WARNING, name_model_in_errors
from lcmodels.training.paired_scores import FIT_INDEX, PairedScores, score_common_loans
from lcmodels.training.point_in_time import SCORE, is_holdout_substitute, list_dated_fits
from lcmodels.training.provenance import Provenance

_CALIBRATION_GROUP_COUNT = 5


def compare_models(
    old: ModelBundle,
    new: ModelBundle,
    book: Book,
    progress: ProgressCallback = ignore_progress,
    other_lender: bool = False,
) -> tuple[ModelComparison, PairedScores]:
    """Compare the models with which two files rank. The verdict is on the edge or, without payments, on AUC."""
    bundles = _name_bundles(old, new)
    paired = score_common_loans(bundles, book, other_lender, make_range_progress(progress, 0, 0.8))
    progress(0.8, "Measuring the models")
    defaulted, pool = paired.loans[ACTUAL_DEFAULTS].to_numpy(), paired.pool
    aucs = {
        name: compute_auc_replicates(defaulted, frame.get("default_probability", -frame[SCORE]).to_numpy())
        for name, frame in paired.scores.items()
    }
    (old_auc, new_auc), (old_ranks, new_ranks) = aucs.values(), paired.percentiles.values()
    auc_difference = Estimate.from_jackknife(new_auc - old_auc)
    edge_difference = pool.estimate_edge(new_ranks, benchmark=old_ranks) if pool else None
    is_identical = _have_same_scores(old, new, book)
    notes = [*([SIMULATED_WARNING] if book.simulated else []), *paired.notes]
    if not is_identical and np.array_equal(old_ranks, new_ranks):
        notes.append(
            "The files differ only in their current models, and too few later loans have outcomes to test them."
        )
    for name, bundle in bundles.items():
        notes += _describe_fits(name, bundle, paired) + [f"{name}: {note}" for note in bundle.get_warnings(book)]
    is_old_pick, is_new_pick = old_ranks > 1 - DECILE_SHARE, new_ranks > 1 - DECILE_SHARE
    comparison = ModelComparison(
        verdict=Verdict.IDENTICAL if is_identical else _get_verdict(edge_difference or auc_difference, bundles, paired),
        models={name: _measure_model(name, bundle, book, paired, aucs[name]) for name, bundle in bundles.items()},
        loans=len(paired.loans),
        period=format_issue_period(paired.loans),
        cash_share=pool.cash_share if pool else None,
        all_loans_return=pool.annualized if pool else None,
        edge_difference=edge_difference,
        auc_difference=auc_difference,
        top_decile_overlap=float(np.sum(is_old_pick & is_new_pick) / np.max([is_old_pick.sum(), is_new_pick.sum(), 1])),
        by_vintage=_compare_vintages(bundles, paired),
        simulated=book.simulated,
        notes=notes,
    )
    return comparison, paired


def compare_picks(
    old: ModelBundle, new: ModelBundle, listing: Book, other_lender: bool = False, treasury: TreasuryQuote | None = None
) -> PickOverlap:
    """Rank listing with each file's current model and default strategy, and measure the overlap of their picks."""
    rankings = {}
    for name, bundle in _name_bundles(old, new).items():
        with name_model_in_errors(name):
            rankings[name] = rank_loans(bundle, listing, other_lender=other_lender, treasury=treasury)
    return measure_pick_overlap(rankings)


def merge_read_options(old: ModelBundle, new: ModelBundle) -> ModelBundle:
    """Return a bundle that is only for reading loans: it has the columns and text features of both files."""
    if (old.target is None) != (new.target is None):
        table_name, loans_name = sorted(bundles := _name_bundles(old, new), key=lambda name: not bundles[name].target)
        raise InputError(
            f"{table_name} was trained on a table with a target column, and {loans_name} on loans with their payments, "
            "so no file can test both. Choose two models of the same kind."
        )
    settings = structs.replace(new.settings, extras=tuple(dict.fromkeys([*old.settings.extras, *new.settings.extras])))
    return structs.replace(new, settings=settings, holdout_pipelines=[*old.holdout_pipelines, *new.holdout_pipelines])


def _name_bundles(old: ModelBundle, new: ModelBundle) -> dict[str, ModelBundle]:
    old_name, new_name = old.file_name or "Old model", new.file_name or "New model"
    return (
        {f"{old_name} (old)": old, f"{new_name} (new)": new} if old_name == new_name else {old_name: old, new_name: new}
    )


def _get_verdict(difference: Estimate, bundles: dict[str, ModelBundle], paired: PairedScores) -> Verdict:
    if not (difference.low > 0 or difference.high < 0):
        return Verdict.NO_DIFFERENCE
    old_name, new_name = bundles
    loser, verdict = (old_name, Verdict.NEW_BETTER) if difference.value > 0 else (new_name, Verdict.OLD_BETTER)
    is_substituted = is_holdout_substitute(bundles[loser], paired.scores[loser][FIT_INDEX].to_numpy())
    return Verdict.INCONCLUSIVE if is_substituted.any() else verdict


def _have_same_scores(old: ModelBundle, new: ModelBundle, book: Book) -> bool:
    """Return whether the two current models give a sample of the book's loans the same scores."""
    if (name := old.resolve_model_name()) != new.resolve_model_name():
        return False
    old_scores, new_scores = (
        bundle.get_ranking_pipeline(name).score([name], subsample_rows(bundle.align_loans(book, True), 500))[name]
        for bundle in (old, new)
    )
    return all(np.allclose(old_scores[output], new_scores[output], 0, 1e-6) for output in old_scores)


def _describe_fits(name: str, bundle: ModelBundle, paired: PairedScores) -> list[str]:
    """Return a note if the file's fits are not the ones that a user would expect."""
    fits, fit_indices = list_dated_fits(bundle), paired.scores[name][FIT_INDEX].to_numpy()
    if bundle.target:
        return []
    if count := is_holdout_substitute(bundle, fit_indices).sum():
        return [
            f"{name} has no walk-forward fits, so its holdout fit scores {format_count(count, 'loan')} in place of its "
            f"current model. To test that model, add loans issued after {bundle.production_period[-7:]} or retrain it."
        ]
    if not fits[0].is_point_in_time:
        return [f"{name} has no walk-forward fits. It did not train on these loans, but may know later outcomes."]
    is_after_last_refit = get_listing_months(paired.loans) >= fits[-2].month + 12
    if count := np.sum(is_after_last_refit & (fit_indices == len(fits) - 2)):
        return [
            f"The current model of {name} knows outcomes to {format_month(fits[-1].month - 1)}, so its fit of "
            f"{format_month(fits[-2].month)} also scores {format_count(count, 'loan')} of later years."
        ]
    return []


def _measure_model(name: str, bundle: ModelBundle, book: Book, paired: PairedScores, aucs: Array) -> ComparedModel:
    provenance = Provenance.from_inputs(bundle, bundle.resolve_model_name(), book)
    model = ComparedModel(
        provenance=structs.replace(provenance, rows_left_out=provenance.rows_left_out | paired.left_out),
        auc=Estimate.from_jackknife(aucs),
        calibration=_measure_calibration(name, paired),
    )
    if (pool := paired.pool) is None:
        return model
    ranks, is_cash_flow_model = paired.percentiles[name], bundle.resolve_model_name() == CASHFLOW
    returns = compute_annualized_return(pool.sum_top_cash_flows(ranks, CURVE_SHARES * len(pool))[..., 0])
    top_scores = paired.scores[name][SCORE][ranks >= np.quantile(ranks, 1 - DECILE_SHARE)]
    return structs.replace(
        model,
        edge=pool.estimate_edge(ranks),
        top_decile_return=float(np.interp(DECILE_SHARE, CURVE_SHARES, returns)),
        top_decile_predicted_return=float(top_scores.mean()) if is_cash_flow_model else None,
        returns=returns.tolist(),
    )


def _measure_calibration(name: str, paired: PairedScores) -> Calibration | None:
    """Use the months observed so far if both models have hazards, and otherwise only the loans that have matured."""
    scores, loans = paired.scores[name], paired.loans
    if "default_probability" not in scores:
        return None
    risk = scores["default_probability"].to_numpy()
    if all(EXPECTED_DEFAULTS in frame and frame[EXPECTED_DEFAULTS].any() for frame in paired.scores.values()):
        predicted, actual = scores[EXPECTED_DEFAULTS].to_numpy(), loans[ACTUAL_DEFAULTS].to_numpy(float)
    else:
        mask = loans["defaulted"].notna().to_numpy() & (has_return(loans) if paired.pool else True)
        risk, predicted, actual = risk[mask], risk[mask], loans["defaulted"].to_numpy(float)[mask]
    if len(actual) < MIN_LOANS_FOR_EDGE:
        return None
    folds = np.arange(len(actual)) % JACKKNIFE_FOLDS
    actual_sums, predicted_sums = (
        values.sum() - np.r_[0, np.bincount(folds, values)] for values in (actual, predicted)
    )
    # Not by expected defaults: those depend on the months at risk, which a default shortens.
    groups = np.array_split(np.argsort(risk, kind="stable"), _CALIBRATION_GROUP_COUNT)
    return Calibration(
        actual_over_expected=Estimate.from_jackknife(actual_sums / predicted_sums),
        predicted=[float(predicted[group].mean()) for group in groups],
        actual=[float(actual[group].mean()) for group in groups],
    )


def _compare_vintages(bundles: dict[str, ModelBundle], paired: PairedScores) -> list[VintageComparison]:
    if paired.pool is None:
        return []
    vintages, results = assign_groups(paired.loans, "issue_d"), []
    for code, vintage_name in enumerate(vintages.categories):
        if (mask := vintages.codes == code).sum() < MIN_LOANS_FOR_EDGE:
            continue
        pool, fits = paired.pool.take(mask), {}
        scores = {name: frame[SCORE].to_numpy()[mask] for name, frame in paired.scores.items()}
        for name, bundle in bundles.items():
            months = np.take(
                [fit.month for fit in list_dated_fits(bundle)], paired.scores[name][FIT_INDEX][mask].unique()
            )
            fits[name] = [format_month(month) for month in np.unique(months[np.isfinite(months)])]
        old_score, new_score = scores.values()
        edges = {name: pool.estimate_edge(score).value for name, score in scores.items()}
        results.append(
            VintageComparison(vintage_name, len(pool), fits, edges, pool.estimate_edge(new_score, old_score))
        )
    return results
