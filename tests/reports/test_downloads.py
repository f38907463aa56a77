"""Number formats of Excel downloads."""

import io

import openpyxl
import pandas as pd

import lcmodels as lc
from lcmodels.reports.downloads import NumberFormat, to_excel
from lcmodels.reports.memo import build_memo_workbook


def get_number_formats(content, sheet_title):
    header, first_row = openpyxl.load_workbook(io.BytesIO(content))[sheet_title].iter_rows(max_row=2)
    return {name.value: cell.number_format for name, cell in zip(header, first_row, strict=True)}


def test_number_format_requires_exact_column_name():
    table = pd.DataFrame({"int_rate": [0.12], "logistic default_probability": [0.1], "corporate": [3.5]})
    formats = get_number_formats(to_excel(table), "Loans")
    assert list(formats.values()) == [NumberFormat.PERCENT, NumberFormat.PERCENT, NumberFormat.GENERAL]


def test_relabeled_memo_columns_keep_number_formats(starter):
    tape = pd.DataFrame({"balance": 5_000, "rate": 12.0, "term": 36, "age": 20, "grade": "B"}, range(4))
    valuation = lc.value(starter, tape, 0.08)
    content = build_memo_workbook(valuation, valuation.table())
    assert get_number_formats(content, "Months")["of which prepayments"] == NumberFormat.DOLLARS
    assert get_number_formats(content, "Scenarios")["same-price yield"] == NumberFormat.PERCENT
    assert get_number_formats(content, "Scenarios")["same-yield price"] == NumberFormat.PRICE
    assert get_number_formats(content, "Yield grid")["yield at 1.5x defaults"] == NumberFormat.PERCENT
