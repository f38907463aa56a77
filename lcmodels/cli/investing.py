"""The rank and order commands."""

from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import structs

from lcmodels.cli.files import open_book, resolve_model_path, validate_output_paths, write_output, write_table
from lcmodels.cli.terminal import print_note, show_progress
from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.formatting import format_count, format_percent, format_prediction_interval
from lcmodels.loans.book import Book
from lcmodels.models.registry import CASHFLOW
from lcmodels.persistence.model_file import load_model
from lcmodels.portfolio.filters import parse_filter
from lcmodels.portfolio.scenarios import BASE_SCENARIO, Stress, resolve_scenario
from lcmodels.portfolio.strategy import Strategy
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.evaluation import EvaluationWithLoans, evaluate_bundle
from lcmodels.workspace.books import make_source_for_model
from lcmodels.workspace.scored_loans import load_evaluation_with_loans
from lcmodels.workspace.strategy_store import load_strategy
lazy from lcmodels.io.parsing.held_ids import read_held_loans
lazy from lcmodels.io.treasury import read_treasury
lazy from lcmodels.loans.purchase import collect_loan_ids, select_related_purchases
lazy from lcmodels.portfolio.orders import Mandate, Order, build_order, make_budget_strategy
lazy from lcmodels.portfolio.ranking import Ranking, rank_loans
lazy from lcmodels.portfolio.strategy_backtest import StrategyBacktest
lazy from lcmodels.reports import order as order_reports
lazy from lcmodels.workspace.purchase_store import list_purchases, mark_as_bought, parse_purchase_date

TREASURY_HINT = "Give the 3-year yield, or the Treasury's daily par yield CSV, with --treasury."


def run_rank(arguments: Namespace) -> None:
    """Write the listings, best first, and report how many the strategy selects."""
    validate_output_paths([arguments.out], list_inputs(arguments))
    ranking, model_path = _rank_files(arguments, is_order=False)
    print_result_notes(ranking.notes, ranking.book)
    _print_treasury(ranking)
    with show_progress() as progress:
        table = ranking.with_reasons(progress) if arguments.reasons else ranking.table
    print_note(f"Ranked {format_count(len(table), 'loan')} by {ranking.by}.")
    if ranking.selected_share is not None:
        threshold_text = "" if ranking.threshold is None else f", at M = {format_percent(ranking.threshold, 2)}"
        print_note(
            f"{table['selected'].sum():,} ({format_percent(ranking.selected_share)}) are selected{threshold_text}. "
            + _describe_backtest(ranking, model_path)
        )
    if ranking.predicted_return:
        mean, interval = ranking.predicted_return
        print_note(
            f"The cash-flow model predicts a mean return of {format_percent(mean)} a year for the loans "
            f"{'ranked' if ranking.selected_share is None and not ranking.strategy.filters else 'selected'} "
            f"({format_prediction_interval(interval)})."
        )
    print_note(ranking.provenance.line)
    write_table(table, arguments.out, partial(order_reports.build_ranking_workbook, ranking, table))


def run_order(arguments: Namespace) -> None:
    """Write an order that fills the budget, and optionally its report."""
    validate_output_paths(
        [arguments.out, arguments.report], [*list_inputs(arguments), *arguments.held, *arguments.backtest_on]
    )
    stress = make_stress(arguments)
    if arguments.bought_on and not arguments.mark_bought:
        raise InputError("--bought-on only dates an order that is marked as bought. Add --mark-bought.")
    bought_on = parse_purchase_date(arguments.bought_on)
    ranking, model_path = _rank_files(arguments, is_order=True)
    if stress != BASE_SCENARIO and CASHFLOW not in ranking.bundle.model_names:
        raise InputError("A scenario needs the cash-flow model, and this model file has none. Choose another.")
    mandate = Mandate(
        budget=arguments.budget,
        note=arguments.note,
        max_share=arguments.max_share,
        whole=arguments.whole,
        price=arguments.price,
        fee=arguments.fee,
    )
    if (arguments.years or arguments.backtest_on) and not arguments.report:
        raise InputError("--years and --backtest-on only select the backtest in a report. Add --report.")
    skips_bought = arguments.skip_bought or arguments.mark_bought
    held = [*arguments.held, *(list_purchases() if skips_bought else ())]
    order = build_order(ranking, mandate, read_held_loans(held, ranking.book.lender))
    if arguments.mark_bought and order.purchase_error:
        raise InputError(f"{order.purchase_error} {order.cash_explanation}".strip())
    if not skips_bought:
        _warn_of_bought_loans(order)
    print_result_notes(order.notes, ranking.book)
    _print_treasury(ranking)
    if order.projection and stress != BASE_SCENARIO:
        stressed_return = format_percent(order.projection.under(stress).annualized)
        interval = format_prediction_interval(order.projection.predict_return_interval(stress))
        print_note(f"Under stress ({stress.description}): {stressed_return} a year ({interval}).")
    print_note(order.provenance.line)
    if arguments.report:  # Before the table, since the reader of standard output may close the pipe early.
        command = order_reports.format_order_command(
            order,
            arguments.files,
            str(model_path) if arguments.strategy else arguments.model,
            list(map(str, arguments.held)),
            stress,
            arguments.lender,
            arguments.years,
            arguments.backtest_on,
        )
        evaluated = _load_report_backtest(arguments, ranking.bundle, model_path)
        report = order_reports.render_order_report(order, evaluated, command, stress, arguments.years)
        write_output(arguments.report, report.encode(errors="replace"))
    write_order = partial(
        write_table, order.table, arguments.out, partial(order_reports.build_order_workbook, order, stress)
    )
    if arguments.out:  # Before marking, so that a failed write marks nothing.
        write_order()
    if arguments.mark_bought:
        purchase = mark_as_bought(order, bought_on)
        print_note(f"Marked as bought: {purchase.description}. To undo it: lcmodels bought --undo {purchase.id}")
    if not arguments.out:
        write_order()


def list_inputs(arguments: Namespace) -> list[str | Path | None]:
    """Return the input files that rank, order and value have in common."""
    return [*arguments.files, arguments.model, arguments.treasury if isinstance(arguments.treasury, Path) else None]


def _warn_of_bought_loans(order: Order) -> None:
    """Say if the order has loans that are marked as bought. Unreadable holdings are no error here."""
    with suppress(InputError, OSError):
        bought_ids = collect_loan_ids(select_related_purchases(list_purchases(), order.ranking.book))
        if order.ranking.has_ids and (count := order.table["id"].isin(bought_ids).sum()):
            print_note(f"This order has {format_count(count, 'loan')} marked as bought. To skip them: --skip-bought.")


def _print_treasury(ranking: Ranking) -> None:
    """Print the yield that the user gave or, if another substitutes for it, the flag that gives one."""
    if ranking.treasury:
        print_note(f"{ranking.treasury_basis.assumptions.get('Treasury', 'This model reads no Treasury yield')}.")
    elif ranking.treasury_basis.notes:
        print_note(TREASURY_HINT)


def print_result_notes(notes: list[str], book: Book | None) -> None:
    """Print a result's notes, except the book's warnings, which open_book has printed."""
    printed_notes = book.warnings if book else []
    for note in notes:
        if note not in printed_notes:
            print_note(note)


def _load_report_backtest(arguments: Namespace, bundle: ModelBundle, model_path: Path) -> EvaluationWithLoans:
    """Return the evaluation for an order's report: the model file's own, or one on --backtest-on. Validate --years."""
    if arguments.backtest_on:
        book = open_book(make_source_for_model(bundle, arguments.backtest_on, to_rank=False, lender=arguments.lender))
        with show_progress() as progress:
            evaluated = evaluate_bundle(bundle, book, progress, (), arguments.other_lender)
    else:
        evaluated = load_evaluation_with_loans(bundle, model_path)
    range_names = list(walk_forward.ranges) if (walk_forward := evaluated.evaluation.walk_forward) else []
    expected = f"one of {', '.join(range_names)}" if range_names else "none, as there is no walk-forward backtest"
    validate_parameter("years", arguments.years, arguments.years in (None, *range_names), expected)
    return evaluated


def make_stress(arguments: Namespace) -> Stress:
    """Return the scenario that the flags define."""
    overrides = {name: getattr(arguments, name) for name in Stress._fields if name != "recession"}
    stress = resolve_scenario(arguments.scenario)._replace(**overrides)
    stress.validate()
    return stress


def _rank_files(arguments: Namespace, is_order: bool) -> tuple[Ranking, Path]:
    """Rank the files under the strategy that the flags define. Return the ranking and its model file."""
    if arguments.strategy and (arguments.model or arguments.by):
        raise InputError("A strategy has its own model. Leave out --strategy, or --model and --by.")
    saved = load_strategy(arguments.strategy) if arguments.strategy else None
    model_path = saved.model_path if saved else resolve_model_path(arguments.model)
    bundle, strategy = load_model(model_path), saved.strategy if saved else Strategy(arguments.by)
    if arguments.min_return is not None or arguments.top is not None:
        strategy = Strategy(strategy.by, arguments.min_return, strategy.filters, arguments.top)
    elif is_order and not saved:
        strategy = make_budget_strategy(bundle.resolve_model_name(strategy.by))
    treasury = read_treasury(arguments.treasury)
    book = open_book(make_source_for_model(bundle, arguments.files, to_rank=True, lender=arguments.lender))
    filters = (*strategy.filters, *(parse_filter(text, book.loans) for text in arguments.filter))
    strategy = structs.replace(strategy, filters=filters)
    with show_progress() as progress:
        return rank_loans(bundle, book, strategy, progress, arguments.other_lender, treasury), model_path


def _describe_backtest(ranking: Ranking, model_path: Path) -> str:
    """Return what the ranking's strategy bought and earned in the model's backtest, or why that is unavailable."""
    if not ranking.is_by_return:
        return ""
    try:
        backtest = StrategyBacktest.from_evaluation(EvaluationWithLoans.from_bundle(ranking.bundle), ranking.by)
        if not backtest.has_precomputed_point(
            ranking.strategy
        ):  # Load the test loans only if the stored curves cannot answer.
            evaluated = load_evaluation_with_loans(ranking.bundle, model_path)
            backtest = StrategyBacktest.from_evaluation(evaluated, ranking.by)
        return backtest.describe_result(ranking.strategy)
    except InputError as error:
        return str(error)
