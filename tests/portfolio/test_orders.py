from dataclasses import replace
from itertools import combinations

import numpy as np
import numpy_financial as npf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from pytest import approx

import lcmodels as lc
from lcmodels.portfolio.exclusions import Exclusion
from lcmodels.portfolio.solver import select_optimal_notes
from samples import make_loan_frame, write_csv


@pytest.fixture(scope="module")
def ranking(bundle, listing):
    return lc.rank(bundle, listing, lc.Strategy(min_return=0.0))


@given(st.integers(0, 10**6), st.integers(1, 7), st.lists(st.integers(0, 3), max_size=4))
def test_solver_matches_brute_force(seed, max_notes, limits):
    rng = np.random.default_rng(seed)
    gains, caps = rng.uniform(0.001, 0.15, 9), [(rng.integers(0, 3, 9), limit) for limit in limits]

    def is_feasible(indices):
        return len(indices) <= max_notes and all(
            np.bincount(groups[indices], minlength=1).max() <= limit for groups, limit in caps
        )

    subsets = [list(indices) for size in range(max_notes + 1) for indices in combinations(range(9), size)]
    selected = select_optimal_notes(gains, max_notes, [(groups, np.full(3, limit)) for groups, limit in caps])
    assert is_feasible(selected)
    assert gains[selected].sum() == approx(max(gains[indices].sum() for indices in subsets if is_feasible(indices)))


@given(
    st.integers(500_00, 20_000_00).map(lambda cents: cents / 100),
    st.sampled_from([25, 100, 500]),
    st.floats(0.05, 1),
    st.floats(0.02, 1),
)
def test_order_satisfies_constraints(ranking, budget, note, grade_cap, state_cap):
    held = set(ranking.table["id"][:5])
    table = lc.order(ranking, lc.Mandate(budget, note, {"grade": grade_cap, "state": state_cap}), held).table
    loans = ranking.book.loans.loc[table.index].assign(amount=table["amount"])
    assert loans["amount"].sum() <= budget
    assert loans["id"].is_unique
    assert held.isdisjoint(loans["id"])
    assert (loans["loan_amnt"] - loans["funded_amnt"] >= note).all()
    for field, share in {"grade": grade_cap, "addr_state": state_cap}.items():
        assert (loans.groupby(field)["amount"].sum() <= share * budget + 1e-6).all()


def test_unspent_cash_is_explained(ranking):
    order = lc.order(ranking.with_strategy(lc.Strategy(min_return=0.08)), lc.Mandate(100_000))
    assert order.cash == 100_000 - 25 * len(order.table) > 0
    assert Exclusion.BELOW_THRESHOLD.value in order.cash_explanation


def test_stress_lowers_return(ranking):
    best, projection = ranking.table.iloc[0], ranking.build_forecast(ranking.table.index[:1])
    assert projection.under(lc.Stress(1, 1, 1)).annualized == approx(best["expected_return"], abs=1e-6)
    for stress in (lc.Stress(defaults=2), lc.Stress(recoveries=0), lc.Stress(recession=True)):
        assert projection.under(stress).annualized < best["expected_return"]
    assert projection.under(lc.Stress(defaults=projection.find_break_even())).annualized == approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("by", "column", "sign"), [("logistic", "default_probability", 1), ("ridge", "expected_return", -1)]
)
def test_order_uses_selected_model_and_skips_only_predicted_losses(bundle, listing, by, column, sign):
    ranking = lc.rank(bundle, replace(listing, loans=listing.loans.drop(columns="funded_amnt")), lc.Strategy(by, top=1))
    assert (lc.order(ranking, lc.Mandate(500)).table[column] * sign).tolist() == sorted(ranking.table[column] * sign)[
        :20
    ]
    cash_flow_table = lc.rank(bundle, listing).table
    profitable_ids = set(cash_flow_table.query("expected_return > 0")["id"])
    order = lc.order(ranking, lc.Mandate(1e6, max_share={"grade": 0.9, "term": 0.9}))
    assert set(order.table["id"]) == profitable_ids < set(cash_flow_table["id"])
    assert lc.order(ranking, lc.Mandate(1e6, price=1.1)).table["expected_return"].min() > 0


def test_fallback_source_is_named_and_filters_alone_select_nothing(bundle, listing):
    ranking = lc.rank(bundle, listing, lc.Strategy("logistic", filters=(lc.Filter("term", low=36, high=36),)))
    assert set(ranking.table["expected_return_from"]) == {"xgboost-regressor"}
    assert "predicted NAR, by XGBoost regressor" in " ".join(ranking.notes)
    assert "selected" not in ranking.table
    assert lc.order(ranking, lc.Mandate(500)).return_description.endswith("by Cash-flow model")


def test_issued_loans_report_training_overlap_and_cannot_be_ordered(bundle, history_file, tmp_path):
    ranking = lc.rank(bundle, history_file)
    assert f"trained on {len(ranking.table):,} of these" in " ".join(ranking.notes)
    assert lc.rank(bundle, write_csv(make_loan_frame(200, seed=7), tmp_path)).possible_training_count == 0
    with pytest.raises(lc.InputError, match="issued already"):
        lc.order(ranking, lc.Mandate(500))


def test_held_accepts_ids_paths_and_frames(ranking, tmp_path):
    first = lc.order(ranking, lc.Mandate(250)).table
    for held in (first["id"].astype(int).tolist(), write_csv(first, tmp_path), str(tmp_path / "loans.csv"), first):
        assert set(first["id"]).isdisjoint(lc.order(ranking, lc.Mandate(250), held).table["id"])


@pytest.mark.parametrize("ids", [None, "1.26E+08"])
def test_held_requires_listing_ids(bundle, ids):
    with pytest.raises(lc.InputError, match="no loan ids"):
        lc.order(
            lc.rank(bundle, make_loan_frame(50, listing=True).assign(id=ids)), lc.Mandate(250), ["100001", "100002"]
        )


def test_contradictory_loan_is_reported_and_excluded(bundle):
    table = make_loan_frame(200, listing=True).assign(funded_amnt="0")
    table.loc[7, "int_rate"] = "41.5"
    ranking, contradictory_id = lc.rank(bundle, table, lc.Strategy(top=1)), table.loc[7, "id"]
    assert (ranking.table["id"].iloc[-1], ranking.table["selected"].sum()) == (contradictory_id, 199)
    assert contradictory_id in " ".join(ranking.notes)
    assert contradictory_id not in set(lc.order(ranking, lc.Mandate(1e6)).table["id"])


def test_whole_loan_order_with_price_and_fee(ranking):
    mandate = lc.Mandate(400_000, max_share={"grade": 0.3}, whole=True, price=1.02, fee=0.0125)
    order = lc.order(ranking, mandate)
    loans = ranking.book.loans.loc[order.table.index]
    unfunded = loans["loan_amnt"] - loans["funded_amnt"]
    assert order.table["amount"].tolist() == unfunded.tolist() != loans["loan_amnt"].tolist()
    assert "only the unfunded remainder" in " ".join(order.notes)
    assert 390_000 < order.invested == approx(1.02 * unfunded.sum()) and order.cash >= 0
    assert (1.02 * unfunded.groupby(loans["grade"]).sum() <= 120_000).all()
    assert (order.table["expected_return"] < ranking.table["expected_return"][loans.index] - 0.01).all()
    flows = order.projection.under().flows
    assert (flows[0], order.expected_return) == approx((-1.02, (1 + npf.irr(np.trim_zeros(flows))) ** 12 - 1))
    with pytest.raises(lc.InputError, match=r"0\.98 for 98"):
        lc.order(ranking, lc.Mandate(1000, price=98))


def test_discount_raises_returns_above_threshold(ranking):
    threshold = float(ranking.table["expected_return"].max()) + 0.001
    strict_ranking = ranking.with_strategy(lc.Strategy(min_return=threshold))
    assert lc.order(strict_ranking, lc.Mandate(1000)).table.empty
    order_table = lc.order(strict_ranking, lc.Mandate(1000, price=0.9)).table
    assert len(order_table) and (order_table["expected_return"] >= threshold).all()


def test_break_even_is_relative_to_scenario(ranking):
    projection = lc.order(ranking, lc.Mandate(1000)).projection
    assert projection.find_break_even(lc.Stress(defaults=2)) == approx(projection.find_break_even() / 2, abs=0.01)


@pytest.mark.parametrize("by", ["cashflow", "logistic"])
def test_unknown_grade_sorts_last_and_is_not_bought(bundle, by):
    grades = "ABCDEFGX"
    sub_grades = tuple(grade + step for grade in grades for step in "12345")
    lender = structs.replace(bundle.lender, grades=tuple(grades), sub_grades=sub_grades)
    rows = make_loan_frame(200, listing=True).assign(funded_amnt="0")
    rows.loc[:1, ["grade", "sub_grade"]] = ["X", "X1"]
    ranking = lc.rank(bundle, lc.read_loans(rows, lender=lender), lc.Strategy(by, top=1))
    assert set(ranking.table.index[-2:]) == set(ranking.table.query("not selected").index) == {0, 1}
    assert {0, 1}.isdisjoint(lc.order(ranking, lc.Mandate(1e6, price=0.5)).table.index)
    assert f"2 {Exclusion.UNKNOWN_GRADE.value}" in " ".join(ranking.notes)
