"""Monitoring as tables of text, an HTML report or a section of the memo, and workbook sheets."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcmodels.formatting import format_count, format_money, format_percent
from lcmodels.loans.dates import format_month
from lcmodels.portfolio.monitoring import COMPARED_AMOUNTS, Bridge, Monitoring
from lcmodels.portfolio.tape_comparison import Period
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.reports import html
from lcmodels.reports.commands import format_command
from lcmodels.reports.downloads import NumberFormat, to_workbook
from lcmodels.reports.order import build_summary_sheet
from lcmodels.reports.tables import Figure

STATUS_LABELS = {
    "current": "Current",
    "grace": "Late 1-15",
    "late": "Late 16-30",
    "very_late": "Late 31+",
    "paid": "Paid off",
    "charged_off": "Charged off",
    "missing": "Missing",
}
BRIDGE_LABELS = {
    "opening_value": "Opening value",
    "accrual": "Accrual",
    "cash_paid": "Cash paid",
    "purchases": "New loans",
    "missing": "Missing loans",
    "surprise": "Credit and prepayment surprise",
    "closing_value": "Closing value",
}
RATE_LABELS = {
    "delinquency": "Delinquent",
    "delinquency_over_30_days": "Over 30 days late",
    "cdr": "CDR",
    "cpr": "CPR",
    "current_to_late": "Current to late",
    "late_to_current": "Late to cured",
    "late_to_charged_off": "Late to charged off",
}
_AMOUNT_COLUMNS = [f"{kind}_{name}" for name in COMPARED_AMOUNTS for kind in ("expected", "actual")]
MONITORING_FORMATS = {
    **dict.fromkeys(["opening_balance", "closing_balance", *_AMOUNT_COLUMNS, *Bridge._fields], NumberFormat.DOLLARS),
    **dict.fromkeys(RATE_LABELS, NumberFormat.PERCENT),
}
_MAX_LISTED_LOANS = 15


class MonitoringSection(NamedTuple):
    """The latest period as text and tables of text, with the rates of all periods if there are several."""

    title: str
    notes: list[str]
    comparison: pd.DataFrame
    transitions: pd.DataFrame
    transitions_caption: str
    bridge: pd.DataFrame
    bridge_caption: str
    rates: pd.DataFrame
    newly_late_text: str
    newly_late: pd.DataFrame
    assumptions: dict[str, str]


def format_period(period: Period) -> str:
    """Return the months of the period's two tapes."""
    return f"{format_month(period.start)} to {format_month(period.end)}"


def build_monitoring_figures(monitoring: Monitoring) -> list[Figure]:
    """Return the headline figures of the latest period."""
    period = monitoring.periods[-1]
    bridge, format_amount = monitoring.get_bridge(period), partial(format_money, currency=monitoring.currency)
    start = format_month(period.start)
    direction = "loss against" if bridge.surprise < 0 else "gain over"
    late_share = (
        1 - period.transitions.loc["current"].sum() / period.opening_balance if period.opening_balance else None
    )
    return [
        ("Value", format_amount(bridge.closing_value), f"from {format_amount(bridge.opening_value)} in {start}"),
        ("Balance", format_amount(period.closing_balance), f"from {format_amount(period.opening_balance)}"),
        ("Surprise", format_amount(bridge.surprise), f"{direction} the forecast value, from defaults and prepayments"),
        (
            "Delinquent",
            format_percent(period.rates["delinquency"]),
            f"of the balance, from {format_percent(late_share)}",
        ),
    ]


def build_comparison_table(period: Period, currency: str, short: bool = False) -> pd.DataFrame:
    """Return the period's expected and actual payments, defaults and prepayments, as text. short abbreviates them."""
    rows = []
    for name in COMPARED_AMOUNTS:
        expected, actual = getattr(period, name)
        actual_text = "unknown" if actual is None else format_money(actual, currency, short)
        ratio = "–" if actual is None or expected < 0.005 else f"{actual / expected:.2f}"
        rows.append((name.capitalize(), format_money(expected, currency, short), actual_text, ratio))
    return pd.DataFrame(rows, columns=[format_period(period), "Expected", "Actual", "Actual / expected"])


def compute_transition_shares(period: Period) -> pd.DataFrame:
    """Return each status's opening balance by closing status, as shares. Statuses without a balance are omitted."""
    balances = period.transitions
    is_used = (balances.sum() > 0) | balances.columns.isin(["current", "paid", "charged_off"])
    balances = balances.loc[balances.sum(axis=1) > 0, is_used]
    return balances.div(balances.sum(axis=1), axis=0)


def format_transition_share(share: float) -> str:
    """Format a cell of the transition matrix, so that a small balance differs from none."""
    return "–" if share == 0 else "<0.1%" if share < 0.0005 else format_percent(share)


def build_transition_table(period: Period, currency: str) -> pd.DataFrame:
    """Return the transition matrix as text, with each row's opening balance."""
    shares = compute_transition_shares(period)
    table = shares.map(format_transition_share).rename(columns=STATUS_LABELS)
    table.insert(0, "Balance", [format_money(period.transitions.loc[key].sum(), currency) for key in shares.index])
    return table.rename(STATUS_LABELS).rename_axis(f"Status in {format_month(period.start)}").reset_index()


def describe_transitions(period: Period) -> str:
    """Return the caption of the transition matrix."""
    start, end = format_month(period.start), format_month(period.end)
    return f"Share of each row's balance in {start}, by status in {end}. Lateness is in days."


def list_bridge_steps(bridge: Bridge) -> dict[str, float]:
    """Return the bridge's amounts by label, without new or missing loans if there are none."""
    return {
        BRIDGE_LABELS[name]: amount
        for name, amount in bridge._asdict().items()
        if amount or name not in ("purchases", "missing")
    }


def build_bridge_table(bridge: Bridge, currency: str) -> pd.DataFrame:
    """Return the value bridge as text, to the cent."""
    rows = [(label, format_money(amount, currency, digits=2)) for label, amount in list_bridge_steps(bridge).items()]
    return pd.DataFrame(rows, columns=["Step", "Amount"])


def describe_bridge(monitoring: Monitoring, period: Period) -> str:
    """Return the caption of the value bridge."""
    cash = "estimated from the balances" if period.payments.actual is None else "after fees, with recoveries"
    return (
        f"Value from {format_period(period)}, at a yield of {format_percent(monitoring.yield_, 2)} in the base "
        f"scenario. Cash paid is {cash}."
    )


def build_rates_table(monitoring: Monitoring) -> pd.DataFrame:
    """Return each period's delinquency, CDR, CPR and roll rates, as text."""
    return pd.DataFrame(
        {"Period to": format_month(period.end)}
        | {RATE_LABELS[name]: format_percent(rate) for name, rate in period.rates.items()}
        for period in monitoring.periods
    )


def describe_newly_late(period: Period, currency: str) -> str:
    """Return how many current loans fell late, and what the model had predicted for them."""
    loans, start = period.newly_late, format_month(period.start)
    if not len(loans):
        return f"No loan that was current in {start} is late or charged off in {format_month(period.end)}."
    return (
        f"{format_count(len(loans), 'loan')} fell late, owing "
        f"{format_money(loans['opening_balance'].sum(), currency)} in {start}. From that tape, the model "
        "gives them a mean lifetime default probability of "
        f"{format_percent(loans['default_probability'].mean())}, against "
        f"{format_percent(period.current_default_probability)} for all current loans."
    )


def build_newly_late_table(period: Period, currency: str) -> pd.DataFrame:
    """Return the largest of the loans that newly fell late, as text."""
    loans = period.newly_late.head(_MAX_LISTED_LOANS)
    grades = loans.filter(["sub_grade", "grade"])
    columns = {
        "Loan": loans["id"],
        **({"Grade": grades.iloc[:, 0].astype(object).fillna("–")} if grades.shape[1] else {}),
        "Rate": loans["int_rate"].map(partial(format_percent, digits=2)),
        "Opening balance": loans["opening_balance"].map(partial(format_money, currency=currency)),
        "Lifetime default probability": loans["default_probability"].map(format_percent),
        "Status now": loans["status_now"].map(STATUS_LABELS),
    }
    return pd.DataFrame(columns)


def build_monitoring_section(monitoring: Monitoring) -> MonitoringSection:
    """Return the content of templates/monitoring_section.html, which takes it as `changes`."""
    period, currency = monitoring.periods[-1], monitoring.currency
    is_truncated = len(period.newly_late) > _MAX_LISTED_LOANS
    return MonitoringSection(
        title=f"What changed from {format_period(period)}",
        notes=monitoring.tape_notes,
        comparison=build_comparison_table(period, currency),
        transitions=build_transition_table(period, currency),
        transitions_caption=describe_transitions(period),
        bridge=build_bridge_table(monitoring.get_bridge(period), currency),
        bridge_caption=describe_bridge(monitoring, period),
        rates=build_rates_table(monitoring) if len(monitoring.periods) > 1 else pd.DataFrame(),
        newly_late_text=describe_newly_late(period, currency)
        + (f" These are the largest {_MAX_LISTED_LOANS}; the workbook has all." if is_truncated else ""),
        newly_late=build_newly_late_table(period, currency),
        assumptions=monitoring.assumptions,
    )


def format_monitor_command(monitoring: Monitoring, files: list[str], model: str | None, lender: str | None) -> str:
    """Return the command line that reproduces the monitoring. model and lender are None if the user gave none."""
    valuation, portfolio = monitoring.valuation, monitoring.valuation.portfolio
    flags = {
        "model": model,
        "lender": lender,
        "other-lender": bool(portfolio.bundle.get_lender_warning(portfolio.book)),
        "yield": valuation.quoted_yield,
        "treasury": portfolio.treasury.argument if portfolio.treasury else None,
    }
    return format_command("monitor", files, flags.items())


def render_monitoring_report(monitoring: Monitoring, command: str) -> str:
    """Return the HTML report. command is the command line that reproduces it."""
    return html.render_template(
        "monitoring.html",
        notes=monitoring.notes,
        figures=build_monitoring_figures(monitoring),
        changes=build_monitoring_section(monitoring)._replace(notes=[]),
        provenance=monitoring.provenance,
        command=command,
    )


def build_monitoring_sheets(monitoring: Monitoring) -> dict[str, pd.DataFrame]:
    """Return the sheets of all periods, by name. MONITORING_FORMATS has their number formats."""

    def concat_periods(tables: list[pd.DataFrame]) -> pd.DataFrame:
        keys = [(format_month(period.start), format_month(period.end)) for period in monitoring.periods]
        return pd.concat(tables, keys=keys, names=["start", "end"]).reset_index(["start", "end"])

    def list_transitions(period: Period) -> pd.DataFrame:
        table = pd.DataFrame({"loans": period.transition_counts.stack(), "opening_balance": period.transitions.stack()})
        return table[np.any(table > 0, axis=1)].rename_axis(["status_then", "status_now"]).reset_index()

    periods = monitoring.periods
    sheets = {
        "Periods": monitoring.table(),
        "Transitions": concat_periods([list_transitions(period) for period in periods]),
        "Newly late": concat_periods([period.newly_late for period in periods]),
        "Missing loans": concat_periods([period.missing for period in periods]),
    }
    return {name: sheet for name, sheet in sheets.items() if len(sheet)}


def build_monitoring_workbook(monitoring: Monitoring, progress: ProgressCallback = ignore_progress) -> bytes:
    """Return an .xlsx file with a summary and the sheets of all periods."""
    descriptions = monitoring.assumptions | monitoring.provenance.block
    summary = build_summary_sheet(build_monitoring_figures(monitoring), descriptions, monitoring.notes)
    return to_workbook({"Summary": summary, **build_monitoring_sheets(monitoring)}, progress, MONITORING_FORMATS)
