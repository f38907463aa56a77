"""Code shared by the HTML reports. Each report is one self-contained file without scripts."""

from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_percent, format_prediction_interval
from lcmodels.portfolio.strategy import Strategy
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.reports import backtest_tables
from lcmodels.reports.charts import Chart, build_threshold_chart
from lcmodels.resources import __version__
from lcmodels.training.evaluation import EvaluationWithLoans


class BacktestSection(NamedTuple):
    """A report's section on the strategy's backtest. Without a backtest, text gives the reason."""

    text: str
    chart: Chart | None = None
    vintages: pd.DataFrame = pd.DataFrame()
    edge_definition: str = backtest_tables.EDGE_DEFINITION


def render_template(template: str, **values: Any) -> str:
    """Render a file of templates/ with values, which are HTML-escaped."""
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(template).render(today=date.today(), version=__version__, **values)


def summarize_backtest(evaluated: EvaluationWithLoans, strategy: Strategy, years: str | None = None) -> BacktestSection:
    """Return the strategy's backtest section. years names a vintage range; by default, the latest."""
    try:
        strategy_backtest = StrategyBacktest.from_evaluation(evaluated, strategy.by or "", years)
        backtest = strategy_backtest.get_backtest(strategy)
    except InputError as error:
        return BacktestSection(f"There is none. {error}")
    point = strategy_backtest.get_point(strategy)
    all_loans = strategy_backtest.unfiltered.curve.all_loans
    is_filtered = bool(strategy.filters) and strategy_backtest.pool is not None
    sentences = [strategy_backtest.describe_result(strategy)]
    sentences.append(f"Buying every loan would have returned {format_percent(all_loans.annualized)} a year.")
    if not np.isnan(point.actual_over_expected):
        interval = format_prediction_interval((point.predicted_low, point.predicted_high))
        interval_note = "" if np.isnan(point.predicted_low) else f" ({interval})"
        sentences.append(
            f"The predicted return of the loans bought was {format_percent(point.mean_predicted_return)}"
            f"{interval_note}, and their defaults to date are "
            f"{point.actual_over_expected:.2f} times the predicted number."
        )
    if strategy_backtest.vintage_range and (walk_forward := evaluated.evaluation.walk_forward):
        sentences.append(backtest_tables.describe_interval_coverage(walk_forward))
    sentences += strategy_backtest.method_notes
    treasury = strategy_backtest.unfiltered.effective_treasury
    chart = build_threshold_chart(backtest.curve, point, all_loans.annualized, treasury)
    vintages = backtest.by_vintage if is_filtered else strategy_backtest.results_by_vintage
    return BacktestSection(
        " ".join(filter(None, sentences)), chart, backtest_tables.build_segment_table(vintages, "Vintage")
    )
