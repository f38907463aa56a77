"""Monitoring against hand calculations on a small pool, and against plain pandas on real loans."""

import io
import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.io.inference import corrections
from lcmodels.reports.monitoring import build_monitoring_workbook, render_monitoring_report
from samples import write_csv
from tape_samples import compute_balance, make_tape, read_finished_history, rewind_history

pytestmark = pytest.mark.slow

YIELD = 0.08
INSTALLMENT = 119.57  # Of 3,600 at 12% over 36 months.
JULY_BALANCE, AUGUST_BALANCE = (round(3600 * compute_balance(0.01, 36, month), 2) for month in (6, 7))
QUARTERS = ["2011-06", "2011-09", "2011-12", "2012-03"]
STATUS_KEYS = {
    "Current": "current",
    "Late (16-30 days)": "late",
    "Late (31-120 days)": "very_late",
    "Fully Paid": "paid",
    "Charged Off": "charged_off",
}


def make_history_tape(month, rows):
    """Return a tape in a history's layout, from each id's (status, balance, total paid)."""
    tape = pd.DataFrame.from_dict(rows, "index", columns=["loan_status", "out_prncp", "total_pymnt"])
    terms = {"loan_amnt": 3600, "int_rate": 12.0, "term": "36 months", "grade": "B", "issue_d": "Jan-2018"}
    return tape.rename_axis("id").reset_index().assign(**terms, report_date=month)


@pytest.fixture(scope="module")
def tapes():
    paying, still_paying = ("Current", JULY_BALANCE, 6 * INSTALLMENT), ("Current", AUGUST_BALANCE, 7 * INSTALLMENT)
    july = dict.fromkeys(["pays", "prepays", "stops", "vanishes"], paying)
    july["defaults"] = ("Late (31-120 days)", 3400, 2 * INSTALLMENT)
    august = {
        "pays": still_paying,
        "prepays": ("Fully Paid", 0, 7 * INSTALLMENT + AUGUST_BALANCE),
        "stops": ("Late (16-30 days)", JULY_BALANCE, 6 * INSTALLMENT),
        "defaults": ("Charged Off", 0, 2 * INSTALLMENT),
        "bought": still_paying,
    }
    return make_history_tape("2018-07-31", july), make_history_tape("2018-08-31", august)


def get_nonzero_transitions(period):
    return {(then, now): amount for then, row in period["transitions"].items() for now, amount in row.items() if amount}


def assert_bridge_adds_up(period):
    *steps, closing_value = (round(100 * amount) for amount in period["bridge"].values())
    assert sum(steps) == closing_value


def test_small_pool_equals_hand_calculation(tapes, starter):
    (period,) = lc.monitor_holdings(starter, tapes[::-1], YIELD).summary()["periods"]
    expected = {("current", now): JULY_BALANCE for now in ("current", "late", "paid", "missing")}
    assert get_nonzero_transitions(period) == approx(expected | {("very_late", "charged_off"): 3400})
    assert period["opening_balance"] == approx(4 * JULY_BALANCE + 3400)
    assert period["closing_balance"] == approx(2 * AUGUST_BALANCE + JULY_BALANCE)
    assert period["payments"]["actual"] == approx(2 * INSTALLMENT + AUGUST_BALANCE)
    assert period["prepayments"]["actual"] == approx(AUGUST_BALANCE, abs=0.01)
    assert period["defaults"]["actual"] == approx(3400 + 0.54 * JULY_BALANCE)
    assert [period[name]["ids"] for name in ("missing", "newly_late")] == [["vanishes"], ["stops"]]
    assert period["new"] == {"loans": 1, "balance": approx(AUGUST_BALANCE)}
    rates = period["rates"]
    assert rates["cdr"] == approx(1 - (1 - 3400 / (3400 + 3 * JULY_BALANCE)) ** 12)
    assert rates["cpr"] == approx(1 - (2 / 3) ** 12)
    assert (rates["current_to_late"], rates["late_to_charged_off"]) == approx((1 / 3, 1))
    assert rates["delinquency"] == approx(JULY_BALANCE / period["closing_balance"])


def test_expected_amounts_and_bridge_come_from_the_valuations(tapes, starter):
    july, august = tapes
    (period,) = lc.monitor_holdings(starter, tapes, YIELD).summary()["periods"]
    followed = lc.value(starter, july[july["id"] != "vanishes"], YIELD)
    month = followed.months.iloc[0]
    assert period["payments"]["expected"] == approx(month["interest"] + month["principal"])
    assert [period[name]["expected"] for name in ("defaults", "prepayments")] == approx(
        [month["defaults"], month["prepayments"]]
    )
    expected = {
        "opening_value": lc.value(starter, july, YIELD).value,
        "accrual": followed.value * (1.08 ** (1 / 12) - 1),
        "cash_paid": -(0.99 * 2 * INSTALLMENT + AUGUST_BALANCE),  # A payoff in the first year has no fee.
        "purchases": lc.value(starter, august[august["id"] == "bought"], YIELD).value,
        "missing": -lc.value(starter, july[july["id"] == "vanishes"], YIELD).value,
        "closing_value": lc.value(starter, august, YIELD).value,
    }
    assert {name: period["bridge"][name] for name in expected} == approx(expected, abs=0.011)
    assert_bridge_adds_up(period)


def test_value_uses_latest_tape_and_reports_missing_loan(tapes, starter):
    valuation = lc.value(starter, tapes, YIELD)
    assert valuation.value == approx(lc.value(starter, tapes[1], YIELD).value)
    assert any("lacks 1 loan" in note and "vanishes" in note for note in valuation.notes)
    assert not any("repeated" in note for note in valuation.notes)


def test_tapes_without_totals_or_dates_say_what_is_unknown(starter):
    monitoring = lc.monitor_holdings(starter, [make_tape(month).drop(columns="as_of") for month in (9, 6)], YIELD)
    (period,) = monitoring.periods
    assert (period.month_count, period.payments.actual) == (3, None)
    assert monitoring.get_bridge(period).cash_paid == approx(-0.99 * 8 * 3 * INSTALLMENT, rel=0.005)
    assert "The tapes have no dates" in monitoring.notes[0]
    assert "actual payments are unknown" in monitoring.notes[1]


def test_notes_bought_or_sold_are_not_payments(starter):
    def make_notes(month, note_ids_by_loan):
        balance = 25 * compute_balance(0.01, 36, month)
        rows = [(loan, note) for loan, notes in note_ids_by_loan.items() for note in notes]
        return (
            pd.DataFrame(rows, columns=["LoanId", "NoteId"])
            .assign(Invested=25, InterestRate="12%", Grade="B3", Term=36, Status="Current", PrincipalRemaining=balance)
            .assign(PaymentsReceivedToDate=month * INSTALLMENT / 144, issue_d="2018-01", as_of=f"2018-0{month + 1}")
        )

    notes = pd.concat([make_notes(6, {1: [11, 12], 2: [21], 3: [31]}), make_notes(7, {1: [11], 2: [21, 22], 3: [31]})])
    (period,) = lc.monitor_holdings(starter, notes, YIELD).summary()["periods"]
    assert period["payments"]["actual"] == approx(3 * INSTALLMENT / 144)
    assert period["transitions"]["current"]["missing"] == approx(JULY_BALANCE / 144, abs=0.001)
    assert period["new"]["balance"] == approx(AUGUST_BALANCE / 144, abs=0.001)


def test_command_writes_the_apis_figures(tapes, starter, tmp_path, capfd):
    files = [
        str(write_csv(tape.replace("stops", "<b>stops"), tmp_path, f"{index}.csv")) for index, tape in enumerate(tapes)
    ]
    outputs = ["--out", str(tmp_path / "a.xlsx"), "--report", str(tmp_path / "a.html")]
    assert main(["monitor", *files, "--yield", "0.08", "--json", *outputs]) == 0
    monitoring = lc.monitor_holdings(starter, files, YIELD)
    (period,) = json.loads(capfd.readouterr().out)["periods"]
    assert period["bridge"] == monitoring.summary()["periods"][0]["bridge"]
    sheets = pd.read_excel(tmp_path / "a.xlsx", sheet_name=None)
    assert list(sheets) == ["Summary", "Periods", "Transitions", "Newly late", "Missing loans"]
    assert sheets["Periods"].loc[0, "surprise"] == period["bridge"]["surprise"]
    assert sheets["Transitions"]["opening_balance"].sum() == approx(period["opening_balance"])
    report = (tmp_path / "a.html").read_text()
    assert f"${period['bridge']['closing_value']:,.2f}" in report
    assert "&lt;b&gt;stops" in report
    assert main(["monitor", *files]) == 0
    assert "1 loan fell late" in capfd.readouterr().out


@pytest.fixture(scope="module")
def quarterly_tapes(data_directory):
    loans = read_finished_history(data_directory / "history/LoanStats3a.csv.zip")
    return [rewind_history(loans, month) for month in QUARTERS]


def test_rewound_history_equals_plain_pandas(quarterly_tapes, data_directory, starter, tmp_path):
    files = [write_csv(tape, tmp_path, f"{index}.csv") for index, tape in enumerate(quarterly_tapes)]
    periods = lc.monitor_holdings(starter, files[::-1], YIELD).summary()["periods"]
    assert [(period["start"], period["end"]) for period in periods] == list(pairwise(QUARTERS))
    for period, (earlier, later) in zip(periods, pairwise(quarterly_tapes), strict=True):
        both = earlier[earlier["out_prncp"] > 0].merge(later, on="id", suffixes=("", "_now"))
        statuses = [both[name].map(STATUS_KEYS) for name in ("loan_status", "loan_status_now")]
        payments = both.eval("total_pymnt_now - recoveries_now - total_pymnt + recoveries").sum()
        assert period["opening_balance"] == approx(earlier["out_prncp"].sum(), abs=0.005)
        assert period["closing_balance"] == approx(later["out_prncp"].sum(), abs=0.005)
        assert get_nonzero_transitions(period) == approx(both.groupby(statuses)["out_prncp"].sum().to_dict(), abs=0.005)
        assert period["payments"]["actual"] == approx(payments, abs=0.005)
        assert period["payments"]["expected"] == approx(payments, rel=0.05)
        assert_bridge_adds_up(period)
    for first, second in pairwise(periods):
        assert first["bridge"]["closing_value"] == second["bridge"]["opening_value"]


@pytest.mark.parametrize("date_column", ["report_date", "last_credit_pull_d", None])
def test_monthly_rows_of_a_history_equal_separate_files(date_column, quarterly_tapes, data_directory, starter):
    tapes = [tape[tape["id"].str.endswith("7")] for tape in quarterly_tapes]
    rows = pd.concat(tapes, keys=QUARTERS, names=[date_column])
    if date_column:
        rows = rows.reset_index(0).sample(frac=1, random_state=0).reset_index(drop=True)
    actual, expected = (lc.monitor_holdings(starter, loans, YIELD).table() for loans in (rows, tapes))
    pd.testing.assert_frame_equal(actual, expected)


def test_stacked_notes_without_report_date_equal_separate_files(data_directory, starter):
    july = pd.read_csv(data_directory / "listings/holdings_notes_ext.csv")
    august, is_current = july.copy(), july["Status"] == "Current"
    for name in ("last_pymnt_d", "last_credit_pull_d"):
        august.loc[is_current, name] = (pd.to_datetime(july[name]) + pd.DateOffset(months=1)).dt.strftime("%Y-%m-%d")
    august.loc[is_current, "PaymentsReceivedToDate"] += 2
    (period,) = lc.monitor_holdings(starter, pd.concat([july, august[1:]]), YIELD).summary()["periods"]
    assert (period["start"], period["end"], period["missing"]["ids"]) == (
        "2016-07",
        "2016-08",
        [str(july["LoanId"][0])],
    )
    assert period["payments"]["actual"] == approx(2 * is_current[1:].sum())


def test_prosper_rows_are_dated_by_age(data_directory, starter):
    march = pd.read_csv(data_directory / "prosper/prosperLoanData.csv.gz", low_memory=False).drop_duplicates("LoanKey")
    is_current = march["LoanStatus"] == "Current"
    april = march.assign(LoanMonthsSinceOrigination=march["LoanMonthsSinceOrigination"] + 1)
    for name in ("LP_CustomerPayments", "LP_CustomerPrincipalPayments"):
        april[name] += 10 * is_current
    for tapes in ([april, march], pd.concat([march, april]).sort_values("LoanKey")):
        (period,) = lc.monitor_holdings(starter, tapes, YIELD, other_lender=True).summary()["periods"]
        assert (period["start"], period["end"]) == ("2014-03", "2014-04")
        assert period["payments"]["actual"] == approx(10 * is_current.sum())


def test_absee_transitions_equal_independent_count(data_directory, starter):
    file = data_directory / "tapes/absee_auto_monthly.csv.gz"
    lender = corrections.set_status(lc.propose_mapping(file).lender, "3.0", "paid")
    monitoring = lc.monitor_holdings(starter, lc.read_loans(file, lender=lender), YIELD, other_lender=True)

    rows = pd.read_csv(file).query("originalInterestRatePercentage <= 0.5")
    rows["month"], rows["balance"] = (
        rows["reportingPeriodEndingDate"].str[:7],
        rows["reportingPeriodActualEndBalanceAmount"],
    )
    rows = rows.drop_duplicates(["assetNumber", "shelf", "month"]).set_index(["assetNumber", "shelf"])
    lateness = pd.cut(rows["currentDelinquencyStatus"].fillna(0), [-np.inf, 0, 15, 30, np.inf], labels=False)
    open_statuses = lateness.map({0: "current", 1: "grace", 2: "late", 3: "very_late"})
    rows["status"] = rows["zeroBalanceCode"].map({1: "paid", 3: "paid", 4: "charged_off"}).fillna(open_statuses)
    months = sorted(set(rows["month"]))
    for period, (start, end) in zip(monitoring.summary()["periods"], pairwise(months), strict=True):
        earlier = rows[(rows["month"] == start) & rows["zeroBalanceCode"].isna()]
        later_statuses = rows.loc[rows["month"] == end, "status"].reindex(earlier.index).fillna("missing")
        cells = earlier.groupby(["status", later_statuses.to_numpy()])["balance"]
        assert get_nonzero_transitions(period) == approx(cells.sum().to_dict(), abs=0.005)
        assert get_nonzero_transitions({"transitions": period["transition_counts"]}) == cells.size().to_dict()
        assert period["payments"]["actual"] is None
        assert_bridge_adds_up(period)
    assert "<td>unknown</td>" in render_monitoring_report(monitoring, "")
    assert len(pd.read_excel(io.BytesIO(build_monitoring_workbook(monitoring)), "Periods")) == 4
