"""CashFlowModel: the scikit-learn estimator that fits the competing-risks model."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from msgspec import structs
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lcmodels.arrays import Array, subsample_rows
from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.io.treasury import TreasuryInput, read_treasury
from lcmodels.loans.book import Book, make_holdings_error
from lcmodels.loans.columns import ESSENTIAL_COLUMNS
from lcmodels.loans.dates import parse_month
from lcmodels.loans.maturity import is_observed
from lcmodels.loans.payments import SURVIVAL_COLUMNS
from lcmodels.loans.survival import count_observed_months, find_exit_events
from lcmodels.models.base import Hyperparameters, Scores, Settings, TrainingSet
from lcmodels.models.competing_risks import sample_training_loans
from lcmodels.models.hazard import assign_treasury_yields
from lcmodels.models.pipeline import fit_models
from lcmodels.models.priors import drop_uninformative_categories
from lcmodels.models.registry import CASHFLOW
from lcmodels.preprocessing.extras import get_text_columns
from lcmodels.preprocessing.loan_encoder import LoanEncoder
from lcmodels.preprocessing.loan_rows import LenderInput, LoanInput, LoanRows, read_loan_rows, require_known_lender
from lcmodels.preprocessing.recipes import RecipeName
from lcmodels.progress import ProgressCallback, ignore_progress

_MAX_ENCODER_LOANS = 30_000


class CashFlowModel(BaseEstimator):
    """Predict each loan's annualized return from its monthly hazards of default and prepayment.

    The hazards give the expected payment c[t] per dollar lent in month t, after the lender's fees and with
    recoveries. The prediction is the annual yield r at which those payments are worth par:

        sum(c[t] / (1 + r) ** (t / 12)) = 1

    Outcomes come from the loans' own status and payment columns. Open loans count for the months observed so far.

    X is a pandas or Polars frame with the lender's own columns, a Book, or rows of `Book.loans`. Predictions have
    one row per input row, in order. A row that cannot be read, such as one without a rate, is NaN, with a warning.
    To split a history, prefer a Book: it keeps the file's report date, which is inferred from the rows of a raw frame.

    Args:
        exclude, extras, columns, recipe, lender: As in LoanEncoder.
        as_of: Use only what was known at the start of this month: "2012-01", or months since 1970. None uses all.
        treasury: The 3-year Treasury yield of every prediction: a fraction, or the path of the Treasury's daily par
            yield CSV. None uses the month before each listing, the bundled series' last month after its end, and the
            training loans' mean for an undated loan. It does not affect `fit` or `walk_forward`.
        trees: The number of boosted trees. None is 50.
        depth: Their maximum depth. None is 6.
        leaf: Their minimum leaf weight, as a multiple of the default.
        max_loans: The approximate sample size for a larger history. The sample favors defaults and recent loans.
        random_state: The seed of that sample and of the trees.

    Attributes:
        pipeline_: The FittedPipeline, as model files store it.
        lender_: The lender of the training loans.

    Example:
        >>> model = CashFlowModel(random_state=0).fit(history)
        >>> listings.assign(expected_return=model.predict(listings)).nlargest(10, "expected_return")
    """

    def __init__(
        self,
        *,
        exclude: Collection[str] = (),
        extras: Collection[str] = (),
        columns: Collection[str] | None = None,
        recipe: RecipeName = "standard",
        lender: LenderInput = None,
        as_of: str | float | None = None,
        treasury: TreasuryInput = None,
        trees: int | None = None,
        depth: int | None = None,
        leaf: float | None = None,
        max_loans: int = 100_000,
        random_state: int = 0,
    ) -> None:
        self.exclude = exclude
        self.extras = extras
        self.columns = columns
        self.recipe = recipe
        self.lender = lender
        self.as_of = as_of
        self.treasury = treasury
        self.trees = trees
        self.depth = depth
        self.leaf = leaf
        self.max_loans = max_loans
        self.random_state = random_state

    @classmethod
    def from_settings(cls, settings: Settings, columns: Collection[str]) -> Self:
        """Return the estimator of a training run. columns already reflects settings.exclude and settings.extras."""
        tuned = settings.get_hyperparameters(CASHFLOW)
        model = cls(columns=columns, recipe=settings.recipe, random_state=settings.seed)
        return model.set_params(trees=tuned.trees, depth=tuned.depth, leaf=tuned.leaf)

    def fit(
        self, X: LoanInput, y: Any = None, *, mask: Array | None = None, progress: ProgressCallback = ignore_progress
    ) -> Self:
        """Fit the encoder and both hazards on a history.

        Args:
            X: Issued loans with their statuses and payments.
            y: Ignored.
            mask: For a Book, a boolean per loan. It selects the training loans without copying the book.
            progress: Receives the share of the work that is done, and the current step.
        """
        progress(0, "Preparing features")
        settings, as_of = self._make_settings(), self._parse_as_of()
        is_valid = mask is None or (isinstance(X, Book) and np.shape(mask) == X.shape)
        validate_parameter("mask", mask, is_valid, "None, or one boolean for each loan of a Book")
        loan_encoder = LoanEncoder(
            exclude=self.exclude, extras=self.extras, columns=self.columns, recipe=self.recipe, lender=self.lender
        )
        book = loan_encoder.read_training_book(X, as_listing=False)
        require_known_lender(book)
        loans, servicing = book.loans, book.lender.servicing
        indices = _find_observed_loans(book, as_of, mask)
        columns = loan_encoder.select_columns(book)
        if not {"int_rate", "term"} <= set(columns):
            raise InputError("The cash-flow model needs int_rate and term to compute payments. Do not exclude them.")

        candidates = loans[loans.columns.intersection(SURVIVAL_COLUMNS)].iloc[indices]
        sampled, weight = sample_training_loans(candidates, servicing, as_of, self.max_loans, settings.seed)
        training_loans = loans.iloc[indices[sampled]]
        # The weighted sample over-represents defaults, so fill values and scales come from a uniform one.
        is_complete = len(sampled) == len(indices)
        uniform_sample = training_loans if is_complete else loans.iloc[subsample_rows(indices, _MAX_ENCODER_LOANS)]
        encoder = loan_encoder.set_params(exclude=(), extras=(), columns=columns).fit(uniform_sample).encoder_
        encoder = drop_uninformative_categories(encoder).fit_imputer(uniform_sample)
        training = TrainingSet(training_loans, encoder.transform(training_loans), settings, as_of, weight, servicing)
        pipeline = fit_models([CASHFLOW], encoder, training, uniform_sample, progress)
        self.pipeline_ = structs.replace(pipeline, training_loan_count=len(indices))
        self.lender_ = book.lender
        return self

    def predict(self, X: LoanInput) -> Array:
        """Return each row's expected annualized return at par, after fees, as a fraction. Shape: (rows,)."""
        rows = self._read_rows(X, as_listing=True)
        return rows.expand_to_input(self._compute_scores(rows)["expected_return"])

    def predict_proba(self, X: LoanInput) -> Array:
        """Return each row's lifetime probabilities of repayment and of default. Shape: (rows, 2)."""
        rows = self._read_rows(X, as_listing=True)
        probability = self._compute_scores(rows)["default_probability"]
        return rows.expand_to_input(np.column_stack([1 - probability, probability]))

    def score(self, X: LoanInput, y: Any = None) -> float:
        """Return the concordance index of the default probability on a history: 0.5 is chance. y is ignored.

        Among pairs of a defaulted loan and a loan that was observed to survive that month, it is the share in which
        the first has the higher probability. Unlike ROC AUC, it is valid for vintages that have not matured.
        """
        rows = self._read_rows(X, as_listing=False)
        indices = _find_observed_loans(rows.book, np.inf)
        months, is_default, _ = find_exit_events(rows.book.loans.iloc[indices], rows.book.lender.servicing)
        probability = self._compute_scores(rows)["default_probability"][indices]
        concordant_count, pair_count = 0.0, 0
        for month in np.unique(months[is_default]):
            has_defaulted = is_default & (months == month)
            survivors = np.sort(probability[(months >= month) & ~has_defaulted])
            for side in ("left", "right"):  # A tie counts as half.
                concordant_count += np.searchsorted(survivors, probability[has_defaulted], side).sum() / 2
            pair_count += has_defaulted.sum() * len(survivors)
        if not pair_count:
            raise InputError("The concordance index needs both defaulted and surviving loans in X. Add more loans.")
        return float(concordant_count / pair_count)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = LoanEncoder().__sklearn_tags__().input_tags
        return tags

    def _make_settings(self) -> Settings:
        seed = self.random_state
        is_valid = isinstance(seed, Integral) and 0 <= seed < 2**32
        validate_parameter("random_state", seed, is_valid, "an integer from 0 to 2**32 - 1")
        for name in ("trees", "depth", "max_loans", "leaf"):
            value, is_integer = getattr(self, name), name != "leaf"
            is_valid = isinstance(value, Integral if is_integer else Real) and 0 < float(value) < math.inf
            is_default = value is None and name != "max_loans"
            validate_parameter(
                name, value, is_valid or is_default, f"a positive {'integer' if is_integer else 'number'}"
            )
        hyperparameters = Hyperparameters(CASHFLOW, trees=self.trees, depth=self.depth, leaf=self.leaf)
        return Settings(recipe=self.recipe, seed=int(seed), tuned=(hyperparameters,))

    def _parse_as_of(self) -> float:
        if self.as_of is None:
            return np.inf
        month: Any = parse_month(self.as_of) if isinstance(self.as_of, str) else self.as_of
        validate_parameter("as_of", self.as_of, isinstance(month, Real), 'a month such as "2012-01", or None')
        return month

    def _read_rows(self, X: LoanInput, *, as_listing: bool) -> LoanRows:
        check_is_fitted(self)
        texts = get_text_columns(extra.name for extra in self.pipeline_.encoder.extras)
        return read_loan_rows(
            X, as_listing=as_listing, lender=self.lender, model_lender=self.lender_, texts=texts, deduplicate=False
        )

    def _compute_scores(self, rows: LoanRows) -> Scores:
        book = rows.book
        if book.kind == "holdings":
            raise make_holdings_error(book.file_names)
        needs_grade = book.lender.grades and {"grade", "sub_grade"} & set(self.pipeline_.encoder.columns)
        required = [*ESSENTIAL_COLUMNS, "grade"] if needs_grade else ESSENTIAL_COLUMNS
        if missing_columns := [name for name in required if name not in book.loans]:
            raise InputError(f"X has no values for {', '.join(missing_columns)}. Add those columns.")
        pipeline = self.pipeline_.with_servicing(book.lender.servicing)
        pipeline.check_no_leak()
        loans = rows.align_loans(self.lender_)
        if quote := read_treasury(self.treasury):
            loans = assign_treasury_yields(loans, quote.rate)
        return pipeline.score([CASHFLOW], loans)[CASHFLOW]


def _find_observed_loans(book: Book, as_of: float, mask: Array | None = None) -> Array:
    """Return the indices of the loans in mask with at least one observed month before as_of."""
    is_selected = is_observed(book.loans) if mask is None else is_observed(book.loans) & np.asarray(mask, dtype=bool)
    if is_selected.any():
        is_selected &= count_observed_months(book.loans, book.lender.servicing, as_of) > 0
    if not is_selected.any():
        raise InputError(
            "X has no loan with an observed payment history. Pass issued loans with loan_status, issue_d, total_pymnt "
            "and last_pymnt_d, open loans included, and an as_of, if any, well after their issue."
        )
    return np.flatnonzero(is_selected)
