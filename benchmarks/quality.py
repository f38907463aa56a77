"""Excess return of the cash-flow model and other rankings on real loans: python -m benchmarks.quality DIRECTORY

The directory holds history/ and history_as_of_2016-01/, with the files that artifacts/README.md lists. The first
table is the starter model's own walk-forward backtest, as the app shows it.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import print_table
from lcmodels import load_model
from lcmodels.arrays import Array
from lcmodels.evaluation.curves import HIGHEST_RATE, get_benchmark_scores
from lcmodels.evaluation.metrics import compute_auc
from lcmodels.evaluation.pool import FIT_MONTH, LoanPool
from lcmodels.evaluation.splitter import VintageWalkForward
from lcmodels.evaluation.walk_forward import fit_as_of, run_walk_forward
from lcmodels.evaluation.walk_forward_result import ScoredLoans, WalkForwardResult
from lcmodels.formatting import format_percent, format_points
from lcmodels.loans.book import Book
from lcmodels.loans.columns import select_listing_columns
from lcmodels.loans.dates import parse_month_argument, to_month_numbers
from lcmodels.loans.maturity import has_return
from lcmodels.loans.rewind import rewind_book
from lcmodels.models.base import Settings, TrainingSet
from lcmodels.models.cash_flow_model import CashFlowModel
from lcmodels.models.pipeline import fit_pipeline
from lcmodels.models.registry import CASHFLOW
from lcmodels.papers.li_han import predict_with_forest_regressors
from lcmodels.preprocessing.recipes import fit_encoder
from lcmodels.preprocessing.variables import get_sub_grade_indices
from lcmodels.reading import read_loans
from lcmodels.reports.backtest_tables import build_best_decile_table, build_walk_forward_table
from lcmodels.reports.tables import format_interval

# Each period's refit months, followed by its end.
PERIODS = {
    "2011": ["2011-01", "2011-07", "2012-01"],
    "2013-2015": ["2013-01", "2014-01", "2015-01", "2016-01"],
    "2016-2018": ["2016-01", "2019-01"],
}
HOLDOUT_MONTHS = ["2010-07", "2011-01", "2011-05"]
BASIC_COLUMNS = """
    loan_amnt term int_rate grade sub_grade purpose annual_inc dti emp_length home_ownership application_type
    earliest_cr_line inq_last_6mths delinq_2yrs open_acc total_acc pub_rec revol_bal revol_util
""".split()  # noqa: SIM905

Figures = dict[str, str]


def score_period(book: Book, bounds: list[str], seed: int = 0) -> ScoredLoans:
    """Return a period's loans, each scored by the last model fitted before its issue."""
    *starts, end = bounds
    scored = run_walk_forward(CashFlowModel(random_state=seed), book, VintageWalkForward(starts, subset="all")).scored
    return _select_loans(scored, to_month_numbers(scored.loans["issue_d"]) < parse_month_argument(end))


def drop_early_snapshots(scored: ScoredLoans) -> ScoredLoans:
    """Drop the loans whose snapshot is January 2016 or earlier, as most were observed for under a year."""
    return _select_loans(scored, to_month_numbers(scored.loans["snapshot"]) > parse_month_argument("2016-01"))


def build_vintage_table(walk_forward: WalkForwardResult) -> pd.DataFrame:
    """Return the return of all loans, the ranking edge and the best decile's figures, for each range of vintages."""
    edges = build_walk_forward_table(walk_forward).drop(columns="3-year Treasury")
    return edges.merge(build_best_decile_table(walk_forward).drop(columns="M of the best decile")).set_index("Issued")


def score_alternatives(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, Array]:
    """Return each alternative ranking's scores of the test loans. Models train on finished loans, as in the paper."""
    train, columns = train[train["defaulted"].notna()], select_listing_columns(train)
    names = ["xgboost-classifier", "xgboost-regressor", "forest-regressor"]
    classifier, regressor, forest = fit_pipeline(names, train, columns, Settings()).score(names, test).values()
    encoder = fit_encoder(train, columns, "li-han")
    features = {"train": encoder.transform(train), "test": encoder.transform(test)}
    paper_scores = predict_with_forest_regressors(
        TrainingSet(train, features["train"], Settings("li-han")), features, {"deepest": 10}
    )
    return get_benchmark_scores(test) | {
        "Lowest default risk first (XGBoost)": -classifier["default_probability"],
        "Li and Han's forest, without its leak": paper_scores["deepest"]["test"],
        "Our damped XGBoost forest, on NAR": forest["expected_return"],
        "Boosted trees, on NAR": regressor["expected_return"],
    }


def add_alternative_scores(book: Book, scored: ScoredLoans) -> tuple[ScoredLoans, list[str]]:
    """Return the loans with a walk-forward score column per alternative ranking, and those columns' names."""
    parts = []
    for month in np.unique(scored.loans[FIT_MONTH]):
        test, past = scored.loans[scored.loans[FIT_MONTH] == month], rewind_book(book, month - 1).loans
        columns, basic = select_listing_columns(book.loans), test[[*BASIC_COLUMNS, "issue_d"]]
        column_sets = {
            "Cash-flow model, given only the basic columns": columns,
            "Cash-flow model, fitted to the basic columns": BASIC_COLUMNS,
        }
        scores = {
            name: fit_as_of(book, month, fitted_columns, Settings()).score([CASHFLOW], basic)[CASHFLOW][
                "expected_return"
            ]
            for name, fitted_columns in column_sets.items()
        }
        parts.append(pd.DataFrame(scores | score_alternatives(past, test), index=test.index))
    added = pd.concat(parts)
    return ScoredLoans(scored.loans.join(added), scored.servicing, scored.experience), list(added)


def measure_period(scored: ScoredLoans, alternative_names: list[str]) -> Figures:
    """Return a period's table column. Open loans count at their balance less the haircut."""
    loans, pool = scored.loans, LoanPool.from_loans(scored.loans, scored.servicing)
    score = loans[CASHFLOW].to_numpy()
    return {
        "Test loans": f"{len(loans):,}",
        "Return, all loans": format_percent(pool.annualized),
        "Edge: Cash-flow model": format_interval(pool.estimate_edge(score)),
        "Its excess over highest rate first": format_interval(
            pool.estimate_edge(score, loans[HIGHEST_RATE].to_numpy())
        ),
        **{f"Edge: {name}": format_interval(pool.estimate_edge(loans[name].to_numpy())) for name in alternative_names},
    }


def measure_holdout(book: Book, month: int) -> dict[str, float]:
    """Train on the final outcomes of loans issued before month, and test on the matured loans issued since."""
    loans, earlier = book.loans, to_month_numbers(book.loans["issue_d"]) < month
    test = loans[has_return(loans) & ~earlier]
    predictions = CashFlowModel().fit(book, mask=earlier).pipeline_.score([CASHFLOW], test)[CASHFLOW]
    scores = {"Cash-flow model": predictions["expected_return"]} | score_alternatives(
        loans[has_return(loans) & earlier], test
    )
    pool, finished = LoanPool.from_loans(test, book.lender.servicing), test["defaulted"].notna().to_numpy()
    risks = {"Cash-flow model": predictions["default_probability"], "Sub-grade": get_sub_grade_indices(test)}
    return {f"Edge: {name}": pool.estimate_edge(score).value for name, score in scores.items()} | {
        f"AUC: {name}": compute_auc(test["defaulted"].to_numpy()[finished], risk[finished])
        for name, risk in risks.items()
    }


def main(directory: Path) -> None:
    """Print the starter's backtest, and the walk-forward and holdout comparisons of rankings."""
    walk_forward = load_model().evaluation.walk_forward
    assert walk_forward is not None
    table = build_vintage_table(walk_forward)
    print_table(["Issued", *table], {str(name): list(row) for name, row in table.iterrows()})

    book = read_loans([*sorted(directory.glob("history/*")), *sorted(directory.glob("history_as_of_2016-01/*"))])
    periods = {name: add_alternative_scores(book, score_period(book, bounds)) for name, bounds in PERIODS.items()}
    columns = {
        name: measure_period(drop_early_snapshots(scored), alternative_names)
        for name, (scored, alternative_names) in periods.items()
    }
    _print_columns("Walk-forward", columns | {"2013-2015, all files": measure_period(*periods["2013-2015"])})

    early = read_loans(directory / "history/LoanStats3a.csv.zip")
    cuts = pd.DataFrame({cut: measure_holdout(early, parse_month_argument(cut)) for cut in HOLDOUT_MONTHS})
    cuts["Mean"] = cuts.mean(axis=1)
    _print_columns(
        "Holdout test from",
        {cut: {name: _format_figure(name, value) for name, value in cuts[cut].items()} for cut in cuts},
    )


def _select_loans(scored: ScoredLoans, mask: Array) -> ScoredLoans:
    return ScoredLoans(scored.loans[mask], scored.servicing, scored.experience)


def _format_figure(name: str, value: float) -> str:
    return format_points(value) if name.startswith("Edge") else f"{value:.3f}"


def _print_columns(title: str, columns: dict[str, Figures]) -> None:
    rows = next(iter(columns.values()))
    print_table([title, *columns], {name: [figures[name] for figures in columns.values()] for name in rows})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
