"""The Python API's main functions. Invalid input raises InputError.

Wherever they take loans, they take a Book, a path, a pandas or Polars frame, or a list of paths and frames. Rates,
shares and prices are fractions: 0.08 is 8%, and par is 1.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from msgspec import to_builtins

from lcmodels.evaluation.results import Evaluation
from lcmodels.exceptions import InputError, validate_boolean, validate_parameter
from lcmodels.io.parsing.held_ids import HeldInput, read_held_loans
from lcmodels.io.treasury import TreasuryInput, read_treasury
from lcmodels.loans.book import Book
from lcmodels.models.base import Settings
from lcmodels.papers.li_han import DEFAULT_SAMPLE_SIZE, Reproduction, reproduce_li_han
from lcmodels.portfolio.account import Account
from lcmodels.portfolio.holdings import Portfolio
from lcmodels.portfolio.orders import Mandate, Order, build_order
from lcmodels.portfolio.purchase_backtest import PurchaseBacktest, backtest_purchases
from lcmodels.portfolio.ranking import Ranking, rank_loans
from lcmodels.portfolio.scenarios import Stress, resolve_scenario
from lcmodels.portfolio.strategy import Strategy, validate_strategy
from lcmodels.portfolio.valuation import Valuation, validate_yield
from lcmodels.portfolio.valuation_backtest import DEFAULT_YIELD, backtest_valuations
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.reading import Loans, as_book, read_loans
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.evaluation import evaluate_bundle
from lcmodels.training.settings import validate_settings
lazy from lcmodels.evaluation.splitter import VintageWalkForward
lazy from lcmodels.persistence.model_file import load_model
lazy from lcmodels.portfolio import account_result, model_comparison
lazy from lcmodels.portfolio.comparison_result import ModelComparison
lazy from lcmodels.portfolio.monitoring import Monitoring
lazy from lcmodels.training.custom_estimator import UNSAVED_ESTIMATOR_NOTE, evaluate_estimator
lazy from lcmodels.training.trainer import train_bundle


def train(
    loans: Book | Loans, settings: Settings | None = None, progress: ProgressCallback = ignore_progress
) -> ModelBundle:
    """Train models, and evaluate them on held-out loans.

    Args:
        loans: A history, or a labelled table that `read_loans` has read with its target.
        settings: The recipe, models, split and seed. None is `Settings()`.
        progress: Called with the fraction done, from 0 to 1, and a description of the current step.

    Returns:
        The trained models with their evaluation, for `rank`, `value` and `save_model`.
    """
    _validate_progress(progress)
    settings = Settings() if settings is None else settings
    if not isinstance(settings, Settings):
        raise InputError(
            f"Training takes Settings. To fit and test an estimator of your own, use evaluate. {UNSAVED_ESTIMATOR_NOTE}"
        )
    bundle, _ = train_bundle(_read_training_book(loans, settings), settings, progress)
    return bundle


def evaluate(
    model: ModelBundle | Any | None,
    loans: Book | Loans,
    progress: ProgressCallback = ignore_progress,
    *,
    score: str | Sequence[str] = (),
    settings: Settings | None = None,
    other_lender: bool = False,
) -> Evaluation:
    """Evaluate a model, or your own score columns, on matured loans.

    Args:
        model: A ModelBundle, which is tested on the loans that it did not train on. Or a scikit-learn classifier,
            regressor or pipeline, whose clone is fitted and tested on the default split. Or None, with score.
        loans: A history, or a labelled table.
        progress: As in `train`.
        score: The name of a column of your own scores, where higher is better, or a list of names.
        settings: For a scikit-learn model only: the split, the seed and the columns to exclude.
        other_lender: Whether to allow a model that was trained on another lender's loans.

    Returns:
        The metrics and backtests in `test.results`, by model name, estimator class name or score column.
    """
    _validate_progress(progress)
    validate_boolean("other_lender", other_lender)
    score_columns = _to_strings("score", score, "a column name, or a list of them")
    if model is None and not score_columns:
        raise InputError("There is nothing to test. Give a model, or the column of your scores.")
    if model is None or isinstance(model, ModelBundle):
        validate_parameter("settings", settings, settings is None, "None, as only a scikit-learn model is fitted here")
        book = as_book(loans, model, extra=score_columns)
        return evaluate_bundle(model, book, progress, score_columns, other_lender).evaluation
    if score_columns:
        raise InputError("Your estimator is tested on a split, and a column of scores on all loans. Test them apart.")
    expected = "a model from train or load_model, a scikit-learn estimator, or None"
    validate_parameter("model", model, hasattr(model, "fit"), expected)
    settings = Settings() if settings is None else settings
    book = _read_training_book(loans, settings)
    return evaluate_estimator(model, book, settings, type(model).__name__, progress).evaluation


def compare_models(
    old: ModelBundle,
    new: ModelBundle,
    loans: Book | Loans,
    progress: ProgressCallback = ignore_progress,
    *,
    listings: Book | Loans | None = None,
    treasury: TreasuryInput = None,
    other_lender: bool = False,
) -> ModelComparison:
    """Test whether a new model should replace an old one, walk-forward on the same loans, open ones included.

    Args:
        old: The model in use, from `train` or `load_model`.
        new: The candidate.
        loans: A history, or a labelled table.
        progress: As in `train`.
        listings: Loans on offer, on which to measure the overlap of the two models' picks.
        treasury: As in `rank`, for listings.
        other_lender: Whether to allow a model that was trained on another lender's loans.

    Returns:
        The `verdict`, its `conclusion` as text, the paired `edge_difference`, and each file's results in `models`.
    """
    _validate_model(old, other_lender)
    _validate_model(new, other_lender)
    _validate_progress(progress)
    reader = model_comparison.merge_read_options(old, new)
    comparison, _ = model_comparison.compare_models(old, new, as_book(loans, reader), progress, other_lender)
    if listings is not None:
        listing = as_book(listings, reader, to_rank=True)
        comparison.listing = model_comparison.compare_picks(old, new, listing, other_lender, read_treasury(treasury))
    return comparison


def walk_forward(
    loans: Book | Loans,
    min_return: float | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    *,
    model: Any = None,
    cv: VintageWalkForward | None = None,
) -> PurchaseBacktest:
    """Backtest buying with a model that is refitted at each date on only what was known by then.

    Args:
        loans: A history.
        min_return: The score threshold M: for a return, a fraction a year. None is the default M of `rank`.
        seed: The random_state of the default model.
        progress: As in `train`.
        model: A scikit-learn classifier, regressor or pipeline, cloned for each date. None is a CashFlowModel.
        cv: The dates and training loans. None trains a CashFlowModel on all loans, and any other on matured ones.

    Returns:
        Each period's purchases, and their annualized return compared with that of all loans.
    """
    _validate_progress(progress)
    return backtest_purchases(as_book(loans), min_return, seed, progress, model, cv)


def backtest_account(
    loans: Book | Loans | None,
    account: Account,
    strategy: Strategy | None = None,
    progress: ProgressCallback = ignore_progress,
    *,
    model: ModelBundle | None = None,
    score: str | None = None,
    from_month: str | None = None,
    to_month: str | None = None,
    other_lender: bool = False,
    seed: int = 0,
) -> account_result.AccountResult:
    """Backtest an account that buys notes above a threshold each month, best first, and reinvests its receipts.

    Args:
        loans: A history. None uses the totals that the model file stores.
        account: The capital, the note size, the loans on offer a month and the rate on idle cash.
        strategy: The model's name, the threshold or share to buy, and filters. None is `Strategy()`.
        progress: As in `train`.
        model: A model from `train` or `load_model`. None is the starter or, for another lender's history, a model
            that is trained on it. The cash-flow model scores each loan with a refit from before its issue.
        score: The name of a column of your own scores, in place of a model. Higher is better.
        from_month: The first month of purchases, such as "2016-01". None is the first with a scored loan.
        to_month: The last month of purchases.
        other_lender: Whether to allow a model that was trained on another lender's loans.
        seed: The seed of a model that is trained here.

    Returns:
        The account's `annualized_return`, `total_payout`, `idle_cash_share`, `max_drawdown`, `suggested_min_return`
        and `months`.
    """
    _validate_progress(progress)
    validate_parameter("account", account, isinstance(account, Account), "an Account, such as Account(10_000)")
    strategy = Strategy() if strategy is None else strategy
    validate_parameter("strategy", strategy, isinstance(strategy, Strategy), "a Strategy")
    bounds = account_result.parse_month_bounds(from_month, to_month)
    if score is not None:
        validate_parameter("score", score, isinstance(score, str), "a column name")
        validate_parameter("model", model, model is None, "None, as the account buys by score")
        validate_parameter("loans", loans, loans is not None, "a history with the score column")
        return account_result.backtest_score_account(score, as_book(loans, extra=[score]), account, strategy, bounds)
    bundle = load_model() if model is None else model
    _validate_model(bundle, other_lender)
    inputs = bundle, None if loans is None else as_book(loans, bundle), account, strategy, bounds
    if model is None:
        return account_result.backtest_default_account(*inputs, other_lender=other_lender, seed=seed, progress=progress)
    return account_result.backtest_model_account(*inputs, other_lender=other_lender, progress=progress)


def rank(
    model: ModelBundle,
    listings: Book | Loans,
    strategy: Strategy | None = None,
    progress: ProgressCallback = ignore_progress,
    *,
    treasury: TreasuryInput = None,
    other_lender: bool = False,
) -> Ranking:
    """Rank loans, best first: by expected return or, for a classifier, by lowest default probability.

    Args:
        model: A model from `train` or `load_model`.
        listings: The loans on offer. A history's outcomes are ignored.
        strategy: The model to score with, the threshold or share to select, and filters. None is `Strategy()`.
        progress: As in `train`.
        treasury: The 3-year Treasury yield at which to score every loan: a fraction, or the path of the Treasury's
            daily par yield CSV. None uses the bundled series, and the notes name any yield that substitutes for it.
        other_lender: Whether to allow a model that was trained on another lender's loans.

    Returns:
        A ranking, whose `table` has one row a loan, with `expected_return` as a fraction a year.
    """
    _validate_model(model, other_lender)
    _validate_progress(progress)
    if strategy is not None:
        validate_strategy(strategy)
    quote = read_treasury(treasury)
    return rank_loans(model, as_book(listings, model, to_rank=True), strategy, progress, other_lender, quote)


def order(ranking: Ranking, mandate: Mandate, held: HeldInput = None) -> Order:
    """Fill a budget with the best loans of a ranking.

    Args:
        ranking: The result of `rank`.
        mandate: The budget and note size in the listing's currency, and concentration limits as shares of the budget.
        held: Loans to skip: a holdings file, an earlier order, a book or frame of either, ids, or a list of those.

    Returns:
        An order, whose `table` has one row a purchased loan, with its `amount` and `cost`.
    """
    validate_parameter("ranking", ranking, isinstance(ranking, Ranking), "the result of rank")
    validate_parameter("mandate", mandate, isinstance(mandate, Mandate), "a Mandate, such as Mandate(1000)")
    return build_order(ranking, mandate, read_held_loans(held, ranking.book.lender))


def value(
    model: ModelBundle,
    loans: Book | Loans,
    yield_: float | None = None,
    price: float | None = None,
    scenario: str | Stress = "base",
    as_of: str | None = None,
    *,
    fee: float | None = None,
    own_multiples: bool = False,
    treasury: TreasuryInput = None,
    other_lender: bool = False,
) -> Valuation:
    """Value holdings, or the open loans of a history, by discounting their projected cash flows.

    Args:
        model: A model from `train` or `load_model` that includes the cash-flow model.
        loans: Holdings, or a history.
        yield_: The discount rate, as a compounded fraction a year. With neither this nor price, it is the yield at
            which the model prices the latest new loans at par.
        price: The price per unit of principal, instead of yield_. Par is 1.
        scenario: "base", "recession" or a Stress.
        as_of: A month such as "2012-12", to which a history is rewound, or which dates a tape that has no dates.
        fee: The buyer's annual servicing fee as a fraction of the balance, in place of the lender's fees.
        own_multiples: Whether to multiply defaults and prepayments by the pool's actual over expected since issue.
        treasury: As in `rank`. It sets the spread, but scores only the loans whose month the bundled series lacks.
        other_lender: Whether to allow a model that was trained on another lender's loans.

    Returns:
        A valuation, with the pool's `price`, `price_interval` and `yield_`, its cash flows in `months`, its
        `performance` against the prediction, and each loan in `table()`.
    """
    _validate_model(model, other_lender)
    validate_yield("yield_", yield_, optional=True)
    validate_boolean("own_multiples", own_multiples)
    stress, quote = resolve_scenario(scenario), read_treasury(treasury)
    month = None if as_of is None else str(as_of)
    portfolio = Portfolio.from_book(model, as_book(loans, model), month, other_lender, treasury=quote, fee=fee)
    valuation = Valuation(portfolio, yield_, price, stress)
    if own_multiples:
        valuation = valuation.at_own_multiples()
    _ = valuation.yield_  # Raise here, not on first use, if there is no default yield.
    return valuation


def monitor_holdings(
    model: ModelBundle,
    tapes: Book | Loans,
    yield_: float | None = None,
    progress: ProgressCallback = ignore_progress,
    *,
    treasury: TreasuryInput = None,
    other_lender: bool = False,
) -> Monitoring:
    """Compare each of a pool's tapes with the forecast from the one before.

    Args:
        model: A model from `train` or `load_model` that includes the cash-flow model.
        tapes: Tapes of one pool in any order, or one file with a row per loan and month. They need loan ids.
        yield_: The discount rate of the value bridge, as in `value`.
        progress: As in `train`.
        treasury: As in `value`.
        other_lender: Whether to allow a model that was trained on another lender's loans.

    Returns:
        The changes between consecutive tapes in `periods`, as a frame in `table()`, and as in `--json` in `summary()`.
    """
    _validate_model(model, other_lender)
    _validate_progress(progress)
    validate_yield("yield_", yield_, optional=True)
    quote = read_treasury(treasury)
    return Monitoring.from_book(model, as_book(tapes, model), other_lender, progress, quote).at(yield_)


def past_valuations(
    loans: Book | Loans,
    yield_: float = DEFAULT_YIELD,
    dates: Sequence[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> pd.DataFrame:
    """Backtest valuations: value a history's paying loans as of past dates, and compare with what they then paid.

    Args:
        loans: A history. At each date, the model is fitted on only what was known by then.
        yield_: The discount rate, as a fraction a year.
        dates: Months such as "2011-12". None chooses up to four Decembers.
        progress: As in `train`.

    Returns:
        A frame with one row a date, indexed by `as_of`.
    """
    _validate_progress(progress)
    validate_yield("yield_", yield_)
    if dates is not None:
        dates = _to_strings("dates", dates, 'a list of months such as "2011-12"')
    valuations = backtest_valuations(as_book(loans), yield_, dates, progress)
    return pd.DataFrame(to_builtins(valuations)).set_index("as_of")


def reproduce(
    loans: Book | Loans,
    seeds: int = 1,
    sample: int | None = DEFAULT_SAMPLE_SIZE,
    progress: ProgressCallback = ignore_progress,
) -> Reproduction:
    """Reproduce Li and Han's results, with and without their leaked features.

    Args:
        loans: A LendingClub history.
        seeds: The number of random splits to average over.
        sample: The maximum number of loans to use. None uses all.
        progress: As in `train`.

    Returns:
        Each model's metrics, both as published and with listing-time features only.
    """
    _validate_progress(progress)
    return reproduce_li_han(as_book(loans), seeds, sample, progress)


def _validate_model(model: ModelBundle, other_lender: bool) -> None:
    validate_parameter("model", model, isinstance(model, ModelBundle), "a model from train or load_model")
    validate_boolean("other_lender", other_lender)


def _validate_progress(progress: ProgressCallback) -> None:
    validate_parameter("progress", progress, callable(progress), "a function of (share_done, step)")


def _to_strings(name: str, value: str | Iterable[str], expected: str) -> tuple[str, ...]:
    items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
    validate_parameter(name, value, all(isinstance(item, str) for item in items), expected)
    return items


def _read_training_book(loans: Book | Loans, settings: Settings) -> Book:
    validate_settings(settings)
    return as_book(loans) if isinstance(loans, Book) else read_loans(loans, texts=settings.text_columns)
