"""The value command."""

import math
from argparse import Namespace

from lcmodels.cli.files import open_book, resolve_model_path, validate_output_paths, write_output, write_table
from lcmodels.cli.investing import TREASURY_HINT, list_inputs, make_stress, print_result_notes
from lcmodels.cli.terminal import print_json, print_line, print_note, print_table, show_progress
from lcmodels.exceptions import InputError
from lcmodels.loans.book import Book
from lcmodels.models.registry import CASHFLOW
from lcmodels.persistence.model_file import load_model
from lcmodels.portfolio.filters import parse_filter
from lcmodels.portfolio.strategy import Strategy
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.provenance import Provenance
from lcmodels.workspace.books import make_source_for_model
from lcmodels.workspace.scored_loans import load_evaluation_with_loans
lazy from lcmodels.io.treasury import read_treasury
lazy from lcmodels.portfolio.holdings import NoOpenLoansError, Portfolio, resolve_holdings
lazy from lcmodels.portfolio.monitoring import Monitoring
lazy from lcmodels.portfolio.valuation import HoldOrSell, Valuation
lazy from lcmodels.portfolio.valuation_backtest import PastValuation, backtest_valuations
lazy from lcmodels.reports import html, memo, valuation_tables
lazy from lcmodels.workspace.purchase_store import list_purchases


def run_value(arguments: Namespace) -> None:
    """Print a valuation, and optionally write its report and its table of loans."""
    validate_output_paths([arguments.out, arguments.report], list_inputs(arguments))
    model_path = resolve_model_path(arguments.model)
    bundle, stress = load_model(model_path), make_stress(arguments)
    treasury = read_treasury(arguments.treasury)
    if not arguments.files and not arguments.bought:
        raise InputError("Give a file of holdings or a history, or --bought for the orders marked as bought.")
    source = make_source_for_model(bundle, arguments.files, to_rank=False, lender=arguments.lender)
    tape = open_book(source) if arguments.files else None
    book = resolve_holdings(tape, list_purchases() if arguments.bought else [], arguments.as_of, bundle.lender)
    strategy = _parse_report_strategy(arguments, bundle, book)
    try:
        with show_progress() as progress:
            portfolio = Portfolio.from_book(
                bundle, book, arguments.as_of, arguments.other_lender, progress, treasury, arguments.fee
            )
    except NoOpenLoansError as error:
        if not arguments.past or arguments.out or arguments.report:
            raise
        print_note(str(error))
        return _run_past_valuations(book, arguments.json)
    with show_progress() as progress:
        valuation = Valuation(portfolio, getattr(arguments, "yield"), arguments.price, stress)
        if arguments.own_multiples:
            valuation = valuation.at_own_multiples()
        portfolio.forecast.under(valuation.stress, progress)  # The forecast caches this, so show progress here.
        hold_or_sell = None if arguments.bid is None else valuation.compare_with_bid(arguments.bid)
        past_valuations = backtest_valuations(tape or book, progress=progress) if arguments.past else []
    _ = valuation.yield_  # Raise before any output if there is none.
    has_memo = arguments.report or str(arguments.out).lower().endswith(".xlsx")
    monitoring = _monitor_tapes(tape, valuation) if tape and tape.series and has_memo else None
    sections = memo.MemoSections(arguments.bid, past_valuations, monitoring)
    print_result_notes(valuation.notes, tape)
    if math.isnan(valuation.treasury) and valuation.currency == "USD":
        print_note("The Treasury series does not reach that month. For a spread, give the yield with --treasury.")
    elif treasury is None and portfolio.treasury_basis.notes:
        print_note(TREASURY_HINT)
    if arguments.report:
        command = memo.format_value_command(
            valuation,
            arguments.files,
            arguments.model,
            arguments.as_of,
            arguments.lender,
            strategy,
            sections,
            arguments.bought,
        )
        backtest = (
            html.summarize_backtest(load_evaluation_with_loans(bundle, model_path), strategy) if strategy else None
        )
        write_output(
            arguments.report, memo.render_memo(valuation, command, sections, backtest).encode(errors="replace")
        )
    if arguments.out:
        bid = arguments.bid
        with show_progress() as progress:
            table = valuation.with_reasons(bid, progress) if arguments.reasons else valuation.table(bid)
        write_table(
            table, arguments.out, lambda progress: memo.build_memo_workbook(valuation, table, progress, sections)
        )
    if arguments.json:
        extras = {"hold_or_sell": hold_or_sell, "past_valuations": past_valuations}
        return print_json(valuation.summary() | {key: value for key, value in extras.items() if value})
    _print_valuation(valuation, hold_or_sell)
    _print_past_valuations(past_valuations)
    return print_note(valuation.provenance.line)


def _monitor_tapes(book: Book, valuation: Valuation) -> Monitoring | None:
    """Return the changes between the book's tapes or, if they cannot be compared, print the reason."""
    portfolio = valuation.portfolio
    try:
        with show_progress() as progress:
            monitoring = Monitoring.from_book(portfolio.bundle, book, True, progress, portfolio.treasury, portfolio.fee)
    except InputError as error:
        print_note(f"The memo has no section on what changed. {error}")
        return None
    return monitoring.at(valuation.base_yield)


def _run_past_valuations(book: Book, as_json: bool) -> None:
    with show_progress() as progress:
        past_valuations = backtest_valuations(book, progress=progress)
    if as_json:
        print_json({"past_valuations": past_valuations, "provenance": Provenance.from_inputs(book=book).to_json()})
    else:
        _print_past_valuations(past_valuations)


def _print_valuation(valuation: Valuation, hold_or_sell: HoldOrSell | None) -> None:
    for label, figure, description in valuation_tables.build_valuation_figures(valuation):
        print_line(f"{label:<14}{figure:>15}  {description}")
    print_line()
    if performance := valuation.performance:
        for label, figure, description in valuation_tables.build_performance_figures(performance):
            print_line(f"{label:<34}{figure:>7}  {description}")
        own_multiples = valuation_tables.describe_own_multiples(valuation)
        print_line("\n".join([performance.verdict, own_multiples, performance.scope, *performance.notes, ""]))
    else:
        print_line(f"{valuation.portfolio.performance_error}\n")
    print_table(valuation_tables.build_scenario_table(valuation))
    if hold_or_sell:
        print_line(f"{valuation_tables.describe_hold_or_sell(hold_or_sell, valuation.currency)}\n")
    for label, description in valuation.assumptions.items():
        print_line(f"{label:<21}{description}")
    print_line()


def _print_past_valuations(past_valuations: list[PastValuation]) -> None:
    if past_valuations:
        print_line(f"Past valuations. {valuation_tables.PAST_VALUATION_METHOD}\n")
        print_table(valuation_tables.build_past_valuations_table(past_valuations))
        print_line(valuation_tables.describe_past_valuations(past_valuations))


def _parse_report_strategy(arguments: Namespace, bundle: ModelBundle, book: Book) -> Strategy | None:
    """Return the strategy whose backtest a valuation's report shows; None unless one is given."""
    if arguments.min_return is None and arguments.top is None and not arguments.filter:
        return None
    if not arguments.report:
        raise InputError("--min-return, --top and --filter only select the backtest in a report. Add --report.")
    min_return = arguments.min_return
    if min_return is None and arguments.top is None:
        min_return = bundle.suggest_threshold(CASHFLOW)
    filters = tuple(parse_filter(text, book.loans) for text in arguments.filter)
    return Strategy(CASHFLOW, min_return, filters, arguments.top)
