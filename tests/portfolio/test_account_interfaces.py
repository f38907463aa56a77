"""Account backtests through the command line and the API, on histories and on model files' totals."""

import json

import numpy as np
import pandas as pd
import pytest
from msgspec import structs

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.portfolio.account import AccountBacktest
from lcmodels.portfolio.account_supply import LoanSupply
from lcmodels.portfolio.filters import parse_filter
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.training.evaluation import EvaluationWithLoans, evaluate_bundle
from samples import make_loan_frame, read_as_book, read_csv_as_text, write_csv

pytestmark = pytest.mark.slow

FIGURES = ["annualized_return", "total_payout", "idle_cash_share", "max_drawdown", "suggested_min_return"]


@pytest.fixture
def run_account(capfd):
    def run_main(*arguments, expected_code=0):
        """Return standard error if a failure is expected, otherwise standard output, parsed for --json."""
        exit_code = main(["account", *map(str, arguments)])
        stdout, stderr = capfd.readouterr()
        assert exit_code == expected_code, stderr
        return stderr if expected_code else json.loads(stdout) if "--json" in arguments else stdout

    return run_main


def test_check_values(run_account, data_directory, tmp_path):
    table = pd.read_csv(data_directory / "history/LoanStats3a.csv.zip", skiprows=1, dtype=str, keep_default_na=False)
    rate, inquiries, income = (
        pd.to_numeric(table[name].str.strip(" %"), errors="coerce")
        for name in ("int_rate", "inq_last_6mths", "annual_inc")
    )
    file = write_csv(table.assign(mine=rate - inquiries + np.log(income)), tmp_path)
    for threshold, annualized, payout, note_count in [
        (20, 0.0758, 315_993, 5_076),
        (24, 0.0773, 318_814, 4_502),
        (27, 0.0546, 298_118, 2_937),
        (31, 0.0125, 256_832, 390),
    ]:
        flags = ["--capital", 250_000, "--note", 100, "--score", "mine", "--min-return", threshold, "--from", "2010-01"]
        printed = run_account(file, *flags, "--json")
        assert printed["annualized_return"] == pytest.approx(annualized, abs=0.00005)
        assert printed["total_payout"] == pytest.approx(payout, abs=1)
        assert (printed["notes_bought"], printed["loans"]) == (note_count, 25_702)
        strategy = lc.Strategy(min_return=threshold)
        result = lc.backtest_account(file, lc.Account(250_000, 100), strategy, score="mine", from_month="2010-01")
        assert [getattr(result, name) for name in FIGURES] == [printed[name] for name in FIGURES]


def test_starter_totals_match_its_loans(starter, data_directory):
    files = [
        path for name in ("history", "history_as_of_2016-01") for path in sorted((data_directory / name).iterdir())
    ]
    evaluated = evaluate_bundle(starter, lc.read_loans(files))
    for name, years in [
        ("cashflow", "2016-2018"),
        ("cashflow", "2013-2015"),
        ("cashflow", "2010-2012"),
        ("ridge", None),
    ]:
        stored = StrategyBacktest.from_evaluation(EvaluationWithLoans.from_bundle(starter), name, years)
        totals = LoanSupply.from_backtest(stored, bundle=starter)
        loans = LoanSupply.from_backtest(StrategyBacktest.from_evaluation(evaluated, name, years), bundle=starter)
        assert (totals.is_from_totals, loans.is_from_totals, totals.loan_count) == (True, False, loans.loan_count)
        curve = stored.unfiltered.curve
        # An account of 250 notes misses this bound in some other backtests: see docs/accounts.md.
        small_accounts = [lc.Account(250_000, 1_000)] if years == "2016-2018" else []
        for account in (lc.Account(25_000), lc.Account(250_000, 100), *small_accounts):
            actual, expected = (
                AccountBacktest(supply, account).simulate(curve.m[curve.share >= 0.05]).annualized_return
                for supply in (totals, loans)
            )
            assert np.abs(actual - expected).max() < 0.003, (name, years, account)


@pytest.mark.parametrize("by", ["cashflow", "ridge"])
def test_command_api_and_page_agree(run_account, history_file, model_file, book, bundle, training_result, by):
    strategy = lc.Strategy(by, filters=[parse_filter("grade=B,C,D", book.loans)], top=0.3)
    account, backtest = lc.Account(20_000, 50, 400, 0.02), StrategyBacktest.from_evaluation(training_result[1], by)
    page = AccountBacktest(LoanSupply.from_backtest(backtest, strategy.filters, bundle), account)
    first, last = page.supply.period.split(" to ")
    result = lc.backtest_account(book, account, strategy, model=bundle, from_month=first, to_month=last)
    printed = run_account(
        *(history_file, "--model", model_file, "--by", by, "--top", 0.3, "--filter", "grade=B,C,D", "--json"),
        *("--capital", 20_000, "--note", 50, "--loans-per-month", 400, "--cash-rate", 0.02),
        *("--from", first, "--to", last),
    )
    assert [printed[name] for name in FIGURES] == [getattr(result, name) for name in FIGURES]
    assert result.min_return == backtest.get_threshold(strategy)
    assert result.annualized_return == pytest.approx(page.simulate([result.min_return]).annualized_return[0])
    assert result.suggested_min_return == page.suggestion.min_return
    assert sum(month["payouts"] for month in printed["months"]) == pytest.approx(printed["total_payout"])
    assert printed["provenance"]["model"] == by


def test_model_file_alone_answers(run_account, model_file, bundle):
    result = lc.backtest_account(None, lc.Account(5_000), model=bundle)
    assert result.min_return == bundle.suggest_threshold("cashflow")
    assert result.backtest.supply.period == next(iter(bundle.evaluation.walk_forward.ranges.values())).period
    printed = run_account("--model", model_file, "--capital", 5_000)
    assert f"{result.annualized_return:.2%}" in printed
    assert "from the model file's totals" in printed


def test_holdout_model_buys_only_after_its_training_loans(bundle, tmp_path):
    book = read_as_book(make_loan_frame(3_000, seed=7), tmp_path)  # Other loans, of the same years.
    result = lc.backtest_account(book, lc.Account(5_000), lc.Strategy("ridge"), model=bundle, from_month="2000-01")
    assert result.backtest.supply.months.start > bundle.training_keys.months.max()


def test_real_loans_are_not_labelled_simulated_because_the_model_is(bundle, data_directory):
    result = lc.backtest_account(data_directory / "history/loan_145_columns.csv", lc.Account(10_000), model=bundle)
    assert [note for note in result.notes if "simulated" in note] == ["The model was trained on simulated loans."]


def test_model_file_without_totals_names_the_remedy(bundle, book):
    walk_forward = structs.replace(bundle.evaluation.walk_forward, monthly_totals=[])
    old = structs.replace(bundle, evaluation=structs.replace(bundle.evaluation, walk_forward=walk_forward))
    with pytest.raises(lc.InputError, match="on a loan history, or train it again"):
        lc.backtest_account(None, lc.Account(5_000), model=old)
    assert lc.backtest_account(book, lc.Account(5_000), model=old).notes_bought > 0


def test_other_lender_gets_a_model_of_its_own(data_directory):
    result = lc.backtest_account(data_directory / "prosper/prosperLoanData.csv.gz", lc.Account(25_000, 100))
    assert (result.method, result.provenance.model_file) == ("walk-forward backtest", "not saved")
    assert result.notes_bought > 0


def test_custom_score_projects_open_loans_and_skips_blanks(history_file, tmp_path):
    table = read_csv_as_text(history_file)
    table["mine"] = np.where(table.index < 10, "", table.index.astype(str))
    result = lc.backtest_account(write_csv(table, tmp_path), lc.Account(5_000), score="mine")
    assert "Left out 10 loans without a score in mine." in result.notes
    assert any("the rest is projected" in note for note in result.notes)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--score", "dti", "--model", "any"], "Leave out --model or --score"),
        (["--score", "missing"], "missing"),
        (["--score", "dti", "--from", "2040-01"], "Choose months in that period"),
        (["--score", "dti", "--from", "2013-01", "--to", "2012-01"], "Swap them"),
        (["--score", "dti", "--filter", "dti<-1"], "Loosen or clear them"),
        (["--score", "dti", "--note", 2_000], "up to the capital"),
        (["--min-return", 7], "0.08 for 8%"),
        (["--by", "logistic"], "predicts no return"),
    ],
)
def test_invalid_flags_name_the_remedy(run_account, history_file, flags, message):
    assert message in run_account(history_file, "--capital", 1_000, *flags, expected_code=2)


def test_listing_is_rejected(run_account, listing_file):
    assert "Use a full history" in run_account(listing_file, "--capital", 1_000, expected_code=2)
