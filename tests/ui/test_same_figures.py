"""Screen, CSV, Excel, report and command line give one order, under filters, caps and stress."""

import html
import io
import re
import shlex

import pandas as pd
import pytest

from apptest_helpers import click_download, get_metrics, get_table, open_page
from lcmodels.cli import main
from lcmodels.formatting import format_money

FILTERS = [{"field": "term", "low": 36, "high": 36}, {"field": "dti", "high": 0.3}]
ORDERS = {
    "notes": {
        "strategy": {"by": "cashflow", "min_return": 0.03, "filters": FILTERS},
        "budget": 1_000,
        "cap Grade": 30,
        "cap State": 10,
        "order scenario": "my own",
        "order defaults": 2.5,
        "order cpr": 7.0,
        "years": "2016",
    },
    "whole loans": {
        "strategy": {"by": "cashflow", "top": 0.5, "filters": FILTERS},
        "budget": 300_000,
        "cap Grade": 40,
        "notes or loans": "Whole loans",
        "order price": 98.5,
        "fee": 0.75,
        "order scenario": "recession",
    },
    "a regressor at a premium, tested on my loans": {
        "strategy": {
            "by": "ridge",
            "top": 0.9,
            "filters": [*FILTERS, {"field": "dti", "high": 0.1, "strict": True, "exclude": True}],
        },
        "budget": 1_100,
        "order price": 110.0,
        "order scenario": "recession",
        "on my loans": True,
    },
    "by a regressor": {
        "strategy": {"by": "ridge", "top": 0.3, "filters": FILTERS},
        "budget": 500,
        "cap Purpose": 50,
        "order scenario": "recession",
    },
}


def extract_text(report):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", report)).split())


@pytest.mark.parametrize("choices", ORDERS.values(), ids=ORDERS)
def test_order_outputs_match_screen(states, choices, tmp_path, capsys):
    app = open_page("rank", states["full"] | {"rank tab": "Order"} | choices)
    metrics, grid_rows, scenarios = get_metrics(app), app.dataframe[0].value, get_table(app, "Scenario")
    csv, excel = click_download(app, "Order as CSV"), click_download(app, "Order as Excel")
    order, report = pd.read_csv(io.BytesIO(csv)), click_download(app, "Report as HTML").decode()

    assert list(order["id"].astype(str)) == list(grid_rows["id"])
    assert list(100 * order["expected_return"]) == pytest.approx(list(grid_rows["expected_return"]))
    assert format_money(order["amount"].sum() * choices.get("order price", 100) / 100, "USD") == metrics["Invested"]
    assert set(order["term"]) == {36}
    cost_by_grade = order.groupby(order["sub_grade"].str[0])["amount"].sum() * choices.get("order price", 100) / 100
    assert cost_by_grade.max() <= choices["budget"] * choices.get("cap Grade", 100) / 100
    pd.testing.assert_frame_equal(pd.read_excel(io.BytesIO(excel)).astype(order.dtypes), order)

    assert (
        metrics["Return under stress"] == scenarios["Predicted return"].iloc[-1] != metrics["Order's predicted return"]
    )
    for label in (
        "Invested",
        "Order's predicted return",
        "Predicted lifetime loss",
        "Break-even defaults",
        "Return under stress",
    ):
        assert f"{label} {metrics[label]}" in extract_text(report)
    assert all(" ".join(row) in extract_text(report) for row in scenarios.to_numpy())
    backtest_return = get_metrics(open_page("rank", states["full"] | choices))["Backtest return"]
    assert f"return of {backtest_return} a year" in extract_text(report)

    command = html.unescape(re.search(r"lcmodels order [^<]+", report)[0])
    main([*shlex.split(command)[1:], f"--out={tmp_path / 'order.csv'}", f"--report={tmp_path / 'report.html'}"])
    assert (tmp_path / "order.csv").read_bytes() == csv
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == report
    stderr = capsys.readouterr().err.replace("-", "−")
    assert all(metrics[label] in stderr for label in ("Invested", "Order's predicted return", "Return under stress")), (
        stderr
    )
