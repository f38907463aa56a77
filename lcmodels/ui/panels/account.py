"""An account on the Strategy page: its inputs, its figures and lines on the slider, and its range of outcomes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import streamlit as st

from lcmodels.evaluation.account import AccountCurve
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_money, format_percent, get_currency_prefix, get_currency_symbol
from lcmodels.loans.dates import format_month
from lcmodels.loans.summary import MIN_GROUP_SIZE
from lcmodels.portfolio.account import Account, AccountBacktest
from lcmodels.portfolio.account_supply import LoanSupply
from lcmodels.portfolio.sizing import DRAW_COUNT, count_whole_notes, simulate_return_distributions
from lcmodels.portfolio.strategy import Strategy
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.reports import backtest_tables
from lcmodels.reports.account import describe_suggestion, format_account_threshold
from lcmodels.ui import cached, pickers, text
from lcmodels.ui.backtest_data import BacktestData
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.choices import Choice, persist_widget
from lcmodels.ui.panels.threshold_chart import format_each
from lcmodels.ui.slider import HeadlineFigure, Line, SliderContent, ValueChart, ValueSeries

_CAPITAL: Choice[int | None] = Choice("account size", int | None, None)
_NOTE_SIZE = Choice("note", int, 25)  # Shared with the order on Rank listings.
_ACCOUNT_HELP = (
    "Enter the starting cash to backtest an account. Each month it reinvests its receipts in one note of each loan "
    "above M, best first, while its cash lasts. A high M leaves cash idle, which lowers its return. After the last "
    "purchase month it pays out its cash, and then its receipts as they arrive."
)


def draw_capital_input(currency: str) -> int | None:
    """Draw the account size input, and return its value in currency; None if it is empty."""
    return persist_widget(st.number_input)(
        f"Account size, {get_currency_symbol(currency)}",
        1,
        10**12,
        None,
        10_000,
        placeholder="e.g. 25000",
        help=_ACCOUNT_HELP,
        key=_CAPITAL.name,
        width=175,
    )


def load_account_backtest(
    data: BacktestData,
    backtest: StrategyBacktest,
    strategy: Strategy,
    model: LoadedModel | None,
    capital: int,
    input_container: Any,
) -> AccountBacktest:
    """Draw the account's other inputs in input_container, and return its backtest under strategy's filters."""
    key = data.key, backtest.by, backtest.range_name, strategy.filters
    supply = cached.get_or_compute(
        (key, "supply"),
        lambda _: LoanSupply.from_backtest(backtest, strategy.filters, model.bundle if model else None),
        is_large=True,
    )
    with input_container:
        account = _draw_account_inputs(capital, supply, data.lender.currency)
    return AccountBacktest(supply, account)


def add_account(content: SliderContent, result: AccountBacktest, currency: str) -> SliderContent:
    """Return content with the account's figures, its return at each threshold, and the chart of its value."""
    curve = result.simulate(content.thresholds)
    benchmarks = {("Without selection", "all-loans"): result.unselected}
    if result.treasuries:
        benchmarks["In Treasuries", "treasury"] = result.treasuries
    benchmark_note = "\n".join(
        f"{name} {format_percent(benchmark.annualized_return[0])}" for (name, _), benchmark in benchmarks.items()
    )
    cash_notes = [
        f"{note_count:,.0f} notes bought\nBook drawdown {format_percent(drawdown)}"
        for note_count, drawdown in zip(curve.note_count.tolist(), curve.max_drawdown.tolist(), strict=True)
    ]
    idle_shares = format_each(curve.idle_cash_share, lambda share: format_percent(share, 0))
    returns = format_each(curve.annualized_return)
    (loans_line, *other_lines), suggested = content.lines, result.suggestion.min_return
    return content._replace(
        figures=[
            *(figure for figure in content.figures if figure.name != "defaults"),
            HeadlineFigure("account", "Account return", returns, [benchmark_note] * len(returns), "a year"),
            HeadlineFigure("idle", "Idle cash", idle_shares, cash_notes, "on average"),
        ],
        lines=[loans_line, Line("Account", "account", loans_line.shares, curve.annualized_return, True), *other_lines],
        suggested_index=None if suggested is None else int(np.abs(content.thresholds - suggested).argmin()),
        value_chart=_build_value_chart({("Account", "account"): curve} | benchmarks, result.supply, currency),
    )


def draw_suggestion(
    result: AccountBacktest, threshold: float, on_apply: Callable[[float], None], currency: str
) -> None:
    """Draw the suggested M with the button that passes it to on_apply, and the warnings at the current threshold."""
    suggested, description = result.suggestion.min_return, describe_suggestion(result, currency)
    warnings = result.get_warnings(threshold)
    if suggested is None:
        warnings.insert(0, description)
    else:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button(
                text.escape_markdown(f"Use M = {format_account_threshold(result, suggested)}"),
                type="primary",
                disabled=suggested == threshold,
                on_click=on_apply,
                args=[suggested],
                key="use suggested m",
            )
            text.show_text(f"{description} The account buys the highest scores first.")
    if warnings:
        text.show_warning(" ".join(warnings))
    if result.supply.notes:
        text.show_caption(" ".join(result.supply.notes))


def draw_range_of_outcomes(cache_key: object, backtest: StrategyBacktest, strategy: Strategy) -> None:
    """Draw the distribution of returns among portfolios of the selected loans. cache_key identifies backtest."""
    if (selected := backtest.select_loans(strategy)) is None:
        return pickers.offer_own_loans("The range of outcomes")
    if len(selected) < MIN_GROUP_SIZE:
        return text.show_info(f"A range of outcomes needs at least {MIN_GROUP_SIZE} loans above M. Lower M.")
    note_count = count_whole_notes(_CAPITAL.get() or 0, _NOTE_SIZE.get())
    distributions = cached.get_or_compute(
        (cache_key, strategy, note_count, "return distributions"),
        lambda _: simulate_return_distributions(selected, note_count),
    )
    text.draw_table(backtest_tables.build_return_distribution_table(distributions, note_count))
    threshold = backtest.format_threshold(backtest.get_threshold(strategy))
    return text.show_caption(
        f"Annualized returns of {DRAW_COUNT:,} fully invested portfolios of each size, drawn at random from the "
        f"{len(selected):,} loans above M = {threshold}{' that pass the filters' if strategy.filters else ''}.",
        "The range covers only which loans a portfolio happens to hold. A recession would affect all of them at once.",
    )


def _draw_account_inputs(capital: int, supply: LoanSupply, currency: str) -> Account:
    number_input = persist_widget(st.number_input)
    note_size = number_input(
        f"Note size, {get_currency_symbol(currency)}", 1, 10**6, _NOTE_SIZE.default, 25, key=_NOTE_SIZE.name, width=125
    )
    loans_per_month = number_input(
        "Loans a month",
        1,
        10**7,
        None,
        500,
        placeholder=f"{supply.loans_per_month:,.0f}",
        help="The loans on offer to you in an average month, before the filters. If empty, it is the number in the "
        "backtest's files, which may be only a sample of the market.",
        key="loans a month",
        width=150,
    )
    cash_percent = number_input("Rate on cash, %", 0.0, 30.0, 0.0, 0.5, key="cash rate", width=125)
    if note_size > capital:
        raise InputError(
            f"An account of {format_money(capital, currency)} cannot buy a note of "
            f"{format_money(note_size, currency)}. Raise the account size or lower the note size."
        )
    return Account(capital, note_size, loans_per_month, cash_percent / 100)


def _build_value_chart(curves: dict[tuple[str, str], AccountCurve], supply: LoanSupply, currency: str) -> ValueChart:
    """Chart each account, keyed by its name and CSS class, until less than 0.1% of its capital is left."""
    first = next(iter(curves.values()))
    is_open = np.any([(curve.value > curve.capital / 1000).any(axis=1) for curve in curves.values()], axis=0)
    month_count = max(len(np.trim_zeros(is_open, "b")), first.purchase_month_count) + 1
    digits = max(0, 5 - len(f"{first.capital:.0f}"))  # Five significant digits keep the message small.
    return ValueChart(
        months=[format_month(month) for month in first.months[:month_count]],
        series=[
            ValueSeries(name, css_class, curve.total_value[:month_count].T.round(digits))
            for (name, css_class), curve in curves.items()
        ],
        purchase_month_count=first.purchase_month_count,
        x_title=f"Purchases {supply.period}, then run-off (shaded)",
        currency_prefix=get_currency_prefix(currency),
    )
