"""Actual over expected defaults and prepayments, on pools whose outcomes are drawn from known hazards."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import gamma

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.datasets.payments import simulate_outcomes
from lcmodels.finance.projection import Position
from lcmodels.loans.dates import to_month_numbers, to_periods
from lcmodels.loans.statuses import CHARGED_OFF, CURRENT, GRACE, LATE, PAID, VERY_LATE
from lcmodels.portfolio.exposure import sum_exposure
from lcmodels.portfolio.forecast import Forecast
from lcmodels.portfolio.performance import EventCounts
from samples import make_loan_frame, read_as_book

_STATUSES = [CURRENT, PAID, CHARGED_OFF, VERY_LATE, LATE, GRACE]  # By the simulator's code.


class PoolSimulator:
    """Draws outcomes of the same loans from a multiple of a model's hazards, with late loans and reporting lags."""

    def __init__(self, model, book):
        self.book, loans = book, book.loans
        self.position = Position.at_origination(loans["int_rate"].to_numpy(float), loans["term"].to_numpy(float))
        self.issue_months = to_month_numbers(loans["issue_d"]).astype(int)
        self.snapshot = int(to_month_numbers(loans["snapshot"]).max())
        seasoned = self.position._replace(age=self.snapshot - self.issue_months)
        self.forecast = Forecast.from_loans(model.production_pipeline, loans, book.lender.servicing, seasoned)

    def draw_book(self, seed, defaults=1.0, prepayments=1.0):
        loans = self.book.loans
        default, prepayment, *_ = self.forecast.model.get_assumptions(self.forecast.margins, self.position)
        listing = {name: loans[name].to_numpy() for name in ("loan_amnt", "installment", "fico_range_low", "id")}
        listing |= {"term": self.position.term.astype(int), "int_rate": 100 * self.position.rate}
        columns, _ = simulate_outcomes(
            listing | {"issue_d": self.issue_months},
            (default * defaults, prepayment * prepayments),
            self.snapshot,
            self.book.lender.servicing,
            np.random.default_rng([1, 1, 1, seed]),  # Independent of the stream that drew the loans.
        )
        loans = loans.copy().assign(
            loan_status=pd.Categorical(np.take(_STATUSES, columns["loan_status"][1]), dtype=loans["loan_status"].dtype),
            last_pymnt_d=to_periods(columns["last_pymnt_d"]),
            **{name: columns[name] for name in ("out_prncp", "total_pymnt", "recoveries")},
        )
        return replace(self.book, loans=loans)

    def count_events(self, seed, **multiples):
        totals = sum_exposure(self.draw_book(seed, **multiples).loans, self.forecast.model, self.forecast.margins).sum()
        return [
            EventCounts(totals[f"actual_{name}"], totals[f"expected_{name}"]) for name in ("defaults", "prepayments")
        ]


@pytest.fixture(scope="module")
def simulator(starter, tmp_path_factory):
    return PoolSimulator(starter, read_as_book(make_loan_frame(1_500), tmp_path_factory.mktemp("pool")))


@pytest.fixture(scope="module")
def bad_pool(simulator):
    return simulator.draw_book(0, defaults=1.5, prepayments=0.7)


def get_performance(model, book):
    return lc.value(model, book, 0.08).performance


def as_holdings(book, mask=slice(None), drop=()):
    book = book[mask]
    return replace(book, kind="holdings", loans=book.loans.drop(columns=["standing", "defaulted", *drop]))


@pytest.mark.slow
def test_true_multiple_of_one_is_flagged_as_often_as_the_interval_says(simulator):
    results = [simulator.count_events(seed) for seed in range(200)]
    for counts in zip(*results, strict=True):
        assert 3 <= sum(count.is_beyond_chance for count in counts) <= 19  # 99.5% of Binomial(200, 0.05).
        assert np.mean([count.multiple for count in counts]) == approx(1, abs=0.02)


def test_true_multiple_of_one_and_a_half_is_flagged(simulator):
    counts = [simulator.count_events(seed, defaults=1.5)[0] for seed in range(20)]
    assert all(count.interval[0] > 1 for count in counts)
    assert np.mean([count.multiple for count in counts]) == approx(1.5, abs=0.08)


def test_interval_is_jeffreys():
    assert EventCounts(30, 20).interval == approx(gamma(30.5).ppf([0.025, 0.975]) / 20)
    assert EventCounts(0, 2).interval[0] == 0


def test_history_and_holdings_give_the_same_verdict(starter, bad_pool):
    performance = get_performance(starter, bad_pool)
    assert performance.defaults.interval[0] < 1.5 < performance.defaults.interval[1]
    assert performance.prepayments.interval[0] < 0.7 < performance.prepayments.interval[1]
    assert "Defaults to date are higher than predicted, beyond chance" in performance.verdict
    assert (performance.trained_share, performance.notes) == (0, [])
    assert get_performance(starter, as_holdings(bad_pool)).summary() == performance.summary()
    assert performance.defaults.actual == (bad_pool.loans["loan_status"] == CHARGED_OFF).sum()


def test_curves_of_matured_loans_end_at_the_defaulted_share(starter, bad_pool):
    loans = bad_pool.loans[bad_pool.loans["issue_d"].dt.year == 2013]
    defaulted = loans[loans["loan_status"] == CHARGED_OFF]
    rate, paid = (
        defaulted["int_rate"] / 12,
        to_month_numbers(defaulted["last_pymnt_d"]) - to_month_numbers(defaulted["issue_d"]),
    )
    growth = (1 + rate.astype(float)) ** defaulted["term"]
    balances = defaulted["loan_amnt"] * (growth - (1 + rate.astype(float)) ** np.nan_to_num(paid)) / (growth - 1)
    curves = get_performance(starter, bad_pool).curves("2013")
    assert curves["actual_defaults"].iloc[-1] == approx(balances.sum() / loans["loan_amnt"].sum(), rel=1e-3)


def test_own_multiples_scale_the_scenario(starter, bad_pool):
    base = lc.value(starter, bad_pool, 0.08)
    multiples = round(base.performance.defaults.multiple, 2), round(base.performance.prepayments.multiple, 2)
    own = base.at_own_multiples()
    assert own.price == lc.value(starter, bad_pool, 0.08, scenario=lc.Stress(*multiples)).price < base.price
    assert own.price == base.summary()["performance"]["price_at_own_multiples"]
    assert "own multiples" in own.assumptions["Scenario"]
    assert base.with_stress(lc.Stress(2, recession=True)).at_own_multiples().stress.defaults == 2 * multiples[0]
    with pytest.raises(lc.InputError, match="flat CDR"):
        base.with_stress(lc.Stress(cdr=0.05)).at_own_multiples()


@pytest.mark.parametrize(
    ("omitted", "message"),
    [([PAID, CHARGED_OFF], "only open loans"), ([CHARGED_OFF], "omit charged-off"), ([PAID], "omit repaid")],
)
def test_tape_without_closed_loans_has_no_verdict(starter, bad_pool, omitted, message):
    valuation = lc.value(starter, as_holdings(bad_pool, ~bad_pool.loans["loan_status"].isin(omitted)), 0.08)
    assert valuation.summary()["performance"] is None
    with pytest.raises(lc.InputError, match=message):
        valuation.at_own_multiples()


def test_pool_bought_seasoned_is_compared_from_its_cutoff(starter, bad_pool):
    is_open_at_cutoff = bad_pool.loans["last_pymnt_d"] >= pd.Period("2017-06", "M")
    performance = get_performance(starter, as_holdings(bad_pool, is_open_at_cutoff))
    assert "no defaults before 2017-07" in performance.notes[0]
    assert performance.defaults.interval[0] < 1.5 < performance.defaults.interval[1]


def test_closed_loans_without_payment_dates_are_counted(starter, simulator, bad_pool):
    columns = ["last_pymnt_d", "total_pymnt"]
    performance = get_performance(starter, as_holdings(bad_pool, drop=columns))
    assert performance.defaults.multiple == approx(get_performance(starter, bad_pool).defaults.multiple, abs=0.1)
    assert "does not say when" in performance.notes[0]
    typical = get_performance(starter, as_holdings(simulator.draw_book(1), drop=columns))
    assert not typical.defaults.is_beyond_chance and not typical.prepayments.is_beyond_chance


def test_training_loans_are_disclosed(starter, data_directory):
    performance = get_performance(starter, data_directory / "history" / "accepted_2012_2018.csv.gz")
    assert performance.trained_share > 0.99
    assert "was trained on 100% of these loans" in performance.notes[-1]


def test_every_output_has_the_verdict(tmp_path, capfd):
    lc.simulate(tape := tmp_path / "notes.csv", 400, holdings=True)
    workbook, report = tmp_path / "memo.xlsx", tmp_path / "memo.html"
    arguments = ["value", str(tape), "--own-multiples", "--yield=0.08"]
    assert main([*arguments, "--json"]) == 0
    result = json.loads(capfd.readouterr().out)
    assert result["price"] == result["performance"]["price_at_own_multiples"]
    assert main([*arguments, f"--out={workbook}", f"--report={report}"]) == 0
    sheets = pd.read_excel(workbook, None)
    for text in (capfd.readouterr().out, " ".join(sheets["Summary"]["value"]), report.read_text()):
        assert result["performance"]["verdict"] in text
    total = sheets["Performance"].iloc[-1]
    assert total["defaults_multiple"] == approx(result["performance"]["defaults"]["multiple"], abs=1e-3)
