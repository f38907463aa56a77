"""Outputs for a book in euros show no dollar amount."""

import io
import json
import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.portfolio.filters import Filter
from lcmodels.reports import memo
from lcmodels.reports import order as order_reports
from lcmodels.training.evaluation import EvaluationWithLoans

MAPPING = """format = 2
name = "Euro lender"
currency = "EUR"

[servicing]
payment_fee = 0.01

[columns]
id = "Loan"
loan_amnt = {heading = "Amount", unit = "dollars"}
out_prncp = {heading = "Balance", unit = "dollars"}
int_rate = {heading = "Rate", unit = "percent"}
term = {heading = "Term", unit = "months"}
issue_d = "Issued"
"""
TAPE = "Loan,Amount,Balance,Rate,Term,Issued\n1,10000,7045.94,12,36,2019-01-15\n2,5000,3522.97,12,36,2019-01-15\n"


def assert_in_euros(text):
    assert "€" in text
    assert not re.findall(r".{0,30}(?:\$|dollar).{0,30}", text, re.IGNORECASE)


def read_cell_text(workbook):
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist() if "worksheets/" in name)


@pytest.fixture
def tape_and_mapping(tmp_path):
    (tmp_path / "tape.csv").write_text(TAPE)
    (tmp_path / "lender.toml").write_text(MAPPING)
    return tmp_path / "tape.csv", tmp_path / "lender.toml"


def test_value_command_uses_mapping_currency(tape_and_mapping, tmp_path, capfd):
    tape, mapping = tape_and_mapping
    arguments = ["value", str(tape), f"--lender={mapping}", "--other-lender", "--yield=0.08"]
    report, workbook = tmp_path / "memo.html", tmp_path / "memo.xlsx"
    assert main([*arguments, f"--report={report}", f"--out={workbook}", "--reasons"]) == 0
    for text in ("".join(capfd.readouterr()), report.read_text(), read_cell_text(workbook.read_bytes())):
        assert_in_euros(text)
    assert main([*arguments, "--json"]) == 0
    summary = json.loads(capfd.readouterr().out)
    assert (summary["currency"], summary["spread"]) == ("EUR", None)


def test_spread_in_euros_needs_given_yield(tape_and_mapping, starter):
    tape, mapping = tape_and_mapping
    book = lc.read_loans(tape, lender=mapping)
    valuation = lc.value(starter, book, 0.08, other_lender=True)
    assert np.isnan(valuation.spread)
    assert "Spread" not in valuation.assumptions
    assert "over" not in memo.build_valuation_figures(valuation)[2][2]
    spread = lc.value(starter, book, 0.08, treasury=0.02, other_lender=True).spread
    assert spread == pytest.approx(2 * (1.08**0.5 - 1) - 0.02)


def test_order_outputs_use_book_currency(starter, listing):
    book = replace(listing, lender=structs.replace(listing.lender, currency="EUR"))
    ranking = lc.rank(starter, book, lc.Strategy(top=0.5, filters=(Filter("annual_inc", low=30_000),)))
    order = lc.order(ranking, lc.Mandate(1_000_000, max_share={"grade": 0.3, "loan_amnt": 0.5}, price=0.99))
    assert_in_euros(" ".join(order.notes))
    assert_in_euros(ranking.with_reasons().to_csv())
    assert_in_euros(order_reports.render_order_report(order, EvaluationWithLoans.from_bundle(starter), ""))
    assert_in_euros(read_cell_text(order_reports.build_order_workbook(order)))
    with pytest.raises(lc.InputError, match=r"€10\.00 buys no note of €25\.00"):
        lc.order(ranking, lc.Mandate(10))
