"""The cash-flow model's walk-forward results on real loans. The bounds allow only for the variation between seeds."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lcmodels as lc
from benchmarks.quality import PERIODS, build_vintage_table, drop_early_snapshots, score_period
from lcmodels.evaluation.curves import compute_threshold_curve
from lcmodels.evaluation.pool import LoanPool
from lcmodels.evaluation.walk_forward import fit_as_of
from lcmodels.loans.columns import select_listing_columns
from lcmodels.models.score_drivers import compute_score_drivers

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def book(data_directory):
    return lc.read_loans(
        [*sorted(data_directory.glob("history/*")), *sorted(data_directory.glob("history_as_of_2016-01/*"))]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "min_edge", "max_default_ratio"),
    [("2011", 0.043, 1.15), ("2013-2015", 0.025, 1.6), ("2016-2018", 0.045, 1.3)],
)
def test_marked_edge_and_best_decile_defaults(book, name, min_edge, max_default_ratio):
    scored = drop_early_snapshots(score_period(book, PERIODS[name]))
    pool, score = LoanPool.from_loans(scored.loans, scored.servicing), scored.loans["cashflow"].to_numpy()
    assert pool.estimate_edge(score).value > min_edge
    assert 0.7 < compute_threshold_curve(pool, score).at_share(0.1).actual_over_expected < max_default_ratio


def test_starter_best_decile_is_calibrated(starter):
    points = [starter.evaluation.walk_forward.get_best_deciles()[str(year)] for year in range(2010, 2019)]
    assert sum(point.is_within_prediction for point in points) >= 7
    assert np.mean([point.predicted_high - point.predicted_low for point in points]) / 2 <= 0.035
    assert abs(np.mean([point.mean_predicted_return - point.annualized for point in points])) <= 0.004


def test_method_page_shows_the_starter_backtest(starter):
    text = (ROOT / "docs/method.md").read_text(encoding="utf-8")
    for name, row in build_vintage_table(starter.evaluation.walk_forward).iterrows():
        assert f"| {' | '.join([name, *row])} |" in text


def test_readme_figures_are_from_the_starter_backtest(starter):
    table, figure_pattern = build_vintage_table(starter.evaluation.walk_forward), r"\d+\.\d+"
    rows = re.findall(r"^\| (20[\d-]+) \|(.*)", (ROOT / "README.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert rows
    for name, cells in rows:
        assert set(re.findall(figure_pattern, cells)) <= set(re.findall(figure_pattern, " ".join(table.loc[name])))


@pytest.mark.slow
def test_score_drivers_have_the_expected_direction(book, data_directory):
    pipeline = fit_as_of(book, pd.Period("2019-04").ordinal, select_listing_columns(book.loans), lc.Settings())
    loans = lc.read_loans(data_directory / "history/accepted_2012_2018.csv.gz").loans
    columns = compute_score_drivers(pipeline, "cashflow", loans).to_columns()
    raised_by, lowered_by = ("; ".join(columns[name]) + ";" for name in ("raised_by", "lowered_by"))
    safe = r"(Inquiries in 6 months|Bankruptcies|Public records): 0;|Home: mortgage|10\+ years|income: \$[1-9]\d\d,"
    risky = r"Inquiries in 6 months: [2-9]|Home: rent|small business|Debt to income: 3\d|income: \$2\d,|job: not stated"
    assert re.search(safe, raised_by)
    assert re.search(risky, lowered_by)
    assert not re.findall(safe, lowered_by)
    assert not re.findall(risky, raised_by)
    assert not re.findall("Application: individual|Bankruptcies: 0", raised_by + lowered_by)
