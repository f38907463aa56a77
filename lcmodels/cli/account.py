"""The account command."""

from argparse import Namespace

from lcmodels.cli.files import open_book, resolve_model_path
from lcmodels.cli.terminal import print_json, print_line, print_note, print_table, show_progress
from lcmodels.exceptions import InputError
from lcmodels.loans.book import Book
from lcmodels.persistence.model_file import load_model
from lcmodels.portfolio.account import Account
from lcmodels.portfolio.account_result import (
    AccountResult,
    backtest_default_account,
    backtest_model_account,
    backtest_score_account,
    parse_month_bounds,
)
from lcmodels.portfolio.filters import parse_filter
from lcmodels.portfolio.strategy import Strategy
from lcmodels.reports.account import build_account_table, describe_suggestion
from lcmodels.workspace.books import BookSource, make_source_for_model
from lcmodels.workspace.scored_loans import load_evaluation_with_loans


def run_account(arguments: Namespace) -> None:
    """Print the backtest of an account."""
    result = _backtest_account(arguments)
    for note in [*result.notes, result.provenance.line]:
        print_note(note)
    if arguments.json:
        print_json(result.summary())
    else:
        print_line(result.description + "\n")
        print_table(build_account_table(result))
        print_line(describe_suggestion(result.backtest, result.currency))


def _backtest_account(arguments: Namespace) -> AccountResult:
    account = Account(arguments.capital, arguments.note, arguments.loans_per_month, arguments.cash_rate)
    bounds, book = parse_month_bounds(arguments.from_month, arguments.to_month), None
    if arguments.score and arguments.model:
        raise InputError("The account buys by a model or by your score. Leave out --model or --score.")
    if (arguments.score or arguments.filter) and not arguments.files:
        raise InputError("--score and --filter need the loans themselves. Give a history as FILE.")
    if arguments.score:
        book = open_book(BookSource(tuple(arguments.files), lender=arguments.lender, extra=(arguments.score,)))
        return backtest_score_account(arguments.score, book, account, _parse_strategy(arguments, book), bounds)
    model_path = resolve_model_path(arguments.model)
    bundle = load_model(model_path)
    if arguments.files:
        book = open_book(make_source_for_model(bundle, arguments.files, to_rank=False, lender=arguments.lender))
    inputs = bundle, book, account, _parse_strategy(arguments, book), bounds
    with show_progress() as progress:
        options = {"other_lender": arguments.other_lender, "progress": progress}
        if arguments.model is None:
            return backtest_default_account(*inputs, seed=arguments.seed, **options)
        evaluated = None if book else load_evaluation_with_loans(bundle, model_path)
        return backtest_model_account(*inputs, evaluated=evaluated, **options)


def _parse_strategy(arguments: Namespace, book: Book | None) -> Strategy:
    filters = tuple(parse_filter(text, book.loans) for text in arguments.filter) if book else ()
    return Strategy(arguments.by, arguments.min_return, filters, arguments.top)
