"""The headline of a model comparison, and the labels of actual over expected defaults."""

import pytest
from msgspec import structs

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.evaluation.curves import BEST_GRADE
from lcmodels.evaluation.pool import Estimate
from lcmodels.evaluation.results import SUB_GRADE, ModelMetrics, SplitMetrics
from lcmodels.reports.comparison import get_headline_figures


def get_headline(bundle, label, results):
    figures = get_headline_figures(structs.replace(bundle.evaluation, test=SplitMetrics(500, "", results)))
    return next(figure[1:] for figure in figures if figure[0] == label)


@pytest.mark.parametrize(
    ("aucs", "expected"),
    [
        ({"logistic": 0.7, SUB_GRADE: 0.65}, ("AUC 0.700", "Logistic, against 0.650 for the grade")),
        (
            {"logistic": 0.6, SUB_GRADE: 0.65},
            ("The grade", "No model beats its AUC of 0.650. Closest: Logistic, AUC 0.600"),
        ),
        (
            {"logistic": 0.65, SUB_GRADE: 0.65},
            ("The grade", "No model beats its AUC of 0.650. Closest: Logistic, AUC 0.650"),
        ),
        ({"logistic": 0.48}, ("None", "No model beats chance. Closest: Logistic, AUC 0.480")),
        (
            {"logistic": float("nan"), "my score": 0.7, SUB_GRADE: 0.65},
            ("AUC 0.700", "my score, against 0.650 for the grade"),
        ),
    ],
)
def test_best_auc_must_beat_the_grade(bundle, aucs, expected):
    results = {name: ModelMetrics(auc=auc) for name, auc in aucs.items()}
    assert get_headline(bundle, "Best at predicting defaults", results) == expected


@pytest.mark.parametrize(
    ("edge", "over_grade", "expected_value", "expected_text"),
    [
        ((0.023, -0.032, 0.078), 0.01, "No clear edge", "Ridge, +2.3 (−3.2 to +7.8) points a year"),
        ((0.023, 0.01, 0.036), 0.01, "+2.3 points a year", "Ridge"),
        ((0.023, 0.01, 0.036), -0.01, "The grade", "−1.0 (−1.5 to −0.5) points a year over best grade first"),
        ((-0.01, -0.03, 0.01), 0.01, "No clear edge", "Highest: Ridge, −1.0"),
    ],
)
def test_best_edge_has_its_interval_and_must_beat_the_grade(bundle, edge, over_grade, expected_value, expected_text):
    backtest = structs.replace(
        bundle.evaluation.test.results["ridge"].backtest,
        edge=Estimate(*edge),
        over_rivals={BEST_GRADE: Estimate(over_grade, over_grade - 0.005, over_grade + 0.005)},
    )
    value, caption = get_headline(bundle, "Best at picking loans", {"ridge": ModelMetrics(backtest=backtest)})
    assert value == expected_value and expected_text in caption


@pytest.mark.slow
def test_default_ratios_are_labelled_in_the_terminal_and_the_card(bundle, model_file, history_file, capsys):
    main(["evaluate", str(history_file), f"--model={model_file}"])
    output, card = capsys.readouterr().out, lc.model_card(bundle)
    for population in ("all loans", "best decile"):
        assert f"Actual over expected defaults, {population}" in output
        assert f"Actual over expected defaults, {population}" in card
    name = bundle.evaluation.walk_forward.latest_range_name
    curve = bundle.evaluation.walk_forward.ranges[name].backtest.curve
    expected = [f"{point.actual_over_expected:.2f}" for point in (curve.all_loans, curve.at_share(0.1))]
    assert [name, *expected] in [line.split() for line in output.splitlines()]
