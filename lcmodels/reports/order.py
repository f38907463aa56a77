"""A ranking and an order as figures, tables and an HTML report: the same on screen, in a file and in the terminal."""

from collections.abc import Sequence

import pandas as pd
from msgspec import structs

from lcmodels.formatting import (
    capitalize_first,
    format_bounds,
    format_count,
    format_exact,
    format_money,
    format_percent,
    format_prediction_interval,
)
from lcmodels.loans.columns import format_column_value, get_column_label, strip_custom_prefix
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS
from lcmodels.portfolio.assumptions import describe_projection
from lcmodels.portfolio.forecast import MAX_DEFAULT_MULTIPLE
from lcmodels.portfolio.orders import Order
from lcmodels.portfolio.ranking import Ranking
from lcmodels.portfolio.scenarios import BASE_SCENARIO, SCENARIOS, Stress
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.reports import html
from lcmodels.reports.commands import format_command, format_filter, get_stress_flags
from lcmodels.reports.downloads import to_workbook
from lcmodels.reports.tables import Figure
from lcmodels.training.evaluation import EvaluationWithLoans


def build_ranking_figures(ranking: Ranking) -> list[Figure]:
    """Return the count of the loans that the strategy selects, and their mean scores."""
    table, total = ranking.table, format_count(len(ranking.table), "listed loan")
    if ranking.selected_share is not None:
        count, share = table["selected"].sum(), format_percent(ranking.selected_share)
        figures = [("Loans selected", f"{count:,}", f"{share} of the {total}")]
    elif "in_filters" in table:
        count = table["in_filters"].sum()
        figures = [("Loans inside the filters", f"{count:,}", f"of the {total}")]
    else:
        count, figures = len(table), [("Loans ranked", f"{len(table):,}", "by default probability")]
    if not count:
        return figures
    loans = f"for {'these' if count > 1 else 'this'} {format_count(count, 'loan')}"
    if ranking.predicted_return:
        mean, interval = ranking.predicted_return
        source = "" if ranking.by == CASHFLOW else f", by {MODEL_SPECS[CASHFLOW].title}"
        caption = f"a year{source}; {format_prediction_interval(interval)}"
        figures.append(("Mean predicted return", format_percent(mean), caption))
    if "expected_return" in ranking.sources and ranking.by != CASHFLOW and (ranking.is_by_return or len(figures) == 1):
        caption = f"{loans}, by {MODEL_SPECS[ranking.sources['expected_return']].title}"
        figures.append(("Mean predicted NAR", format_percent(ranking.get_mean_score("expected_return")), caption))
    if model := ranking.sources.get("default_probability"):
        source = "" if model == ranking.by else f", by {MODEL_SPECS[model].title}"
        probability = format_percent(ranking.get_mean_score("default_probability"))
        figures.append(("Lifetime default probability", probability, f"mean {loans}{source}"))
    return figures


def build_order_figures(order: Order, stress: Stress = BASE_SCENARIO) -> list[Figure]:
    """Return the order's headline figures. stress affects only the break-even, and adds the stressed return."""
    budget = f"of {format_money(order.mandate.budget, order.currency)}, " if order.cash_explanation else ""
    figures = [("Invested", format_money(order.invested, order.currency), f"{budget}in {order.contents_description}")]
    if order.projection is None or order.return_interval is None:
        if order.return_description and len(order.table):
            figures.append(("Mean predicted NAR", format_percent(order.expected_return), order.return_description))
        return figures
    outcome = order.projection.under()
    loss = format_money(outcome.loss * order.principal, order.currency)
    source = "" if order.ranking.by == CASHFLOW else f", by {MODEL_SPECS[CASHFLOW].title}"
    caption = f"a year after fees and losses{source}; {format_prediction_interval(order.return_interval)}"
    figures += [
        ("Order's predicted return", format_percent(outcome.annualized), caption),
        ("Predicted lifetime loss", loss, f"after recoveries; {format_percent(outcome.default_rate)} of loans default"),
        format_break_even(order.projection.find_break_even(stress)),
    ]
    if stress != BASE_SCENARIO:
        stressed_return = format_percent(order.projection.under(stress).annualized)
        interval = format_prediction_interval(order.projection.predict_return_interval(stress))
        figures.append(("Return under stress", stressed_return, f"a year ({stress.description}); {interval}"))
    return figures


def format_break_even(multiple: float | None) -> Figure:
    """Return the figure for a break-even multiple of defaults, which is None if there is none."""
    if multiple is None:
        return "Break-even defaults", "–", f"no multiple up to {MAX_DEFAULT_MULTIPLE}× gives a return of zero"
    return "Break-even defaults", f"{multiple:.1f}×", "the multiple of predicted defaults at which the return is zero"


def build_scenario_table(order: Order, stress: Stress = BASE_SCENARIO) -> pd.DataFrame | None:
    """Return a row of text for each of SCENARIOS and for stress; None without a cash-flow model."""
    if (projection := order.projection) is None:
        return None
    outcomes = {scenario: projection.under(scenario) for scenario in (*SCENARIOS.values(), stress)}
    return pd.DataFrame(
        {
            "Scenario": scenario.description,
            "Predicted return": format_percent(outcome.annualized),
            "80% prediction interval": format_bounds(projection.predict_return_interval(scenario)),
            "Loans that default": format_percent(outcome.default_rate),
            "Lifetime loss": format_money(outcome.loss * order.principal, order.currency),
            "Total cash received": format_money(outcome.cash.sum() * order.principal, order.currency),
        }
        for scenario, outcome in outcomes.items()
    )


def format_order_command(
    order: Order,
    files: list[str],
    model: str | None,
    held: Sequence[str],
    stress: Stress = BASE_SCENARIO,
    lender: str | None = None,
    years: str | None = None,
    backtest_files: Sequence[str] = (),
) -> str:
    """Return the command line that reproduces the order and its report.

    Args:
        files: The names of the listing files.
        model: The model file; None for the starter model.
        held: The names of the holdings files.
        lender: The lender or mapping, if the user gave one.
        years: The name of the backtest's vintage range, if the user chose one.
        backtest_files: The histories to backtest on, in place of the model's training files.
    """
    mandate, ranking = order.mandate, order.ranking
    flags: dict[str, object] = {
        "budget": float(mandate.budget),
        "note": None if mandate.whole else float(mandate.note),
        "whole": mandate.whole,
        "price": None if mandate.price == 1 else mandate.price,
        "fee": mandate.fee,
        "model": model,
        "lender": lender,
        "other-lender": bool(ranking.bundle.get_lender_warning(ranking.book)),
        "by": ranking.by,
        "min-return": ranking.strategy.min_return,
        "top": ranking.strategy.top,
        "treasury": ranking.treasury.argument if ranking.treasury else None,
        "years": years,
        "skip-bought": any(source.purchases for source in order.held),
    }
    repeated = [("held", file) for file in held] + [("backtest-on", file) for file in backtest_files]
    repeated += [("filter", format_filter(item)) for item in ranking.strategy.filters]
    repeated += [
        ("max-share", f"{strip_custom_prefix(field)}={format_exact(share)}")
        for field, share in mandate.max_share.items()
    ]
    return format_command("order", files, [*flags.items(), *repeated, *get_stress_flags(stress)])


def render_order_report(
    order: Order,
    evaluated: EvaluationWithLoans,
    command: str,
    stress: Stress = BASE_SCENARIO,
    years: str | None = None,
) -> str:
    """Return the order's HTML report.

    Args:
        evaluated: The model's evaluation, from which the backtest comes.
        command: The command line that reproduces the report.
        years: The name of the backtest's vintage range; by default, the latest.
    """
    return html.render_template(
        "order.html",
        notes=order.caveats,
        figures=build_order_figures(order, stress),
        assumptions=_list_assumptions(order, stress),
        composition=format_composition(order),
        scenarios=build_scenario_table(order, stress),
        backtest=_summarize_backtest(order, evaluated, years),
        loans=_format_loans(order),
        command=command,
        provenance=order.provenance,
    )


def _summarize_backtest(order: Order, evaluated: EvaluationWithLoans, years: str | None) -> html.BacktestSection:
    """Return the backtest of the order's strategy. If only the budget limits the order, M is its lowest score."""
    ranking, strategy = order.ranking, order.ranking.strategy
    if not ranking.is_by_return:
        return html.BacktestSection(
            f"There is none: {MODEL_SPECS[ranking.by].title} ranks by risk, and predicts no return."
        )
    introduction = "This backtest buys every past loan above M, without the order's budget or caps."
    if not (order.table.empty or order.has_threshold):
        lowest_score = float(ranking.table["expected_return"][order.table.index].min())
        strategy = structs.replace(strategy, min_return=lowest_score, top=None)
        introduction += " The order has no threshold, so the backtest takes its lowest predicted return at par as M."
    section = html.summarize_backtest(evaluated, strategy, years)
    return section._replace(text=f"{introduction} {section.text}") if section.chart else section


def _list_assumptions(order: Order, stress: Stress = BASE_SCENARIO) -> dict[str, str]:
    """Return the order's assumptions, followed by those that the stress changes."""
    assumptions = order.assumptions
    stressed = describe_projection(order.projection, stress) if order.projection else {}
    return assumptions | {f"{name} under stress": text for name, text in stressed.items() if text != assumptions[name]}


def format_composition(order: Order) -> pd.DataFrame:
    """Return order.composition as text."""
    table = order.composition
    columns = {
        "Field": table["field"],
        "Group": table["group"],
        "Loans": table["loans"].map("{:,}".format),
        "Principal": table["principal"].map(format_money, currency=order.currency),
        "Cost": table["cost"].map(format_money, currency=order.currency),
        "Share of invested": table["order_share"].map(format_percent),
        "Share of budget": table["budget_share"].map(format_percent),
    }
    if "held" in table:
        columns["Already held"] = table["held"].map(format_money, currency=order.currency)
        columns["Share of budget and holdings"] = table["combined_share"].map(format_percent)
        del columns["Share of budget"]
    if order.mandate.price == 1:
        del columns["Principal"]
    if order.mandate.max_share:
        columns["Cap"] = table["max_budget_share"].map(format_percent)
    return pd.DataFrame(columns)


def build_summary_sheet(headline_figures: list[Figure], assumptions: dict[str, str], notes: list[str]) -> pd.DataFrame:
    """Return the Summary sheet of a workbook."""
    rows = [(name, f"{value} ({caption})") for name, value, caption in headline_figures]
    rows += [*assumptions.items(), *((f"Note {number}", note) for number, note in enumerate(notes, 1))]
    return pd.DataFrame(rows, columns=["item", "value"])


def build_order_workbook(
    order: Order, stress: Stress = BASE_SCENARIO, progress: ProgressCallback = ignore_progress
) -> bytes:
    """Return an .xlsx file with the sheets Loans, Summary and Composition."""
    assumptions = _list_assumptions(order, stress) | order.provenance.block
    summary = build_summary_sheet(build_order_figures(order, stress), assumptions, order.caveats)
    return to_workbook({"Loans": order.table, "Summary": summary, "Composition": order.composition}, progress)


def build_ranking_workbook(
    ranking: Ranking, table: pd.DataFrame, progress: ProgressCallback = ignore_progress
) -> bytes:
    """Return an .xlsx file with table as its Loans sheet, and the ranking's Summary."""
    assumptions = ranking.assumptions | ranking.provenance.block
    summary = build_summary_sheet(build_ranking_figures(ranking), assumptions, ranking.notes)
    return to_workbook({"Loans": table, "Summary": summary}, progress)


def _format_loans(order: Order) -> pd.DataFrame:
    table, ranking = order.table, order.ranking
    columns = {"Loan": ranking.get_display_ids(table.index).set_axis(table.index), "Rank": table["rank"]}
    for name in table.columns.intersection(["grade", "sub_grade", "term", "int_rate"]):
        columns[get_column_label(name)] = [format_column_value(name, value) for value in table[name]]
    for output in ("expected_return", "default_probability"):
        if table[output].notna().any():
            columns[capitalize_first(order.describe_score(output))] = table[output].map(format_percent)
    if "score_at_par" in table:
        label = capitalize_first(ranking.describe_output("expected_return"))
        columns[f"{label}, at par"] = table["score_at_par"].map(format_percent)
    return pd.DataFrame(
        columns
        | {
            "Principal bought": table["amount"].map(format_money, currency=order.currency),
            "Cost": table["cost"].map(format_money, currency=order.currency),
        }
    )
