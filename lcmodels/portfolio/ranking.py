"""Scoring and ranking of listings with a bundle's models."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.arrays import Array, subsample_rows
from lcmodels.exceptions import InputError
from lcmodels.finance.returns import solve_yield
from lcmodels.formatting import TableDisplayMixin, format_count, format_percent, format_truncated_list
from lcmodels.io.treasury import TreasuryQuote
from lcmodels.loans.book import Book, make_holdings_error
from lcmodels.loans.columns import ESSENTIAL_COLUMNS, get_column_label
from lcmodels.models.base import OutputName
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW, FALLBACK_MODELS, MODEL_SPECS
from lcmodels.models.score_drivers import ScoreDriver, compute_score_drivers
from lcmodels.models.vintage_risk import PredictionInterval
from lcmodels.portfolio.exclusions import Exclusion, ExclusionMasks, apply_exclusions
from lcmodels.portfolio.filters import apply_filters
from lcmodels.portfolio.forecast import Forecast
from lcmodels.portfolio.strategy import Strategy, validate_strategy
from lcmodels.portfolio.treasury import TreasuryBasis, apply_treasury
from lcmodels.preprocessing.drift import Drift, find_drifted_columns
from lcmodels.preprocessing.variables import GRADE_COLUMNS, get_sub_grade_indices
from lcmodels.progress import ProgressCallback, ignore_progress, make_step_progress
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.provenance import Provenance, get_stale_model_warnings

_LISTING_COLUMNS = ["sub_grade", "term", "int_rate", "loan_amnt", "purpose", "addr_state", "contradiction"]
_OUTPUT_LABELS: dict[OutputName, str] = {
    "expected_return": "predicted return",
    "default_probability": "lifetime default probability",
}
_MAX_SAMPLE_ROWS = 50_000  # Per file, in the search for missing columns.
_MAX_INTERVAL_SAMPLE_SIZE = 4_000  # Loans. In more, chance no longer affects the width of a prediction interval.


@dataclass(frozen=True, repr=False)
class Ranking(TableDisplayMixin):
    """Scored loans under a strategy. `table` lists them, best first; returns and probabilities are fractions."""

    bundle: ModelBundle
    book: Book
    aligned_loans: pd.DataFrame  # The book's loans, aligned with the model's columns and grades.
    strategy: Strategy  # With the model file's defaults filled in.
    scores: pd.DataFrame  # Best first, indexed by each loan's position in the book.
    sources: dict[OutputName, str]  # The model of each output: a fallback where `by` lacks that output.
    missing_columns: dict[str, list[str]]  # By file, the model's input columns that the file lacks.
    drift: list[Drift]
    possible_training_count: int  # The count of these loans that may be training loans.
    confirmed_training_count: int  # The count that certainly are.
    treasury: TreasuryQuote | None  # The user's yield, if any.
    treasury_basis: TreasuryBasis
    has_unknown_grade: Array  # By position in the book. Such a loan is scored without its grade, so it is not bought.

    @property
    def by(self) -> str:
        """The name of the model that ranks."""
        return self.bundle.resolve_model_name(self.strategy.by)

    @property
    def currency(self) -> str:
        """The ISO 4217 code of every amount."""
        return self.book.lender.currency

    @property
    def is_by_return(self) -> bool:
        """Whether the loans are sorted by predicted return, and not by default probability."""
        return self.sources.get("expected_return") == self.by

    @property
    def pipeline(self) -> FittedPipeline:
        """The pipeline of the model that ranks, with the servicing terms of the book's lender."""
        return self.bundle.get_ranking_pipeline(self.by).with_servicing(self.book.lender.servicing)

    @cached_property
    def exclusion_masks(self) -> ExclusionMasks:
        """For each applicable reason not to buy, the mask of the table's rows that it excludes."""
        strategy, scores, masks = self.strategy, self.scores, {}
        if "contradiction" in scores:
            masks[Exclusion.CONTRADICTORY] = scores["contradiction"].notna().to_numpy()
        masks |= self._unavailable_masks
        if strategy.top is not None:
            top_count = max(round(strategy.top * len(scores)), 1)
            masks[Exclusion.OUTSIDE_TOP_SHARE] = np.arange(len(scores)) >= top_count
        if strategy.min_return is not None:
            masks[Exclusion.BELOW_THRESHOLD] = scores["expected_return"].to_numpy() < strategy.min_return
        if strategy.filters:
            masks[Exclusion.FILTERED_OUT] = ~apply_filters(self.book.loans, strategy.filters)[scores.index]
        return masks

    @cached_property
    def _unavailable_masks(self) -> ExclusionMasks:
        """Row masks, by reason, of the loans that are closed to this investor, or of an unknown grade."""
        loans = self.book.loans
        markers = {Exclusion.NOT_BIDDABLE: ("biddable", 0), Exclusion.ALREADY_INVESTED: ("has_bid", 1)}
        masks = {Exclusion.UNKNOWN_GRADE: self.has_unknown_grade} | {
            reason: (loans[column] == value).to_numpy()
            for reason, (column, value) in markers.items()
            if column in loans and not self.book.is_issued
        }
        return {reason: mask[self.scores.index] for reason, mask in masks.items() if mask.any()}

    @cached_property
    def table(self) -> pd.DataFrame:
        """The scores, plus above_m and selected given an M or a top share, or in_filters given only filters."""
        masks = self.exclusion_masks
        is_below = masks.get(Exclusion.BELOW_THRESHOLD, masks.get(Exclusion.OUTSIDE_TOP_SHARE))
        if is_below is not None:
            return self.scores.assign(above_m=~is_below, selected=~np.any(list(masks.values()), axis=0))
        if self.strategy.filters:
            return self.scores.assign(in_filters=~masks[Exclusion.FILTERED_OUT])
        return self.scores

    @property
    def threshold(self) -> float | None:
        """The effective threshold M. For a top share, it is the lowest expected return in that share."""
        if self.strategy.top is None or not self.is_by_return:
            return self.strategy.min_return
        return float(self.table["expected_return"][self.table["above_m"]].min())

    @property
    def selected_share(self) -> float | None:
        """The fraction of the loans that are selected; None without an M or a top share."""
        return float(self.table["selected"].mean()) if "selected" in self.table else None

    @property
    def provenance(self) -> Provenance:
        """The model, data and Treasury yield behind the scores."""
        basis = self.treasury_basis
        return Provenance.from_inputs(
            self.bundle, self.by, self.book, treasury_yield=basis.rate, treasury_source=basis.source
        )

    @property
    def has_ids(self) -> bool:
        """Whether the listing has loan ids. Otherwise the table's id column holds row numbers."""
        return "id" in self.book.loans and bool(self.book.loans["id"].notna().any())

    @cached_property
    def predicted_return(self) -> tuple[float, PredictionInterval] | None:
        """The cash-flow model's mean predicted return of the loans that are not excluded, and its 80% interval.

        The interval is for equal amounts in those loans. None without such loans or a cash-flow model.
        """
        rows = self.table.index[apply_exclusions(self.exclusion_masks, len(self.table))[0]]
        if (forecast := self.build_forecast(subsample_rows(rows.to_numpy(), _MAX_INTERVAL_SAMPLE_SIZE))) is None:
            return None
        if self.sources.get("expected_return") == CASHFLOW:
            mean = self.get_mean_score("expected_return")
        else:
            mean = float(solve_yield(forecast.under().loan_cash, 1.0).mean())
        low, high = np.array(forecast.predict_return_interval()) + mean - forecast.under().annualized
        return mean, PredictionInterval(float(low), float(high))

    def get_display_ids(self, rows: pd.Index) -> pd.Series:
        """Return the id of each of rows, which are labels of the table's index, or text such as "row 17"."""
        loans = self.book.loans
        return get_loan_ids(loans[loans.columns.intersection(["id", "row"])].iloc[rows], "row ")

    def describe_output(self, output: OutputName) -> str:
        """Return the meaning and the source model of a score column, as text."""
        spec = MODEL_SPECS[self.sources[output]]
        label = spec.score_description if output == "expected_return" else _OUTPUT_LABELS[output]
        return f"{label}, by {spec.title}"

    @property
    def notes(self) -> list[str]:
        """Caveats about the scores, one sentence each: the warnings, and then the remarks."""
        return self.warnings + self.remarks

    @property
    def warnings(self) -> list[str]:
        """The caveats that can change a decision."""
        notes = ["These listings are simulated."] if self.book.simulated else []
        notes += self.bundle.get_warnings(self.book) + get_stale_model_warnings(self.bundle, self.by, self.book)
        notes += self.treasury_basis.notes
        if self.possible_training_count > self.confirmed_training_count:
            notes.append(
                f"The model may have trained on up to {self.possible_training_count:,} "
                "of these loans, which would flatter its "
                "scores. Without ids, they cannot all be told from its own."
            )
        elif self.possible_training_count:
            notes.append(
                f"The model trained on {self.possible_training_count:,} of these loans, so their scores flatter it."
            )
        return notes + self.book.warnings

    @property
    def remarks(self) -> list[str]:
        """The other caveats: what is excluded already, and how the listing differs from the training loans."""
        notes = [] if self.has_ids else ["The file has no loan ids, so row numbers stand in for them."]
        if "contradiction" in self.scores and len(rows := self.scores.dropna(subset="contradiction")):
            pairs = zip(self.get_display_ids(rows.index), rows["contradiction"], strict=True)
            names = format_truncated_list([f"{loan_id} ({contradiction})" for loan_id, contradiction in pairs], 3)
            notes.append(f"Not to be bought, as their own fields contradict each other: {names}.")
        if exclusions := apply_exclusions(self._unavailable_masks, len(self.scores))[1]:
            notes.append(f"Listings not to be bought: {', '.join(exclusions)}.")
        for output, label in _OUTPUT_LABELS.items():
            if self.sources.get(output, self.by) != self.by:
                title = MODEL_SPECS[self.by].title
                notes.append(f"{title} gives no {label}. The one shown is {self.describe_output(output)}.")
        for file, columns in self.missing_columns.items():
            names = format_truncated_list([get_column_label(name) for name in columns], 100)
            notes.append(f"{file} lacks {format_count(len(columns), 'column')} that the model reads: {names}.")
        if self.drift:
            names = format_truncated_list(
                [f"{get_column_label(drift.column)} ({drift.direction})" for drift in self.drift]
            )
            notes.append(f"These loans are far from the training loans in: {names}.")
        return notes

    @property
    def assumptions(self) -> dict[str, str]:
        """The data, model and strategy, keyed by display label."""
        strategy = self.strategy
        threshold = "None" if strategy.top in (None, 1) else f"The best {format_percent(strategy.top)} of the listings"
        if strategy.min_return is not None:
            threshold = f"{format_percent(strategy.min_return, 2)} {self.describe_output('expected_return')}"
        return {
            "Listings": f"{len(self.table):,} loans in {format_truncated_list(self.book.file_names, 20)}",
            "Currency": self.currency,
            "Training": f"{MODEL_SPECS[self.by].title}, trained on {self.pipeline.training_loan_count:,} loans from "
            + format_truncated_list(self.bundle.evaluation.files, 20),
            **self.treasury_basis.assumptions,
            "Threshold M": threshold,
            "Filters": "; ".join(item.describe(self.currency) for item in strategy.filters) or "None",
        }

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the caption and the top rows that a notebook displays."""
        caption = f"The best of {format_count(len(self.table), 'loan')}, by {MODEL_SPECS[self.by].title}."
        return " ".join([caption, *self.notes]), self.table.head(10).set_index("rank")

    def get_mean_score(self, output: str) -> float:
        """Return the mean of a score column over the loans that are not excluded."""
        return float(self.table[output][apply_exclusions(self.exclusion_masks, len(self.table))[0]].mean())

    def with_strategy(self, strategy: Strategy) -> Ranking:
        """Return the same scores under another strategy's M, top share and filters. Its model is ignored.

        Raises InputError for an M if the bundle predicts no return.
        """
        validate_strategy(strategy)
        threshold = strategy.min_return
        if threshold is not None and "expected_return" not in self.sources:
            raise InputError("This model file predicts no return, so it has no threshold M. Take a best share instead.")
        if threshold is None and strategy.top is None:
            threshold = self.bundle.suggest_threshold(self.by)
        return replace(self, strategy=structs.replace(strategy, by=self.by, min_return=threshold))

    def build_forecast(self, rows: pd.Index | Array) -> Forecast | None:
        """Return the forecast of rows, labels of the table's index; None without rows or a cash-flow model."""
        if CASHFLOW not in self.bundle.model_names or not len(rows):
            return None
        return Forecast.from_loans(
            self.bundle.get_ranking_pipeline(CASHFLOW), self.aligned_loans.iloc[rows], self.book.lender.servicing
        )

    def compute_score_drivers(
        self, rows: pd.Index, progress: ProgressCallback = ignore_progress
    ) -> list[list[ScoreDriver]]:
        """Return the score drivers of each of rows, which are labels of the table's index."""
        return compute_score_drivers(
            self.pipeline, self.by, self.aligned_loans.iloc[rows], progress, self.currency
        ).to_lists()

    def with_reasons(self, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
        """Return the table with the score drivers in the columns raised_by and lowered_by."""
        results = compute_score_drivers(
            self.pipeline, self.by, self.aligned_loans, progress, self.currency
        ).to_columns()
        return self.table.assign(**{name: texts.take(self.table.index) for name, texts in results.items()})


def rank_loans(
    bundle: ModelBundle,
    book: Book,
    strategy: Strategy | None = None,
    progress: ProgressCallback = ignore_progress,
    other_lender: bool = False,
    treasury: TreasuryQuote | None = None,
) -> Ranking:
    """Score the book's loans and sort them by descending expected return or, for a classifier, ascending risk.

    other_lender allows a model that was trained on another lender's loans. treasury applies to every loan.
    """
    strategy, loans, aligned_loans = strategy or Strategy(), book.loans, bundle.align_loans(book, other_lender)
    validate_strategy(strategy)
    by = bundle.resolve_model_name(strategy.by)
    if book.kind == "holdings":
        raise make_holdings_error(book.file_names)
    is_graded = set(GRADE_COLUMNS) & set(bundle.columns) and book.lender.grades
    required_columns = [*ESSENTIAL_COLUMNS, "grade"] if is_graded else ESSENTIAL_COLUMNS
    if bundle.target is None and (missing_columns := [name for name in required_columns if name not in loans]):
        files, columns = format_truncated_list(book.file_names), format_truncated_list(missing_columns)
        raise InputError(f"{files} has no values for {columns}. Export it with those columns.")
    apply_filters(loans.head(1), strategy.filters)  # Reject an invalid filter before the slow scoring.
    hazard = None
    if CASHFLOW in bundle.model_names:
        hazard = bundle.get_ranking_pipeline(CASHFLOW).get_competing_risks(book.lender.servicing).default
    aligned_loans, treasury_basis = apply_treasury(aligned_loans, hazard, treasury, False, book.lender.currency)

    sources = {output: name for output, name in FALLBACK_MODELS.items() if name in bundle.model_names}
    sources |= dict.fromkeys(MODEL_SPECS[by].outputs, by)
    scores: dict[str, Array] = dict.fromkeys(_OUTPUT_LABELS, np.full(len(loans), np.nan))
    names = list(dict.fromkeys(sources.values()))
    for index, name in enumerate(names):
        pipeline = bundle.get_ranking_pipeline(name).with_servicing(book.lender.servicing)
        pipeline.check_no_leak()
        results = pipeline.score([name], aligned_loans, make_step_progress(progress, index, len(names)))[name]
        scores |= {str(output): values for output, values in results.items() if sources[output] == name}
    if "loss_given_default" in scores:
        scores["expected_loss"] = scores["default_probability"] * scores["loss_given_default"]
    sort_key = -scores["expected_return"] if sources.get("expected_return") == by else scores["default_probability"]

    table = pd.DataFrame({"id": get_loan_ids(loans), **{name: values.round(6) for name, values in scores.items()}})
    listing_columns = _LISTING_COLUMNS if "sub_grade" in loans else ["grade", *_LISTING_COLUMNS]
    table = table.join(loans[[name for name in listing_columns if name in loans]])
    table = table.assign(
        **{f"{output}_from": sources[output] for output in _OUTPUT_LABELS if sources.get(output, by) != by}
    )
    if note := bundle.get_lender_warning(book):
        table["note"] = pd.Categorical.from_codes(np.zeros(len(table), np.int8), [note])
    order = np.argsort(sort_key.round(6), kind="stable")
    has_unknown_grade = np.zeros(len(loans), dtype=bool)
    if is_graded and not set(GRADE_COLUMNS).isdisjoint(aligned_loans):
        has_unknown_grade = np.isnan(get_sub_grade_indices(aligned_loans))
    is_unreliable = has_unknown_grade | (
        loans["contradiction"].notna().to_numpy() if "contradiction" in loans else False
    )
    order = order[np.argsort(is_unreliable[order], kind="stable")]  # These scores are meaningless, so they sort last.
    table = table.iloc[order]
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    encoder = bundle.get_ranking_pipeline(by).encoder
    samples = {
        file: subsample_rows(aligned_loans[rows], _MAX_SAMPLE_ROWS) for file, rows in book.get_rows_by_file().items()
    }
    missing_by_file = {file: encoder.find_missing_columns(sample) for file, sample in samples.items() if len(sample)}
    may_overlap_training = book.is_issued or bundle.target is not None
    ranking = Ranking(
        bundle=bundle,
        book=book,
        aligned_loans=aligned_loans,
        strategy=strategy,
        scores=table,
        sources=sources,
        treasury=treasury,
        treasury_basis=treasury_basis,
        has_unknown_grade=has_unknown_grade,
        missing_columns={file: columns for file, columns in missing_by_file.items() if columns},
        drift=find_drifted_columns(encoder.variables, aligned_loans),
        possible_training_count=int(bundle.match_training_loans(book, by).sum()) if may_overlap_training else 0,
        confirmed_training_count=int(bundle.match_training_loans(book, by, exact_only=True).sum())
        if may_overlap_training
        else 0,
    )
    return ranking.with_strategy(strategy)


def get_loan_ids(loans: pd.DataFrame, row_prefix: str = "") -> pd.Series:
    """Return each loan's id or, where it has none, its row number after row_prefix. Screens pass "row "."""
    if "id" in loans and not loans["id"].hasnans:
        return loans["id"]
    rows = row_prefix + loans["row"].astype("int64[pyarrow]").astype("str")
    return loans["id"].fillna(rows) if "id" in loans else rows
