"""A valuation's assumptions, notes, default yield and spread."""

import html
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.exceptions import Remedy
from lcmodels.finance.series.rates import get_treasury_yield
from samples import make_loan_frame, write_csv

pytestmark = pytest.mark.slow

TAPES = Path(__file__).parents[1] / "cases" / "tapes"
TAPE = pd.DataFrame({"balance": 5_000, "rate": 12.0, "term": 36, "age": 20, "grade": "B"}, range(4))


def test_every_output_has_the_same_assumptions_and_notes(tmp_path, capfd):
    rows = make_loan_frame(400)
    rows.loc[:5, "int_rate"] = "tbd"
    workbook, report = tmp_path / "memo.xlsx", tmp_path / "memo.html"
    arguments = ["value", str(write_csv(rows, tmp_path)), "--severity=0.7", "--cdr=0.05", "--defaults=2"]
    assert main([*arguments, "--json"]) == 0
    summary = json.loads(capfd.readouterr().out)
    assert summary["assumptions"]["Recoveries"].startswith("30.0% ")
    assert summary["assumptions"]["Defaults"] == "A flat CDR of 5.0% × 2"
    assert "44% of those in grace" in summary["assumptions"]["Late loans"]
    assert any("left out 6 rows" in note for note in summary["notes"])
    assert main([*arguments, f"--out={workbook}", f"--report={report}"]) == 0
    sheet = " ".join(pd.read_excel(workbook, "Summary")["value"])
    for text in ("".join(capfd.readouterr()), sheet, html.unescape(report.read_text())):
        assert [line for line in [*summary["notes"], *summary["assumptions"].values()] if line not in text] == []


@pytest.mark.parametrize("stress", [lc.Stress(), lc.Stress(recoveries=2), lc.Stress(recoveries=3, severity=0.5)])
def test_stated_recovery_rate_matches_cash_flows(starter, stress):
    valuation = lc.value(starter, TAPE, 0.08, scenario=stress)
    rate = valuation.months["recoveries"].sum() / valuation.months["defaults"].sum()
    assert valuation.assumptions["Recoveries"].startswith(f"{rate:.1%} ")


def test_memo_command_reproduces_the_report(history_file, model_file, tmp_path):
    first, second = tmp_path / "first.html", tmp_path / "second.html"
    flags = [f"--model={model_file}", "--top=0.3", "--filter=dti<0.2", f"--report={first}"]
    assert main(["value", str(history_file), *flags]) == 0
    assert "--top=0.3" in first.read_text() and "filters" in first.read_text()
    command = html.unescape(re.search(r"lcmodels value [^<]+", first.read_text())[0])
    assert main([*shlex.split(command)[1:], f"--report={second}"]) == 0
    assert second.read_text() == first.read_text()


@pytest.mark.parametrize("cdr", [0, 0.05, 0.3])
def test_flat_cdr_prices_later_loans_lower(starter, cdr):
    statuses = ["Current", "In Grace Period", "Late (16-30 days)", "Late (31-120 days)"]
    prices = lc.value(starter, TAPE.assign(loan_status=statuses), 0.08, scenario=lc.Stress(cdr=cdr)).table()["price"]
    assert (prices.diff()[1:] < -0.1).all()


def test_negative_default_yield_requires_a_quote(starter):
    book = lc.read_loans(TAPES / "18_negative_default_yield.csv", lender=TAPES / "18_negative_default_yield.toml")
    with pytest.raises(lc.InputError, match="no default yield") as error:
        lc.value(starter, book, other_lender=True)
    assert error.value.remedies == (Remedy.YIELD, Remedy.PRICE)
    valuation = lc.value(starter, book, 0.08, other_lender=True)
    assert valuation.value < valuation.months["cash"].sum()


def test_treasury_is_not_extrapolated(starter):
    month = pd.Period("2011-12").ordinal
    assert [get_treasury_yield(month, years) for years in (0.5, 3, 4, 9)] == approx([0.0039, 0.0039, 0.0064, 0.0089])
    assert lc.value(starter, TAPE, 0.08, as_of="2011-12").treasury == approx(0.0039)


def test_spread_is_zero_at_the_treasurys_effective_yield(starter):
    assert lc.value(starter, TAPE, 1.03**2 - 1, treasury=0.06).summary()["spread"] == approx(0, abs=1e-12)


def test_buyer_fee_replaces_the_lenders_fees(starter, tmp_path, capfd):
    def run_value(*flags):
        assert main(["value", str(write_csv(TAPE, tmp_path)), "--cdr=0", "--cpr=0", "--json", *flags]) == 0
        return json.loads(capfd.readouterr().out)

    assert run_value("--fee=0", f"--yield={1.01**12 - 1}")["price"] == approx(1)
    result = run_value("--fee=0.012", "--price=1")
    assert result["months"][0]["fees"] == approx(20_000 * 0.012 / 12)
    assert result["yield"] == approx(1.009**12 - 1)
    assert run_value("--fee=0.012")["yield"] == run_value()["yield"]  # The default yield is the market's.


def test_workbook_has_hold_or_sell_with_its_yield_and_fractional_prices(history_file, tmp_path, capfd):
    workbook, report = tmp_path / "memo.xlsx", tmp_path / "memo.html"
    flags = ["--yield=0.07", "--bid=0.95", "--json", f"--out={workbook}", f"--report={report}"]
    assert main(["value", str(history_file), *flags]) == 0
    result, sheets = json.loads(capfd.readouterr().out), pd.read_excel(workbook, None)
    sold, summary = sheets["Loans"].query("sell"), sheets["Summary"].set_index("item")["value"]
    assert result["hold_or_sell"]["gain"] == approx((0.95 * sold["balance"] - sold["value"]).sum(), rel=1e-4)
    late = sold[sold["status"] != "Current"]
    assert result["hold_or_sell"]["late_gain"] == approx((0.95 * late["balance"] - late["value"]).sum(), rel=1e-4)
    assert f"bid of 0.9500, with cash flows discounted at 7.00%, sell {len(sold):,} loans" in summary["Hold or sell"]
    low, high = result["price_interval"]
    assert low < result["price"] < high
    assert f"price {result['price']:.4f}; 80% prediction interval {low:.4f} to {high:.4f}" in summary["Value"]
    assert not re.search(rf"per 100|{100 * result['price']:.2f}", " ".join(summary))
    assert summary["Model checksum"] == result["provenance"]["model_checksum"] in report.read_text()
    assert "strategy" not in report.read_text()


def test_open_loans_that_owe_nothing_are_left_out(starter):
    valuation = lc.value(starter, TAPE.assign(loan_status="Current", balance=[5_000, 0, 100, 0]), 0.08)
    assert valuation.table()["balance"].tolist() == [5_000, 100]
    assert valuation.provenance.rows_left_out == {"an open loan with a balance of 0": 2}


@pytest.mark.parametrize(
    "flags",
    [
        ["--cdr=1", "--severity=1", "--yield=0.08"],
        ["--cdr=1", "--price=0.1"],
        ["--yield=-0.99"],
        ["--yield=0.99", "--defaults=100"],
        ["--price=0.01"],
        ["--price=2", "--cpr=0", "--defaults=0"],
    ],
)
def test_extreme_inputs_give_readable_figures(flags, tmp_path, capfd):
    report = tmp_path / "memo.html"
    assert main(["value", str(write_csv(TAPE, tmp_path)), *flags, f"--report={report}"]) == 0
    assert not re.search(r"\b(nan|inf)\b|\d{6}(\.\d+)?%", capfd.readouterr().out + report.read_text())


def test_price_without_a_meaningful_yield_is_rejected(starter):
    with pytest.raises(lc.InputError, match="no meaningful yield"):
        lc.value(starter, TAPE, price=1, scenario=lc.Stress(cdr=1, severity=1))


def test_value_needs_a_file_or_bought_orders(starter, listing, capfd):
    assert main(["value"]) == main(["value", "--bought"]) == 2
    lc.mark_as_bought(lc.order(lc.rank(starter, listing, lc.Strategy(min_return=-1)), lc.Mandate(250)))
    assert main(["value", "--bought", "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    assert (result["balance"], result["performance"]) == (approx(250), None)


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "frozen").glob("**/strategies/*.lcm")), ids=["1", "2"]
)
def test_old_model_files_give_an_interval_and_a_verdict(path, book):
    summary = lc.value(lc.load_model(path), book, 0.08, other_lender=True).summary()
    assert summary["price_interval"][0] < summary["price"] < summary["price_interval"][1]
    assert 0.5 < summary["performance"]["defaults"]["multiple"] < 2
