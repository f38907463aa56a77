"""One strategy has one figure: in the model file, the backtest command, the API, the reports and the app."""

import json

import pytest
from pytest import approx

import lcmodels as lc
from apptest_helpers import get_headline_figures, get_metrics, get_slider_data, open_page
from lcmodels.cli import main
from lcmodels.evaluation.curves import HIGHEST_RATE
from lcmodels.formatting import format_percent, format_points
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.reports.html import summarize_backtest
from lcmodels.training.evaluation import EvaluationWithLoans
from lcmodels.workspace import model_store

FILES = {"LendingClub": "history/accepted_2012_2018.csv.gz", "Prosper": "prosper/prosperLoanData.csv.gz"}


@pytest.mark.parametrize("file_name", FILES.values(), ids=FILES)
def test_interfaces_agree_at_default_threshold(data_directory, file_name, tmp_path, capsys):
    history, model_path = str(data_directory / file_name), tmp_path / "model.lcm"
    main(["train", history, "--models", "cashflow", "--out", str(model_path), "--json"])
    trained = json.loads(capsys.readouterr().out)["models"]["cashflow"]
    main(["backtest", history, "--json"])
    purchases = json.loads(capsys.readouterr().out)

    assert {purchase["m"] for purchase in purchases["purchases"]} == {purchases["m"]} == {trained["suggested_m"]}
    assert list(purchases["ranges"]) == list(trained["at_suggested_m"])
    for name, point in purchases["ranges"].items():
        assert point == approx(trained["at_suggested_m"][name], abs=1e-6)
    widest = max(purchases["ranges"].values(), key=lambda point: point["loans"])
    assert (purchases["bought"], purchases["annualized"]) == approx((widest["loans"], widest["annualized"]))

    bundle, latest = lc.load_model(model_path), next(iter(purchases["ranges"].values()))
    strategy = lc.rank(bundle, history).strategy
    evaluated = EvaluationWithLoans.from_bundle(bundle)
    sentence = StrategyBacktest.from_evaluation(evaluated, "cashflow").describe_result(strategy)
    assert f"M = {format_percent(purchases['m'], 2)} bought {format_percent(latest['share'])}" in sentence
    assert f"return of {format_percent(latest['annualized'])} a year" in sentence
    assert summarize_backtest(evaluated, strategy).text.startswith(sentence)

    app = open_page("strategy", {"model file": model_store.add_model("Mine", model_path.read_bytes())})
    figures, data = get_headline_figures(app), get_slider_data(app)
    assert [figures[name][0] for name in ("return", "predicted", "share")] == [
        format_percent(latest[key]) for key in ("annualized", "promised", "share")
    ]
    benchmark = next(line for line in data["lines"] if line["name"] == HIGHEST_RATE)["values"][data["index"]]
    excess_return = format_points(latest["annualized"] - benchmark)
    assert get_metrics(app)["Excess return over highest rate first"] == f"{excess_return} points"
