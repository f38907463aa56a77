"""A model reads grades by name, whatever the mapping's order has become since training."""

import numpy as np
import pytest
from msgspec import structs

import lcmodels as lc
from lcmodels.loans.lenders.builtin import LENDING_CLUB
from samples import read_csv_as_text

MODELS = ["cashflow", "ridge", "xgboost-regressor", "logistic"]


def make_lender(grades, suffixes="12345"):
    sub_grades = tuple(grade + suffix for grade in grades for suffix in suffixes)
    return structs.replace(LENDING_CLUB, grades=tuple(grades), sub_grades=sub_grades)


def rank_loans(bundle, frame, lender, by="cashflow"):
    return lc.rank(bundle, lc.read_loans(frame, lender=lender), lc.Strategy(by))


def get_scores(ranking):
    return ranking.table.sort_index()[["expected_return", "default_probability"]].to_numpy()


@pytest.fixture(scope="module")
def frame(listing_file):
    return read_csv_as_text(listing_file)


@pytest.mark.slow
@pytest.mark.parametrize("by", MODELS)
@pytest.mark.parametrize(
    "lender",
    [make_lender("SABCDEFG"), make_lender("ABXCDEFG"), make_lender("GFEDCBA"), make_lender("ABCDEFG", "012345")],
    ids=["prepended", "inserted", "reversed", "added sub-grade"],
)
def test_edited_grade_scale_keeps_scores(bundle, frame, lender, by):
    expected, ranking = rank_loans(bundle, frame, LENDING_CLUB, by), rank_loans(bundle, frame, lender, by)
    np.testing.assert_array_equal(get_scores(ranking), get_scores(expected))
    assert ranking.notes == expected.notes


@pytest.mark.slow
def test_edited_grade_scale_keeps_evaluation_and_valuation(bundle, book, history_file):
    edited = lc.read_loans(history_file, lender=make_lender("SABCDEFG"))
    actual, expected = (lc.evaluate(bundle, loans).test.results for loans in (edited, book))
    for name in ("cashflow", "logistic", "sub-grade"):
        assert actual[name].classification.auc == expected[name].classification.auc
    actual, expected = (lc.value(bundle, loans, 0.08).table() for loans in (edited, book))
    np.testing.assert_array_equal(actual["value"], expected["value"])


@pytest.mark.parametrize("grades", ["XABCDEFG", "ABCXDEFG", "ABCDEFGX"])
def test_unknown_grade_is_scored_as_missing_and_reported(bundle, frame, grades):
    renamed = frame.copy()
    renamed.loc[:6, ["grade", "sub_grade"]] = ["X", "X1"]
    ranking = rank_loans(bundle, renamed, make_lender(grades))
    ungraded = ranking.book.loans[:7].drop(columns=["grade", "sub_grade"])
    expected = bundle.production_pipeline.score(["cashflow"], ungraded)["cashflow"]["expected_return"]
    np.testing.assert_allclose(get_scores(ranking)[:7, 0], expected, atol=1e-6)
    np.testing.assert_array_equal(get_scores(ranking)[7:], get_scores(rank_loans(bundle, frame, LENDING_CLUB))[7:])
    [note] = [note for note in ranking.notes if "trained without" in note]
    assert "grade X (7 loans)" in note and "grade missing" in note
    assert list(ranking.table.sort_index()["sub_grade"][:7]) == ["X1"] * 7


def test_unknown_sub_grade_is_scored_by_its_grade_and_reported(bundle, frame):
    renamed, blanked = frame.copy(), frame.copy()
    renamed.loc[:2, ["grade", "sub_grade"]] = ["C", "C6"]
    blanked.loc[:2, ["grade", "sub_grade"]] = ["C", ""]
    ranking = rank_loans(bundle, renamed, make_lender("ABCDEFG", "123456"))
    np.testing.assert_array_equal(get_scores(ranking), get_scores(rank_loans(bundle, blanked, LENDING_CLUB)))
    assert any("sub-grade C6 (3 loans)" in note and "grade alone" in note for note in ranking.notes)


@pytest.mark.slow
def test_edited_grade_scale_keeps_a_rewound_valuation(bundle, book, history_file):
    edited, without_refits = (
        lc.read_loans(history_file, lender=make_lender("GFEDCBA")),
        structs.replace(bundle, refits=[]),
    )
    actual, expected = (lc.value(without_refits, loans, 0.08, as_of="2016-12") for loans in (edited, book))
    assert expected.portfolio.pipeline is not bundle.production_pipeline  # It was fitted on the rewound history.
    np.testing.assert_array_equal(actual.table()["value"], expected.table()["value"])
