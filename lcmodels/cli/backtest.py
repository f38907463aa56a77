"""The backtest command."""

from argparse import Namespace

import lcmodels as lc
from lcmodels.cli.files import open_book
from lcmodels.cli.terminal import print_json, print_line, print_note, print_table, show_progress
lazy from lcmodels.reports import backtest_tables, tables
lazy from lcmodels.workspace.books import BookSource


def run_backtest(arguments: Namespace) -> None:
    """Print a walk-forward backtest of purchases."""
    book = open_book(BookSource(tuple(arguments.files), lender=arguments.lender))
    with show_progress() as progress:
        backtest = lc.walk_forward(book, arguments.min_return, arguments.seed, progress)
    print_note(backtest.provenance.line)
    if arguments.json:
        print_json(backtest)
    else:
        print_table(backtest_tables.build_purchases_table(backtest))
        print_line(backtest.description)
        print_line(f"Ranking edge over all years: {tables.format_interval(backtest.edge)} points a year.")
        if backtest.ranges:
            print_line("\nThe same M by years of issue, with the 95% confidence interval of each return in points:")
            print_table(backtest_tables.build_strategy_table(backtest.ranges))
