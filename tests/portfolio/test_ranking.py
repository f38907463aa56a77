import numpy as np
import pytest

import lcmodels as lc
from lcmodels.portfolio.exclusions import Exclusion, apply_exclusions
from samples import make_loan_frame, read_csv_as_text, score_in_file_order, write_csv


def rank_frame(bundle, table, directory):
    return lc.rank(bundle, lc.read_listings(write_csv(table, directory), bundle))


def test_table_is_sorted_and_flags_threshold(bundle, listing):
    table = lc.rank(bundle, listing, lc.Strategy(min_return=0.07)).table
    assert list(table)[:4] == ["rank", "id", "expected_return", "default_probability"]
    assert table["expected_return"].is_monotonic_decreasing
    assert 0 < table["above_m"].sum() == (table["expected_return"] >= 0.07).sum() < len(table)


def test_excluded_row_counts_under_first_reason(bundle, listing):
    ranking = lc.rank(bundle, listing, lc.Strategy(top=0.5, filters=[lc.Filter("term", low=36, high=36)]))
    assert list(ranking.exclusion_masks) == [Exclusion.OUTSIDE_TOP_SHARE, Exclusion.FILTERED_OUT]
    mask, counts = apply_exclusions(ranking.exclusion_masks, 300)
    assert mask.tolist() == ranking.table["selected"].tolist()
    assert counts == ["150 outside the best share", f"{(ranking.table['term'][:150] != 36).sum()} outside the filters"]


def test_missing_output_falls_back_to_xgboost(bundle, listing_file):
    assert (
        score_in_file_order(bundle, listing_file, "ridge")[:, 1]
        == score_in_file_order(bundle, listing_file, "xgboost-classifier")[:, 1]
    ).all()


def test_score_is_independent_of_batch(bundle, listing_file, tmp_path):
    single_row_scores = score_in_file_order(bundle, write_csv(read_csv_as_text(listing_file)[7:8], tmp_path))
    np.testing.assert_allclose(single_row_scores[0], score_in_file_order(bundle, listing_file)[7], atol=2e-6)


def test_essential_columns_alone_preserve_mean_scores(data_directory, starter, tmp_path):
    table = read_csv_as_text(data_directory / "history/accepted_2012_2018.csv.gz")
    complete, minimal = (
        rank_frame(starter, frame, tmp_path) for frame in (table, table[["loan_amnt", "term", "int_rate", "sub_grade"]])
    )
    assert "annual_inc" in minimal.missing_columns["loans.csv"]
    assert "loans.csv lacks" in " ".join(minimal.notes)
    for output in ("expected_return", "default_probability"):
        assert minimal.table[output].mean() == pytest.approx(complete.table[output].mean(), abs=0.012)


def test_missing_columns_are_handled_per_file(bundle, listing_file, tmp_path):
    incomplete_file = write_csv(make_loan_frame(40, listing=True, seed=3).drop(columns=["dti", "annual_inc"]), tmp_path)
    ranking = lc.rank(bundle, [listing_file, incomplete_file])
    assert list(ranking.missing_columns) == ["loans.csv"]
    assert "Annual income, Debt to income" in " ".join(ranking.notes)
    np.testing.assert_allclose(
        ranking.table.sort_index()["expected_return"][300:],
        score_in_file_order(bundle, incomplete_file)[:, 0],
        atol=2e-6,
    )


def test_unseen_categories_score_equally(bundle, tmp_path):
    table = make_loan_frame(20, listing=True)
    first, second = (
        score_in_file_order(bundle, write_csv(table.assign(purpose=purpose), tmp_path))
        for purpose in ("space travel", "moon base")
    )
    assert np.isfinite(first).all()
    assert (first == second).all()


def test_drift_is_flagged_by_feature(bundle, listing_file, tmp_path):
    table = read_csv_as_text(listing_file)
    assert rank_frame(bundle, table, tmp_path).drift == []
    high_income = rank_frame(bundle, table.assign(annual_inc=table["annual_inc"].astype(float) * 5), tmp_path)
    assert [(drift.column, drift.direction) for drift in high_income.drift] == [("annual_inc", "higher")]


def test_score_drivers_name_changed_feature(starter, tmp_path):
    table = (
        make_loan_frame(1, listing=True)
        .iloc[[0, 0]]
        .assign(id=["1", "2"], annual_inc=["15000", "200000"], loan_amnt="5000")
    )
    reasons = rank_frame(starter, table.drop(columns="installment"), tmp_path).with_reasons().set_index("id")
    assert "Annual income: $15,000" in reasons.loc["1", "lowered_by"]
    assert "Annual income: $200,000" in reasons.loc["2", "raised_by"]


def test_notes_count_all_contradictory_loans(bundle):
    table = make_loan_frame(200, listing=True)
    table.loc[:59, "installment"] = "1.5"
    assert "and 57 more" in " ".join(lc.rank(bundle, table).notes)


def test_missing_columns_are_reported_per_frame(bundle):
    rows = make_loan_frame(60, listing=True)
    missing_columns = lc.rank(bundle, [rows[:30].drop(columns="annual_inc"), rows[30:]]).missing_columns
    assert [name[-2:] for name, columns in missing_columns.items() if "annual_inc" in columns] == [" 1"]
